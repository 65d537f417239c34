// The writes of the store's process: inserting spooled segments, and removing what is past its retention.
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { RECORD_TABLES } from "./batch.ts";
import { idsIn, withoutCalls } from "./call-ids.ts";
import { EngineError, literal, type Connection, type Rows } from "./connection.ts";
import type { Eraser } from "./erase.ts";
import { FRAME_FIELDS } from "./frame-rows.ts";
import { columnOf, rowOf, TABLES, type Table } from "./schema.ts";
import type { Retention } from "./settings.ts";
import { decodeSegment, listSegments } from "./spool.ts";

export const WRITER_SETTINGS = {
  max_threads: 1,
  input_format_parallel_parsing: 0,
  async_insert: 0,
  deduplicate_blocks_in_dependent_materialized_views: 1,
  date_time_input_format: "best_effort",
  max_partitions_per_insert_block: 0,
  // A deletion waits for every replica, whereas a new table does not wait for one that is down.
  mutations_sync: 2,
  distributed_ddl_output_mode: "none_only_active",
  distributed_ddl_task_timeout: 30,
  max_partition_size_to_drop: 0,
};

/** Errors that lie in the rows, so that trying again would only hold up every later segment. */
const BAD_ROWS = /PARSE|INCORRECT_DATA|CANNOT_READ_ALL_DATA|TYPE_MISMATCH|TOO_LARGE|OUT_OF_BOUND|OVERFLOW|AFTER_EOF/;

export interface Ingested {
  /** Records that ClickHouse would not take. */
  refused: number;
  /** Whether more segments wait. */
  more: boolean;
}

/** Inserts the oldest segment. Its name is the token by which ClickHouse ignores a repeat. */
export async function ingestOne(writer: Connection, eraser: Eraser, spool: string): Promise<Ingested> {
  const [token, next] = await listSegments(spool);
  if (token === undefined) return { refused: 0, more: false };
  const spooled = decodeSegment(await readFile(join(spool, token)));
  let ids: string[] | undefined;
  const marked = (): Promise<Set<string>> => eraser.marked(() => (ids ??= spooled.flatMap(idsIn)));
  const forgotten = await marked();
  const entries = spooled.map((entry) => withoutCalls(entry, forgotten));
  let refused = 0;

  async function insert(rows: Rows, count: number): Promise<void> {
    if (count === 0) return;
    try {
      await writer.insert(rows);
    } catch (error) {
      if (!(error instanceof EngineError && BAD_ROWS.test(error.kind ?? ""))) throw error;
      refused += count;
    }
  }

  const target = `frame_runs (${FRAME_FIELDS.map(columnOf).join(", ")})`;
  await insert(
    { target, format: "RowBinary", chunks: entries.map(({ frames }) => frames), token },
    entries.reduce((count, { frameCount }) => count + frameCount, 0),
  );
  for (const table of [...RECORD_TABLES, "drops"] as const) {
    const rows = entries.flatMap((entry) => entry[table].map(rowOf));
    await insert({ target: table, format: "JSONEachRow", chunks: [Buffer.from(rows.join("\n"))], token }, rows.length);
  }
  // Another router may have erased a call between the look at the marks and the inserts.
  for (const id of await marked()) forgotten.add(id);
  if (forgotten.size > 0) await eraser.erase(await eraser.linked([...forgotten]));
  await rm(join(spool, token));
  return { refused, more: next !== undefined };
}

export async function expire(writer: Connection, settings: Retention, nowMs: number): Promise<void> {
  const keptMs = (table: Table): number =>
    table === "frame_runs" ? Math.min(settings.frameRetention, settings.retention) : settings.retention;
  for (const table of TABLES) {
    const expired = `at < fromUnixTimestamp64Milli(${Math.round(Math.max(0, nowMs - keptMs(table)))})`;
    const partitions = await writer.run(
      `SELECT _partition_id, min(${expired}) FROM ${table}
      WHERE _partition_id IN (SELECT DISTINCT _partition_id FROM ${table} WHERE ${expired}) GROUP BY 1`,
    );
    for (const [, id, wholly] of partitions.matchAll(/^(\S+)\t([01])$/gm)) {
      // Dropping a partition writes next to nothing, so it also frees a full disk.
      const partition = `PARTITION ID ${literal(id!)}`;
      const removal = wholly === "1" ? `DROP ${partition}` : `DELETE IN ${partition} WHERE ${expired}`;
      await writer.run(`ALTER TABLE ${table} ${removal}`);
    }
  }
}
