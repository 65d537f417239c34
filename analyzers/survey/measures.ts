// What a survey holds. It is plain JSON, and made of means, since those add up across stages and percentiles do not.

/** The parts of `frame`, in the order they are stacked. */
export const STAGES = ["network", "queue", "inference", "encode", "unattributed"] as const;
export type Stage = (typeof STAGES)[number];

/** What a caller notices. `late` is a share of the audible frames; every other measure is in milliseconds. */
export const SYMPTOMS = ["response", "late", "frame"] as const;
export type Symptom = (typeof SYMPTOMS)[number];

/** `distance` is the caller's round trip to the router. It comes on top of the rest, and only the primary's leg has it. */
export const MEASURES = [...SYMPTOMS, ...STAGES, "distance"] as const;
export type Measure = (typeof MEASURES)[number];

export const PLACE_KEYS = ["route", "leg", "site", "region", "engine"] as const;
export type Place = Partial<Record<(typeof PLACE_KEYS)[number], string>>;

export const PERCENTILES = [1, 5, 10, 25, 50, 60, 70, 80, 90, 95, 98, 99];
export const TREND_POINTS = 24;

/** Over units that each count once, however many frames they hold: sessions, or stretches of time. */
export type Stat = [count: number, mean: number, variance: number];
export type Stats = Partial<Record<Measure, Stat>>;

/** Some sessions of one leg. A label that the group was not split by is empty. */
export interface Cell {
  route: string;
  leg: string;
  site: string;
  region: string;
  engine: string;
  sessions: number;
  /** The sessions whose leg has not ended. */
  open: number;
  stats: Stats;
}

/** One leg's figures at one place along an axis: a number of sessions at once, an age or a time. */
export interface Point {
  route: string;
  leg: string;
  x: number;
  stats: Stats;
}

export interface Survey {
  legs: Cell[];
  /** Each shadow, with its primary on the same sessions. */
  pairs: { shadow: Cell; primary: Cell }[];
  engines: Cell[];
  regionsBySite: Cell[];
  regionsByEngine: Cell[];
  byLoad: Point[];
  /** `x` is the age in seconds at which a band ends, and `reach` the last band that these sessions lived to see. */
  byAge: (Point & { reach: number })[];
}

export const meanOf = ({ stats }: { stats: Stats }, measure: Measure): number | undefined => stats[measure]?.[1];

/** The figures that the groups would have as one. */
export function pool(groups: { stats: Stats }[]): Stats {
  const pooled = MEASURES.flatMap((measure) => {
    const parts = groups.flatMap(({ stats }) => (stats[measure] ? [stats[measure]] : []));
    const total = (term: (part: Stat) => number): number => parts.reduce((sum, part) => sum + term(part), 0);
    const count = total(([each]) => each);
    const mean = total(([each, own]) => each * own) / count;
    const variance = total(([each, own, spread]) => each * (spread + (own - mean) ** 2)) / count;
    return count === 0 ? [] : [[measure, [count, mean, variance]]];
  });
  return Object.fromEntries(pooled);
}

/** In the order in which each key first appears. */
export function groupBy<Item>(items: Item[], keyOf: (item: Item) => string | number): [Item, ...Item[]][] {
  const groups = new Map<string | number, [Item, ...Item[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups.values()];
}

/** Every route has a leg named `primary`, so a leg's name alone does not tell them apart. */
export const sideOf = ({ route, leg }: { route: string; leg: string }): string => `${route}/${leg}`;
