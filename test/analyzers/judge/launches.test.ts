// Quick versions of the simulations in test/bench/judge.bench.ts.
import { describe, expect, test } from "vitest";
import { launch, sessions, shift, slowSessions, slowTurns, type Traffic } from "../../support/simulated-evidence.ts";
import { sessionsForMannWhitney, Z_98 } from "../../bench/mann-whitney.ts";

const seeds = (count: number) => Array.from({ length: count }, (_, index) => index + 1);

describe("equal systems", () => {
  test("never fail, though noisy and looked at after every session", () => {
    const states = seeds(30).map((seed) => launch(sessions(seed, { noiseMs: 200, faultRate: 0.01 }), 400).state);
    expect(states).not.toContain("fail");
  });

  test("may advance early, and pass after about as many sessions as was forecast", () => {
    const next = sessions(1);
    const { judge, state, mayAdvance, mayFinish } = launch(next, 100);
    expect({ state, mayAdvance, mayFinish }).toEqual({ state: "undecided", mayAdvance: true, mayFinish: false });
    const forecast = judge.verdict().reasons[0]!.moreSessions!;
    const rest = launch(next, 600, undefined, judge);
    expect(rest).toMatchObject({ state: "pass", mayFinish: true });
    expect(Math.abs(rest.count / forecast - 1)).toBeLessThan(0.25);
    for (const { interval, margin } of judge.verdict().gates) expect(interval![1]).toBeLessThan(margin);
  });

  test("pass in the end when noisy", () => {
    expect(launch(sessions(1, { noiseMs: 200, faultRate: 0.003 }), 10_000).state).toBe("pass");
  });
});

test.each<[string, Partial<Traffic>]>([
  ["is just too slow", shift(103)],
  ["is very slow in a few sessions", slowSessions(0.011)],
  ["has a slow tail where most pauses get no reply", { ...slowTurns(0.013), shortPauses: 0.8 }],
  ["talks all the time", { candidate: () => () => "speaking" }],
  ["never answers", shift(Infinity)],
])("a candidate that %s does not pass", (_, scenario) => {
  expect(seeds(10).map((seed) => launch(sessions(seed, scenario), 900).state)).not.toContain("pass");
});

test.each<[string, Partial<Traffic>]>([
  ["a shift", shift(150)],
  ["a slow tail", slowTurns(0.05)],
])("%s is found in under half the sessions that Mann-Whitney needs", (_, scenario) => {
  const median = (count: (seed: number) => number) =>
    seeds(9)
      .map(count)
      .sort((a, b) => a - b)[4]!;
  const ours = median((seed) => launch(sessions(seed, scenario), 2000, ["fail"]).count);
  const theirs = median((seed) => Math.min(2000, sessionsForMannWhitney(sessions(seed, scenario), Z_98, 2000)));
  expect(ours).toBeLessThan(theirs / 2);
});

test("a fail gives the effect, an interval that clears the margin, and the lag", () => {
  const [reason] = launch(sessions(1, shift(400)), 100).judge.verdict().reasons;
  expect(reason!.interval![0]).toBeGreaterThan(0.5);
  expect(reason!.text).toMatch(
    /^Overall, the share of turns over 100 ms slower .*\(interval .* to .*, \d+ sessions\).* [34]\d\d ms slower/,
  );
});
