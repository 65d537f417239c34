import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { pipelineSettings } from "../../pipeline/settings.ts";
import { dial, quiet, speech, testPipeline } from "../support/pipeline.ts";

const get = async (url) => (await fetch(url)).json() as Promise<any>;
const put = (url, body?) => fetch(url, { method: "PUT", body: JSON.stringify(body) });
const soon = (condition) => vi.waitUntil(condition, { timeout: 20_000, interval: 5 });

async function started(url, headers = {}, settings = {}) {
  const client = await dial(url, "openai-live", headers);
  client.send({ kind: "start", settings });
  return Object.assign(client, { id: (await client.next("ready")).sessionId });
}

test("sessions are spread over named engines, and refused when all are full", async () => {
  const { url } = await testPipeline({ pool: { min: 2, max: 3, sessionsPerEngine: 1 } });
  const clients = [await dial(url), await dial(url, "openai-realtime"), await dial(url)];
  expect(clients.map(({ engine }) => engine)).toEqual(["e1", "e2", "e3"]);
  await expect(dial(url)).rejects.toThrow("503");
  await expect(dial(`${url}/v1/other?`)).rejects.toThrow("404");
});

test("the control endpoint is off by default, and only on loopback", async () => {
  const { controlUrl, configUrl } = await testPipeline();
  expect(controlUrl).toBeUndefined();
  expect((await put(configUrl.replace("config", "faults"), [])).status).toBe(404);
  expect(pipelineSettings.safeParse({ control: "0.0.0.0:9002" }).success).toBe(false);
});

test("faults are set and cleared through the control endpoint", async () => {
  const { url, controlUrl, configUrl } = await testPipeline({ control: "127.0.0.1:0", pool: { min: 2 } });
  const client = await started(url, { "x-understudy-timing": "1" });
  await put(`${controlUrl}/faults`, [
    { kind: "config", engines: ["e1"], set: { model: "other" } },
    { kind: "refuse", region: "eu", status: 429 },
  ]);
  expect((await get(configUrl)).engines).toMatchObject({ e1: { model: "other" }, e2: { model: "simulated-1" } });
  await soon(() => new Set(client.timing.map(({ configHash }) => configHash)).size === 2);
  await expect(dial(url, "openai-live", { "x-client-region": "eu" })).rejects.toThrow("429");

  await put(`${controlUrl}/faults`, [{ kind: "die" }]);
  expect(await soon(() => client.closeCode)).toBe(1011);
  await expect(dial(url)).rejects.toThrow("503");

  expect((await put(`${controlUrl}/faults`, [{ kind: "slow", reply: 400 }])).status).toBe(400);
  await put(`${controlUrl}/faults`, []);
  expect((await started(url, { "x-client-region": "eu" })).id).toMatch(/^sess_/);
});

test("a drain through the control endpoint moves the call", async () => {
  const { url, controlUrl } = await testPipeline({ control: "127.0.0.1:0" });
  const client = await started(url, { "x-understudy-timing": "1" });
  expect((await put(`${controlUrl}/engines/e9/drain`)).status).toBe(404);
  await put(`${controlUrl}/engines/e1/drain`);
  client.sendAudio(Buffer.concat(quiet(1000)));
  await soon(() => client.timing.at(-1)?.engine === "e2");
  expect(await get(`${controlUrl}/engines`)).toContainEqual({ name: "e2", sessions: 1, draining: false });
});

test("a reconnect replaces a connection that still looks open, and goes on where it was", async () => {
  const { url } = await testPipeline();
  const first = await started(url);
  first.sendAudio(Buffer.concat(quiet(1000)));
  await soon(() => first.frames.length === 50);
  const second = await started(url, { "x-understudy-resume": first.id });
  expect(second.id).toBe(first.id);
  expect(await soon(() => first.closeCode)).toBe(1000);
  second.send({ kind: "close" });
  expect((await second.next("closed")).usage.seconds).toBe(1);
  await expect(dial(url, "openai-live", { "x-understudy-resume": `sess_${"0".repeat(32)}` })).rejects.toThrow("404");
});

test("a shadow saves nothing, and cannot take over a call", async () => {
  const { url } = await testPipeline();
  const real = await started(url);
  const shadow = await started(url, { "x-understudy-shadow": "1", "x-understudy-resume": real.id });
  expect(shadow.id).not.toBe(real.id);
  await expect(dial(url, "openai-live", { "x-understudy-resume": shadow.id })).rejects.toThrow("404");
  expect(real.closeCode).toBeUndefined();
});

test("shutdown closes every session, even one whose client has stopped reading", async () => {
  const pipeline = await testPipeline();
  const [polite, deaf] = [await started(pipeline.url), await started(pipeline.url)];
  deaf.socket.pause();
  await pipeline.close();
  expect(await soon(() => polite.closeCode)).toBe(1001);
  expect(polite.all("closed")).toHaveLength(1);
});

test("a port in use is an input error", async () => {
  const { url } = await testPipeline();
  await expect(testPipeline({ listen: new URL(url).host })).rejects.toMatchObject({ code: "cannot_listen" });
});

test("feature kills come from the admin API, and outlive it", async () => {
  const tokens: unknown[] = [];
  const admin = createServer((request, response) => {
    // Only the first poll is answered.
    if (tokens.push(request.headers.authorization) === 1) response.end('{"kills":[{"feature":"delegation"}]}');
  });
  await once(admin.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => admin.close().closeAllConnections());
  const { url } = await testPipeline({
    admin: { url: `http://127.0.0.1:${(admin.address() as any).port}`, token: "secret" },
    faults: [{ kind: "saturate", delay: "1m" }],
  });
  await soon(() => tokens.length >= 3);
  const client = await started(url);
  client.sendAudio(Buffer.concat([...speech(), ...quiet(5000)]));
  await soon(() => client.all("transcript").some(({ speaker }) => speaker === "agent"));
  expect(tokens[0]).toBe("Bearer secret");
});
