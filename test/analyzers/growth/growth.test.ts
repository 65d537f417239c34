import { expect, test } from "vitest";
import { gaugeGrowth } from "../../../analyzers/growth/gauges.ts";
import { latencyGrowth } from "../../../analyzers/growth/latency.ts";
import { seeded } from "../../../media/random.ts";
import { MIB } from "../../../media/units.ts";

/** What each of the four phases adds to the drivers between two readings. */
const RATES = [
  { uptime: 1, "sessions ended": 8, "session age": 18, turns: 2, silence: 14 },
  { uptime: 1, "sessions ended": 2, "session age": 20, turns: 5, silence: 7 },
  { uptime: 1, "sessions ended": 0, "session age": 20, turns: 1, silence: 17 },
  { uptime: 1, "sessions ended": 0, "session age": 5, turns: 1, silence: 2 },
];

/** Memory with a warm-up, and garbage that is collected at random, on top of `extra`. */
function analysed(extra, seed = 1, drained?) {
  const random = seeded(seed);
  const drivers = Object.fromEntries(Object.keys(RATES[0]).map((driver) => [driver, 0]));
  let garbage = 0;
  const readings: any[] = Array.from({ length: 400 }, (_, index) => {
    const phase = Math.floor(index / 20);
    for (const [driver, rate] of Object.entries(RATES[phase % 4])) drivers[driver] += rate;
    garbage = random() < 0.2 ? 0 : garbage + 4 * random();
    const mib = 100 + 60 * (1 - Math.exp(-index / 60)) + garbage + extra(drivers, index);
    return { round: Math.floor(phase / 4), phase, drivers: { ...drivers }, gauges: { bytes: mib * MIB } };
  });
  return gaugeGrowth(readings, 5, { before: {}, drained: { bytes: drained ?? readings.at(-1).gauges.bytes } })[0];
}

test.each([
  ["uptime", 1],
  ["sessions ended", 0.3],
  ["session age", 0.08],
  ["turns", 0.4],
  ["silence", 0.1],
])("a leak that follows %s is put down to it, with its size", (driver, mib) => {
  let alone = 0;
  for (let seed = 1; seed <= 20; seed++) {
    const { trend, follows } = analysed((drivers) => drivers[driver] * mib, seed);
    expect(trend).toBe("growing");
    expect(follows.find((fit) => fit.driver === driver).perUnit / MIB / mib).toBeCloseTo(1, 0.3);
    if (follows.length === 1) alone++;
  }
  expect(alone).toBeGreaterThan(7);
});

test("a warm-up and garbage are no leak, and a single step is not called one", () => {
  for (let seed = 1; seed <= 50; seed++) expect(analysed(() => 0, seed).trend).toBe("flat");
  expect(analysed((_, index) => (index > 200 ? 200 : 0)).trend).toBe("unclear");
});

test("steady growth that goes when the long calls end follows their age", () => {
  expect(analysed(({ uptime }) => uptime, 1, 150 * MIB)).toMatchObject({
    released: true,
    follows: [{ driver: "session age" }],
  });
});

const steady = { frame: 10, queue: 1, inference: 4, response: 400, delegation: 20 };
const flat = Array(5).fill(steady);
const rising = flat.map((_, round) => ({ ...steady, frame: 10 + 15 * round, queue: 1 + 15 * round }));

test.each([
  [{}, []],
  [{ old: rising }, [{ metric: "frame", follows: "session age", stage: "queue" }]],
  [{ old: rising, young: rising }, [{ metric: "frame", follows: "uptime" }]],
  [{ old: flat.with(4, { ...steady, frame: 90 }) }, []],
  [
    { busy: { ...steady, response: 900, delegation: 520 } },
    [{ follows: "load", stage: "delegation", steady: ["queue", "inference"] }],
  ],
])("latency case %#", (history, found) => {
  expect(latencyGrowth({ old: flat, young: flat, busy: steady, idle: steady, ...history }, 1)).toMatchObject(found);
});
