// Finds which of a target's gauges grow over a soak, and what the growth follows. See docs/soak.md for the method.
import { sum } from "../figures.ts";
import { MIB } from "../../media/units.ts";
import { riseOf, trendOf, type Trend } from "./trend.ts";

const DRIVERS = ["uptime", "sessions ended", "session age", "turns", "silence"] as const;
export type Driver = (typeof DRIVERS)[number];

export interface Reading {
  /** Each round runs the same phases. Round 0 is the warm-up. */
  round: number;
  /** Counts on through all rounds. */
  phase: number;
  /** So far: seconds of real time, sessions, seconds of calls, turns, and seconds of calls in which nobody spoke. */
  drivers: Record<Driver, number>;
  /** A gauge that could not be read is absent. One whose name ends in `bytes` is memory. */
  gauges: Record<string, number>;
}

export interface GaugeGrowth {
  name: string;
  /** Absent if some round has no reading. */
  trend?: Trend;
  /** For each round after the warm-up, the lowest reading from its start on. */
  floors: number[];
  before?: number;
  peak: number;
  drained?: number;
  /** The best first, with the growth for each unit of it. There are several if the soak cannot tell them apart. */
  follows?: { driver: Driver; perUnit?: number }[];
  /** Whether most of the growth had gone after draining. */
  released?: boolean;
}

/** A garbage collector or an allocator may take this much, and a tenth more, with nothing leaking. */
const ALLOWANCE = { bytes: 24 * MIB, count: 8, share: 0.1 };
/** A driver whose error is within this many times the least is as good an explanation. */
const RIVAL_ERROR = 2;

export const isBytes = (name: string): boolean => name.endsWith("bytes");
const stepsOf = (levels: number[]): number[] => levels.slice(1).map((level, index) => level - levels[index]!);

/** Each level, or the lowest that follows it. This leaves out garbage, and what open calls hold. */
function neverGivenBack(levels: number[]): number[] {
  let lowest = Infinity;
  return levels
    .toReversed()
    .map((level) => (lowest = Math.min(lowest, level)))
    .reverse();
}

/** Fits the growth in each phase to each driver. Some of it may be an even creep, within the allowance. */
function driversOf(name: string, readings: Reading[], allowance: number): NonNullable<GaugeGrowth["follows"]> {
  const kept = neverGivenBack(readings.map(({ gauges }) => gauges[name]!));
  const ends = readings.flatMap(({ phase }, index) =>
    index === 0 || phase !== readings[index + 1]?.phase ? index : [],
  );
  const growth = stepsOf(ends.map((index) => kept[index]!));
  const stepsIn = (driver: Driver): number[] => stepsOf(ends.map((index) => readings[index]!.drivers[driver]));
  const seconds = stepsIn("uptime");

  function fit(driver: Driver, creep: number): { driver: Driver; perUnit: number; error: number } {
    const steps = stepsIn(driver);
    const perUnit = (sum(growth) - creep) / sum(steps);
    const missed = steps.map((step, at) => growth[at]! - perUnit * step - (creep * seconds[at]!) / sum(seconds));
    return { driver, perUnit, error: sum(missed.map((amount) => amount ** 2)) };
  }
  const byError = (a: { error: number }, b: { error: number }): number => a.error - b.error;
  const mostCreep = Math.min(allowance, sum(growth) / 4);
  const fits = DRIVERS.filter((driver) => sum(stepsIn(driver)) > 0)
    .map(
      (driver) =>
        [0, mostCreep / 2, mostCreep].map((creep) => fit(driver, driver === "uptime" ? 0 : creep)).sort(byError)[0]!,
    )
    .sort(byError);
  return fits.flatMap(({ error, ...rival }) => (error <= RIVAL_ERROR * fits[0]!.error ? rival : []));
}

function growthOf(name: string, all: Reading[], rounds: number, before?: number, drained?: number): GaugeGrowth {
  const readings = all.filter(({ round, gauges }) => round > 0 && gauges[name] !== undefined);
  const lowest = Array.from({ length: Math.max(0, rounds - 1) }, (_, index) =>
    Math.min(...readings.flatMap(({ round, gauges }) => (round === index + 1 ? gauges[name]! : []))),
  ).filter(Number.isFinite);
  const floors = neverGivenBack(lowest);
  const peak = Math.max(...all.flatMap(({ gauges }) => gauges[name] ?? []));
  const facts = { name, floors, before, peak, drained };
  if (floors.length < Math.max(3, rounds - 1)) return facts;
  const allowance = (isBytes(name) ? ALLOWANCE.bytes : ALLOWANCE.count) + ALLOWANCE.share * floors[0]!;
  const trend = trendOf(floors, allowance);
  if (trend !== "growing") return { ...facts, trend };

  const follows = driversOf(name, readings, allowance);
  const released = drained === undefined ? undefined : drained < floors[0]! + riseOf(floors) / 2;
  // The long calls age as steadily as the clock runs. What goes when they end was theirs.
  if (released && follows[0]?.driver === "uptime")
    return { ...facts, trend, released, follows: [{ driver: "session age" }] };
  return { ...facts, trend, released, follows };
}

/** `rounds` were completed. `before` and `drained` are readings with no call open. */
export function gaugeGrowth(
  readings: Reading[],
  rounds: number,
  idle: Record<"before" | "drained", Reading["gauges"]>,
): GaugeGrowth[] {
  const names = new Set(readings.flatMap(({ gauges }) => Object.keys(gauges)));
  return [...names].map((name) => growthOf(name, readings, rounds, idle.before[name], idle.drained[name]));
}
