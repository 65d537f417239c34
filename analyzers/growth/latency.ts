// Finds latency that grows over a soak, and whether it follows the age of sessions, the target's uptime or the load.
import { riseOf, trendOf } from "./trend.ts";

/** By metric. One that was not measured often enough is absent. */
export type Medians = Partial<Record<string, number>>;

export interface LatencyHistory {
  /** For each round: of the calls that last the whole soak, and of those that began in that round. */
  old: Medians[];
  young: Medians[];
  /** Of the long calls: while the other callers talked, and while there were none. */
  busy: Medians;
  idle: Medians;
}

export interface LatencyGrowth {
  metric: string;
  follows: "session age" | "uptime" | "load";
  fromMs: number;
  toMs: number;
  /** The part that grew most, if it explains half of the growth or more. */
  stage?: string;
  /** The parts that were measured and explain next to none of it. */
  steady: string[];
}

/** What a caller would not notice. A quarter of the first level is allowed on top. */
const ALLOWANCE_MS = { frame: 20, response: 100, setup: 100 };
const ALLOWANCE_SHARE = 0.25;
const FRAME_STAGES = ["network", "queue", "inference", "encode"];
const STAGES: Record<string, string[]> = { frame: FRAME_STAGES, response: ["delegation", ...FRAME_STAGES], setup: [] };

function growthIn(series: Medians[], metric: string, allowanceMs: number): Omit<LatencyGrowth, "follows"> | undefined {
  const measured = series.filter((medians) => medians[metric] !== undefined);
  const levels = measured.map((medians) => medians[metric]!);
  if (levels.length < 2 || trendOf(levels, allowanceMs + ALLOWANCE_SHARE * levels[0]!) !== "growing") return undefined;
  const shares = STAGES[metric]!.map((stage) => ({
    stage,
    share: (measured.at(-1)![stage]! - measured[0]![stage]!) / riseOf(levels),
  }))
    .filter(({ share }) => !Number.isNaN(share))
    .sort((a, b) => b.share - a.share);
  return {
    metric,
    fromMs: levels[0]!,
    toMs: levels.at(-1)!,
    stage: shares.find(({ share }) => share >= 0.5)?.stage,
    steady: shares.flatMap(({ stage, share }) => (share < 0.1 ? stage : [])),
  };
}

/** `scale` widens the allowances, for times that were taken on a fast clock. */
export function latencyGrowth({ old, young, busy, idle }: LatencyHistory, scale: number): LatencyGrowth[] {
  return Object.entries(ALLOWANCE_MS).flatMap(([metric, allowanceMs]) => {
    const find = (series: Medians[], follows: LatencyGrowth["follows"], least: number): LatencyGrowth | undefined => {
      const growth = series.length >= least ? growthIn(series, metric, allowanceMs * scale) : undefined;
      return growth && { ...growth, follows };
    };
    const overTime = find(young, "uptime", 3) ?? find(old, "session age", 3);
    return [overTime, find([idle, busy], "load", 2)].flatMap((growth) => growth ?? []);
  });
}
