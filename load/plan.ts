// Who calls when. It all follows from the seed, so every thread and machine works out the same plan and takes its part.
import { type Random, seeded } from "../media/random.ts";
import type { Behaviour, Leaving } from "./behaviour.ts";
import { chooseFrom, drawMs, drawWeighted, meanMs, namesIn } from "./draw.ts";
import type { LoadSettings } from "./settings.ts";

export interface CallerPlan {
  seed: number;
  region: string | undefined;
  source: string | undefined;
  behaviour: Behaviour;
  lengthMs: number;
  turns: number;
  leaving: Leaving;
}

/** One of `count` equal parts of a run. `index` counts from 0. */
export interface Part {
  index: number;
  count: number;
}
export const WHOLE: Part = { index: 0, count: 1 };

/** `atMs` counts from the start of the run. */
export interface Arrival {
  atMs: number;
  plan: CallerPlan;
}

const drawSeed = (random: Random): number => Math.floor(random() * 2 ** 32);

/** Consecutive slots share out listed regions and sources evenly. */
export function planCaller(settings: LoadSettings, slot: number, seed: number): CallerPlan {
  const { regions, sources, callers, sessionLength, turns = Infinity } = settings;
  const random = seeded(seed);
  const kinds = callers.map((kind) => [kind, kind.weight] as const);
  const behaviour = drawWeighted(kinds, random);
  return {
    region: chooseFrom(regions, slot, random),
    // Sources change once for each round of regions, so that the two are independent.
    source: chooseFrom(sources, Math.floor(slot / (namesIn(regions).length || 1)), random),
    behaviour,
    lengthMs: sessionLength ? drawMs(sessionLength, random) : Infinity,
    turns,
    leaving: drawWeighted(Object.entries(behaviour.leave) as [Leaving, number][], random),
    seed: drawSeed(random),
  };
}

function loadAt(curve: { at: number; load: number }[], at: number): number {
  const after = curve.find((point) => point.at > at);
  const before = curve.findLast((point) => point.at <= at);
  if (!before || !after) return (before ?? after)!.load;
  return before.load + ((after.load - before.load) * (at - before.at)) / (after.at - before.at);
}

/** A Poisson process whose rate follows the curve, made by thinning one at the full rate. */
export function* openArrivals(settings: LoadSettings, part: Part): Generator<Arrival> {
  const { perSecond, curve } = settings.arrivals!;
  const meanGapMs = perSecond ? 1000 / perSecond : meanMs(settings.sessionLength!) / settings.sessions;
  const random = seeded(settings.seed);
  for (let atMs = 0, index = 0; (atMs -= meanGapMs * Math.log(1 - random())) < settings.duration;) {
    if (100 * random() >= loadAt(curve, (100 * atMs) / settings.duration)) continue;
    const [slot, seed] = [drawSeed(random), drawSeed(random)];
    if (index++ % part.count === part.index) yield { atMs, plan: planCaller(settings, slot, seed) };
  }
}

/** A place that one caller after another fills. It has seeds of its own, so other seats' calls do not change its own. */
export interface Seat {
  atMs: number;
  next(): CallerPlan;
}

export function seats(settings: LoadSettings, part: Part): Seat[] {
  const { sessions, rampUp, duration } = settings;
  const random = seeded(settings.seed);
  // Taken in order, slots would pair each region with one engine of a round-robin pool.
  return Array.from({ length: sessions }, (_, slot) => ({ slot, seed: drawSeed(random) }))
    .toSorted((a, b) => a.seed - b.seed)
    .flatMap(({ slot, seed }, index) => {
      if (index % part.count !== part.index) return [];
      const seeds = seeded(seed);
      const atMs = (Math.min(rampUp, duration / 2) * index) / sessions;
      return { atMs, next: () => planCaller(settings, slot++, drawSeed(seeds)) };
    });
}

/** About how many callers are on the line at the busiest time. */
export function peakSessions({ arrivals, sessions, sessionLength, duration }: LoadSettings): number {
  if (!arrivals?.perSecond) return sessions;
  return Math.ceil((arrivals.perSecond * Math.min(meanMs(sessionLength ?? duration), duration)) / 1000);
}
