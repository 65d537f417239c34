// A data folder for recordings, and what is in it.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { listRecordings, recordingsIn } from "../../telemetry/recordings/folder.ts";

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "understudy-recordings-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function recorded(data: string) {
  return (await listRecordings(recordingsIn(data))).map(({ path }) => {
    const text = readFileSync(path, "utf8");
    const [header, ...entries] = text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    return { path, text, header, entries };
  });
}
