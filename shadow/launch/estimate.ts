// What a launch would cost if traffic stays as it has lately been and the candidate is as good as the primary.
import type { JudgeSettings } from "../../analyzers/judge/settings.ts";
import { proofAt } from "../../analyzers/judge/tally.ts";
import { BAND_MS } from "../../telemetry/records.ts";
import type { Step } from "./settings.ts";
import type { PastSession } from "./traffic.ts";

/** About what the median gate takes to pass an equal candidate. */
const SESSIONS_TO_ADVANCE = 10;

export interface StepEstimate extends Pick<Step, "percent" | "regions"> {
  /** The three are absent when no recent session would fall in the step. */
  minutes?: number;
  shadowMinutes?: number;
  peakSessions?: number;
}

export interface Estimate extends Omit<StepEstimate, "percent" | "regions"> {
  /** How many recent sessions it rests on. */
  sessionsSeen: number;
  steps: StepEstimate[];
}

export function estimateLaunch(steps: Step[], judge: JudgeSettings, recent: PastSession[]): Estimate {
  const spanMs = Math.max(...recent.map((it) => it.at + it.durationMs)) - Math.min(...recent.map((it) => it.at));
  const estimates = steps.map((step): StepEstimate => {
    const { percent, regions } = step;
    const eligible = recent.filter(({ labels }) => regions?.includes(labels.region) ?? true);
    if (eligible.length === 0 || spanMs === 0) return { percent, regions };
    const share = percent / 100;
    const sessionsPerMs = (eligible.length / spanMs) * share;
    const meanMs = eligible.reduce((sum, { durationMs }) => sum + durationMs, 0) / eligible.length;
    const needed = Math.max(step.sessions, step === steps.at(-1) ? sessionsToPass(judge) : SESSIONS_TO_ADVANCE);
    const minutes = Math.max(step.hold, needed / sessionsPerMs + Math.min(meanMs, BAND_MS)) / 60_000;
    const peakSessions = sampledPeak(peakOf(eligible), percent);
    return { percent, regions, minutes, shadowMinutes: minutes * sessionsPerMs * meanMs, peakSessions };
  });
  const basis = { sessionsSeen: recent.length, steps: estimates };
  if (estimates.some(({ minutes }) => minutes === undefined)) return basis;
  return {
    ...basis,
    minutes: estimates.reduce((sum, step) => sum + step.minutes!, 0),
    shadowMinutes: estimates.reduce((sum, step) => sum + step.shadowMinutes!, 0),
    peakSessions: Math.max(...estimates.map((step) => step.peakSessions!)),
  };
}

/** A faultless session adds about its margin to the log evidence, and the stake that gains most starts with half. */
function sessionsToPass({ gates, limits, falsePass }: JudgeSettings): number {
  const margins = Object.values(gates).flatMap(({ enabled, margin }) => (enabled ? [margin] : []));
  const tightest = Math.min(100, ...margins, ...limits.map(({ max }) => max)) / 100;
  return Math.ceil((proofAt(falsePass / 100) + Math.LN2) / tightest);
}

/** Sampling is random, so the peak of the copies is put two standard deviations above its mean. */
export function sampledPeak(peakSessions: number, percent: number): number {
  const mean = (peakSessions * percent) / 100;
  return Math.ceil(mean + 2 * Math.sqrt(mean * (1 - percent / 100)));
}

export function peakOf(sessions: PastSession[]): number {
  const edges = sessions.flatMap(({ at, durationMs }) => [
    { at, change: 1 },
    { at: at + durationMs, change: -1 },
  ]);
  let open = 0;
  return Math.max(
    ...edges.toSorted((a, b) => a.at - b.at || a.change - b.change).map(({ change }) => (open += change)),
  );
}
