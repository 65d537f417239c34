// A ClickHouse server for a test: the one at TEST_CLICKHOUSE_URL, or else chdb behind the same HTTP interface. Either
// is reached through a relay, which can be away or lose an answer.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll } from "vitest";
import { literal } from "../../telemetry/store/connection.ts";
import { storeSettings } from "../../telemetry/store/settings.ts";

const real = URL.parse(process.env.TEST_CLICKHOUSE_URL ?? "");
const username = real ? decodeURIComponent(real.username) || "default" : "understudy";
const password = real ? decodeURIComponent(real.password) : "p&ss:wörd-PLANTED";
const authorization = `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;

/** Parameters of the HTTP interface. Every other is a setting, or a query parameter, which SET also takes. */
const NOT_SETTINGS = ["query", "query_id", "database", "default_format", "wait_end_of_query"];
let folder: string | undefined;
let keepsOpen;
afterAll(() => {
  keepsOpen?.close();
  if (folder) rmSync(folder, { recursive: true, force: true });
});

/** As on a server, each request starts from the default settings. The account has every right. */
async function askChdb(request: Request) {
  if (request.headers.get("authorization") !== authorization) {
    const text = "Code: 516. DB::Exception: Authentication failed: password is incorrect. (AUTHENTICATION_FAILED)";
    return new Response(text, { status: 403 });
  }
  const { Session } = await import("chdb");
  folder ??= mkdtempSync(join(tmpdir(), "understudy-clickhouse-"));
  keepsOpen ??= new Session(folder);
  const given = Object.fromEntries(new URL(request.url).searchParams);
  const rows = join(folder, randomBytes(8).toString("hex"));
  if (request.headers.get("content-type")?.startsWith("multipart/")) {
    Object.assign(given, Object.fromEntries(await request.formData()));
  } else if (given.query) {
    writeFileSync(rows, Buffer.from(await request.arrayBuffer()));
    given.query = given.query.replace(/ FORMAT \w+$/, (format) => ` FROM INFILE ${literal(rows)}${format}`);
  } else given.query = await request.text();

  const session = new Session(folder);
  try {
    if (given.database) await session.queryAsync(`USE ${given.database}`);
    const settings = Object.entries(given).filter(([name]) => !NOT_SETTINGS.includes(name));
    const pairs = settings.map(([name, value]) => `${name} = ${literal(value)}`);
    if (pairs.length > 0) await session.queryAsync(`SET ${pairs.join(", ")}`);
    return new Response((await session.queryAsync(given.query, { format: given.default_format ?? "TSV" })).text());
  } catch (error) {
    return new Response(error.message, { status: 500 });
  } finally {
    session.close();
    rmSync(rows, { force: true });
  }
}

function ask(path: string, headers, body) {
  const request = new Request(new URL(path, real?.origin ?? "http://127.0.0.1"), { method: "POST", headers, body });
  return real ? fetch(request) : askChdb(request);
}

/** The database is a new one, and is dropped by `close`. */
export async function startClickHouse(tls?: { cert: string; key: string }) {
  const database = `understudy_test_${randomBytes(4).toString("hex")}`;
  const cluster = process.env.TEST_CLICKHOUSE_CLUSTER;
  const answering = new Set<Promise<Response>>();
  const server = tls ? createSecureServer(tls) : createServer();
  server.on("request", async (request, response) => {
    const [body] = await Promise.allSettled([buffer(request)]);
    if (relay.away || body.status === "rejected") return response.destroy();
    const query = new URL(request.url, "http://127.0.0.1").searchParams.get("query") ?? String(body.value);
    await relay.before(query);
    const { authorization: given = "", "content-type": type = "text/plain" } = request.headers;
    const asked = ask(request.url, { authorization: given, "content-type": type }, body.value);
    answering.add(asked);
    const answer = await asked.finally(() => answering.delete(asked));
    if (relay.losesAnswer(query)) return response.destroy();
    response.writeHead(answer.status).end(await answer.text());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as any).port}`;
  const config = { url, username, password, database, cluster };

  const relay = {
    /** The value of `store.server`. */
    config,
    settings: storeSettings.parse({ server: config }),
    away: false,
    before: async (_query: string) => {},
    losesAnswer: (_query: string) => false,
    /** Runs a statement as the server's own administrator. */
    async run(sql: string) {
      const answer = await ask("/", { authorization }, sql);
      if (!answer.ok) throw new Error(await answer.text());
      return answer.text();
    },
    async close() {
      relay.away = true;
      server.close();
      server.closeAllConnections();
      await Promise.all(answering);
      await relay.run(`DROP DATABASE IF EXISTS ${database} ${cluster ? `ON CLUSTER '${cluster}'` : ""} SYNC`);
    },
  };
  return relay;
}

/** For a suite that must pass on both. */
export const PLACES = ["embedded", "on a server"];
export const serverFor = async (place: string) => (place === "embedded" ? undefined : startClickHouse());
