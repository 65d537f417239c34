import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expireRecordings, recordingsIn } from "../../../telemetry/recordings/folder.ts";
import { keepingSettings } from "../../../telemetry/recordings/settings.ts";
import { scratchFolder } from "../../support/recorded.ts";

test.each([
  [{ retention: "8s" }, ["3000-c-.jsonl", "notes.txt"]],
  [{ maxMiB: 2.5 }, ["2000-b-.jsonl", "3000-c-.jsonl", "notes.txt"]],
])("%j erases the oldest recordings, and nothing else", async (settings, left) => {
  const data = scratchFolder();
  mkdirSync(recordingsIn(data));
  for (const name of ["900-a-ff.jsonl", "2000-b-.jsonl", "3000-c-.jsonl", "notes.txt"]) {
    writeFileSync(join(recordingsIn(data), name), Buffer.alloc(2 ** 20));
  }
  await expireRecordings(data, keepingSettings.parse(settings), 10_000);
  expect(readdirSync(recordingsIn(data)).sort()).toEqual(left);
});
