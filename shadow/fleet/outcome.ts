// What came of one change across the fleet.
import type { Outcome } from "../launch/ports.ts";

interface Part {
  name: string;
  confirmed: boolean;
  /** Absent if the router did not answer. */
  outcome?: Outcome;
}

/** This router is the first of `parts`. `unstored` says why NATS has not stored the change, if it has not. */
export function fleetOutcome(parts: Part[], unstored: string | undefined, leaseMs: number): Outcome {
  const warnings = parts.flatMap(({ name, outcome }, index) =>
    (outcome?.warnings ?? []).map((warning) => (index === 0 ? warning : `${name}: ${warning}`)),
  );
  const missing = parts.flatMap(({ name, confirmed }) => (confirmed ? [] : name)).join(", ");
  const lease = `A router that hears no controller for ${leaseMs / 1000} s stops shadowing.`;
  if (missing) warnings.push(`NOT confirmed by: ${missing}. ${lease}`);
  if (unstored) warnings.push(`NATS has not stored this yet (${unstored}). This router keeps trying.`);
  return {
    legsEnded: parts.reduce((sum, { outcome }) => sum + (outcome?.legsEnded ?? 0), 0),
    notes: parts.flatMap(({ outcome }) => outcome?.notes ?? []),
    warnings,
    routers: parts.map(({ name, confirmed }) => ({ name, confirmed })),
    ...((missing || unstored) && { partial: true }),
  };
}
