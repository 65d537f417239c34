// Waves of misbehaving calls through the real `serve`, while it is itself disturbed. After each wave its processes
// must hold what they held before the first; at the end the store must have each call once.
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DataFolder } from "../../../harness/data-folder.ts";
import { startServe } from "../../../harness/simulation/serve-process.ts";
import { seeded } from "../../../media/random.ts";
import { hashCallId } from "../../../telemetry/call-hash.ts";
import { processTree } from "../processes.ts";
import { call, drawPlan, MAX_MESSAGE_MIB, PLAN_HEADER, startBackend, TIMEOUT_MS } from "./parties.ts";

/** The second needs its audio resampled, which takes memory that no garbage collector frees. */
const SHADOWS = { live: { protocol: "openai-live", maxSessions: 30 }, phone: { protocol: "twilio" } };
const AT_ONCE = 60;
const SETTLE_MS = 30_000;

async function serveWithCensus(folder, backends) {
  const shadows = Object.entries(SHADOWS).map(([name, keys]) => {
    const { url } = backends[name];
    return { name, url, percent: 100, setupTimeout: "1s", forward: { headers: [PLAN_HEADER] }, ...keys };
  });
  const listen = "127.0.0.1:0";
  const config = {
    listen,
    admin: { listen },
    data: "data",
    workers: 2,
    logLevel: "error",
    recording: { percent: 10, keep: "audio" },
    limits: { maxMessageMiB: MAX_MESSAGE_MIB, connectTimeout: `${TIMEOUT_MS}ms`, stallTimeout: `${TIMEOUT_MS}ms` },
    routes: [{ name: "voice", protocol: "openai-live", primary: { url: backends.primary.url }, shadows }],
  };
  const file = join(folder, "understudy.json");
  writeFileSync(file, JSON.stringify(config));
  const { env } = process;
  const preload = `--expose-gc --import ${new URL("census.js", import.meta.url)}`;
  process.env = { ...env, CENSUS_FOLDER: folder, NODE_OPTIONS: preload };
  return startServe(file).finally(() => (process.env = env));
}

async function censusOf(folder, pid) {
  const file = join(folder, String(pid));
  rmSync(file, { force: true });
  process.kill(pid, "SIGUSR2");
  while (!existsSync(file)) await sleep(20);
  return JSON.parse(readFileSync(file, "utf8"));
}

async function paused(pid, ms) {
  process.kill(pid, "SIGSTOP");
  await sleep(ms);
  process.kill(pid, "SIGCONT");
}

function disturbances({ admin }, pids, random) {
  const killing = (selector) => async () => {
    await admin.post("/api/kill", { selector });
    await sleep(200 * random());
    await admin.post("/api/restore", { selector });
  };
  return {
    killAll: killing({}),
    killOne: killing({ shadow: "live" }),
    reload: () => admin.post("/api/reload"),
    withdraw: (id) => admin.post("/api/end-shadowing", { id }),
    pauseMain: () => paused(pids.main, 500 * random()),
    pauseWorker: () => paused(pids.worker1, 300 * random()),
  };
}

async function storeProblems(admin, callKey, backends) {
  const rows = async (sql) => JSON.parse((await admin.post("/api/sql", { sql, format: "json" })).text);
  const problems = [];
  const unless = (wrong, text) =>
    wrong.length > 0 && problems.push(`${wrong.length} ${text}: ${JSON.stringify(wrong[0])}`);
  const keys = {
    sessions: "call_hash",
    legs: "session, leg",
    evidence: "session, leg, band",
    frame_runs: "session, leg, direction, at, offset_ms",
  };
  for (const [table, key] of Object.entries(keys))
    unless(await rows(`SELECT ${key} FROM ${table} GROUP BY ALL HAVING count() > 1`), `repeats in ${table}`);

  const [{ calls }] = await rows(
    `SELECT groupArray(concat(call_hash, ' ', leg)) AS calls FROM sessions JOIN legs USING session`,
  );
  const stored = new Set(calls);
  for (const [leg, { reached }] of Object.entries<any>(backends))
    unless(
      reached.filter((id) => !stored.has(`${hashCallId(callKey, id)} ${leg}`)),
      `calls reached ${leg} and are not stored`,
    );
  const ends = await rows(
    "SELECT leg = 'primary' AS primary, end, count() AS legs FROM legs GROUP BY ALL ORDER BY ALL",
  );
  unless(
    ends.filter(({ end }) => end === "router_fault"),
    "kinds of leg met a fault in the router",
  );
  return { problems, ends };
}

