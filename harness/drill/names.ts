// The names of the drills, apart from all that running them loads.

export const DRILL_NAMES = [
  "slow-engine",
  "dead-shadow",
  "slow-region",
  "saturated-helper",
  "config-drift",
  "lost-controller",
] as const;
export type DrillName = (typeof DRILL_NAMES)[number];
