// Scenario files, tokens, shards and results, through the command line and against the reference pipeline.
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { loadScenario, shipped } from "../../harness/load/scenario.ts";
import { k6Plan } from "../../load/k6-plan.ts";
import { authoriser, tokenSettings } from "../../load/token.ts";
import { until, Workspace } from "../support/cli.ts";
import { testPipeline } from "../support/pipeline.ts";

const TARGET = { url: "ws://127.0.0.1:1", protocol: "openai-live" };

function written(name, text, space = new Workspace()) {
  writeFileSync(join(space.folder, name), text);
  return join(space.folder, name);
}

async function tokenServer(answer) {
  const server = createServer((request, response) => answer(response, request));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}/`;
}

test.each(readdirSync(shipped("scenarios")))("the ready scenario %s loads by name", (file) => {
  expect(loadScenario(file.replace(".yaml", ""), TARGET).thresholds.onTime).toBeGreaterThan(90);
});

test("flags lie over a file, whose paths are its own", () => {
  const file = written("a.yaml", "sessions: 9\naudio: [a.wav]\nheaders: { A: x, b: y }\nthresholds: { onTime: 99% }");
  const flags = { ...TARGET, sessions: 2, header: ["a: z"], threshold: ["response.p95=1s"] };
  expect(loadScenario(file, flags)).toMatchObject({
    sessions: 2,
    audio: [file.replace("a.yaml", "a.wav")],
    headers: { a: "z", b: "y" },
    thresholds: { onTime: 99, response: { p95: 1000 } },
  });
});

test("a command's defaults fill in what a file leaves out", () => {
  const settings = loadScenario(written("a.yaml", "sessions: 9"), TARGET, { sessions: 20, duration: "30m" });
  expect(settings).toMatchObject({ sessions: 9, duration: 1_800_000 });
});

test.each([
  ["seed: 1\nsesions: 3", 'a.yaml:2: sesions: unknown key. Did you mean "sessions"?'],
  ["callers:\n  - bargein: 5%", 'a.yaml:2: callers[0].bargein: unknown key. Did you mean "bargeIn"?'],
  ["sessionLength: 90", "sessionLength: expected a duration"],
  ["sessionLength: { median: 2m, p95: 1m }", "no shorter than the median"],
  ["arrivals: {}", "the rate is not known"],
  ["regions: { mars: 1 }", "expected names from us-east"],
  ["token: {}", "either url or hookFile"],
])("%j is refused with its cause", (text, cause) => {
  expect(() => loadScenario(written("a.yaml", text), TARGET)).toThrow(cause);
});

test("a WebRTC scenario is refused for k6, which would play it over WebSocket", () => {
  expect(() => k6Plan(loadScenario(undefined, { ...TARGET, transport: "webrtc" }))).toThrow("speak only WebSocket");
});

test("a token goes where the scenario says, and a failure to get one gives no secret away", async () => {
  const get = async (settings, address) =>
    (await authoriser(tokenSettings.parse(settings)))(address, "call-7", new AbortController().signal);
  const plain = { url: "ws://a/", headers: {} };
  const url = await tokenServer((response) => response.end('{"secret":{"value":"a&$&b"}}'));
  const field = "secret.value";
  expect(await get({ url, field }, plain)).toEqual({ ...plain, headers: { authorization: "Bearer a&$&b" } });
  expect(await get({ url, field }, { ...plain, url: "ws://a/?k={token}" })).toEqual({
    url: "ws://a/?k=a%26%24%26b",
    headers: {},
  });
  await expect(get({ url }, plain)).rejects.toThrow(/^the reply holds no token; check token.field$/);
  const hookFile = written("hook.mjs", "export default async ({ callId }) => `for-${callId}`;");
  expect((await get({ hookFile }, { ...plain, headers: { key: "{token}" } })).headers).toEqual({ key: "for-call-7" });
});

test("shards on two threads each fetch a token for every call, resume after an outage, and are merged", async () => {
  const { url } = await testPipeline();
  let tokens = 0;
  const tokenUrl = await tokenServer((response, { headers }) => response.end(`${headers["x-key"]}-${tokens++}`));
  const space = new Workspace();
  const scenario = {
    url,
    protocol: "openai-live",
    token: { url: tokenUrl, headers: { "x-key": "${KEY}" } },
    sessions: 4,
    duration: "6s",
    rampUp: "0s",
    outages: [{ at: "60%" }],
    callers: [{ reconnectAfter: "20ms", leave: { clean: 1 } }],
    thresholds: { setup: { p50: "0.001ms" } },
  };
  written("storm.json", JSON.stringify(scenario), space);
  const shard = (index) => space.run(`load run storm.json --id big --shard ${index}/2 --workers 2`, { KEY: "s3cret" });
  await Promise.all([shard(1), shard(2)]);

  const { code, out } = await space.run("report --run big --json --gate");
  const merged = JSON.parse(out);
  expect(merged).toMatchObject({ scenario: "storm", sessions: { started: tokens, failed: 0 } });
  expect(merged.acts.resumed).toBeGreaterThan(0);
  expect(merged.checks).toContainEqual(expect.objectContaining({ name: "setup.p50", state: "fail" }));
  // On a busy machine the run may be void.
  expect(code).toBe({ fail: 1, void: 3 }[merged.verdict]);
  expect(space.read("runs/big.shard-1-of-2.json")).not.toContain("s3cret");
});

test("Ctrl-C closes the sessions and still reports, and a running router's store has the run beside its own", async () => {
  const pipeline = await testPipeline();
  const space = new Workspace();
  space.configure({ routes: [{ name: "voice", protocol: "openai-live", primary: { url: pipeline.url } }] });
  const { url, admin } = await space.serve();
  mkdirSync(join(space.folder, "out"));
  const flags = "--protocol openai-live --sessions 2 --ramp-up 0s --duration 1h --id one --junit out/load.xml";
  const load = space.start(`load run --url ${url} ${flags}`);
  const ask = async (query) => (await space.run(`sql ${query.replaceAll(" ", "\t")} --json`)).out;
  await until(async () => /"n": ?"?2/.test(await ask("SELECT uniq(session) AS n FROM frames WHERE step = 'one'")));
  await load.stop("SIGINT");

  expect(await load.ended).toMatchObject({ code: 3, out: expect.stringContaining("2 established, 0 failed") });
  expect(readFileSync(join(space.folder, "out/load.xml"), "utf8")).toMatch(/name="duration"><error message="The run/);
  expect(JSON.parse(space.read("runs/one.json"))).toMatchObject({ kind: "run", verdict: "void", ended: { all: 2 } });
  await until(async () => (await admin.post("/api/report", {})).sessions >= 2);
  expect((await admin.post("/api/report", {})).sessions).toBe(2);
});
