// The capacity search against the reference pipeline, whose cost model fixes the true capacity.
import { expect, test } from "vitest";
import { capacityCheck, findCapacity } from "../../load/capacity.ts";
import { thresholdSettings } from "../../load/thresholds.ts";
import { callVirtually } from "../support/virtual-calls.ts";

async function search(pipeline, more = {}, change = (summary, _sessions, _confirming) => summary) {
  const run = async (sessions, confirming) => {
    const scenario = { sessions, duration: confirming ? "20s" : "10s", rampUp: "2s", seed: confirming ? 2 : 1 };
    return change(await callVirtually(pipeline, scenario), sessions, confirming);
  };
  const thresholds = thresholdSettings.parse({});
  return (await findCapacity({ from: 2, max: 100, slowerMs: 500, thresholds, run, ...more })).capacity;
}

test.each([
  [3, "4ms", 15],
  [11, "10ms", 22],
])("an engine that computes %i frames in %s holds %i sessions", async (batchCapacity, stepTime, known) => {
  const capacity = await search({ pool: { min: 1, max: 1 }, simulated: { batchCapacity, stepTime } });
  expect(Math.abs(capacity.sessions / known - 1)).toBeLessThanOrEqual(0.1);
  expect(capacity).toMatchObject({ confirmed: true, limit: "target", stage: { name: "queue" } });
  expect([known - 2, known + 3].map((needed) => capacityCheck(capacity, needed).state)).toEqual(["pass", "fail"]);
});

test("a helper service that saturates before inference is named, though every frame is on time", async () => {
  const { sessions, stage, curve } = await search({ simulated: { helperWorkers: 1, helperTime: "300ms" } });
  expect(stage.name).toBe("delegation.routing");
  expect(sessions).toBeLessThan(20);
  expect(curve.map(({ onTimePercent }) => onTimePercent)).toEqual(curve.map(() => 100));
});

const FIVE_SEATS = { pool: { min: 1, max: 1, sessionsPerEngine: 5 } };

test("a target that refuses callers is limited by admission", async () => {
  expect(await search(FIVE_SEATS)).toMatchObject({ sessions: 5, stage: { name: "admission" } });
});

test("a result that the longer trial does not bear out is lowered", async () => {
  const tiring = (summary, sessions, confirming) =>
    confirming && sessions === 5 ? { ...summary, frames: { ...summary.frames, late: 100 } } : summary;
  expect(await search(FIVE_SEATS, {}, tiring)).toMatchObject({ sessions: 4, confirmed: true });
});

test("the generator's own limit is not reported as the target's", async () => {
  const overloaded = (summary, sessions) =>
    sessions > 2 ? { ...summary, generator: { deadlines: 10, missed: 5, skipped: 0 } } : summary;
  const capacity = await search({}, {}, overloaded);
  expect(capacity).toMatchObject({ sessions: 2, limit: "void", stage: undefined });
  expect(capacityCheck(capacity, 1).state).toBe("void");
});
