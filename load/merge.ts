// Makes one result of the shards of a run. Counts and histograms add exactly, and the thresholds are tested anew.
import { InputError } from "../media/errors.ts";
import type { RunRecord } from "./run-record.ts";
import { type Check, checksOf, CUT_SHORT, verdictOf } from "./thresholds.ts";
import { addTotals, noTotals, summarise } from "./totals.ts";

/** Machines that start further apart than this share of the run did not load the target together. */
const MAX_SKEW = 0.1;
const MIN_SKEW_MS = 5000;

function shardsCheck(shards: RunRecord[]): Check {
  const { count } = shards[0]!.shard!;
  const present = shards.map(({ shard }) => shard!.index);
  const missing = Array.from({ length: count }, (_, at) => at + 1).filter((index) => !present.includes(index));
  const starts = shards.map(({ startedAt }) => startedAt);
  const skewMs = Math.max(...starts) - Math.min(...starts);
  const apart = `All ${count} reported, and started within ${(skewMs / 1000).toFixed(1)} s`;
  const check = (state: Check["state"], text: string): Check => ({ name: "shards", state, text });
  if (missing.length > 0) return check("void", `Of ${count} shards, these are missing: ${missing.join(", ")}.`);
  if (skewMs <= Math.max(MIN_SKEW_MS, MAX_SKEW * shards[0]!.durationMs)) return check("pass", `${apart}.`);
  return check("void", `${apart}, so the target did not bear their load together.`);
}

export function mergeShards(shards: RunRecord[]): RunRecord {
  const first = shards[0]!;
  if (shards.length === 1 && !first.shard) return first;
  if (shards.some(({ shard, plan }) => !shard || shard.count !== first.shard?.count || plan !== first.plan)) {
    const fix = "Give every shard the same scenario, flags and count, and each run an --id of its own.";
    throw new InputError("shards_differ", `the results named ${first.id} are not parts of one run. ${fix}`);
  }
  const summary = summarise(shards.reduce((sum, { totals }) => addTotals(sum, totals), noTotals()));
  // One machine that fell behind or was stopped must not hide among the others.
  const behind = shards.flatMap(({ shard, checks }) =>
    checks
      .filter(({ name, state }) => ["generator", CUT_SHORT.name].includes(name) && state === "void")
      .map((check) => ({ ...check, text: `Shard ${shard!.index}: ${check.text}` })),
  );
  const overall = checksOf(summary, first.thresholds).filter(({ name }) => !behind.some((it) => it.name === name));
  const checks = [shardsCheck(shards), ...behind, ...overall];
  const startedAt = Math.min(...shards.map((shard) => shard.startedAt));
  const durationMs = Math.max(...shards.map((shard) => shard.startedAt + shard.durationMs)) - startedAt;
  return { ...first, ...summary, shard: undefined, startedAt, durationMs, checks, verdict: verdictOf(checks) };
}
