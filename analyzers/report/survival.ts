// Quantiles of waits that are sometimes cut short, by the Kaplan-Meier estimator. Leaving such waits out, or taking
// their lower bounds for replies, would make a slow leg look fast.
import { LEVELS, type Quantiles } from "./report.ts";

/** The waits that ended at one length: in a reply, or cut short. */
export type Waits = [ms: number, answered: number, censored: number];

/** Keeps a product such as 9/10 × 8/9 × … from missing a level by rounding. */
const TOLERANCE = 1e-9;

/** `waits` is sorted by length. A level that the estimate never reaches lies beyond the longest wait. */
export function survivalQuantiles(waits: Waits[]): Quantiles & { atLeastMs?: number } {
  const levels = Object.entries(LEVELS);
  const found: Record<string, number> = {};
  let waiting = waits.reduce((sum, [, answered, censored]) => sum + answered + censored, 0);
  let unanswered = 1;
  for (const [ms, answered, censored] of waits) {
    unanswered *= 1 - answered / waiting;
    waiting -= answered + censored;
    while (levels[0] && 1 - unanswered >= levels[0][1] - TOLERANCE) found[levels.shift()![0]] = ms;
  }
  return levels.length === 0 ? found : { ...found, atLeastMs: waits.at(-1)?.[0] };
}
