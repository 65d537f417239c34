// What a report holds. All of it is plain JSON; shares are fractions, and what was not measured is absent.
import type { Finding } from "../findings/findings.ts";
import type { Verdict } from "../judge/verdict.ts";
import type { Distribution } from "../survey/distributions.ts";
import type { Survey } from "../survey/measures.ts";

export const BY_KEYS = [
  "route",
  "site",
  "region",
  "source",
  "engine",
  "transport",
  "step",
  "configHash",
  "age",
] as const;
export type ByKey = (typeof BY_KEYS)[number];

export const LEVELS = { p50Ms: 0.5, p95Ms: 0.95, p99Ms: 0.99 } as const;
export type Quantiles = Partial<Record<keyof typeof LEVELS, number>>;

/** One metric of one leg, for one value of each `by` key. */
export interface Row extends Partial<Record<ByKey, string>>, Quantiles {
  leg: string;
  metric: string;
  count: number;
  /** `response` only: how many of the turns were cut short before a reply. */
  censored?: number;
  /** `response` only: a quantile that those turns hide is absent, and is at least this. */
  atLeastMs?: number;
  /** `late` only: the share of audible frames that missed their deadline. */
  lateShare?: number;
}

type Counts = Record<string, number>;

export interface LegSummary {
  leg: string;
  sessions: number;
  /** By outcome. A pause that no leg answered is `unanswered_by_all`. */
  turns: Counts;
  /** How its connections ended. */
  ends: Counts;
  tools: Counts;
  errors: Counts;
  /** What a shadow was not sent, by cause. */
  drops: Counts;
  /** Over WebRTC: the share of the packets from `caller` or `backend` that were lost on the way to us. */
  packetLoss?: Counts;
  /** How many callers used each of WebRTC's shortcuts; for a shadow, how many of its legs did. */
  shortcuts?: Counts;
  /** Of the tool results that it was given, the share that were stand-ins. */
  standInShare?: number;
  lateShare?: number;
  /** Frames that a handoff or a compaction cost. */
  missedFrames?: number;
  /** Left out of every row. */
  spoiledFrames: number;
}

/** What some sessions show. */
export interface Cohort {
  sessions: number;
  legs: LegSummary[];
  rows: Row[];
}

export interface Plots {
  survey: Survey;
  distributions: Distribution[];
}

/** At the top level, each leg is measured over all the sessions that it served. */
export interface Report extends Cohort {
  by: ByKey[];
  since?: string;
  run?: string;
  /** The two runs that are set side by side. Each stands as a leg, named by its id. */
  compared?: [string, string];
  findings: Finding[];
  /** Present if asked for. */
  plots?: Plots;
  /** `step` is the launch step that was judged: the shadow's latest. */
  verdicts: (Verdict & { step?: string })[];
  /** Each shadow, with the primary on the same sessions. */
  comparisons: (Cohort & { shadow: string })[];
  /** The primary on the sessions that were copied to no shadow. */
  unsampled: Cohort;
  /** Present if frame figures, counts included, come from this share of the sessions. */
  frameSample?: number;
  /** Frames and other records that never reached the store, by cause. */
  droppedRecords: Counts;
  notes: string[];
}
