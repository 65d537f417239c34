// The store's process. It alone opens ClickHouse, answers its parent's requests, and dies when its parent does.
import { join } from "node:path";
import { InputError, messageOf } from "../../media/errors.ts";
import { Connection } from "./connection.ts";
import { QUERY_LIMITS, type QueryParams, type SqlFormat } from "./query.ts";
import { DATABASE, migrate } from "./schema.ts";
import type { StoreSettings } from "./settings.ts";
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

const folder = process.argv[2]!;
let writer: Connection;
let reader: Connection;
let userReader: Connection;

async function openReader(settings: Record<string, number>): Promise<Connection> {
  const connection = new Connection(folder);
  await connection.run(`USE ${DATABASE}`);
  await connection.set({ ...READER_SETTINGS, ...settings });
  return connection;
}

const operations = {
  async open(): Promise<void> {
    writer = new Connection(folder);
    await writer.set(WRITER_SETTINGS);
    await migrate((sql) => writer.run(sql));
    reader = await openReader({ readonly: 2 });
    userReader = await openReader(USER_SETTINGS);
  },
  ingest: (): Promise<Ingested> => ingestOne(writer, join(folder, "spool")),
  expire: (settings: StoreSettings): Promise<void> => expire(writer, settings, Date.now()),
  query: (sql: string, params: QueryParams | undefined): Promise<string> => reader.run(sql, "JSONEachRow", params),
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
