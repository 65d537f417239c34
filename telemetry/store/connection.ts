// What the store's process needs of ClickHouse, whether it is embedded or a server.
import { messageOf } from "../../media/errors.ts";
import type { QueryParams } from "./query.ts";

export type EngineSettings = Record<string, number | string>;

export interface Rows {
  /** A table, perhaps with a list of columns. */
  target: string;
  format: "RowBinary" | "JSONEachRow";
  chunks: Uint8Array[];
  /** ClickHouse ignores an insert whose token the table has seen before. */
  token: string;
}

/** Takes one request at a time. What ClickHouse itself refuses is thrown as an `EngineError`. */
export interface Connection {
  /** The result is tab-separated text unless `format` says otherwise. */
  run(sql: string, params?: QueryParams, format?: string): Promise<string>;
  insert(rows: Rows): Promise<void>;
}

/** The settings hold for every request. Without a database, tables cannot be named. */
export type Connect = (database: string | undefined, settings: EngineSettings) => Promise<Connection>;

export const PLAIN_TEXT = "TabSeparatedRaw";

/** An error from ClickHouse, such as `TIMEOUT_EXCEEDED`, without its wrapping. */
export class EngineError extends Error {
  readonly kind: string | undefined;

  constructor(cause: unknown) {
    const text = messageOf(cause);
    super(text.replace(/^Query failed: |Code: \d+\. DB::Exception: | \(version [^)]*\)/g, "").trim());
    this.kind = [...text.matchAll(/\(([A-Z_]{4,})\)/g)].at(-1)?.[1];
  }
}

/** For the few places where ClickHouse takes no parameter. */
export function literal(text: string): string {
  return `'${text.replace(/[\\']/g, "\\$&")}'`;
}

/** The values of a query with one column, none of which may be empty or hold a line break. */
export async function column(connection: Connection, sql: string, params?: QueryParams): Promise<string[]> {
  return (await connection.run(sql, params)).split("\n").filter(Boolean);
}
