// What storing and counting frames costs, and how fast they are read back. Values are simulated, with seeded jitter.
//   npm run bench -- store            CPU and bytes, for 150 mirrored sessions
//   npm run bench -- store queries    queries on 100 million frames, or on the millions given next
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import { buildReport } from "../../analyzers/report/build.ts";
import { normal, seeded } from "../../media/random.ts";
import { Collector } from "../../telemetry/metrics/collector.ts";
import { Metrics } from "../../telemetry/metrics/registry.ts";
import { FRAME_COLUMNS, type FrameRun } from "../../telemetry/records.ts";
import { Batcher } from "../../telemetry/store/batch.ts";
import { Store } from "../../telemetry/store/store.ts";
import { legLabels, scratchFolder } from "../support/stored.ts";

const SESSIONS = 150;
const FRAMES_PER_RUN = 50;
const RUNS_PER_SESSION = 3;
const random = seeded(1);
const around = (median: number, spread: number) => median * Math.exp(spread * normal(random));

/** A continuous backend that reports every stage, which is the dearest kind to store. */
function values(direction: "in" | "out") {
  const network = around(30, 0.3);
  const speaking = random() < 0.4;
  const frame = (index: number) => {
    const shared = [20 * index + around(1, 0.6), Number(speaking)];
    if (direction === "in") return [...shared, around(3, 0.8), around(0.15, 0.6)];
    const parts = [network, around(1, 0.8), around(12, 0.15), around(0.3, 0.2), around(0.8, 0.6)];
    const late = !speaking ? NaN : random() < 0.01 ? around(10, 1) : 0;
    return [...shared, around(0.15, 0.6), parts.reduce((sum, part) => sum + part), late, ...parts];
  };
  const stride = FRAME_COLUMNS[direction].length;
  const run = new Float32Array(FRAMES_PER_RUN * stride);
  for (let index = 0; index < FRAMES_PER_RUN; index++) run.set(frame(index), index * stride);
  return run;
}

const stock = (direction: "in" | "out") => Array.from({ length: 10_007 }, () => values(direction));
const stocks = { in: stock("in"), out: stock("out") };
const { folder, remove } = scratchFolder();
const store = Store.open({ folder });
const [batcher, collector, metrics] = [new Batcher(), new Collector(), new Metrics()];
const startedAt = Date.now() - 3_600_000;
let taken = 0;

function newSession(index: number) {
  const labels = { region: `region-${index % 3}`, engine: `e${index % 4}` };
  const legs = [legLabels(labels), legLabels({ ...labels, leg: "next" })] as const;
  return { session: randomBytes(8).toString("hex"), legs };
}
let sessions = Array.from({ length: SESSIONS }, (_, index) => newSession(index));

/** One second of every session: the caller's frames and each leg's, with a turn every five seconds. */
function playSecond(second: number, sinks: (Batcher | Collector)[]) {
  const at = startedAt + 1000 * second;
  for (const [index, { session, legs }] of sessions.entries()) {
    for (let each = 0; each < RUNS_PER_SESSION; each++) {
      const direction = each === 0 ? "in" : "out";
      const labels = legs[each === 2 ? 1 : 0];
      const stocked = stocks[direction][taken++ % stocks[direction].length]!;
      const run: FrameRun = {
        session,
        labels,
        direction,
        at,
        ageMs: 1000 * second,
        count: FRAMES_PER_RUN,
        values: stocked,
      };
      for (const sink of sinks) sink.frames(run);
      if (each === 0) continue;
      const scope = { session, labels, at, ageMs: run.ageMs };
      if (second === 0) for (const sink of sinks) sink.event({ ...scope, kind: "open", name: "", count: 1 });
      if ((second + index) % 5 !== 0) continue;
      const turn = {
        ...scope,
        turn: second,
        speechMs: 1500,
        outcome: "answered",
        responseMs: around(500, 0.3),
      } as const;
      for (const sink of sinks) sink.turn(turn);
    }
    // Copied as the channel between processes copies it.
    if (index % (SESSIONS / 2) === SESSIONS / 2 - 1) store.write(deserialize(serialize(batcher.take())));
  }
}

