import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { until, Workspace } from "../support/cli.ts";
import { dial, quiet, speech, testPipeline } from "../support/pipeline.ts";

async function setUp() {
  const backend = await testPipeline();
  const space = new Workspace();
  const shadows = [{ name: "next", url: `${backend.url}/v1/live/sessions`, percent: 100 }];
  space.configure({ routes: [{ name: "voice", protocol: "openai-live", primary: { url: backend.url }, shadows }] });
  return { space, serving: await space.serve() };
}

async function call(url, headers = {}) {
  const caller = await dial(url, "openai-live", headers);
  caller.send({ kind: "start", settings: {} });
  await caller.next("ready");
  return caller;
}

const legsOpen = async ({ status }) => (await status()).shadows[0].open;

test("each selector ends the legs that it matches, and `feature=measure` leaves a bare relay", async () => {
  const { serving } = await setUp();
  const { url, admin } = serving;
  const selectors = [
    { route: "voice" },
    { shadow: "next" },
    { site: "default" },
    { region: "eu" },
    { source: "ios" },
    { engine: "e1" },
    { transport: "websocket" },
    { feature: "measure" },
    { feature: "measure", shadow: "next" },
  ];
  for (const selector of selectors) {
    const caller = await call(url, { "x-client-region": "eu", "x-client-source": "ios" });
    await until(async () => (await legsOpen(serving)) === 1);
    const missed = await admin.post<any>("/api/kill", { selector: { ...selector, source: "web" } });
    expect(missed.legsEnded).toBe(0);
    await admin.post("/api/kill", { selector });
    await until(async () => (await legsOpen(serving)) === 0);
    caller.sendAudio(Buffer.concat(quiet(100)));
    await until(() => caller.frames.length > 0);
    await admin.post("/api/restore", { selector: {} });
    expect(await legsOpen(serving)).toBe(0);
  }
});

test("a feature kill reaches the reference pipeline through the admin API", async () => {
  const { space, serving } = await setUp();
  await space.run("kill feature=delegation shadow=next");
  // While it delegates, this pipeline takes a minute to reply.
  const { url } = await testPipeline({
    admin: { url: serving.admin.url, token: space.read("admin.token").trim(), labels: { shadow: "next" } },
    faults: [{ kind: "saturate", delay: "1m" }],
  });
  const callers = [];
  await vi.waitUntil(
    async () => {
      const caller = await call(url);
      caller.sendAudio(Buffer.concat([...speech(), ...quiet(5000)]));
      callers.push(caller);
      return callers.some((each) => each.all("transcript").some(({ speaker }) => speaker === "agent"));
    },
    { timeout: 40_000, interval: 1000 },
  );
  expect((await space.run("status")).out).toContain("shadow=next feature=delegation");
});

test("a call that was taken out of shadowing stays out when it reconnects, also after a crash", async () => {
  const { space, serving } = await setUp();
  const mine = { "x-call-id": "call-1" };
  await call(serving.url, mine);
  await until(async () => (await legsOpen(serving)) === 1);
  expect(await serving.admin.post("/api/end-shadowing", { id: "call-1" })).toMatchObject({ legsEnded: 1 });
  await call(serving.url, mine);
  expect(await legsOpen(serving)).toBe(0);

  await serving.stop("SIGKILL");
  const restarted = await space.serve();
  await call(restarted.url, mine);
  await call(restarted.url, { "x-call-id": "call-2" });
  expect(await legsOpen(restarted)).toBe(1);
  expect(space.read("launch.json")).not.toContain("call-1");
});

test("a kill made while `serve` is down holds from its first call, and can be restored", async () => {
  const { space, serving } = await setUp();
  await serving.stop("SIGKILL");
  expect(await space.run(`kill region=${"x".repeat(65)}`)).toMatchObject({ code: 2 });
  expect(await space.run("kill shadow=next --reason INC-7")).toMatchObject({
    code: 3,
    out: expect.stringContaining("Saved the kill of shadow=next"),
  });

  const restarted = await space.serve();
  await call(restarted.url);
  expect(await legsOpen(restarted)).toBe(0);
  expect((await restarted.status()).kills).toMatchObject([{ selector: { shadow: "next" }, reason: "INC-7" }]);
  const data = join(space.folder, "understudy-data");
  expect(readdirSync(data).filter((name) => name.startsWith("kill-"))).toEqual([]);

  await restarted.admin.post("/api/restore", { selector: {} });
  await call(restarted.url);
  await until(async () => (await legsOpen(restarted)) === 1);
  // One that cannot be read may have meant anything.
  writeFileSync(join(data, "kill-damaged.json"), "{");
  await until(async () => (await legsOpen(restarted)) === 0);
});

test("a kill is not left in a folder that `serve` has never used", async () => {
  const space = new Workspace();
  space.configure({});
  expect(await space.run("kill all")).toMatchObject({ code: 2, err: expect.stringContaining("nothing is serving") });
});
