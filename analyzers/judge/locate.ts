// Whether one gate's failure belongs to a few engines or is wider. That the gate fails is already proven, so plain
// standard errors are enough here: they choose between isolating and rolling back, and risk no false fail.
import { type Moments, noMoments, type Test } from "./slices.ts";

/** The other engines need this many sessions before they are taken to be healthy. */
const LEAST_SESSIONS = 5;
const STANDARD_ERRORS = 2;
/** The evidence that makes an engine worth waiting for: about three bad sessions in a row. */
const HINT = 1;
/** The search for an engine ends once a failure has this many times the evidence that proved it, for each suspect. */
const PATIENCE = 3;

/** `locating`: the failure seems to come from some engines, and a few more sessions will tell. */
export type Extent = "engines" | "wide" | "locating";

interface Part {
  count: number;
  mean: number;
  error: number;
}

function partOf(test: Test, includes: (engine: string) => boolean): Part | undefined {
  const total: Moments = noMoments();
  for (const [engine, { count, sum, squares }] of test.byEngine) {
    if (!includes(engine)) continue;
    total.count += count;
    total.sum += sum;
    total.squares += squares;
  }
  if (total.count === 0) return undefined;
  const mean = total.sum / total.count;
  const variance = Math.max(0, total.squares / total.count - mean * mean);
  return { count: total.count, mean, error: STANDARD_ERRORS * Math.sqrt(variance / total.count) };
}

/** How the sessions of a slice look without these engines. */
function restOf(test: Test, engines: Set<string>): "healthy" | "sick" | "unclear" | "none" {
  const { margin } = test.gate;
  const blamed = partOf(test, (engine) => engines.has(engine));
  const rest = partOf(test, (engine) => !engines.has(engine));
  if (!rest) return "none";
  if (!blamed) return "sick";
  const halfway = (margin + blamed.mean) / 2;
  if (rest.mean >= halfway || rest.mean - rest.error > margin) return "sick";
  return rest.count >= LEAST_SESSIONS && rest.mean + rest.error < halfway ? "healthy" : "unclear";
}

const enginesOf = (tests: Test[]): Set<string> => new Set(tests.flatMap(({ slice }) => slice.label.engine ?? []));

/** Takes one gate's tests: those that fail, the overall one, and each engine's. */
export function locate(failing: Test[], overall: Test, engineTests: Test[]): Extent {
  const wider = failing.filter(({ slice }) => slice.label.engine === undefined);
  const explainedBy = (engines: Set<string>): boolean =>
    wider.every((test) => {
      const rest = restOf(test, engines);
      // Where every one of a region's several engines is slow, the region is the likelier cause.
      return rest === "none" ? test.byEngine.size === 1 : rest !== "sick";
    });

  const proven = enginesOf(failing);
  if (proven.size > 0 && restOf(overall, proven) === "healthy" && explainedBy(proven)) return "engines";

  const suspected = enginesOf(engineTests.filter(({ against }) => against >= HINT));
  const rest = restOf(overall, suspected);
  const patient = failing.every((test) => test.against < PATIENCE * suspected.size * test.proof);
  return patient && (rest === "healthy" || rest === "unclear") && explainedBy(suspected) ? "locating" : "wide";
}
