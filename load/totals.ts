// What a stretch of a run adds up to. Totals are plain counts, so those of seconds, threads and machines add exactly.
import type { TurnOutcome } from "../telemetry/records.ts";

type Counts = Record<string, number>;

/** Sums over the frames and answered turns of sessions in one band of age. */
export interface AgeTotals {
  frames: number;
  frameMs: number;
  turns: number;
  responseMs: number;
}

export interface Totals {
  sessions: { started: number; ready: number; failed: number };
  /** Sessions that have ended: all, those that heard speech, and those of them with a late frame. */
  ended: { all: number; heard: number; late: number };
  /** Failed sessions by cause, and error events by code. */
  failures: Counts;
  errors: Counts;
  turns: Partial<Record<TurnOutcome, number>>;
  /** What callers did or met with, such as `barged_in` or `expired`. */
  acts: Counts;
  /** `audible` and `late` leave out the `spoiled`, which came while the generator lagged. */
  frames: { sent: number; received: number; audible: number; late: number; spoiled: number; lost?: number };
  /** The generator's own record: frame deadlines, those that it missed badly, and callers that it had no room for. */
  generator: { deadlines: number; missed: number; skipped: number };
  /** For each metric, counts by `bucketOf`. */
  times: Record<string, Counts>;
  /** By the age in milliseconds at which the band begins. There are four bands to each doubling. */
  ages: Record<string, AgeTotals>;
}

export function noTotals(): Totals {
  return {
    sessions: { started: 0, ready: 0, failed: 0 },
    ended: { all: 0, heard: 0, late: 0 },
    failures: {},
    errors: {},
    turns: {},
    acts: {},
    frames: { sent: 0, received: 0, audible: 0, late: 0, spoiled: 0 },
    generator: { deadlines: 0, missed: 0, skipped: 0 },
    times: {},
    ages: {},
  };
}

interface Tree {
  [key: string]: number | Tree;
}

function addTree(sum: Tree, more: Tree): void {
  for (const [key, value] of Object.entries(more)) {
    if (key === "__proto__") continue;
    if (!Object.hasOwn(sum, key)) sum[key] = typeof value === "number" ? 0 : {};
    if (typeof value === "number") (sum[key] as number) += value;
    else addTree(sum[key] as Tree, value);
  }
}

/** Changes and returns `sum`. */
export function addTotals(sum: Totals, more: Totals): Totals {
  addTree(sum as unknown as Tree, more as unknown as Tree);
  return sum;
}

/** Buckets are 0.5% wide, from a microsecond to over an hour. */
const BUCKETS_PER_E = 200;
const LEAST_MS = 0.001;
export const BUCKETS = 4500;

export function bucketOf(valueMs: number): number {
  return valueMs <= LEAST_MS ? 0 : Math.min(BUCKETS - 1, Math.round(BUCKETS_PER_E * Math.log(valueMs / LEAST_MS)));
}

export interface Spread {
  count: number;
  p50Ms: number;
  p95Ms: number;
  p99Ms: number;
  maxMs: number;
}

function spreadOf(buckets: Counts): Spread {
  // Keys that are whole numbers come in rising order.
  const entries = Object.entries(buckets);
  const count = entries.reduce((sum, [, each]) => sum + each, 0);
  const atMs = (share: number): number => {
    let left = Math.ceil(share * count);
    const [bucket] = entries.find(([, each]) => (left -= each) <= 0)!;
    return Math.round(1000 * LEAST_MS * Math.exp(Number(bucket) / BUCKETS_PER_E)) / 1000;
  };
  return { count, p50Ms: atMs(0.5), p95Ms: atMs(0.95), p99Ms: atMs(0.99), maxMs: atMs(1) };
}

export interface LoadSummary extends Omit<Totals, "times" | "ages"> {
  /** A metric without values is absent. `lag` is the generator's own: how long after its deadline each frame left. */
  times: Partial<Record<string, Spread>>;
  totals: Totals;
}

export function summarise(totals: Totals): LoadSummary {
  const { times, ages: _ages, ...counts } = totals;
  const spreads = Object.entries(times).map(([name, buckets]) => [name, spreadOf(buckets)]);
  return { ...counts, times: Object.fromEntries(spreads), totals };
}
