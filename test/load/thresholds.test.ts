import { expect, test } from "vitest";
import { mergeShards } from "../../load/merge.ts";
import { recordOf } from "../../load/run-record.ts";
import { loadSettings } from "../../load/settings.ts";
import { checksOf, thresholdSettings, verdictOf } from "../../load/thresholds.ts";
import { virtualLoad } from "../support/virtual-load.ts";

const SCENARIO = { url: "ws://127.0.0.1:1/?key=secret", protocol: "openai-live", sessions: 4, duration: "15s" };
const whole = await virtualLoad(SCENARIO).finish();
const verdict = (thresholds, summary = whole) => verdictOf(checksOf(summary, thresholdSettings.parse(thresholds)));

test("a threshold passes or fails, and one on a figure that was not measured is void", () => {
  expect(verdict({ onTime: 100, cleanSessions: 100, answered: 100, response: { p95: "600ms" } })).toBe("pass");
  expect(verdict({ response: { p50: "400ms" } })).toBe("fail");
  expect(verdict({ yield: { p50: "1s" } })).toBe("void");
});

test("one spoiled turn does not excuse a target that answered none of the others", () => {
  expect(verdict({}, { ...whole, turns: { censored: 40, spoiled: 1 } })).toBe("fail");
});

test("a run whose generator fell behind is void, even if it missed a threshold", async () => {
  const { clock, finish } = virtualLoad(SCENARIO);
  const now = clock.now.bind(clock);
  clock.advance(1000);
  clock.now = () => now() + 50;
  const summary = await finish();
  expect(summary.times.lag.p50Ms).toBeCloseTo(50, 0);
  expect(verdict({ setup: { max: "0.0001ms" } }, summary)).toBe("void");
});

async function shard(index, more = {}) {
  const summary = await virtualLoad(SCENARIO, undefined, { part: { index: index - 1, count: 2 } }).finish();
  const facts = { id: "a", kind: "run", startedAt: Date.now(), shard: { index, count: 2 } };
  return JSON.parse(JSON.stringify(recordOf(facts, loadSettings.parse({ ...SCENARIO, ...more }), summary)));
}

test("shards merge into what one machine would have measured", async () => {
  const [one, two] = [await shard(1), await shard(2)];
  const { sessions, frames, turns, times } = whole;
  const merged = mergeShards([one, { ...two, startedAt: one.startedAt }]);
  expect(merged).toMatchObject({ sessions, frames, turns, times, verdict: "pass", target: "ws://127.0.0.1:1/" });

  expect(mergeShards([two])).toMatchObject({ verdict: "void" });
  expect(mergeShards([one, { ...two, startedAt: one.startedAt + 60_000 }]).verdict).toBe("void");
  const other = await shard(2, { seed: 9 });
  expect(() => mergeShards([one, other])).toThrow("not parts of one run");
});
