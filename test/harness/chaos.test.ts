import { expect, test } from "vitest";
import { runChaos } from "../support/chaos/run.ts";

test("calls that end in every way, under random faults, leave no socket or timer, and each is stored once", async () => {
  const { problems, ends } = await runChaos({ seed: 1, waves: 1, callsPerWave: 300 });
  expect(problems).toEqual([]);
  expect(ends.map(({ end }) => end)).toEqual(
    expect.arrayContaining(["closed", "caller_left", "caller_fault", "abnormal_close", "refused", "rubbish"]),
  );
}, 180_000);
