// Tells growth that goes on from a warm-up, a single step and noise. It looks at one level for each round of a soak.

/** `unclear`: it rose by more than the allowance, but has stopped or did so all at once. */
export type Trend = "flat" | "growing" | "unclear";

/** A round counts as rising if it has this share of an even part of the whole rise. */
const RISING_SHARE = 0.4;

export const riseOf = (levels: number[]): number => levels.at(-1)! - levels[0]!;

/** Needs three levels or more. A rise within `allowance` is noise. */
export function trendOf(levels: number[], allowance: number): Trend {
  const rise = riseOf(levels);
  if (rise <= allowance) return "flat";
  const rose = levels
    .slice(1)
    .map((level, index) => level - levels[index]! > (RISING_SHARE * rise) / (levels.length - 1));
  return rose.at(-1) && 2 * rose.filter(Boolean).length > rose.length ? "growing" : "unclear";
}
