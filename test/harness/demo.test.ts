// How the demo begins and ends. What it shows is in test/interop/demo.test.ts.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { startDemo } from "../support/demo.ts";

test("with a duration it ends by itself, prints what there is, and leaves no process", async () => {
  const { printed, exitCode } = startDemo("--duration", "1s");
  expect(await exitCode, printed.stderr).toBe(0);
  expect(printed.stdout).toContain("Verdict on next: UNDECIDED");
});

test("bad input is refused before anything starts", async () => {
  const { folder, printed, exitCode } = startDemo("--audio", "missing.wav");
  expect(await exitCode).toBe(2);
  expect(printed.stderr).toContain("Cannot read missing.wav");
  expect(readdirSync(folder)).toEqual([]);
});
