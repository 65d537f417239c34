// The demo as a user runs it: every part of the product, in its own processes, over real sockets.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { AdminClient } from "../../harness/admin/client.ts";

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

// This takes half a minute. On an overloaded machine the router's lag voids most turns, and the judge waits for more.
test("the demo ramps, isolates its sick engine and stays up until Ctrl-C", { timeout: 600_000 }, async () => {
  const { printed, exitCode, signalGroup } = startDemo();
  await vi.waitFor(() => expect(printed.stdout).toMatch(/Step 2 of 3.*Isolated e3, and.*Step 3 of 3/s), 540_000);
  const link = await vi.waitUntil(() => /in the console:\s+(\S+)/.exec(printed.stdout)?.[1], 30_000);
  const admin = new AdminClient(new URL(link).origin, link.split("token=")[1]);
  const sessions = async () => (await admin.get<any>("/api/console/launch")).sessions.total;
  const before = await sessions();
  await vi.waitUntil(async () => (await sessions()) > before, 30_000);
  signalGroup("SIGINT");
  expect(await exitCode, printed.stderr).toBe(0);
  expect(printed.stdout).toContain("The launch is ");
  for (const text of ["Simulated:", "By region", "By engine", "Verdict on next"])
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
  const [healthy, primary, sick] = ["e1", "p1", "e3"].map((name) =>
    rows.find(({ metric, engine }) => metric === "response" && engine === name),
  );
  const ascending = [270, healthy.p50Ms, 720, primary.p50Ms, 1170, sick.p95Ms];
  expect(ascending).toEqual(ascending.toSorted((a, b) => a - b));
});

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
