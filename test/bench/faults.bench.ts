// Faults planted in the reference pipeline: what a flat test of 30 seconds says of each, and what `load soak` or
// `load capacity` says. `npm run bench -- faults [NAME…]`
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { startBackend } from "../../harness/simulation/backend.ts";
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import { soakChecks } from "../../load/soak/findings.ts";
import { processProbe } from "../../load/soak/process-probe.ts";
import { prometheusProbe } from "../../load/soak/prometheus-probe.ts";
import { runSoak } from "../../load/soak/soak.ts";
import { checksOf, verdictOf } from "../../load/thresholds.ts";
import { prepareRepertoire } from "../../load/utterances.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import { entryPath } from "../../media/entry.ts";

const protocol = "openai-live";
const sessions = 12;
const SOAK = { sessions, duration: "6m", speed: 3 };
const FLAT = { protocol, sessions, duration: "30s", thresholds: { frame: { p95: "100ms" }, response: { p95: "2s" } } };

const planted = (fault) => () => ({ faults: [fault] });
/** Each gives the pipeline's settings at a speed, then what must be found, then the tool if it is not a soak. */
const CASES = {
  healthy: [() => ({})],
  leak: [planted({ kind: "leak", per: "turn", kib: 256 }), /^leak .*resident.* follows turns \(/],
  aging: [planted({ kind: "aging", queue: "10ms" }), /^latency .*follows session age.* queue stage/],
  unsaved: [(speed) => ({ faults: [{ kind: "unsaved", time: `${1000 / speed}ms` }] }), /^backlog .*unsaved/],
  "close-race": [planted({ kind: "close_race", within: "300ms" }), /^close .*race with setup/],
  amnesia: [planted({ kind: "amnesia" }), /^reconnect State was lost.*earlier point/],
  helper: [
    () => ({ simulated: { helperWorkers: 1, helperTime: "200ms" } }),
    /^delegation\.routing saturates first/,
    capacity,
  ],
  // It holds 20 sessions.
  engine: [
    () => ({ pool: { min: 1, max: 1 }, simulated: { batchCapacity: 10, stepTime: "10ms" } }),
    /^queue saturates first.* (18|19|20|21|22) sessions, confirmed/,
    capacity,
  ],
  "leak-session": [planted({ kind: "leak", per: "session", kib: 256 }), /^leak .*resident.* follows sessions ended \(/],
  "leak-silence": [planted({ kind: "leak", per: "silence", kib: 128 }), /^leak .*resident.* follows silence \(/],
  "leak-age": [planted({ kind: "leak", per: "second", kib: 64 }), /^leak .*resident.* follows session age \(/],
};

const repertoire = prepareRepertoire(dialectOf(protocol), []);

async function flatVerdict(pipeline) {
  const backend = await startBackend({ engine: "simulated", ...pipeline });
  const settings = loadSettings.parse({ url: backend.url, ...FLAT });
  const summary = await runLoad(settings, { repertoire }).finally(backend.close);
  return verdictOf(checksOf(summary, settings.thresholds));
}

async function soak(pipelineAt) {
  const backend = await startBackend({ engine: "simulated", ...pipelineAt(SOAK.speed) });
  const settings = loadSettings.parse({ url: backend.url, protocol, ...SOAK });
  const probes = [processProbe(backend.pid, "pipeline"), prometheusProbe(new URL("/metrics", backend.configUrl), [])];
  const found = await runSoak(settings, { probes, repertoire, drainMs: 5000 }).finally(backend.close);
  return soakChecks(found.summary, found.soak, settings.thresholds);
}

/** A stage that saturated is given as a failed check. */
async function capacity(pipelineAt) {
  const backend = await startBackend({ engine: "simulated", ...pipelineAt(1) });
  const data = mkdtempSync(join(tmpdir(), "understudy-bench-"));
  const flags = ["--url", backend.url, "--protocol", protocol, "--trial", "8s", "--data", data, "--json"];
  const command = [entryPath("harness/cli"), "load", "capacity", ...flags];
  const { stdout } = spawn(process.execPath, command, { stdio: ["ignore", "pipe", "inherit"] });
  const result: any = await json(stdout).finally(backend.close);
  rmSync(data, { recursive: true });
  const { stage } = result.capacity;
  const text = `saturates first (${stage?.text}). ${result.checks[0].text}`;
  return stage ? [{ name: stage.name, state: "fail", text }] : result.checks;
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CASES);
const rows = [];
for (const name of names) {
  const [pipelineAt, expected, tool = soak] = CASES[name];
  const [flat, checks] = await Promise.all([flatVerdict(pipelineAt(1)), tool(pipelineAt)]);
  const said = (wanted) =>
    checks.flatMap(({ name: check, state, text }) => (state === wanted ? `${check} ${text}` : []));
  console.log([name, ...said("fail"), ...said("void").map((text) => `(void) ${text}`)].join("\n  "));
  const right = expected ? said("fail").some((text) => expected.test(text)) : said("fail").length === 0;
  rows.push({
    fault: name,
    "flat test": flat,
    tool: tool.name,
    result: expected ? (right ? "named" : "MISSED") : right ? "not accused" : "ACCUSED",
  });
}
console.table(rows);
