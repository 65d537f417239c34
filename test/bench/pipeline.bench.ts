// The reference backend's simulated engine over real sockets: how many sessions one core keeps on time, and whether
// the router finds an injected delay in the right stage. Compute time is simulated. Needs Linux, for `taskset`.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { WebSocket } from "ws";
import { makeConfig } from "../../harness/config/load.ts";
import { serve } from "../../harness/serve.ts";
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import { PCM_24K, silence } from "../../media/audio/format.ts";
import { synthesise } from "../../media/audio/synth.ts";
import { systemClock as clock } from "../../media/clock.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { entryPath } from "../../media/entry.ts";
import { Framer } from "../../pipeline/frames.ts";
import { virtualPipeline } from "../support/pipeline.ts";

const WARM_UP_FRAMES = 150;
const FRAMES = 500;
/** The simulated player's buffer. */
const ON_TIME_MS = 60;
const INJECTED_MS = 30;
const INJECTED = ["queue", "inference", "encode"];
const STAGES = ["frame", "network", ...INJECTED, "unattributed"];

const live = DIALECTS["openai-live"];
const folder = mkdtempSync(join(tmpdir(), "understudy-bench-"));
const lastCore = String(availableParallelism() - 1);
const rounded = (value: number) => Math.round(value * 100) / 100;
const quantile = (values: number[], share: number) =>
  rounded(Float64Array.from(values).sort()[Math.floor(share * (values.length - 1))]!);

async function startBackend(settings: object) {
  const file = join(folder, "pipeline.json");
  writeFileSync(file, JSON.stringify({ listen: "127.0.0.1:0", engine: "simulated", ...settings }));
  const command = ["-c", lastCore, process.execPath, entryPath("harness/cli"), "pipeline", "-c", file];
  const child = spawn("taskset", command, { stdio: ["ignore", "pipe", "inherit"] });
  const [printed] = await once(child.stdout, "data");
  return {
    url: /ws:\/\/[^/]+/.exec(printed)![0],
    /** User and kernel time, in hundredths of a second. */
    cpuTicks: () =>
      readFileSync(`/proc/${child.pid}/stat`, "utf8")
        .split(" ")
        .slice(13, 15)
        .reduce((sum, ticks) => sum + Number(ticks), 0),
    stop: () => (child.kill(), once(child, "exit")),
  };
}

const turn: Buffer[] = [];
new Framer(960).cut(Buffer.concat([synthesise("Can I move my booking?", PCM_24K), silence(PCM_24K, 2500)]), turn);
const messages = turn.map((audio) => live.serialize(live.clientEncoder().encode({ kind: "audio", audio })[0]!));

async function openCaller(url: string) {
  const socket = new WebSocket(url + live.defaultPath, { headers: { "x-understudy-timing": "1" } });
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "session.start", session: { model: "any" } }));
  await once(socket, "message");
  const caller = { socket, sentMs: [] as number[], receivedMs: [] as number[] };
  socket.on("message", (message: Buffer) => {
    if (message.toString("latin1", 9, 29) === "session.output_audio") caller.receivedMs.push(clock.now());
  });
  return caller;
}

