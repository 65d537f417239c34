// What a run must meet, and whether it did. A figure that was not measured is never a pass.
import { z } from "zod";
import { percent } from "../media/units.ts";
import { positiveDuration } from "./draw.ts";
import { STALL_MS } from "./tally.ts";
import type { LoadSummary } from "./totals.ts";

/** Past this share of badly missed deadlines, the callers did not offer the load that was asked for. */
const MAX_MISSED_PERCENT = 5;

const PERCENTILES = ["p50", "p95", "p99", "max"] as const;
const TIMES = ["setup", "response", "frame", "yield"] as const;
const limits = z.partialRecord(z.enum(PERCENTILES), positiveDuration).optional();

export const thresholdSettings = z.strictObject({
  failed: percent.default(0).describe("The most sessions that may fail."),
  onTime: percent.optional().describe("The least share of audible frames that must be on time."),
  cleanSessions: percent.optional().describe("The least share of sessions that must have no late frame."),
  answered: percent.optional().describe("The least share of turns answered, of those that the caller waited out."),
  setup: limits,
  response: limits,
  frame: limits,
  yield: limits,
});
export type Thresholds = z.output<typeof thresholdSettings>;

/** `void`: the run cannot tell. */
export type Verdict = "pass" | "fail" | "void";

export interface Check {
  name: string;
  state: Verdict;
  text: string;
}

export const CUT_SHORT: Check = { name: "duration", state: "void", text: "The run was interrupted before its end." };

const shareOf = (part: number, whole: number): number | undefined => (whole > 0 ? (100 * part) / whole : undefined);
/** Rounded down, so that a share below a limit never reads as the limit. */
export const percentText = (share: number): string => `${Math.floor(share * 100 + 1e-9) / 100}%`;

export function onTimePercent({ frames }: LoadSummary): number | undefined {
  return shareOf(frames.audible - frames.late, frames.audible);
}

/** Why the run counts as failed, whatever its latency. */
export function faultOf({ sessions, turns, acts }: LoadSummary, allowedPercent: number = 0): string | undefined {
  if (sessions.ready === 0) return "No session was established. Check the URL, the protocol and any credentials.";
  if (100 * sessions.failed > allowedPercent * sessions.started) {
    return `${sessions.failed} of ${sessions.started} sessions failed.`;
  }
  const waitedInVain = acts.gave_up || (turns.censored ?? 0) > (turns.spoiled ?? 0);
  if (waitedInVain && !turns.answered && !turns.tool && !acts.one_way) return "The target answered no turn.";
  return undefined;
}

function generatorCheck({ generator: { deadlines, missed, skipped } }: LoadSummary): Check {
  const share = shareOf(missed, deadlines) ?? 0;
  const facts = `The generator sent ${percentText(share)} of its frames over ${STALL_MS} ms late`;
  if (share <= MAX_MISSED_PERCENT && skipped === 0) return { name: "generator", state: "pass", text: `${facts}.` };
  const cause = skipped > 0 ? `The generator had no room for ${skipped} callers` : facts;
  const text = `${cause}, so it was the bottleneck. Give it more cores, or split the run with --shard.`;
  return { name: "generator", state: "void", text };
}

function atLeast(name: string, noun: string, share: number | undefined, least: number | undefined): Check[] {
  if (least === undefined) return [];
  if (share === undefined) return [{ name, state: "void", text: `There is nothing to count ${noun} from.` }];
  const text = `${percentText(share)} of ${noun}; at least ${least}% must be.`;
  return [{ name, state: share >= least ? "pass" : "fail", text }];
}

function timeChecks({ times }: LoadSummary, thresholds: Thresholds): Check[] {
  return TIMES.flatMap((metric) =>
    PERCENTILES.flatMap((percentile): Check[] => {
      const [limitMs, valueMs] = [thresholds[metric]?.[percentile], times[metric]?.[`${percentile}Ms`]];
      const name = `${metric}.${percentile}`;
      if (limitMs === undefined) return [];
      if (valueMs === undefined) return [{ name, state: "void", text: `No ${metric} time was measured.` }];
      const text = `${valueMs.toFixed(1)} ms; the limit is ${limitMs} ms.`;
      return [{ name, state: valueMs <= limitMs ? "pass" : "fail", text }];
    }),
  );
}

export function checksOf(summary: LoadSummary, thresholds: Thresholds): Check[] {
  const { sessions, ended, turns, acts } = summary;
  const fault = faultOf(summary, thresholds.failed);
  const answered = (turns.answered ?? 0) + (turns.tool ?? 0);
  const failed = `${sessions.failed} of ${sessions.started} sessions failed.`;
  const clean = shareOf(ended.heard - ended.late, ended.heard);
  return [
    generatorCheck(summary),
    sessions.started === 0
      ? { name: "sessions", state: "void", text: "No caller arrived. Run for longer, or with more sessions." }
      : { name: "sessions", state: fault ? "fail" : "pass", text: fault ?? failed },
    ...atLeast("onTime", "audible frames on time", onTimePercent(summary), thresholds.onTime),
    ...atLeast("cleanSessions", "sessions with no late frame", clean, thresholds.cleanSessions),
    ...atLeast("answered", "turns answered", shareOf(answered, answered + (acts.gave_up ?? 0)), thresholds.answered),
    ...timeChecks(summary, thresholds),
  ];
}

export const generatorLagged = (checks: Check[]): boolean =>
  checks.some(({ name, state }) => name === "generator" && state === "void");

export function worstOf(checks: Check[]): Verdict {
  return (["fail", "void"] as const).find((worst) => checks.some(({ state }) => state === worst)) ?? "pass";
}

/** When the generator was the bottleneck, what went wrong may be its own doing. */
export function verdictOf(checks: Check[]): Verdict {
  return generatorLagged(checks) ? "void" : worstOf(checks);
}
