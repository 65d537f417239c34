// What the controller tells routers: the share that each shadow gets now, and what has been killed.

export const SELECTOR_KEYS = ["route", "shadow", "site", "region", "source", "engine", "transport", "feature"] as const;

/** Matches whatever has every one of these values, so the empty selector is `all`. */
export type Selector = Partial<Record<(typeof SELECTOR_KEYS)[number], string>>;

export interface Share {
  percent: number;
  /** When present, only sessions from these regions are copied. */
  regions?: string[];
  /** Labels the records of sessions that begin under this share; empty outside a launch. */
  step: string;
}

export interface Policy {
  /** By shadow name, which is unique across routes. A shadow that is not listed gets nothing. */
  shares: Record<string, Share>;
  kills: Selector[];
  /** The hashes of calls that the application has taken out of shadowing. */
  withdrawn?: string[];
  /** The fleet's controller has been silent for a whole lease, so the rest may be out of date. */
  lapsed?: boolean;
}

/** A router stops shadowing when it has heard nothing from its controller for this long. */
export const LEASE_MS = 3000;

/** A selector that names a feature matches only a subject that names it, and the other way round. */
export function matches(selector: Selector, subject: Selector): boolean {
  return (
    selector.feature === subject.feature &&
    SELECTOR_KEYS.every((key) => selector[key] === undefined || selector[key] === subject[key])
  );
}
