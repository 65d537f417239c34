// A media worker: a process that only relays and measures. It needs the main process for shadowing and storing, and
// not for calls.
import cluster from "node:cluster";
import { readFile } from "node:fs/promises";
import { performance } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { createBirpc } from "birpc";
import { systemClock } from "../media/clock.ts";
import { InputError, messageOf } from "../media/errors.ts";
import type { Places } from "../shadow/router/context.ts";
import { Router } from "../shadow/router/router.ts";
import { Taps } from "../shadow/taps/taps.ts";
import type { WebRtcEntrance } from "../shadow/webrtc/entrance.ts";
import { createLogger, type Logger } from "../telemetry/log.ts";
import { Collector } from "../telemetry/metrics/collector.ts";
import { Batcher } from "../telemetry/store/batch.ts";
import { tee } from "../telemetry/tee.ts";
import { tracesWanted } from "../telemetry/traces/wanted.ts";
import type { MainCalls, Refusable, WorkerCalls, WorkerStart } from "./worker-link.ts";

const REPORT_EVERY_MS = 500;
const CLAIM_WAIT_MS = 1000;
const PORT_RETRY_MS = 1000;
/** How long a worker without a main process takes new calls, which gives a supervisor time to start another. */
const ORPHAN_MS = 60_000;

const batcher = new Batcher();
const metrics = new Collector();
const tracing = tracesWanted(process.env) ? new (await import("../telemetry/traces/tracing.ts")).Tracing() : undefined;
let router: Router;
let taps: Taps;
let rtc: WebRtcEntrance | undefined;
let reporting: Promise<void> | undefined;

const sink = tee(batcher, metrics);

const places: Places = {
  async claim(shadow, maxSessions) {
    const answer = main.claim(shadow, maxSessions);
    const granted = await Promise.race([answer, sleep(CLAIM_WAIT_MS, undefined)]);
    if (granted === undefined) void answer.then((late) => late && places.release(shadow));
    return granted ?? false;
  },
  release: (shadow) => void main.release.asEvent(shadow),
};

let loopTime = performance.eventLoopUtilization();

function utilization(): number {
  const before = loopTime;
  loopTime = performance.eventLoopUtilization();
  return performance.eventLoopUtilization(loopTime, before).utilization;
}

let cpuSeconds = 0;

function countOwnUse(): void {
  const { user, system } = process.cpuUsage();
  const before = cpuSeconds;
  cpuSeconds = (user + system) / 1e6;
  metrics.count("workerCpu", {}, cpuSeconds - before);
  metrics.set("workerMemory", {}, process.memoryUsage.rss());
}

/** One report is in flight at a time. Behind a slow main process, records wait in the batcher, which is bounded. */
function report(): Promise<void> {
  if (reporting) return reporting;
  const { open, overloaded } = router.status();
  for (const { route, leg, sessions } of open) metrics.set("sessionsOpen", { route, leg }, sessions);
  metrics.set("workersOverloaded", {}, Number(overloaded));
  countOwnUse();
  reporting = main.report(batcher.take(), metrics.drain(), tracing?.take()).then(() => (reporting = undefined));
  return reporting;
}

async function flush(): Promise<void> {
  await reporting;
  await report();
}

/** Serves on until another main process wants the port, or the time is up, and then lets its calls finish. */
async function outliveMain(ownerFile: string, owner: string): Promise<void> {
  const untilMs = systemClock.now() + ORPHAN_MS;
  const stillOwned = (): Promise<boolean> =>
    readFile(ownerFile, "utf8").then(
      (pid) => pid === owner,
      () => false,
    );
  while (systemClock.now() < untilMs && (await stillOwned())) await sleep(50);
  await router.drain();
  process.exit();
}

/** A worker that outlived a crash keeps its UDP port until its calls end, and this one serves meanwhile without it. */
async function openWebRtc(place: Required<WorkerStart>["webrtc"], log: Logger): Promise<void> {
  const loaded = await import("../shadow/webrtc/entrance.ts");
  const entrance = (rtc = router.addEntrance((host) => new loaded.WebRtcEntrance(host, place)));
  const retry = (): unknown => systemClock.after(PORT_RETRY_MS, () => void entrance.open().catch(retry));
  await entrance.open().catch((error: unknown) => {
    if (!place.inherited || !messageOf(error).includes("EADDRINUSE")) throw error;
    log.warn({ cause: messageOf(error) }, "WebRTC calls are not shadowed until the UDP port is free");
    retry();
  });
}

async function start({ config, policy, address, logLevel, ownerFile, webrtc }: WorkerStart): Promise<void> {
  const log = createLogger("worker", logLevel);
  const owner = String(process.ppid);
  router = new Router(config, { clock: systemClock, log, sink, metrics, places, tracing, utilization });
  taps = router.addEntrance((host) => new Taps(host));
  router.setPolicy(policy);
  if (webrtc) await openWebRtc(webrtc, log);
  await router.listen(address);
  systemClock.every(REPORT_EVERY_MS, () => void report());
  // Without this mark, node:cluster ends a worker as soon as its main process is gone.
  cluster.worker!.exitedAfterDisconnect = true;
  process.once("disconnect", () => void outliveMain(ownerFile, owner));
  // One session's fault must not take the worker's other calls with it.
  process.on("uncaughtException", (err) => log.error({ err }, "a fault in the router was contained"));
}

async function refusable<Done>(doing: Promise<Done>): Promise<Refusable<Done>> {
  try {
    return { done: await doing };
  } catch (error) {
    if (error instanceof InputError) return { refused: { code: error.code, message: error.message } };
    throw error;
  }
}

const calls: WorkerCalls = {
  start,
  flush,
  configure: (config) => router.configure(config),
  setPolicy: (policy) => router.setPolicy(policy),
  renewLease: () => router.renewLease(),
  endShadowing: (ids) => router.endShadowing(ids),
  forkRtp: (request) => refusable(taps.forkRtp(request)),
  attachSideband: (request) => refusable(taps.attach(request)),
  endTap: (session) => taps.end(session),
  status: () => router.status(),
  echoes: () => router.echoes(),
  close: () =>
    router
      .close()
      .then(() => rtc?.release())
      .then(flush),
};

const main = createBirpc<MainCalls, WorkerCalls>(calls, {
  // A message to a main process that has gone is lost with it, and its call is never answered.
  post: (message) => process.send!(message, undefined, undefined, () => {}),
  on: (receive) => process.on("message", receive),
  timeout: -1,
});

// A terminal or a supervisor signals the whole group. The main process decides what follows, while there is one.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => {
    if (!process.connected && signal !== "SIGHUP") void router.close().then(() => process.exit());
  });
}
process.send!("started");
