// What is kept of a run: the file that the console lists, and that `report` merges with those of other shards.
import { dialectOf } from "../media/dialects/registry.ts";
import type { LoadSettings } from "./settings.ts";
import { type Check, checksOf, type Thresholds, type Verdict, verdictOf } from "./thresholds.ts";
import type { LoadSummary } from "./totals.ts";

export interface RunFacts {
  id: string;
  kind: "run" | "capacity" | "soak" | "replay";
  scenario?: string;
  /** Wall-clock milliseconds. */
  startedAt: number;
  /** `index` counts from 1. */
  shard?: { index: number; count: number };
}

export interface RunRecord extends RunFacts, LoadSummary {
  /** Without its query, which may hold a key. */
  target: string;
  protocol: string;
  seed: number;
  durationMs: number;
  thresholds: Thresholds;
  verdict: Verdict;
  checks: Check[];
}

/** For a run that has just ended. */
export function recordOf(
  facts: RunFacts,
  { url, protocol, seed, thresholds }: LoadSettings,
  summary: LoadSummary,
  checks: Check[] = checksOf(summary, thresholds),
): RunRecord {
  const { origin, pathname } = new URL(url);
  const [target, durationMs] = [origin + pathname, Date.now() - facts.startedAt];
  const names = { target, protocol: dialectOf(protocol).name };
  return { ...facts, ...names, seed, durationMs, verdict: verdictOf(checks), checks, thresholds, ...summary };
}
