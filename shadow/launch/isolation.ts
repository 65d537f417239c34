// Whether a launch may go on without the engines that failed. One bad machine says little about a candidate; many do.
import type { Reason, SickEngine } from "../../analyzers/judge/verdict.ts";
import type { RampState } from "./ramp-state.ts";
import type { LaunchSettings } from "./settings.ts";

const MOST_OF_POOL = 0.1;

export function isolationReasons({ isolated }: RampState): Reason[] {
  return isolated.map(({ engine, text }) => ({
    gate: "isolation",
    engine,
    text: `Engine ${engine} is isolated, and left out of this verdict. ${text}`,
  }));
}

/** Absent if they may be isolated. */
export function whyNotIsolate(
  sick: SickEngine[],
  { engines, isolated }: Pick<RampState, "engines" | "isolated">,
  { isolateEngines }: LaunchSettings,
): string | undefined {
  if (!isolateEngines) return "`launch.isolateEngines` is off.";
  if (sick.some(({ byAddress }) => byAddress)) {
    return "An engine known only by its address is never isolated: have each engine send `x-engine-id`.";
  }
  const out = new Set([...isolated, ...sick].map(({ engine }) => engine));
  const pool = new Set([...engines, ...out]);
  if (pool.size === 1) return "It is the only engine.";
  if (out.size === 1 || out.size <= pool.size * MOST_OF_POOL) return undefined;
  return `Isolating ${[...out].join(", ")} would take out ${out.size} of ${pool.size} engines, more than a tenth.`;
}
