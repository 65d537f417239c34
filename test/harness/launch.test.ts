import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { faults } from "../../pipeline/faults.ts";
import { until, Workspace } from "../support/cli.ts";
import { dial, testPipeline } from "../support/pipeline.ts";

/** These calls hold no speech, so setups alone are judged. */
const UNUSED = ["response", "responseTail", "unanswered", "lateFrames", "errors", "abnormalCloses", "quota"];
const gates = { ...Object.fromEntries(UNUSED.map((gate) => [gate, { enabled: false }])), failedSetups: { margin: 60 } };
const ramp = [
  { percent: 50, hold: "100ms", sessions: 10 },
  { percent: 100, hold: "100ms", sessions: 10, approval: true },
];

async function setUp(shadow = {}, top = {}, backend = {}) {
  const [primary, candidate] = await Promise.all([testPipeline(), testPipeline(backend)]);
  const space = new Workspace();
  const shadows = [{ name: "next", url: `${candidate.url}/v1/live/sessions`, ramp, judge: { gates }, ...shadow }];
  space.configure({
    routes: [{ name: "voice", protocol: "openai-live", primary: { url: primary.url }, shadows }],
    ...top,
  });
  return { space, candidate };
}

/** Makes short calls, six at a time, until the shadow's status has this text in it. */
async function callUntil({ url, admin }, wanted, headers = {}) {
  const briefCall = async () => {
    const caller = await dial(url, "openai-live", headers);
    caller.send({ kind: "start", settings: {} });
    await until(() => caller.all("ready").length > 0);
    await sleep(100);
    caller.socket.close(1000);
  };
  await until(async () => {
    await Promise.all(Array.from({ length: 6 }, briefCall));
    return JSON.stringify(await admin.get("/api/shadows/next")).includes(wanted);
  });
}

test("a launch climbs, waits for approval, survives kill -9 with its kills, and passes", async () => {
  const { space } = await setUp();
  const first = await space.serve();
  expect(await space.run("launch wait next")).toMatchObject({ code: 2, err: expect.stringContaining("no launch") });
  await space.run("kill region=antarctica");
  expect((await space.run("launch start next")).out).toBe("next: Step 1 of 2: copying 50%.\n");
  expect(await space.run("launch wait next --timeout 100ms")).toMatchObject({ code: 3 });
  await callUntil(first, "awaiting_approval");
  await until(() => space.read("launch.json").includes("awaiting_approval"));
  expect((await space.run("launch start next --dry-run")).out).toMatch(/In all: about .* shadow minutes, peak/);

  const waiting = space.start("launch wait next --json");
  await until(() => waiting.err.includes("awaiting approval"));
  await first.stop("SIGKILL");
  const second = await space.serve();
  const { out } = await space.run("status");
  expect(out).toMatch(/Kills +region=antarctica.*awaiting approval at step 1 of 2/s);
  expect((await space.run("launch approve next")).code).toBe(0);
  await callUntil(second, '"passed"');

  const waited = await waiting.ended;
  expect(waited.code).toBe(0);
  expect(JSON.parse(waited.out)).toMatchObject({ percent: 0, verdict: { state: "pass" } });
});

test("the Argo Rollouts example starts a launch, and sees a dead candidate fail it", async () => {
  const { space, candidate } = await setUp();
  const serving = await space.serve();
  const args = { admin: serving.admin.url, shadow: "next", token: space.read("admin.token").trim() };
  const example = readFileSync("examples/argo-rollouts.yaml", "utf8").replace(
    /{{ *args\.(\w+) *}}/g,
    (_, name) => args[name],
  );
  const [start, verdict] = parseAllDocuments(example).map((document) => document.toJS().spec.metrics?.[0]);
  const measure = async ({ provider: { web } }) => {
    const headers = web.headers.map(({ key, value }) => [key, value]);
    const response = await fetch(web.url, { method: web.method, headers, body: web.body });
    expect(response.status).toBe(200);
    return ((await response.json()) as any).result;
  };

  await measure(start);
  expect(await measure(verdict)).toBe("undecided");
  candidate.setFaults(faults.parse([{ kind: "refuse" }]));
  await callUntil(serving, "rolled_back");
  expect(verdict.failureCondition).toBe(`result == "${await measure(verdict)}"`);
  expect(await space.run("launch wait next")).toMatchObject({ code: 1, out: expect.stringContaining("setup") });
});

test("a regional launch is held by quota and stopped by its budget, and a webhook hears of both", async () => {
  const heard = [];
  const hook = createServer(async (request, response) => (heard.push(await json(request)), response.end()));
  await once(hook.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => hook.close().closeAllConnections());
  const { space, candidate } = await setUp(
    { ramp: [{ percent: 100, regions: ["eu"] }], launch: { budgetMinutes: 0.5, quotaHold: "1s" } },
    { webhook: { url: `http://127.0.0.1:${(hook.address() as any).port}` } },
  );
  const serving = await space.serve();
  const from = (region) => dial(serving.url, "openai-live", { "x-client-region": region });
  await serving.admin.post("/api/shadows/next/start", { reason: "v2" });
  candidate.setFaults(faults.parse([{ kind: "refuse", status: 429 }]));
  await callUntil(serving, "refusing sessions for quota", { "x-client-region": "eu" });
  await until(() => heard.some(({ action }) => action === "held"));

  candidate.setFaults([]);
  const callers = await Promise.all(Array.from({ length: 20 }, (_, index) => from(index < 15 ? "eu" : "us")));
  for (const caller of callers) caller.send({ kind: "start", settings: {} });
  expect(await space.run("launch wait next")).toMatchObject({ code: 3, out: expect.stringContaining("is spent") });
  expect((await serving.status()).shadows[0]).toMatchObject({ percent: 0 });
  expect(callers.filter(({ closeCode }) => closeCode)).toEqual([]);
  await until(() => heard.at(-1).action === "out_of_budget");
  expect(heard[1]).toMatchObject({ reason: "v2", text: "next started: Step 1 of 1: copying 100% of eu." });
  const sql = "SELECT DISTINCT region FROM legs WHERE leg = 'next'";
  const copied = await until(async () => /.*eu.*/s.exec((await serving.admin.post<any>("/api/sql", { sql })).text));
  expect(copied[0]).not.toContain('"us"');
});

test("an engine that refuses sessions is isolated and named, and its share goes to the others", async () => {
  const { space, candidate } = await setUp(
    { ramp: [{ percent: 100, hold: "100ms", sessions: 20 }], launch: { limits: { sessions: 2, share: 1 } } },
    {},
    { pool: { min: 3 } },
  );
  const serving = await space.serve();
  await serving.admin.post("/api/shadows/next/start");
  await callUntil(serving, '"launch"');
  candidate.setFaults(faults.parse([{ kind: "refuse", engines: ["e1"] }]));
  await callUntil(serving, '"passed"');
  await serving.stop("SIGINT");
  const [verdict] = JSON.parse((await space.run("report --json")).out).verdicts;
  expect(verdict.reasons).toContainEqual(expect.objectContaining({ gate: "isolation", engine: "e1" }));
});
