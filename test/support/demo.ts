// The demo, started as a user would start it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export const CLI = "dist/harness/cli.js";

/** The demo leads a process group, as it would in a terminal, and keeps its data in `folder`. */
export function startDemo(...flags) {
  const folder = mkdtempSync(join(tmpdir(), "understudy-test-"));
  const child = spawn(process.execPath, [CLI, "demo", ...flags], {
    detached: true,
    env: { ...process.env, TMPDIR: folder },
  });
  const printed = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) child[stream].on("data", (text) => (printed[stream] += text));
  onTestFinished(() => {
    if (child.exitCode === null) child.kill();
    rmSync(folder, { recursive: true });
  });
  // The pipes close only when every process that inherited them has gone.
  const exitCode = once(child, "close").then(([code]) => code);
  return { folder, printed, exitCode, signalGroup: (signal) => process.kill(-child.pid, signal) };
}
