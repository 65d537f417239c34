// The demo as a user runs it: every part of the product, in its own processes, over real sockets.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";

const CLI = "dist/harness/cli.js";

/** The demo leads a process group, as it would in a terminal, and keeps its data in `folder`. */
function startDemo(...flags) {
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

test("the demo finds the delays that it plants, and leaves its data to query", async () => {
  const { printed, exitCode } = startDemo("--duration", "10s");
  expect(await exitCode, printed.stderr).toBe(0);
  for (const text of ["Simulated:", "us-east", "eu-west", "ap-south", "Verdict on next"])
    expect(printed.stdout).toContain(text);

  const [, configFile] = /report -c (\S+)/.exec(printed.stdout);
  const { stdout } = await promisify(execFile)(process.execPath, [
    CLI,
    "report",
    "-c",
    configFile,
    "--by",
    "engine",
    "--json",
  ]);
  const { rows } = JSON.parse(stdout);
  // A busy machine can only add to a reply time, and each figure stays below the next.
  const [healthy, primary, sick] = ["e1", "p1", "e3"].map(
    (name) => rows.find(({ metric, engine }) => metric === "response" && engine === name).p50Ms,
  );
  const ascending = [320, healthy, 920, primary, 1720, sick];
  expect(ascending).toEqual(ascending.toSorted((a, b) => a - b));
});

test("Ctrl-C ends the calls, prints what there is, and leaves no process", async () => {
  const { printed, exitCode, signalGroup } = startDemo("--duration", "1h");
  await vi.waitFor(() => expect(printed.stdout).toContain("Calling"), 40_000);
  signalGroup("SIGINT");
  expect(await exitCode, printed.stderr).toBe(0);
  expect(printed.stdout).toContain("Verdict on next: UNDECIDED");
});

test("bad input is refused before anything starts", async () => {
  const { folder, printed, exitCode } = startDemo("--audio", "missing.wav");
  expect(await exitCode).toBe(2);
  expect(printed.stderr).toContain("Cannot read missing.wav");
  expect(readdirSync(folder)).toEqual([]);
});
