import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { buildReport } from "../../../analyzers/report/build.ts";
import { createDatabase, migrate } from "../../../telemetry/store/migrate.ts";
import { storeSettings } from "../../../telemetry/store/settings.ts";
import { certificateIn } from "../../support/certificate.ts";
import { startClickHouse } from "../../support/clickhouse.ts";
import { NOW, sessionId } from "../../support/stored.ts";
import { newFolder, newServer, open, reaches, storedSessions, wholeSession } from "../../support/stores.ts";

const HOUR_MS = 3_600_000;

test("routers that start together share one set of tables, and a site without a server keeps its own", async () => {
  const { settings } = await newServer();
  const folders = [newFolder(), newFolder(), newFolder()];
  const routers = folders.map((folder) => open(folder, { settings }));
  const local = open(newFolder());
  for (const [index, router] of routers.entries()) router.write(wholeSession(index));
  for (const session of [0, 1, 2]) local.write(wholeSession(session));
  for (const router of routers) await reaches(router, { state: "ready" }).then(() => router.flush());
  expect(await storedSessions(routers[0])).toEqual([[0, 1, 2]]);
  expect(existsSync(join(folders[0], "store/clickhouse"))).toBe(false);

  // So many ids do not fit in a URL.
  const sessions = Array.from({ length: 2000 }, (_, index) => sessionId(index));
  const [shared, own] = await Promise.all(
    [routers[1], local].map(({ query }) => buildReport(query, { by: ["region"], sessions, shadows: [] })),
  );
  expect(shared).toMatchObject({ sessions: 3, rows: own.rows });
  local.write(wholeSession(9));
  await local.flush();
  expect(await storedSessions(routers[2])).toEqual([[0, 1, 2]]);
});

test("an insert whose answer is lost is repeated, and no table or rollup gets a row twice", async () => {
  const server = await newServer();
  const lost = new Set();
  server.losesAnswer = (query) => /^INSERT.*FORMAT/.test(query) && !lost.has(query) && Boolean(lost.add(query));
  const [store, other] = [open(newFolder(), server), open(newFolder(), server)];
  // These lie in different partitions.
  store.write(wholeSession(1));
  store.write(wholeSession(2, "", NOW - 50 * HOUR_MS));
  await reaches(store, { state: "ready" });
  await store.flush();
  expect(store.health()).toMatchObject({ state: "failing", problem: expect.stringContaining("no usable answer") });
  other.write(wholeSession(3));
  const drained = (router) => router.flush().then(() => router.health().spoolBytes === 0);
  for (const router of [other, store]) await vi.waitUntil(() => drained(router), 40_000);
  expect(lost.size).toBe(6);
  expect(await storedSessions(store)).toEqual([[1, 2, 3]]);
});

test("while the server is away, records wait in a bounded spool, also over a restart", async () => {
  const server = await newServer();
  const folder = newFolder();
  const options = { settings: server.settings, limits: { spoolBytes: 5000 } };
  server.away = true;
  const first = open(folder, options);
  for (let session = 0; session < 20; session++) first.write(wholeSession(session));
  await expect(storedSessions(first)).rejects.toMatchObject({ code: "store_unavailable" });
  await first.close();
  const { spoolBytes, dropped } = first.health();
  expect(spoolBytes).toBeLessThan(7000);

  const second = open(folder, options);
  await reaches(second, { state: "down" });
  server.away = false;
  await reaches(second, { state: "ready" });
  const [kept, ...others] = await storedSessions(second);
  expect([kept[0], others, 7 * kept.length + dropped.spool_full]).toEqual([0, [], 7 * 20]);
});

test("retention holds on a server", async () => {
  const server = await newServer();
  const first = open(newFolder(), { settings: { server: server.settings.server } });
  for (const hours of [0, 3, 6, 100]) first.write(wholeSession(hours, "", NOW - hours * HOUR_MS));
  expect(await storedSessions(first)).toEqual([[0, 3, 6, 100]]);
  open(newFolder(), { settings: storeSettings.parse({ retention: "4h", server: server.config }) });
  await vi.waitFor(async () => expect(await storedSessions(first)).toEqual([[0, 3]]), 40_000);
});

test("a wrong password is reported, and not repeated in the report", async () => {
  const { config } = await newServer();
  const store = open(newFolder(), { settings: storeSettings.parse({ server: { ...config, password: "PLANTED" } }) });
  await reaches(store, { state: "down", problem: expect.stringMatching(/^(?!.*PLANTED).*AUTHENTICATION_FAILED/s) });
});

test("a certificate is checked, against the authority that the config names", async () => {
  const certificate = await certificateIn(newFolder());
  const { config, close } = await startClickHouse(certificate);
  onTestFinished(close);
  const trusting = (caFile) => open(newFolder(), { settings: storeSettings.parse({ server: { ...config, caFile } }) });
  await reaches(trusting(undefined), { state: "down", problem: expect.stringContaining("SELF_SIGNED") });
  await reaches(trusting(certificate.certFile), { state: "ready" });
});

test("sql calls no function of the server's users, and is off for an account that reaches other tables", async () => {
  const server = await newServer();
  const store = open(newFolder(), server);
  const other = `${server.config.database}_other`;
  await server.run(`CREATE FUNCTION ${other} AS (a) -> a`);
  onTestFinished(() => server.run(`DROP FUNCTION ${other}`));
  await expect(store.userQuery(`SELECT ${other}(1)`, "csv")).rejects.toThrow(/user-defined/);
  await server.run(`CREATE DATABASE ${other}`);
  onTestFinished(() => server.run(`DROP DATABASE ${other}`));
  await server.run(`CREATE TABLE ${other}.salaries (a String) ENGINE = Memory`);
  await expect(store.userQuery(`SELECT * FROM ${other}.salaries`, "csv")).rejects.toThrow(/other databases/);
});

test("the statements for a cluster parse and replicate every table, and shards are refused", async () => {
  const ran = [];
  const withShards = (shards) => ({ run: async (sql) => (ran.push(sql), sql.includes("shard_num") ? shards : "0") });
  const create = (shards) => createDatabase(async () => withShards(shards), {}, { database: "d", cluster: "main" });
  await expect(create("0")).rejects.toThrow("no cluster main");
  await expect(create("2")).rejects.toThrow("has 2 shards");
  await create("1");
  await migrate(withShards("1"), { replicated: true, remembered: 1 });
  const engines = ran.flatMap((sql) => /ENGINE = (\w+)/.exec(sql)?.[1] ?? []);
  expect(new Set(engines)).toEqual(new Set(["Replicated", "ReplicatedMergeTree", "ReplicatedSummingMergeTree"]));
  const store = open(newFolder());
  for (const sql of ran) await store.query("SELECT formatQuery({sql:String})", { sql });
});

test.each([
  [{ url: "clickhouse:9000" }, /HTTP address/],
  [{ url: "http://me:secret@127.0.0.1:8123" }, /Use `username`/],
  [{ url: "http://127.0.0.1:8123", database: "a; DROP" }, /letters, digits/],
  [{ url: "http://127.0.0.1:8123", caFile: "ca.pem" }, /needs an https/],
])("%j is refused", (server, message) => {
  expect(storeSettings.safeParse({ server }).error.issues[0].message).toMatch(message);
});
