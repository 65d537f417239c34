// The values that each key of a selector could match, as far as the config and recent traffic tell.
import type { Selector } from "../policy.ts";
import type { Candidate } from "./candidate.ts";
import { FEATURES } from "./kills.ts";
import type { Seen } from "./traffic.ts";

export function knownNames(
  { sites, routes }: { sites: string[]; routes: string[] },
  candidates: Candidate[],
  seen: Seen,
): Record<keyof Selector, string[]> {
  return {
    ...seen,
    engine: [...new Set([...seen.engine, ...candidates.flatMap(({ ramp }) => ramp?.state.engines ?? [])])],
    route: routes,
    shadow: candidates.map(({ config }) => config.name),
    site: sites,
    feature: FEATURES,
  };
}
