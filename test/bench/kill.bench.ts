// How fast a kill is, against a real `serve` that copies 200 sessions. Callers and backends are simulated, in this
// process. The clock runs from before the request is sent until the shadow has read its last frame, which is more than
// the time from the API receiving the kill to the router sending that frame.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { WebSocket, WebSocketServer } from "ws";
import { connect } from "../../harness/admin/client.ts";
import { FRAME_MS, PCM_24K, silence } from "../../media/audio/format.ts";
import { systemClock } from "../../media/clock.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { entryPath } from "../../media/entry.ts";

const SESSIONS = 200;
const ROUNDS = 4;
const dialect = DIALECTS["openai-realtime"];
const cli = entryPath("harness/cli");

async function backend() {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  const state = { server, url: `ws://127.0.0.1:${(server.address() as any).port}/v1/realtime`, lastFrameMs: 0 };
  server.on("connection", (socket) => {
    const ready = { kind: "ready", settings: {}, inputFormat: PCM_24K, outputFormat: PCM_24K } as const;
    for (const message of dialect.serverEncoder().encode(ready)) socket.send(JSON.stringify(message));
    socket.on("message", () => (state.lastFrameMs = performance.now()));
    socket.on("error", () => socket.terminate());
  });
  return state;
}

const [primary, shadow] = await Promise.all([backend(), backend()]);
const folder = mkdtempSync(join(tmpdir(), "understudy-bench-"));
const config = join(folder, "understudy.json");
const shadows = [{ name: "next", url: shadow.url, percent: 100 }];
const routes = [{ name: "voice", protocol: dialect.name, primary: { url: primary.url }, shadows }];
const local = { listen: "127.0.0.1:0", admin: { listen: "127.0.0.1:0" }, workers: 1, logLevel: "error" };
writeFileSync(config, JSON.stringify({ ...local, routes }));
const serve = spawn(process.execPath, [cli, "serve", "-c", config], { stdio: ["ignore", "pipe", "inherit"] });
await once(serve.stdout, "data");
const admin = await connect({ config });
const status = () => admin.get<any>("/api/status");

const encoder = dialect.clientEncoder();
const audio = silence(PCM_24K, FRAME_MS);
const frame = Buffer.alloc(encoder.audioMessageBytes(audio.length));
encoder.writeAudio(audio, frame, 0);

async function killUnderLoad() {
  const { listen } = await status();
  const hangUps = [];
  for (let index = 0; index < SESSIONS; index++) {
    const socket = new WebSocket(`ws://${listen}/v1/realtime`);
    await once(socket, "open");
    const timer = systemClock.every(FRAME_MS, () => socket.send(frame, { binary: false }));
    hangUps.push(() => (timer.cancel(), socket.close(1000)));
  }
  await sleep(1500);
  const sentMs = performance.now();
  const { legsEnded } = await admin.post<any>("/api/kill", { selector: {} });
  await sleep(300);
  for (const hangUp of hangUps) hangUp();
  await admin.post("/api/restore", { selector: {} });
  await sleep(500);
  return { ms: Math.max(0, shadow.lastFrameMs - sentMs), legs: legsEnded };
}

async function killCommand() {
  const startMs = performance.now();
  await promisify(execFile)(process.execPath, [cli, "kill", "all", "-c", config]);
  return { ms: performance.now() - startMs, legs: 0 };
}

async function row(what: string, targetMs: number, measure: typeof killCommand) {
  const results = [];
  for (let round = 0; round < ROUNDS; round++) results.push(await measure());
  const times = results.map(({ ms }) => Math.round(ms)).toSorted((a, b) => a - b);
  const legs = Math.min(...results.map((result) => result.legs));
  return { what, "fewest legs ended": legs, "ms, each run": times.join(" "), "target, ms": targetMs };
}

while ((await status()).store.state === "starting") await sleep(100);
const storePid = (await status()).store.pid;
try {
  const rows = [await row("request to last frame", 50, killUnderLoad)];
  process.kill(storePid, "SIGSTOP");
  rows.push(
    await row("the same, store hung", 50, killUnderLoad),
    await row("`kill` command, store hung", 300, killCommand),
  );
  console.table(rows);
} finally {
  process.kill(storePid, "SIGCONT");
  serve.kill();
  await once(serve, "exit");
  for (const { server } of [primary, shadow]) server.close();
  rmSync(folder, { recursive: true });
}
