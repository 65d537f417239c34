// Kill switches: what one is, whom it concerns, and whether it names anything that exists.
import { z } from "zod";
import { InputError } from "../../media/errors.ts";
import { SELECTOR_KEYS, type Selector } from "../policy.ts";
import { formatSelector } from "./selector-text.ts";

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

export type Place = Required<Pick<Selector, "route" | "shadow" | "site">>;

/** Whether the kill can end or alter some of the sessions copied to this shadow. */
export function touches(selector: Selector, place: Place): boolean {
  return (["route", "shadow", "site"] as const).every((key) => (selector[key] ?? place[key]) === place[key]);
}

/** Whether it leaves the shadow no session at all. Without measuring, a router copies nothing. */
export function silences(selector: Selector, place: Place): boolean {
  const { region, source, engine, transport, feature = "measure" } = selector;
  return touches(selector, place) && (region ?? source ?? engine ?? transport) === undefined && feature === "measure";
}

const MAX_KILLS = 1000;
const MAX_WITHDRAWN = 1000;

export class KillSwitches {
  /** The hashes of the latest calls that were taken out of shadowing, oldest first. */
  withdrawn: string[] = [];
  /** By the selector's text. */
  readonly #kills = new Map<string, Kill>();

  list(): Kill[] {
    return [...this.#kills.values()];
  }

  /** A repeated kill keeps its first time and cause. */
  add(kill: Kill): void {
    const text = formatSelector(kill.selector);
    if (this.#kills.has(text)) return;
    if (this.#kills.size >= MAX_KILLS && text !== "all") {
      throw new InputError("too_many_kills", `${MAX_KILLS} kills are in force. Use \`kill all\`, or restore some.`);
    }
    this.#kills.set(text, kill);
  }

  withdraw(callHash: string): void {
    this.withdrawn = [...this.withdrawn.filter((hash) => hash !== callHash), callHash].slice(-MAX_WITHDRAWN);
  }

  /** Lifts the kill with this text, or every kill for `all`, and returns the texts of those lifted. */
  lift(text: string): string[] {
    return (text === "all" ? [...this.#kills.keys()] : [text]).filter((key) => this.#kills.delete(key));
  }

  /** The texts of the kills that leave this shadow no session. */
  silencing(place: Place): string[] {
    return [...this.#kills].flatMap(([text, { selector }]) => (silences(selector, place) ? [text] : []));
  }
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
