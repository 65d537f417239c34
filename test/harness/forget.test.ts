import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { hashCallId } from "../../telemetry/call-hash.ts";
import { until, Workspace } from "../support/cli.ts";
import { liveCall, speak, startBackend, tone } from "../support/peers.ts";
import { filesHolding, newServer } from "../support/stores.ts";

async function setUp(config = {}, env = {}) {
  const [primary, shadow] = await Promise.all([startBackend(), startBackend()]);
  const space = new Workspace();
  const shadows = [{ name: "next", url: shadow.url, percent: 100, headers: { authorization: "${KEY}" } }];
  const routes = [{ name: "load", protocol: "openai-live", primary: { url: primary.url }, shadows }];
  space.configure({ routes, recording: { percent: 100 }, ...config });
  const serving = await space.serve({ KEY: "key", ...env });
  await until(async () => (await serving.status()).store.state === "ready");
  const data = join(space.folder, "understudy-data");
  const rows = async (sql) => JSON.parse((await serving.admin.post<any>("/api/sql", { sql })).text);

  /** Resolves once its frames are stored and it is being recorded. */
  async function call(id) {
    const caller = await liveCall(serving.url, { headers: { "x-call-id": id } });
    const timer = setInterval(() => speak(caller, tone(1)), 20);
    onTestFinished(() => clearInterval(timer));
    const hash = hashCallId(space.read("call.key").trim(), id);
    const sql = `SELECT session FROM frames WHERE session IN (SELECT session FROM events WHERE call_hash = '${hash}')`;
    const { session } = await until(async () => (await rows(`${sql} LIMIT 1`))[0]);
    await until(() => filesHolding(join(data, "recordings"), session).length > 0);
    return { ...caller, session };
  }
  return { space, data, primary, call, ...serving };
}

test("forget erases a call in progress, which goes on, and another once serve has stopped", async () => {
  const { space, data, primary, call, stop } = await setUp();
  const [first, second, kept] = await Promise.all(["call-one", "call-two", "call-three"].map(call));
  expect(await space.run("forget call-one --reason ticket:call-one")).toMatchObject({
    code: 0,
    out: "Erased the records of 1 session, and 1 recording.\n",
  });
  const heard = primary.peers.map(({ messages }) => messages.length);
  await until(() => primary.peers.every(({ messages }, index) => messages.length > heard[index] + 10));
  await stop("SIGINT");
  expect(filesHolding(data, first.session, "call-one")).toEqual([]);

  const { code, out } = await space.run(`forget ${second.session} --json`);
  expect([code, JSON.parse(out)]).toEqual([0, { done: true, sessions: 1, recordings: 1, unfinished: [] }]);
  expect(filesHolding(data, second.session)).toEqual([]);
  expect(filesHolding(join(data, "recordings"), kept.session)).toHaveLength(1);
  // This also shows that a route named `load` is reported like any other.
  expect(JSON.parse((await space.run("report --json")).out).sessions).toBe(1);
  expect(space.read("audit.jsonl")).toMatch(/"reason":"ticket:\[id\]","action":"forget".*"action":"forget"/s);
});

test("with the server away, forget says that it is not finished, and the next command finishes it", async () => {
  const server = await newServer();
  const env = { CLICKHOUSE_PASSWORD: server.config.password };
  const store = { server: { ...server.config, password: "${CLICKHOUSE_PASSWORD}" } };
  const { space, data, call, stop, output } = await setUp({ store, logLevel: "debug" }, env);
  const [gone] = await Promise.all(["call-one", "call-two"].map(call));
  await stop("SIGINT");
  expect(await space.run("forget call-one")).toMatchObject({
    code: 2,
    err: expect.stringContaining("CLICKHOUSE_PASSWORD is not set"),
  });

  server.away = true;
  expect(await space.run("forget call-one", env)).toMatchObject({
    code: 1,
    out: expect.stringMatching(/^Not finished.*1 recording.*Records may remain.*ClickHouse.*request is saved/s),
  });
  server.away = false;
  expect(JSON.parse((await space.run("report --json", env)).out).sessions).toBe(1);
  expect(filesHolding(data, gone.session, "PLANTED")).toEqual([]);
  expect(output()).not.toContain("PLANTED");
});
