// A short run of each fuzz target. `npm run bench -- fuzz` is the long one.
import { expect, test } from "vitest";
import { fuzz, TARGETS } from "./support/fuzz/run.ts";

/** The first three play a whole call in each case. */
const CASES = { dialects: 400, tap: 300, recording: 200, rtp: 1500 };

test.each(Object.keys(TARGETS))("damaged input makes %s neither throw nor hang", async (name) => {
  expect((await fuzz(name, CASES[name] ?? 1000)).failures).toEqual([]);
});
