import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startBackend } from "../../../harness/simulation/backend.ts";
import { processProbe } from "../../../load/soak/process-probe.ts";
import { gaugesIn } from "../../../load/soak/prometheus-probe.ts";
import { MIB } from "../../../media/units.ts";
import { Workspace } from "../../support/cli.ts";

test("the command watches a process and its metrics, and finds a leak and unclean closes over real sockets", async () => {
  const faults: any = [
    { kind: "leak", per: "session", kib: 4096 },
    { kind: "close_race", within: "1m" },
  ];
  const { url, pid, configUrl, close } = await startBackend({ engine: "simulated", faults });
  onTestFinished(close);
  const space = new Workspace();
  writeFileSync(join(space.folder, "target.json"), JSON.stringify({ url, protocol: "openai-live", duration: "100s" }));
  const watched = `--pid ${pid} --metrics ${new URL("/metrics", configUrl)}`;
  const { code, out } = await space.run(`load soak target.json --sessions 3 --speed 20 --drain 0s ${watched} --json`);
  const { soak, checks } = JSON.parse(out);
  expect([code, soak.rounds]).toEqual([1, 5]);
  expect(checks).toContainEqual(expect.objectContaining({ name: "close", state: "fail" }));
  const gauge = (name) => soak.gauges.find((it) => it.name.endsWith(name));
  // How many calls there were depends on the machine.
  const { before, drained } = gauge(`${pid} resident_bytes`);
  expect(drained - before).toBeGreaterThan(2 * MIB * soak.closes.reduce((sum, { asked }) => sum + asked, -1));
  expect(gauge("pipeline_unsaved_states").drained).toBe(0);
});

test("a process is read with its descendants", async () => {
  const holder = "globalThis.held = Buffer.alloc(2 ** 27, 1); console.log(); process.stdin.resume()";
  const shell = spawn("sh", ["-c", '"$0" -e "$1"; exit', process.execPath, holder]);
  onTestFinished(() => void shell.stdin.end());
  await once(shell.stdout, "data");
  const probe = processProbe(shell.pid);
  expect((await probe.read()).resident_bytes).toBeGreaterThan(128 * MIB);
  shell.stdin.end();
  await once(shell, "exit");
  await expect(probe.read()).rejects.toThrow("no such process");
});

test("gauges are summed over their labels; counters, limits and histograms are left out", () => {
  const text = `# TYPE jobs_pending gauge\r
jobs_pending{name="a} 7",b="x"} 2 1700000000\r
jobs_pending{name="b"} 1e1
jobs_pending{name="c"} NaN
# TYPE queue_pushes counter
queue_pushes 9
queue_wait_seconds_bucket{le="+Inf"} 4
process_max_fds 1024
cache_entries 5
`;
  expect(gaugesIn(text, ["cache_entries"])).toEqual({ jobs_pending: 12, cache_entries: 5 });
});

test.each([
  ["--duration 30s", /needs 100s or more/],
  ["--pid 99999999", /Cannot watch process 99999999/],
  ["--metrics localhost:9001", /--metrics: expected an http/],
])("load soak %s is refused before any call", async (flags, message) => {
  const { code, err } = await new Workspace().run(`load soak --url ws://127.0.0.1:1 --protocol openai-live ${flags}`);
  expect(code).toBe(2);
  expect(err).toMatch(message);
});