/** `afterWave` is given each process's census. */
export async function runChaos({ seed, waves, callsPerWave, afterWave = (_census) => {} }) {
  const folder = mkdtempSync(join(tmpdir(), "understudy-chaos-"));
  const open = new Set<any>();
  const names = ["primary", ...Object.keys(SHADOWS)];
  const backends = Object.fromEntries(
    await Promise.all(names.map(async (name) => [name, await startBackend(name, open)])),
  );
  const serving = await serveWithCensus(folder, backends);
  const status = () => serving.admin.get<any>("/api/status");
  const [planRandom, random] = [seeded(seed), seeded(~seed)];
  const problems: string[] = [];
  const ids: string[] = [];
  try {
    const [worker1, worker2] = (await status()).workers;
    const pids = { main: processTree(worker1)[0].parent, worker1, worker2 };
    const disturb = Object.values(disturbances(serving, pids, random));
    const census = async () =>
      Object.fromEntries(
        await Promise.all(Object.entries(pids).map(async ([name, pid]) => [name, await censusOf(folder, pid)])),
      );
    while ((await status()).store.state !== "ready") await sleep(100);
    const before = await census();
    const surplus = (now) =>
      Object.keys(pids).flatMap((name) =>
        Object.entries<number>(now[name].held)
          .filter(([kind, count]) => count > before[name].held[kind])
          .map(([kind, count]) => `${name} holds ${count} ${kind}, and began with ${before[name].held[kind]}`),
      );

    async function callInTurn(until) {
      while (ids.length < until) {
        const plan = drawPlan(`call-${ids.length}`, planRandom, Object.keys(SHADOWS));
        ids.push(plan.id);
        if (!(await call(serving.url, plan, open))) problems.push(`a sound call was harmed: ${JSON.stringify(plan)}`);
      }
    }

    async function keepDisturbing(until) {
      let killStoreAt = until - callsPerWave * random();
      for (; ids.length < until; await sleep(500 * random())) {
        await disturb[Math.floor(random() * disturb.length)](ids.at(-1));
        const pid = ids.length >= killStoreAt && (await status()).store.pid;
        if (pid && process.kill(pid, "SIGKILL")) killStoreAt = Infinity;
      }
    }

    for (let wave = 1; wave <= waves && problems.length === 0; wave++) {
      const until = wave * callsPerWave;
      await Promise.all([...Array.from({ length: AT_ONCE }, () => callInTurn(until)), keepDisturbing(until)]);
      let now;
      const deadline = Date.now() + SETTLE_MS;
      do now = await sleep(1000).then(census);
      while (surplus(now).length > 0 && Date.now() < deadline);
      problems.push(...surplus(now));
      afterWave(now);
      for (const socket of open) socket.destroy();
      open.clear();
    }

    // A session's last records follow its sockets by a tick and a report, and wait if the store is restarting.
    const callKey = new DataFolder(join(folder, "data")).callKey();
    let found;
    const deadline = Date.now() + SETTLE_MS;
    do found = await sleep(1000).then(() => storeProblems(serving.admin, callKey, backends));
    while (found.problems.length > 0 && Date.now() < deadline);
    const logged = serving.log
      .filter(({ msg }) => !String(msg).startsWith("store "))
      .map((line) => `logged: ${JSON.stringify(line)}`);
    const reached = Object.fromEntries(names.map((name) => [name, backends[name].reached.length]));
    return { problems: [...problems, ...found.problems, ...logged], calls: ids.length, reached, ends: found.ends };
  } finally {
    for (const socket of open) socket.destroy();
    await serving.close();
    for (const backend of Object.values<any>(backends)) backend.close();
    rmSync(folder, { recursive: true, force: true });
  }
}
