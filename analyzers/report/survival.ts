// Quantiles of waits that are sometimes cut short, by the Kaplan-Meier estimator. Leaving such waits out, or taking
// their lower bounds for replies, would make a slow leg look fast.
import { LEVELS, type Quantiles } from "./report.ts";

/** The waits that ended at one length: in a reply, or cut short. */
export type Waits = [ms: number, answered: number, censored: number];

/** Keeps a product such as 9/10 × 8/9 × … from missing a level by rounding. */
const TOLERANCE = 1e-9;

/** `waits` and `levels` are sorted. A level that the estimate never reaches is left out, with all above it. */
export function survivalLevels(waits: Waits[], levels: number[]): number[] {
  const found: number[] = [];
  let waiting = waits.reduce((sum, [, answered, censored]) => sum + answered + censored, 0);
  let unanswered = 1;
  for (const [ms, answered, censored] of waits) {
    unanswered *= 1 - answered / waiting;
    waiting -= answered + censored;
    while (1 - unanswered >= (levels[found.length] ?? Infinity) - TOLERANCE) found.push(ms);
  }
  return found;
}

/** A quantile that is absent lies beyond the longest wait. */
export function survivalQuantiles(waits: Waits[]): Quantiles & { atLeastMs?: number } {
  const names = Object.keys(LEVELS);
  const values = survivalLevels(waits, Object.values(LEVELS));
  const found = Object.fromEntries(values.map((ms, index) => [names[index], ms]));
  return values.length === names.length ? found : { ...found, atLeastMs: waits.at(-1)?.[0] };
}
