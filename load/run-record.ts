// What is kept of a run: the file that the console lists, and that `report` merges with those of other shards.
import { createHash } from "node:crypto";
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
  /** A hash of the settings that decide who calls when, which the shards of one run share. */
  plan: string;
  durationMs: number;
  thresholds: Thresholds;
  verdict: Verdict;
  checks: Check[];
}

/** For a run that has just ended. */
export function recordOf(
  facts: RunFacts,
  settings: LoadSettings,
  summary: LoadSummary,
  checks: Check[] = checksOf(summary, settings.thresholds),
): RunRecord {
  const { url, protocol, seed, thresholds, sessions, duration, arrivals, sessionLength, callers, regions } = settings;
  const { origin, pathname } = new URL(url);
  const planned = JSON.stringify([seed, sessions, duration, arrivals, sessionLength, callers, regions, thresholds]);
  return {
    ...facts,
    target: origin + pathname,
    protocol: dialectOf(protocol).name,
    seed,
    plan: createHash("sha256").update(planned).digest("hex").slice(0, 16),
    durationMs: Date.now() - facts.startedAt,
    verdict: verdictOf(checks),
    checks,
    thresholds,
    ...summary,
  };
}