/** User and kernel time of all of a process's threads. Linux counts it in hundredths of a second. */
function storeCpuMs() {
  const fields = readFileSync(`/proc/${store.health().pid}/stat`, "utf8").split(") ")[1]!.split(" ");
  return 10 * (Number(fields[11]) + Number(fields[12]));
}

function ownCpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

async function one(sql: string) {
  return Object.values((await store.query<Record<string, number>>(sql))[0]!)[0]!;
}

async function cost() {
  const seconds = 600;
  await store.flush();
  await sleep(1000);
  const idleStartMs = storeCpuMs();
  await sleep(5000);
  const idleMs = ((storeCpuMs() - idleStartMs) * seconds) / 5;

  const before = { own: ownCpuMs(), store: storeCpuMs() };
  for (let second = 0; second < seconds; second++) {
    playSecond(second, [batcher, collector]);
    metrics.add(1, deserialize(serialize(collector.drain())));
    if (second % 15 === 14) await metrics.text();
    if (second % 30 === 29) await store.flush();
  }
  while ((await one("SELECT count() FROM system.merges")) > 0) await sleep(200);
  const [ownMs, storeMs] = [ownCpuMs() - before.own, storeCpuMs() - before.store];

  const frames = await one("SELECT sum(length(flags)) FROM frame_runs");
  if (frames !== seconds * SESSIONS * RUNS_PER_SESSION * FRAMES_PER_RUN)
    throw new Error(`${frames} frames were stored`);
  const bytes = await one("SELECT sum(bytes_on_disk) FROM system.parts WHERE active");
  const perTick = (ms: number) => Number(((1000 * ms) / (frames / RUNS_PER_SESSION)).toFixed(2));
  console.log(`${SESSIONS} mirrored sessions for ${seconds} simulated seconds: ${frames} frames, three to a tick`);
  console.table({
    "worker and main process, µs a tick": { measured: perTick(ownMs) },
    "store process, inserts and merges, µs a tick": { measured: perTick(storeMs) },
    "store process, idle threads, µs a tick": { measured: perTick(idleMs) },
    "all, µs a tick": { measured: perTick(ownMs + storeMs + idleMs), target: 3 },
    "stored bytes a frame": { measured: Number((bytes / frames).toFixed(2)), target: 6 },
  });
}

async function queries() {
  const millions = Number(process.argv.at(-1)) || 100;
  const sessionSeconds = 60;
  for (
    let frames = 0;
    frames < millions * 1e6;
    frames += sessionSeconds * SESSIONS * RUNS_PER_SESSION * FRAMES_PER_RUN
  ) {
    sessions = sessions.map((_, index) => newSession(index));
    for (let second = 0; second < sessionSeconds; second++) {
      playSecond(second, [batcher]);
      if (second % 30 === 29) await store.flush();
    }
  }
  while ((await one("SELECT count() FROM system.merges")) > 0) await sleep(200);
  const { session } = sessions[0]!;
  const questions = {
    report: () => buildReport(store.query),
    "report --by region,engine": () => buildReport(store.query, { by: ["region", "engine"] }),
    "report --session": () => buildReport(store.query, { sessions: [session] }),
    "one session's frames": () => store.userQuery(`SELECT * FROM frames WHERE session = '${session}'`, "csv"),
    "p95 of every frame, by engine": () =>
      store.userQuery("SELECT leg, engine, quantileTiming(0.95)(frame_ms) FROM frames GROUP BY ALL", "csv"),
  };
  console.log(`${await one("SELECT sum(length(flags)) FROM frame_runs")} frames`);
  const rows: Record<string, object> = {};
  for (const [name, ask] of Object.entries(questions)) {
    const startMs = performance.now();
    await ask();
    rows[name] = { ms: Math.round(performance.now() - startMs), target: 1000 };
  }
  console.table(rows);
}

try {
  await (process.argv.includes("queries") ? queries() : cost());
} finally {
  await store.close();
  remove();
}
