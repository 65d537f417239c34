// Whether one gate's failure belongs to a few engines or is wider. That the gate fails is already proven, so plain
// standard errors are enough here: they choose between isolating and rolling back, and risk no false fail.
import type { Test } from "./slices.ts";
import type { Stretch } from "./trial.ts";

/** The other engines need this many sessions before they are taken to be healthy. */
const LEAST_SESSIONS = 5;
const STANDARD_ERRORS = 2;
/** The evidence that makes an engine worth waiting for: about three bad sessions in a row. */
const HINT = 1;
/** The search for an engine ends once a failure has this many times the evidence that proved it, for each suspect. */
const PATIENCE = 3;

/** `locating`: the failure seems to come from some engines, and a few more sessions will tell. */
export type Extent = "engines" | "wide" | "locating";

const sumOf = <T>(items: T[], value: (item: T) => number): number => items.reduce((sum, item) => sum + value(item), 0);
const enginesOf = (tests: Test[]): string[] => tests.flatMap(({ slice }) => slice.label.engine ?? []);

/** How the sessions of a stretch look without those of the blamed engines. */
function restOf({ byEngine }: Stretch, blamed: Test[]): "healthy" | "sick" | "unclear" | "none" {
  if (blamed.length === 0) return "sick";
  const engines = new Set(enginesOf(blamed));
  const rest = [...byEngine].flatMap(([engine, moments]) => (engines.has(engine) ? [] : moments));
  const count = sumOf(rest, (moments) => moments.count);
  if (count === 0) return "none";
  const mean = sumOf(rest, ({ sum }) => sum) / count;
  const variance = Math.max(0, sumOf(rest, ({ squares }) => squares) / count - mean * mean);
  const error = STANDARD_ERRORS * Math.sqrt(variance / count);

  const { margin } = blamed[0]!.gate;
  const halfway = (margin + sumOf(blamed, ({ worst }) => worst.tally.mean!) / blamed.length) / 2;
  if (mean >= halfway || mean - error > margin) return "sick";
  return count >= LEAST_SESSIONS && mean + error < halfway ? "healthy" : "unclear";
}

/** Takes one gate's tests: those that fail, the overall one, and each engine's. */
export function locate(failing: Test[], overall: Test, engineTests: Test[]): Extent {
  const wider = failing.filter(({ slice }) => slice.label.engine === undefined);
  const explainedBy = (blamed: Test[]): boolean =>
    wider.every(({ worst }) => {
      const rest = restOf(worst, blamed);
      // Where every one of a region's several engines is slow, the region is the likelier cause.
      return rest === "none" ? worst.byEngine.size === 1 : rest !== "sick";
    });

  const proven = engineTests.filter((test) => test.fails);
  if (restOf(overall.whole, proven) === "healthy" && explainedBy(proven)) return "engines";

  const suspected = engineTests.filter(({ worst }) => worst.against >= HINT);
  const rest = restOf(overall.whole, suspected);
  const patient = failing.every(({ worst }) => worst.progress < PATIENCE * suspected.length);
  return patient && (rest === "healthy" || rest === "unclear") && explainedBy(suspected) ? "locating" : "wide";
}
