import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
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

async function setUp() {
  const [primary, candidate] = await Promise.all([testPipeline(), testPipeline()]);
  const space = new Workspace();
  const shadows = [{ name: "next", url: `${candidate.url}/v1/live/sessions`, ramp, judge: { gates } }];
  space.configure({ routes: [{ name: "voice", protocol: "openai-live", primary: { url: primary.url }, shadows }] });
  return { space, candidate };
}

/** Makes short calls, six at a time, until the launch is in this phase. */
async function callUntil({ url, admin }, phase) {
  const briefCall = async () => {
    const caller = await dial(url);
    caller.send({ kind: "start", settings: {} });
    await until(() => caller.all("ready").length > 0);
    await sleep(100);
    caller.socket.close(1000);
  };
  await until(async () => {
    await Promise.all(Array.from({ length: 6 }, briefCall));
    return (await admin.get("/api/shadows/next/verdict")).phase === phase;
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
  await callUntil(second, "passed");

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
