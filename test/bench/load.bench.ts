// `load run` beside k6, each on one core, against a full-duplex target on another. Needs Linux, two cores and k6.
//   npm run bench -- load [--sessions 150 --sessions 300] [--seconds 6] [--only NAME]
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { WebSocketServer } from "ws";
import { entryPath } from "../../media/entry.ts";
import { cpuMs } from "../support/processes.ts";
import { REPLY } from "../support/scripted-target.ts";

const { values } = parseArgs({
  options: {
    sessions: { type: "string", multiple: true, default: ["150", "300"] },
    seconds: { type: "string", default: "6" },
    only: { type: "string", multiple: true },
  },
});
const WARM_UP_S = 3;
const TURN_FRAMES = 250;

const message = (value) => Buffer.from(JSON.stringify(value));
const output = Array.from({ length: TURN_FRAMES }, (_, at) =>
  message({ type: "session.output_audio.delta", delta: (REPLY[at - 130] ?? Buffer.alloc(960)).toString("base64") }),
);

execFileSync("taskset", ["-a", "-p", "-c", "1", String(process.pid)]);
let framesHeard = 0;
const server = new WebSocketServer({ host: "127.0.0.1", port: 0, skipUTF8Validation: true });
server.on("connection", (socket) => {
  let frames = 0;
  socket.on("message", (data: Buffer) => {
    const started = { type: "session.started", session: { id: "live_1" } };
    const closed = { type: "session.closed", reason: "close_requested" };
    if (data.length < 1000) return socket.send(message(frames === 0 ? started : closed), { binary: false });
    framesHeard++;
    socket.send(output[frames++ % TURN_FRAMES], { binary: false });
  });
});
await once(server, "listening");

const folder = mkdtempSync(join(tmpdir(), "understudy-bench-"));
const load = [process.execPath, entryPath("harness/cli"), "load"];
const k6 = ["k6", "run", "--no-usage-report", "--address", "127.0.0.1:0", "--quiet"];
const GENERATORS = {
  understudy: (flags) => [...load, "run", ...flags, "--json"],
  "k6, bare": () => [...k6, "--no-thresholds", "--no-summary", "k6-bare.js"],
  "k6, our module": () => [...k6, "--summary-export", "k6.json", "scenario.js"],
};
const LAG_MS = {
  understudy: (out) => JSON.parse(out).times.lag.p99Ms,
  "k6, our module": () => JSON.parse(readFileSync(join(folder, "k6.json"), "utf8")).metrics.voice_send_lag["p(99)"],
};

async function measure(name, sessions, flags) {
  // Go's collector is given room, which is k6's cheapest setting.
  const options = { cwd: folder, env: { ...process.env, GOGC: "800" }, stdio: ["ignore", "pipe", "ignore"] } as any;
  const child = spawn("taskset", ["-c", "0", ...GENERATORS[name](flags)], options);
  const out = text(child.stdout);
  for (const before = framesHeard; framesHeard === before && child.exitCode === null;) await sleep(20);
  await sleep(1000 * WARM_UP_S);
  const before = { cpuMs: cpuMs(child.pid), frames: framesHeard, atMs: performance.now() };
  await sleep(1000 * Number(values.seconds));
  const frames = framesHeard - before.frames;
  const row = {
    generator: name,
    sessions,
    "µs of CPU per frame out and in": Math.round((1000 * (cpuMs(child.pid) - before.cpuMs)) / frames),
    "frames sent, %": Math.round((100 * frames) / ((sessions * (performance.now() - before.atMs)) / 20)),
    "RSS, MB": Math.round(Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))![1]) / 1024),
  };
  const printed = await out;
  return { ...row, "p99 send lag, ms": LAG_MS[name]?.(printed) };
}

const rows = [];
for (const sessions of values.sessions.map(Number)) {
  const target = ["--url", `ws://127.0.0.1:${(server.address() as any).port}`, "--protocol", "openai-live"];
  const flags = [...target, "--sessions", `${sessions}`, "--duration", `${WARM_UP_S + Number(values.seconds) + 1}s`];
  execFileSync(load[0], [...load.slice(1), "k6", ...flags, "--out", folder]);
  copyFileSync(new URL("load/k6-bare.js", import.meta.url), join(folder, "k6-bare.js"));
  for (const name of values.only ?? Object.keys(GENERATORS)) rows.push(await measure(name, sessions, flags));
}
server.close();
rmSync(folder, { recursive: true });
console.table(rows);
