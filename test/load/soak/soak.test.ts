import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { ORDERLY } from "../../../load/behaviour.ts";
import { runLoad } from "../../../load/run.ts";
import { loadSettings } from "../../../load/settings.ts";
import { checkingResumes } from "../../../load/soak/resume-check.ts";
import { processProbe } from "../../../load/soak/process-probe.ts";
import { gaugesIn } from "../../../load/soak/prometheus-probe.ts";
import { MIB } from "../../../media/units.ts";
import { Workspace } from "../../support/cli.ts";
import { testPipeline } from "../../support/pipeline.ts";
import { soakPipeline } from "../../support/soaks.ts";

const QUICK = { sessions: 5, duration: "100s", speed: 5 };

test(
  "a leak, a close race and a backlog are found and named, and a healthy pipeline is accused of none",
  { timeout: 180_000 },
  async () => {
    const faults = [
      { kind: "leak", per: "session", kib: 4096 },
      { kind: "close_race", within: "3s" },
    ];
    const slowSaves = { faults: [{ kind: "unsaved", time: "2s" }] };
    const soaks = await Promise.all([{}, { faults }, slowSaves].map((pipeline) => soakPipeline(pipeline, QUICK)));
    const [healthy, faulty, unsaved] = soaks.map(({ checks }) =>
      checks.flatMap(({ name, state, text }) => (state === "pass" ? [] : `${state} ${name}: ${text}`)).join("\n"),
    );
    expect(healthy).not.toMatch(/fail (leak|backlog|close)/);
    expect(faulty).toMatch(/fail leak: pipeline resident_bytes .* follows .*sessions ended/);
    expect(faulty).toMatch(/fail close: .* unclean/);
    expect(unsaved).toMatch(/fail backlog: .* pipeline_unsaved_states rose/);
  },
);

test.each([
  [[], "state_kept"],
  [[{ kind: "amnesia" }], "state_lost"],
])("with the faults %j, a resume counts as %s", async (faults, act) => {
  const { url } = await testPipeline({ faults });
  const callers = [{ ...ORDERLY, gap: "300ms", reconnect: 100, reconnectAfter: "20ms" }];
  const settings = loadSettings.parse({ url, protocol: "openai-live", duration: "50s", speed: 3, callers });
  const seen = new AbortController();
  const take = ({ totals: { acts } }) => (acts.state_kept || acts.state_lost) && seen.abort();
  const script = (_plan, person) => checkingResumes(person());
  const { acts } = await runLoad(settings, { script, signal: seen.signal, sampling: { everyMs: 300, take } });
  expect(Object.keys(acts).filter((name) => name.startsWith("state_"))).toEqual([act]);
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
