// The store's process. It alone talks to ClickHouse, answers its parent's requests, and dies when its parent does.
import { join } from "node:path";
import { InputError, messageOf } from "../../media/errors.ts";
import type { Connect, Connection } from "./connection.ts";
import { Eraser } from "./erase.ts";
import { createDatabase, migrate } from "./migrate.ts";
import { QUERY_LIMITS, type QueryParams, type SqlFormat } from "./query.ts";
import { DATABASE, type Retention, type ServerSettings } from "./settings.ts";
import { dropStaleTokens } from "./stale-tokens.ts";
import { expire, ingestOne, WRITER_SETTINGS, type Ingested } from "./upkeep.ts";
import { runUserQuery, USER_SETTINGS } from "./user-query.ts";

const READER_SETTINGS = {
  max_execution_time: QUERY_LIMITS.seconds,
  max_memory_usage: QUERY_LIMITS.memoryBytes,
  output_format_json_quote_64bit_integers: 0,
  // Compiling an expression takes longer than most of these queries run.
  compile_expressions: 0,
  compile_aggregate_expressions: 0,
  compile_sort_description: 0,
};

/** On a server, the inserts of a whole fleet come between one router's attempt and its next. */
const INSERTS_REMEMBERED = { embedded: 1000, server: 100_000 };

const folder = process.argv[2]!;
let writer: Connection;
let reader: Connection;
let userReader: Connection;
let eraser: Eraser;

/** Loads chdb only if it is needed. */
async function connector(server: ServerSettings | undefined): Promise<Connect> {
  return server ? (await import("./server.ts")).serverAt(server) : (await import("./embedded.ts")).embeddedIn(folder);
}

const operations = {
  async open(server: ServerSettings | undefined): Promise<void> {
    const connect = await connector(server);
    const { database = DATABASE, cluster } = server ?? {};
    await createDatabase(connect, WRITER_SETTINGS, { database, cluster });
    writer = await connect(database, WRITER_SETTINGS);
    const remembered = INSERTS_REMEMBERED[server ? "server" : "embedded"];
    await migrate(writer, { replicated: cluster !== undefined, remembered });
    if (!server) await dropStaleTokens(writer);
    eraser = new Eraser(writer);
    reader = await connect(database, { ...READER_SETTINGS, readonly: 2 });
    userReader = await connect(database, { ...READER_SETTINGS, ...USER_SETTINGS });
  },
  ingest: (): Promise<Ingested> => ingestOne(writer, eraser, join(folder, "spool")),
  expire: (retention: Retention, nowMs: number): Promise<void> => expire(writer, retention, nowMs),
  linked: (ids: string[]): Promise<string[]> => eraser.linked(ids),
  erase: (ids: string[]): Promise<string[]> => eraser.erase(ids),
  sweep: (): Promise<void> => eraser.sweep(),
  query: (sql: string, params: QueryParams | undefined): Promise<string> => reader.run(sql, params, "JSONEachRow"),
  userQuery: (sql: string, format: SqlFormat): Promise<string> => runUserQuery(userReader, sql, format),
};

export type Operations = typeof operations;
export interface Request {
  id: number;
  operation: keyof Operations;
  args: unknown[];
}
export interface Reply {
  id: number;
  result?: unknown;
  /** `code` is present for an InputError. */
  error?: { code?: string; message: string };
}

async function answer({ id, operation, args }: Request): Promise<Reply> {
  try {
    return { id, result: await (operations[operation] as (...given: unknown[]) => Promise<unknown>)(...args) };
  } catch (error) {
    return { id, error: { code: error instanceof InputError ? error.code : undefined, message: messageOf(error) } };
  }
}

process.on("message", async (request: Request) => process.send!(await answer(request)));
// ClickHouse is safe to stop at any moment, whereas an orderly exit would wait for a running query.
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
// A terminal or a supervisor signals the whole process group, and the parent still has records to hand over.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
