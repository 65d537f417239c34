import { expect, test } from "vitest";
import { openArrivals, seats, WHOLE } from "../../load/plan.ts";
import { loadSettings } from "../../load/settings.ts";
import { virtualLoad } from "../support/virtual-load.ts";

const settingsOf = (more) => loadSettings.parse({ url: "ws://127.0.0.1:1", protocol: "openai-live", ...more });
const arrivalsOf = (more, part = WHOLE) => [...openArrivals(settingsOf(more), part)];
const STEADY = { duration: "1000s", arrivals: { perSecond: 10 } };

test("arrivals follow the curve", () => {
  const curve = [
    { at: 0, load: 0 },
    { at: 50, load: 100 },
    { at: 50, load: 10 },
  ];
  const all = arrivalsOf({ ...STEADY, arrivals: { perSecond: 10, curve } });
  const quarters = [0, 1, 2, 3].map((n) => all.filter(({ atMs }) => Math.floor(atMs / 250_000) === n).length);
  [625, 1875, 250, 250].forEach((expected, n) => expect(Math.abs(quarters[n] / expected - 1)).toBeLessThan(0.15));
});

test("lengths have the stated median and tail, and mixes their weights", () => {
  const more = { sessionLength: { median: "1m", p95: "10m" }, regions: { "us-east": "75%", "eu-west": 25 } };
  const plans = arrivalsOf({ ...STEADY, ...more }).map(({ plan }) => plan);
  const share = (is) => plans.filter(is).length / plans.length;
  expect(share(({ lengthMs }) => lengthMs < 60_000)).toBeCloseTo(0.5, 1.5);
  expect(share(({ lengthMs }) => lengthMs < 600_000)).toBeCloseTo(0.95, 1.7);
  expect(share(({ region }) => region === "eu-west")).toBeCloseTo(0.25, 1.5);
});

test("without a rate, as many arrive as keep `sessions` on the line", () => {
  const all = arrivalsOf({ duration: "10h", sessions: 50, arrivals: {}, sessionLength: { median: "1m", p95: "4m" } });
  expect(all.reduce((ms, { plan }) => ms + plan.lengthMs, 0) / 36e6).toBeCloseTo(50, -0.5);
});

test("the parts of a run add up to the whole, and only the seed changes it", () => {
  const parts = [0, 1, 2].map((index) => ({ index, count: 3 }));
  const byTime = (a, b) => a.atMs - b.atMs;
  const open = { ...STEADY, duration: "20s" };
  expect(parts.flatMap((part) => arrivalsOf(open, part)).sort(byTime)).toEqual(arrivalsOf(open));
  expect(arrivalsOf({ ...open, seed: 2 })).not.toEqual(arrivalsOf(open));
  const seated = (part) => seats(settingsOf({ sessions: 10 }), part).map(({ atMs, next }) => ({ atMs, plan: next() }));
  expect(parts.flatMap(seated).sort(byTime)).toEqual(seated(WHOLE));
});

const BUSY = { duration: "30s", arrivals: { perSecond: 1 }, sessionLength: "12s", callers: [{ reconnect: 20 }] };

test("a seed repeats a whole run", async () => {
  const [once, again] = [await virtualLoad(BUSY).finish(), await virtualLoad(BUSY).finish()];
  expect(once.acts.reconnected).toBeGreaterThan(0);
  expect(again).toEqual(once);
});

test("callers keep arriving on time at a target that has stopped answering", async () => {
  const dialled = [];
  const scenario = { ...BUSY, callers: undefined };
  await virtualLoad(scenario, (far) => dialled.push(far.atMs) > 1 && (far.delayMs = undefined)).finish();
  expect(dialled).toEqual(arrivalsOf(scenario).map(({ atMs }) => atMs));
});
