// Kill switches: what one is, whom it concerns, and whether it names anything that exists.
import { z } from "zod";
import { SELECTOR_KEYS, type Selector } from "../policy.ts";

/** The router's own optional paths, then those of the reference pipeline. A backend may have others. */
export const FEATURES = [
  "measure",
  "timing",
  "recording",
  "delegation",
  "compaction",
  "handoff",
  "warp",
  "instant-connect",
];

const value = z.string().min(1, "expected a value after the =").max(64).optional();
export const selectorSchema = z.strictObject(
  Object.fromEntries(SELECTOR_KEYS.map((key) => [key, value])),
) as z.ZodType<Selector>;

export const killSchema = z.object({
  selector: selectorSchema,
  time: z.string(),
  actor: z.string(),
  reason: z.string().optional(),
});
export type Kill = z.output<typeof killSchema>;

export interface Place {
  route: string;
  shadow: string;
  /** Everywhere that a router runs. */
  sites: string[];
}

/** Whether the kill can end or alter some of the sessions copied to this shadow. */
export function touches(selector: Selector, { route, shadow, sites }: Place): boolean {
  const here = selector.site === undefined || sites.includes(selector.site);
  return here && (selector.route ?? route) === route && (selector.shadow ?? shadow) === shadow;
}

/** Whether it leaves the shadow no session at all. Without measuring, a router copies nothing. */
export function silences(selector: Selector, place: Place): boolean {
  const { region, source, engine, transport, feature = "measure" } = selector;
  const whole = (region ?? source ?? engine ?? transport) === undefined && feature === "measure";
  return whole && touches(selector, place) && place.sites.every((site) => (selector.site ?? site) === site);
}

const MOST_VALUES_LISTED = 12;

/** A warning for each part of the selector that matches nothing known. It is probably a slip, and stops nothing. */
export function unknownParts(selector: Selector, known: Record<keyof Selector, string[]>, places: Place[]): string[] {
  const warnings = SELECTOR_KEYS.flatMap((key) => {
    const given = selector[key];
    if (given === undefined || known[key].includes(given)) return [];
    const listed = known[key].slice(0, MOST_VALUES_LISTED).join(", ") || "none yet";
    const more = known[key].length > MOST_VALUES_LISTED ? ", and more" : "";
    return [`${key}=${given} matches nothing known. Known: ${listed}${more}.`];
  });
  const { route, shadow } = selector;
  if (warnings.length > 0 || !route || !shadow || places.some((place) => touches(selector, place))) return warnings;
  return [`route=${route} shadow=${shadow} matches nothing known: that shadow is on another route.`];
}
