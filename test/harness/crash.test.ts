import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { until, Workspace } from "../support/cli.ts";
import { liveCall, speak, startBackend, tone } from "../support/peers.ts";
import { processTree } from "../support/processes.ts";

const ROUNDS = Number(process.env.CRASH_ROUNDS ?? 2);
const MOST_LOST_MS = 2000;
const [firstMs, ...momentsMs] = fc.sample(fc.noBias(fc.nat(1000)), { seed: 9, numRuns: ROUNDS + 1 });

/** The main process is stopped first, so that it starts nothing that would be missed. Gives the moment. */
async function killAll({ pid }) {
  process.kill(pid, "SIGSTOP");
  const killedMs = performance.now();
  const pids = processTree(pid).map((each) => each.pid);
  for (const each of pids) process.kill(each, "SIGKILL");
  await until(() => pids.every((each) => processTree(each).length === 0));
  return killedMs;
}

/** Repeats a request until the router is gone, and notes the longest that one took. */
async function repeat(request) {
  for (let longestMs = 0; ;) {
    const startedMs = performance.now();
    const [{ status }] = await Promise.allSettled([request()]);
    if (status === "rejected") return longestMs;
    longestMs = Math.max(longestMs, performance.now() - startedMs);
  }
}

test("after kill -9 of every process, all is intact but the last 2 s", { timeout: 30_000 * (ROUNDS + 2) }, async () => {
  const [primary, shadow] = await Promise.all([startBackend(), startBackend()]);
  const space = new Workspace();
  const shadows = [{ name: "next", url: shadow.url, ramp: [{ percent: 100, hold: "1h" }] }];
  space.configure({ routes: [{ name: "voice", protocol: "openai-live", primary: { url: primary.url }, shadows }] });

  // The first crash comes while the tables are being made.
  const { child } = space.start("serve");
  const begun = () => existsSync(join(space.folder, "understudy-data/store/clickhouse"));
  await vi.waitUntil(begun, { timeout: 40_000, interval: 5 });
  await sleep(firstMs / 4);
  await killAll(child);

  let serving = await space.serve();
  await serving.admin.post("/api/shadows/next/start");
  const { id } = (await serving.status()).shadows[0].launch;
  const rows = async (sql) => JSON.parse((await serving.admin.post<any>("/api/sql", { sql })).text);
  const killed = [];

  for (const [round, momentMs] of momentsMs.entries()) {
    const region = `round-${round}`;
    const caller = await liveCall(serving.url, { headers: { "x-client-region": region } });
    const sentMs = [];
    const talking = setInterval(() => (speak(caller, tone(1)), sentMs.push(performance.now())), 20);
    // Inserts, merges and saves follow one another, so that the crash is likely to cut one short.
    const inserting = repeat(() => rows("SELECT 1"));
    const saving = repeat(async () => {
      const selector = { source: `source-${killed.length}` };
      await serving.admin.post("/api/kill", { selector });
      await sleep(50, killed.push(selector));
    });
    const probing = repeat(() => serving.admin.get("/readyz").then(() => sleep(20)));
    await sleep(MOST_LOST_MS + 500 + momentMs);
    const killedMs = await killAll(serving.child);
    clearInterval(talking);
    const [stalledMs] = await Promise.all([probing, saving, inserting]);

    serving = await space.serve();
    const status = await serving.status();
    expect(status.shadows[0].launch).toMatchObject({ id, step: 1 });
    expect(status.kills.map(({ selector }) => selector).slice(0, killed.length)).toEqual(killed);
    const of = `WHERE region = '${region}'`;
    const [{ frames, runs, distinct, summed }] = await rows(
      `SELECT sumIf(length(flags), leg = 'primary' AND direction = 'in') AS frames, count() AS runs,
        uniqExact(leg, direction, at, offset_ms) AS distinct, (SELECT sum(runs) FROM frame_sums ${of}) AS summed
      FROM frame_runs ${of}`,
    );
    expect([distinct, summed]).toEqual([runs, runs]);
    const lostMs = killedMs - (sentMs[frames] ?? killedMs);
    // On its way a record waits for the worker and the main process, which a busy machine may each stall.
    expect(lostMs).toBeLessThan(MOST_LOST_MS + 2 * stalledMs);
  }
});
