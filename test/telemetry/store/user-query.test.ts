import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Store } from "../../../telemetry/store/store.ts";
import { PLACES, serverFor } from "../../support/clickhouse.ts";
import { batchOf, scoped, scratchFolder } from "../../support/stored.ts";

describe.each(PLACES)("%s", (place) => {
  const { folder, remove } = scratchFolder();
  const [secret, output] = [join(folder, "secret.csv"), join(folder, "output.csv")];
  let connections = 0;
  const listener = createServer((socket) => (connections++, socket.destroy()));
  let server;
  let store: Store;

  beforeAll(async () => {
    writeFileSync(secret, "planted\n");
    await once(listener.listen(0, "127.0.0.1"), "listening");
    server = await serverFor(place);
    store = Store.open({ folder, settings: server?.settings });
    store.write(batchOf((sink) => sink.event({ ...scoped(1), kind: "tool_call", name: "read file", count: 1 })));
  });

  afterAll(async () => {
    listener.close();
    await store.close();
    await server?.close();
    remove();
  });

  test("reading works in every format, whatever its strings and comments hold", async () => {
    const sql = "-- a; b\nWITH 'INTO OUTFILE \\'x\\'; file(' AS x SELECT name, count FROM events WHERE name != x; ";
    expect(JSON.parse(await store.userQuery(sql, "json"))).toEqual([{ name: "read file", count: 1 }]);
    expect(await store.userQuery(sql, "csv")).toBe('"name","count"\n"read file",1\n');
    expect(await store.userQuery(sql, "table")).toMatch(/│ read file │ +1 │/);
    expect(JSON.parse(await store.userQuery("SELECT * FROM turns", "json"))).toEqual([]);
    expect(await store.userQuery("show tables", "tsv")).toMatch(
      /events\nevidence\nforgotten\nframe_runs\nframe_sums\nframes\nhops\nlegs/,
    );
    expect(await store.userQuery("show create turns", "tsv")).toContain("response_ms");
    expect(await store.userQuery("desc frames", "jsonl")).toContain("late_ms");
    expect(await store.userQuery("(SELECT 1 AS a) UNION ALL (SELECT 1)", "tsv")).toBe("a\n1\n1\n");
  });

  test.each([
    "DROP TABLE events",
    "TRUNCATE TABLE events",
    "ALTER TABLE events DELETE WHERE 1",
    "INSERT INTO events SELECT * FROM events",
    "WITH 1 AS a INSERT INTO events SELECT * FROM events",
    "INSERT INTO events FROM INFILE '$secret' FORMAT CSV",
    "SET readonly = 0",
    "SELECT 1 SETTINGS readonly = 0",
    "SELECT * FROM (SELECT 1 SETTINGS max_execution_time = 0)",
    "SELECT 1; DROP TABLE events",
    "SELECT 1 PARALLEL WITH DROP TABLE events",
    "SELECT 1 INTO OUTFILE '$output'",
    "SELECT 1 AS `'` into/**/outfile '$output'",
    "SHOW TABLES INTO OUTFILE '$output'",
    "SELECT 1 FORMAT CSV",
    "SELECT file('$secret')",
    "SELECT `\\x66ile`('$secret')",
    "SELECT * APPLY file FROM (SELECT '$secret')",
    "SELECT * FROM file('$secret')",
    "SELECT * FROM default.`$secret`",
    "SELECT * FROM format(Values, 'a String', '(file(''$secret''))')",
    "SELECT name FROM `system` . settings",
    "SELECT dictGet('prices', 'a', 1)",
    "SHOW CREATE USER",
    "DESCRIBE file('$secret')",
    "SELECT * FROM url('http://127.0.0.1:$port/', CSV, 'a String')",
    "SELECT * FROM remote('127.0.0.1:$port', system.one)",
    "SELECT * FROM s3('http://127.0.0.1:$port/b/k', NOSIGN, CSV, 'a String')",
    "SELECT hasColumnInTable('127.0.0.1:$port', 'system', 'one', 'dummy')",
  ])("refuses %s", async (template) => {
    const { port } = listener.address() as AddressInfo;
    const sql = template.replace("$secret", secret).replace("$output", output).replace("$port", String(port));
    await expect(store.userQuery(sql, "csv")).rejects.toThrow(/^sql (only reads|cannot|runs one|takes no)/);
    expect([connections, existsSync(output)]).toEqual([0, false]);
    expect(await store.query("SELECT count() AS kept FROM events")).toEqual([{ kept: 1 }]);
  });

  test.each([
    ["SELECT * FROM numbers(200000)", /over 100000 rows.*LIMIT/],
    ["SELECT repeat('x', 1000000) || toString(number) FROM numbers(50)", /32 MiB/],
    ["SELECT repeat(repeat(toString(number % 10), 1000), 1000) FROM numbers(5000)", /memory|MiB|too/i],
    ["SELECT nope FROM turns", /Unknown.*nope/],
    ["SELECT * FROM nope", /SHOW TABLES/],
    ["SELEC 1", /Syntax error/],
    [" ", /empty/],
  ])("explains why %s fails", async (sql, message) => {
    await expect(store.userQuery(sql, "csv")).rejects.toMatchObject({
      name: "InputError",
      message: expect.stringMatching(message),
    });
    expect(store.health().restarts).toBe(0);
  });

  test("time and memory are limited", async () => {
    const sql = "SELECT getSetting('max_execution_time') AS seconds, getSetting('max_memory_usage') AS bytes";
    expect(JSON.parse(await store.userQuery(sql, "jsonl"))).toEqual({ seconds: 30, bytes: 2 ** 30 });
  });
});
