import { appendFileSync, existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { until, Workspace } from "../support/cli.ts";
import { dial, quiet, testPipeline } from "../support/pipeline.ts";

const SECRET = "candidate-secret";

async function setUp(shadow = {}) {
  const [primary, candidate] = await Promise.all([testPipeline(), testPipeline()]);
  const space = new Workspace();
  const configure = (changes = {}, top = {}) => {
    const next = { name: "next", url: `${candidate.url}/v1/live/sessions`, percent: 100, ...shadow, ...changes };
    const shadows = [{ ...next, headers: { authorization: "Bearer ${KEY}" } }];
    space.configure({
      routes: [{ name: "voice", protocol: "openai-live", primary: { url: primary.url }, shadows }],
      ...top,
    });
  };
  configure();
  const serving = await space.serve({ KEY: SECRET });
  const legsOpen = (count) => until(async () => (await serving.status()).shadows[0].open === count);
  return { space, configure, legsOpen, ...serving };
}

/** A caller that sends silence until the test ends. `hears` resolves when more audio has come back. */
async function call(url, headers = {}) {
  const caller = await dial(url, "openai-live", headers);
  caller.send({ kind: "start", settings: {} });
  const timer = setInterval(() => caller.sendAudio(quiet(20)[0]), 20);
  onTestFinished(() => clearInterval(timer));
  const hears = (frames = caller.frames.length) => until(() => caller.frames.length > frames + 5);
  await hears();
  return Object.assign(caller, { hears });
}

test("init writes a config, in either format, and never overwrites", async () => {
  const space = new Workspace();
  expect((await space.run("init")).code).toBe(0);
  appendFileSync(space.configFile, "# mine\n");
  expect(await space.run("init")).toMatchObject({ code: 2, err: expect.stringContaining("already exists") });
  expect(readFileSync(space.configFile, "utf8")).toMatch(/# mine\n$/);
  await space.run("init -c sub/config.json");
  expect(JSON.parse(readFileSync(join(space.folder, "sub/config.json"), "utf8")).routes).toHaveLength(1);
  expect(await space.run("status")).toMatchObject({ code: 2, err: expect.stringContaining("nothing is serving") });
});

test("serve reports on itself, keeps its folder and ports to itself, and stores its records on SIGINT", async () => {
  const { space, url, admin, stop, output, status, legsOpen } = await setUp();
  for (const name of ["admin.token", "call.key"]) {
    expect(statSync(join(space.folder, "understudy-data", name)).mode & 0o777).toBe(0o600);
  }
  for (const path of ["/healthz", "/readyz", "/metrics"]) expect((await fetch(admin.url + path)).status).toBe(200);
  const callers = [await call(url, { "x-client-region": "eu" }), await call(url)];
  await legsOpen(2);
  await until(async () => (await status()).sessions.total === 2);

  const { out } = await space.run("status");
  expect(out).toMatch(/^No harm to callers/);
  expect(out).toMatch(/50% of sessions have no region.*100%, fixed; 2 sessions open.*undecided/s);
  const elsewhere = new Workspace();
  const remote = await elsewhere.run(`status --json --admin ${admin.url}`, {
    UNDERSTUDY_TOKEN: space.read("admin.token"),
  });
  expect(JSON.parse(remote.out)).toMatchObject({ sessions: { open: 2 }, shadows: [{ name: "next", open: 2 }] });

  expect(await space.run("serve", { KEY: SECRET })).toMatchObject({
    code: 2,
    err: expect.stringContaining("is using"),
  });
  const routes = [{ name: "voice", protocol: "openai-live", primary: { url } }];
  for (const taken of [{ listen: new URL(url).host }, { admin: { listen: new URL(admin.url).host } }]) {
    elsewhere.configure({ routes, ...taken });
    expect(await elsewhere.run("serve")).toMatchObject({ code: 2, err: expect.stringContaining("port is in use") });
  }

  expect(await stop("SIGINT")).toBe(0);
  await until(() => callers.every(({ closeCode }) => closeCode === 1001));
  expect(existsSync(join(space.folder, "understudy-data/serve.json"))).toBe(false);
  expect(JSON.parse((await space.run("report --json")).out).sessions).toBe(2);
  expect(output() + out + remote.out).not.toContain(SECRET);
});

test("kills end shadow legs and no call, with the store hung, and one call can be taken out", async () => {
  const { space, url, admin, status, legsOpen } = await setUp();
  const callers = [];
  for (const region of ["eu", "eu", "us", "us"]) {
    callers.push(await call(url, { "x-client-region": region, "x-call-id": `call-${callers.length}` }));
  }
  await legsOpen(4);
  const storePid = await until(async () => (await status()).store.pid);
  process.kill(storePid, "SIGSTOP");
  onTestFinished(() => void process.kill(storePid, "SIGCONT"));

  expect((await space.run("kill region=eu --reason drill")).out).toBe("Killed region=eu: ended 2 shadow legs.\n");
  expect(await admin.post("/api/end-shadowing", { id: "call-2" })).toMatchObject({ legsEnded: 1 });
  expect((await space.run("kill shadow=nxet")).err).toContain("matches nothing known. Known: next.");
  await expect(admin.post("/api/kill", {})).rejects.toThrow("selector: missing");
  callers.push(await call(url, { "x-client-region": "eu" }));
  await legsOpen(1);
  await Promise.all(callers.map(({ hears }) => hears()));
  expect(space.read("audit.jsonl")).toMatch(/"reason":"drill".*end_shadowing/s);
  expect(space.read("audit.jsonl")).not.toContain("call-2");

  await admin.post("/api/kill", { selector: { feature: "handoff", engine: "e1" } });
  expect(await admin.get("/api/features?shadow=next&engine=e1")).toMatchObject({ off: ["handoff"] });
  expect(await admin.get("/api/features")).toEqual({ off: [], kills: [{ feature: "handoff", engine: "e1" }] });
  expect((await space.run("restore region=eu")).out).toContain(
    "Still in force: shadow=nxet; engine=e1 feature=handoff.",
  );
  await call(url, { "x-client-region": "eu" });
  await legsOpen(2);
});

test("a reload drops no session, and a bad file leaves the old config and the kill switch working", async () => {
  const { space, url, admin, child, configure, status, legsOpen } = await setUp({ percent: 0 });
  const caller = await call(url);
  configure({ percent: 100 });
  child.kill("SIGHUP");
  await until(async () => (await status()).shadows[0].percent === 100);
  await call(url);
  await legsOpen(1);
  const { configHash } = await status();

  configure({ percent: 0 }, { workers: 2 });
  await expect(admin.post("/api/reload")).rejects.toThrow(/yaml:4: workers: this cannot change/);
  configure({ percent: 0, caFile: "absent.pem" });
  await expect(admin.post("/api/reload")).rejects.toThrow("caFile");
  appendFileSync(space.configFile, "oops: [\n");
  await expect(admin.post("/api/reload")).rejects.toThrow("not valid YAML");
  expect(await status()).toMatchObject({
    configHash,
    alerts: expect.arrayContaining([expect.stringMatching("not reloaded")]),
  });
  expect((await space.run("kill all")).out).toContain("ended 1 shadow leg.");
  await caller.hears();
});

test("a share above 0 that no frame reaches raises an alert, with the cause", async () => {
  const { url, status } = await setUp({ include: { region: "eu" } });
  const alerts = async () => (await status()).alerts.filter((alert) => alert.includes("no frames reach"));
  await Promise.all([call(url), call(url), call(url)]);
  await until(async () => (await alerts()).length > 0);
  expect((await alerts())[0]).toContain("failed its include or exclude rules");
  await call(url, { "x-client-region": "eu" });
  await until(async () => (await alerts()).length === 0);
});
