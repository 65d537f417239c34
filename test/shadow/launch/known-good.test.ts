import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { makeConfig } from "../../../harness/config/load.ts";
import { KnownGood } from "../../../harness/known-good.ts";
import { DIALECTS } from "../../../media/dialects/registry.ts";
import { differences, fieldsIn, withoutIgnored } from "../../../shadow/launch/known-good/fields.ts";
import { Echoes } from "../../../shadow/router/echoes.ts";

const ME = { actor: "tester" };
const SECRET = "hunter2";

/** A candidate whose config URL gives `world.answer`, and of which `serve` has seen `world.seen`. */
async function setUp(shadow: any = {}) {
  const data = mkdtempSync(join(tmpdir(), "understudy-known-good-"));
  const server = createServer((_, response) => {
    response.writeHead(world.status, { location: "/moved" });
    response.end(typeof world.answer === "string" ? world.answer : JSON.stringify(world.answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => (server.close().closeAllConnections(), rmSync(data, { recursive: true })));
  const url = `http://127.0.0.1:${(server.address() as any).port}/config?key=${SECRET}`;
  const config = (changes: any = {}) => {
    const knownGood = { url, ...shadow.knownGood, ...changes.knownGood };
    const next = { name: "next", url: "ws://127.0.0.1:2", ramp: [{ percent: 50 }], ...shadow, ...changes, knownGood };
    const route = { name: "voice", protocol: "openai-live", primary: { url: "ws://127.0.0.1:1" }, shadows: [next] };
    return makeConfig({ data, site: "us-east", routes: [route] });
  };
  const subject = (changes?) => new KnownGood(config(changes), "key", async () => world.seen);
  const world = {
    status: 200,
    answer: { engines: { e1: { model: "a", apiKey: SECRET }, e2: { model: "a", apiKey: SECRET } } } as any,
    seen: { sessions: [], echoes: [], nextStep: 0 } as any,
    file: join(data, "known-good/next.json"),
    config,
    bless: async () => (await subject().bless({}, ME))[0],
    check: async (changes?) => (await subject(changes).check({}))[0],
  };
  return world;
}

test("engines that run the same have the same hash, blessed or not", async () => {
  const world = await setUp({ knownGood: { ignore: ["host"] } });
  world.answer = { engines: { e1: { a: 1, b: 2, host: "x" }, e2: { host: "y", b: 2, a: 1 }, e3: { a: 1, b: 3 } } };
  const { e1, e2, e3 } = (await world.check()).hashes;
  expect([e1, e2 === e1, e3 === e1]).toEqual([expect.stringMatching(/^[\da-f]{8}$/), true, false]);

  const echo = (engine, fields) => ({ shadow: "next", engine, at: Date.now(), fields });
  world.seen.echoes = [echo("e1", { model: "a", voice: "v" }), echo("e2", { model: "a" }), echo("e3", { model: "b" })];
  const echoed = (await world.check({ knownGood: { url: undefined } })).hashes;
  expect([echoed.e2 === echoed.e1, echoed.e3 === echoed.e1]).toEqual([true, false]);
});

test("drift names each field and the engines that have it, new ones too", async () => {
  const world = await setUp();
  await world.bless();
  world.answer = { engines: { e2: { apiKey: SECRET, model: "a" } } };
  expect(await world.check()).toMatchObject({ state: "pass", compared: { engines: 1 } });

  Object.assign(world.answer.engines, { e1: { model: "b", apiKey: SECRET }, e3: { model: "b", debug: true } });
  expect(await world.check()).toMatchObject({
    state: "fail",
    problems: [
      'Engine config on e1, e3: model is "b"; it was "a".',
      "Engine config on e3: apiKey is missing; it was (hidden).",
      "Engine config on e3: debug was added: true.",
    ],
  });
});

test("secrets are compared, and neither printed nor stored", async () => {
  const world = await setUp({ headers: { "x-tenant": SECRET } });
  await world.bless();
  world.answer.engines.e2.apiKey = `${SECRET}-new`;
  const check = await world.check({ headers: { "x-tenant": `${SECRET}-new` } });
  expect(check.problems).toEqual([
    "Launch config: shadow.headers.x-tenant has changed (hidden).",
    "Engine config on e2: apiKey has changed (hidden).",
  ]);
  expect(JSON.stringify(check) + readFileSync(world.file, "utf8")).not.toContain(SECRET);
});

test.each([
  { db: { password: SECRET } },
  { clientSecret: SECRET },
  { env: [{ name: "API_KEY", value: SECRET }] },
  { env: [`OPENAI_API_KEY=${SECRET}`] },
  { args: ["--api-key", SECRET] },
  { args: [`--token=${SECRET}`] },
  { store: `postgres://app:${SECRET}@db/calls` },
  { kind: "Secret", data: { prod: SECRET } },
  { kind: "Secret", stringData: { prod: SECRET } },
  { hook: `https://chat.example/services/T01/B02/${SECRET}abcdefghijklmnop` },
  { apiKeys: [SECRET] },
  { apiKeys: { [`sk-${SECRET}`]: "billing" } },
  { tokens: { prod: SECRET } },
  { tenant: SECRET },
  { model: { license: SECRET } },
  { env: [{ name: "DB", value: SECRET }] },
  { args: ["-p", SECRET] },
  { url: `wss://app:${SECRET}@voice.example` },
])("the secret in %j is hidden", (config) => {
  expect(JSON.stringify(fieldsIn(config, "key"))).not.toContain(SECRET);
});

test.each([
  [{ tts: { fallbackModel: "small-2" } }, "small-2"],
  [{ env: [{ name: "TTS_VOICE", value: "marin" }] }, "marin"],
  [{ args: ["--model", "small-2"] }, "small-2"],
  [{ stepTime: "4ms" }, "4ms"],
])("the setting in %j is shown", (config, text) => {
  expect(Object.values(fieldsIn(config, "key"))).toContain(JSON.stringify(text));
});

test("counts of tokens are shown, and ignored fields cover what is below them", () => {
  const fields = (max_tokens, id) => withoutIgnored(fieldsIn({ max_tokens, host: { id }, hosts: id }, "key"), ["host"]);
  expect(differences(fields(1, 1), fields(2, 2))).toEqual([
    { field: "hosts", good: "1", found: "2" },
    { field: "max_tokens", good: "1", found: "2" },
  ]);
});

test.each([
  [500, "{}", "HTTP 500"],
  [302, "{}", "HTTP 302"],
  [200, "<html>", "not a JSON object"],
  [200, '{"engines":{}}', "lists no engine"],
  [200, `{"a":"${"x".repeat(2 ** 20)}"}`, "over 1 MiB"],
])("a config URL that cannot be read is no pass, and blesses nothing (%#)", async (status, answer, why) => {
  const world = await setUp();
  await world.bless();
  const blessed = readFileSync(world.file, "utf8");
  Object.assign(world, { status, answer });
  const check = await world.check();
  expect(check).toMatchObject({ state: "undecided", problems: [expect.stringContaining(why)] });
  expect(JSON.stringify(check)).not.toContain(SECRET);
  await expect(world.bless()).rejects.toThrow(why);
  expect(readFileSync(world.file, "utf8")).toBe(blessed);
});

test("a pool that disagrees is blessed with a warning; a blessing can be required, and must be readable", async () => {
  const world = await setUp();
  expect((await world.check()).state).toBe("pass");
  expect((await world.check({ knownGood: { required: true } })).state).toBe("fail");
  world.answer.engines.e3 = { model: "b", apiKey: SECRET };
  expect((await world.bless()).warnings).toEqual(["e3 and the rest of the pool differ in model."]);
  writeFileSync(world.file, "{");
  await expect(world.check()).rejects.toThrow("cannot be read (damaged)");
});

test("echoed settings drift only where the caller did not choose them", async () => {
  const world = await setUp({ knownGood: { url: [] } });
  const live = DIALECTS["openai-live"];
  const echo = (voice, asked?) => {
    const echoes = new Echoes();
    const [opening] = live.clientEncoder().encode({ kind: "start", settings: { voice: asked } });
    const greeting = { echoed: { voice, instructions: SECRET }, opening, from: live, to: live };
    echoes.add(world.config().routes[0].shadows[0], "e1", greeting, Date.now(), "key");
    world.seen.echoes = echoes.list();
  };
  echo("marin");
  await world.bless();
  expect(readFileSync(world.file, "utf8")).not.toContain(SECRET);
  echo("cedar", "cedar");
  expect((await world.check()).state).toBe("pass");
  echo("cedar");
  expect((await world.check()).problems).toEqual(['Echoed setting on e1: voice is "cedar"; it was "marin".']);
});

test("the plan is checked for the next step, against capacity and distance", async () => {
  const ramp = [{ percent: 100, regions: ["us-east"] }, { percent: 100 }];
  const regions = { "us-east": { capacity: 10 }, "us-west": { capacity: 3, sites: "us-east" }, eu: { capacity: 10 } };
  const world = await setUp({ ramp, knownGood: { regions } });
  const calls = (region, length) => Array.from({ length }, () => ({ at: 0, durationMs: 1, labels: { region } }));
  world.seen.sessions = [...calls("us-east", 10), ...calls("us-west", 4), ...calls("eu", 1), ...calls("ap", 1)];
  expect(await world.check()).toMatchObject({ state: "pass", plan: [{ region: "us-east", expected: 10 }] });
  expect((await world.check({ knownGood: { regions: { "us-east": { capacity: 10, peakSessions: 11 } } } })).state).toBe(
    "fail",
  );

  world.seen.nextStep = 1;
  expect((await world.check()).problems).toEqual([
    "At 100%, us-west would send 4 sessions at once; its capacity is 3.",
    "Sessions from eu would go to the distant site us-east; near it: eu.",
    expect.stringContaining("Region ap has no stated capacity"),
  ]);
  expect((await world.check({ maxSessions: 3, exclude: { region: ["eu", "ap"] } })).state).toBe("pass");
});
