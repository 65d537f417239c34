// Finds the public data sets that the interop tests read. A missing one fails the test.
import { existsSync } from "node:fs";
import { resolve } from "node:path";

export function dataPath(...parts: string[]) {
  const path = resolve(process.env.UNDERSTUDY_TEST_DATA ?? "../shared/data", ...parts);
  if (!existsSync(path)) throw new Error(`${path} is missing. Point UNDERSTUDY_TEST_DATA at the test data sets.`);
  return path;
}
