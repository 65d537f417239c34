// Scenario files under real k6, against the reference pipeline.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startBackend } from "../../harness/simulation/backend.ts";
import { Workspace } from "../support/cli.ts";

const ENV = { KEY: "s3cret" };
/** k6's exit code when a threshold is crossed. */
const CROSSED = 99;

async function underK6(scenario, protocol) {
  const backend = await startBackend({ engine: "simulated" });
  onTestFinished(() => backend.close());
  const space = new Workspace();
  writeFileSync(join(space.folder, "calls.yaml"), scenario);
  const written = await space.run(`load k6 calls.yaml --url ${backend.url} --protocol ${protocol} --out k6`, ENV);
  expect(written.code).toBe(0);
  const read = (name) => readFileSync(join(space.folder, name), "utf8");
  const args = "run --no-usage-report --address 127.0.0.1:0 --summary-export out.json k6/scenario.js".split(" ");
  const [code] = await once(execFile("k6", args, { cwd: space.folder, env: { ...process.env, ...ENV } }), "close");
  return { code, metrics: JSON.parse(read("out.json")).metrics, plan: read("k6/plan.json") };
}

test("full-duplex callers take turns, with a token for each connection, and come back after an outage", async () => {
  const keys = [];
  const tokens = createServer(({ headers }, response) => response.end(`{"value":"t${keys.push(headers["x-key"])}"}`));
  await once(tokens.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void tokens.close());
  const scenario = `
sessions: 3
duration: 7s
rampUp: 0s
outages: [{ at: 70% }]
callers: [{ gap: 400ms, reconnectAfter: 100ms }]
token: { url: "http://127.0.0.1:${tokens.address().port}", field: value, headers: { x-key: "\${KEY}" } }`;
  const { code, metrics, plan } = await underK6(scenario, "openai-live");
  expect([code, metrics.voice_sessions.count]).toEqual([0, 6]);
  expect(keys).toEqual(Array(6).fill("s3cret"));
  expect(plan).not.toContain("s3cret");
  // The pipeline waits 300 ms before it replies.
  expect(metrics.voice_response.med).toBeGreaterThan(250);
});

test("turn-based callers arrive as planned, and a missed threshold sets k6's exit code", async () => {
  const scenario = `
duration: 7s
arrivals: { perSecond: 2, curve: [{ at: 30%, load: 100% }, { at: 30%, load: 0% }] }
turns: 1
thresholds: { response: { p95: 500ms } }`;
  const { code, metrics, plan } = await underK6(scenario, "openai-realtime");
  expect([code, metrics.voice_sessions.count]).toEqual([CROSSED, JSON.parse(plan).seats.length]);
  expect(metrics.voice_failed.passes).toBe(0);
  expect(metrics.voice_response.med).toBeGreaterThan(800);
});
