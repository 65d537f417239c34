// What drills report: as JSON, as a table, and as a file in the data folder.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface DrillResult {
  name: string;
  /** What was injected, in words. */
  fault: string;
  state: "pass" | "fail";
  /** From the fault to the product naming it, and to its being contained. Absent if that never came. */
  detectMs?: number;
  containMs?: number;
  /** From the repair to the candidate being sent sessions again. */
  recoverMs?: number;
  /** The longest that containing may take. */
  limitMs: number;
  framesSent: number;
  framesLost?: number;
  callsFailed: number;
  /** What the product said. */
  finding?: string;
  /** Why it failed, in sentences. */
  misses: string[];
}

export interface DrillRun {
  id: string;
  startedAt: number;
  /** Callers and backends are simulated. The router, the controller and the judge are the real ones. */
  simulated: true;
  state: "pass" | "fail";
  callers: number;
  drills: DrillResult[];
}

const row = (name: string, cells: string[]): string => name.padEnd(19) + cells.map((it) => it.padStart(10)).join("");
const seconds = (ms: number | undefined): string => (ms === undefined ? "never" : `${(ms / 1000).toFixed(1)} s`);

export const TABLE_HEAD = row("", ["detect", "contain", "limit", "recover", "frames", "lost", "result"]);

export function formatResult(result: DrillResult): string {
  const { name, detectMs, containMs, limitMs, recoverMs, framesSent, framesLost = "unknown", state } = result;
  const times = [detectMs, containMs, limitMs, recoverMs].map(seconds);
  return row(name, [...times, String(framesSent), String(framesLost), state === "pass" ? "ok" : "MISSED"]);
}

export function formatFinding({ name, fault, finding = "nothing.", misses }: DrillResult): string {
  return [`${name}: ${fault}.`, `  Reported: ${finding}`, ...misses.map((miss) => `  MISSED: ${miss}`)].join("\n");
}

/** Returns the file. */
export function saveRun(dataFolder: string, run: DrillRun): string {
  const file = join(dataFolder, "drills", `${run.id}.json`);
  mkdirSync(join(file, ".."), { recursive: true });
  writeFileSync(file, `${JSON.stringify(run, undefined, 2)}\n`);
  return file;
}