async function capacity(sessions: number) {
  const backend = await startBackend({ pool: { min: 4 } });
  const callers = await Promise.all(Array.from({ length: sessions }, () => openCaller(backend.url)));
  const startMs = clock.now();
  const timers = callers.map(({ socket, sentMs }, index) => {
    const send = () =>
      socket.send(messages[(sentMs.push(clock.now()) + 7 * index) % messages.length]!, { binary: false });
    return clock.every(20, send, startMs + (20 * index) / sessions);
  });
  await sleep(20 * WARM_UP_FRAMES);
  const ticksBefore = backend.cpuTicks();
  await sleep(20 * FRAMES);
  const cpuPercent = (backend.cpuTicks() - ticksBefore) / (FRAMES / 50);
  await sleep(200);
  for (const timer of timers) timer.cancel();
  for (const { socket } of callers) socket.terminate();
  await backend.stop();

  const perFrame = (value: (caller: (typeof callers)[0], frame: number) => number) =>
    callers.flatMap((caller) => Array.from({ length: FRAMES }, (_, frame) => value(caller, WARM_UP_FRAMES + frame)));
  const transitMs = ({ sentMs, receivedMs }, frame) => (receivedMs[frame] ?? Infinity) - sentMs[frame];
  const transits = perFrame(transitMs);
  return {
    sessions,
    frames: transits.length,
    "late (target 0)": transits.filter((ms) => ms > ON_TIME_MS).length,
    "in to out p50 ms": quantile(transits, 0.5),
    "p99 ms": quantile(transits, 0.99),
    "max ms": quantile(transits, 1),
    "jitter p95 ms (target < 2 at 100)": quantile(
      perFrame((caller, frame) => Math.abs(transitMs(caller, frame) - transitMs(caller, frame - 1))),
      0.95,
    ),
    "% of a core": cpuPercent,
  };
}

/** Each region has a delay in the stage of its own name. */
async function stages() {
  const backend = await startBackend({
    faults: INJECTED.map((stage) => ({ kind: "slow", region: stage, [stage]: `${INJECTED_MS}ms` })),
  });
  const routes = [{ name: "voice", protocol: live.name, primary: { url: backend.url } }];
  const anyPort = { listen: "127.0.0.1:0" };
  const router = await serve(
    makeConfig({ ...anyPort, admin: anyPort, data: folder, workers: 1, logLevel: "error", routes }),
  );
  const url = `ws://127.0.0.1:${router.address.port}`;
  const callFrom = (region: string) =>
    runLoad(
      loadSettings.parse({
        url,
        protocol: live.name,
        sessions: 2,
        duration: "8s",
        headers: { "x-client-region": region },
      }),
    );
  await Promise.all(["none", ...INJECTED].map(callFrom));
  await sleep(2500);
  const { rows }: any = await router.admin.post("/api/report", { by: ["region"] });
  await router.close();
  await backend.stop();

  const p50Ms = (region, metric) => rows.find((row) => row.region === region && row.metric === metric)?.p50Ms;
  return INJECTED.map((region) => {
    const shifts = STAGES.map((stage) => [stage, rounded(p50Ms(region, stage) - p50Ms("none", stage))] as const);
    const errors = shifts.map(([stage, ms]) =>
      Math.abs(ms - (stage === region || stage === "frame" ? INJECTED_MS : 0)),
    );
    return {
      "delay in": region,
      ...Object.fromEntries(shifts),
      "worst error (target < 2)": rounded(Math.max(...errors)),
    };
  });
}

async function longCall() {
  setFlagsFromString("--expose-gc");
  const pipeline = virtualPipeline({ simulated: { contextLimit: 1000 } });
  const client = await pipeline.connect();
  const rows: object[] = [];
  let compactions = 0;
  for (const minutes of [10, 60, 120]) {
    while (pipeline.clock.now() < minutes * 60_000) {
      await client.play(turn);
      compactions += client.reported("compaction").length;
      for (const collected of [client.frames, client.events, client.timing]) collected.length = 0;
    }
    runInNewContext("gc(); gc()");
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    rows.push({
      minutes,
      compactions,
      "heap and buffers, MB (target: flat)": rounded((heapUsed + arrayBuffers) / 1e6),
    });
  }
  return rows;
}

try {
  console.log("One call on the virtual clock, with a context limit of 1,000 tokens");
  console.table(await longCall());
  console.log(`Shift of each stage's median at the router, in ms, for a simulated delay of ${INJECTED_MS} ms`);
  console.table(await stages());
  execFileSync("taskset", ["-a", "-p", "-c", "0", String(process.pid)]);
  console.log("Full-duplex sessions on one core, with a simulated step of 4 ms");
  console.table([await capacity(100), await capacity(200)]);
} finally {
  rmSync(folder, { recursive: true });
}
