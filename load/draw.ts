// Quantities that a scenario leaves to chance: long-tailed lengths, and mixes.
import { z } from "zod";
import { normal, type Random } from "../media/random.ts";
import { duration } from "../media/units.ts";

/** The 95th percentile of the standard normal. */
const Z_95 = 1.645;
/** Draws are cut off here, near the 99.9th percentile. */
const Z_MAX = 3.1;

export const positiveDuration = duration.pipe(z.number().positive("expected a duration above 0"));

const longTailed = z
  .strictObject({ median: positiveDuration, p95: positiveDuration })
  .refine(({ median, p95 }) => p95 >= median, "expected a p95 that is no shorter than the median");

/** A fixed duration, or a log-normal one. */
export const length = z.union([positiveDuration, longTailed], {
  error: "expected a duration above 0 with its unit, such as 20s, or { median: 2m, p95: 10m }",
});
export type Length = z.output<typeof length>;

const sigmaOf = ({ median, p95 }: Exclude<Length, number>): number => Math.log(p95 / median) / Z_95;

export function drawMs(from: Length, random: Random): number {
  return typeof from === "number" ? from : from.median * Math.exp(sigmaOf(from) * Math.min(normal(random), Z_MAX));
}

export function meanMs(of: Length): number {
  return typeof of === "number" ? of : of.median * Math.exp(sigmaOf(of) ** 2 / 2);
}

const WEIGHT_HINT = "expected a weight of 0 or more, such as 3 or 30%";

export const weight = z
  .union([z.number(), z.string().regex(/^\d+(\.\d+)? ?%?$/, WEIGHT_HINT)], WEIGHT_HINT)
  .transform((value) => Number.parseFloat(String(value)))
  .pipe(z.number().min(0, WEIGHT_HINT));

export const someWeight = (weights: Record<string, number | undefined>): boolean =>
  Object.values(weights).some(Boolean);
export const NO_WEIGHT = "expected at least one weight above 0";

export function drawWeighted<Item>(entries: readonly (readonly [Item, number])[], random: Random): Item {
  let left = random() * entries.reduce((sum, [, share]) => sum + share, 0);
  return (entries.find(([, share]) => (left -= share) < 0) ?? entries.at(-1)!)[0];
}

/** A list is shared out evenly, by `slot`. Names with weights are drawn. */
export type Mix = readonly string[] | Record<string, number>;

export const namesIn = (mix: Mix): string[] => (Array.isArray(mix) ? mix : Object.keys(mix));

export function chooseFrom(mix: Mix, slot: number, random: Random): string | undefined {
  return Array.isArray(mix) ? mix[slot % mix.length] : drawWeighted(Object.entries(mix), random);
}
