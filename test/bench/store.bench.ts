// What storing and counting frames costs, and how fast they are read back. Values are simulated, with seeded jitter.
//   npm run bench -- store            CPU and bytes, for 150 mirrored sessions
//   npm run bench -- store queries    queries on 100 million frames, or on the millions given next
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import { buildReport } from "../../analyzers/report/build.ts";
import { Collector } from "../../telemetry/metrics/collector.ts";
import { Metrics } from "../../telemetry/metrics/registry.ts";
import { Store } from "../../telemetry/store/store.ts";
import { scratchFolder } from "../support/stored.ts";
import { fill, FRAMES_PER_RUN, merged, playSecond, RUNS_PER_SESSION, SESSIONS } from "./stored-traffic.ts";

const { folder, remove } = scratchFolder();
const store = Store.open({ folder });
const [collector, metrics] = [new Collector(), new Metrics()];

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
    playSecond(store, second, collector);
    metrics.add(1, deserialize(serialize(collector.drain())));
    if (second % 15 === 14) await metrics.text();
    if (second % 30 === 29) await store.flush();
  }
  await merged(store);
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
  const session = await fill(store, millions);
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
