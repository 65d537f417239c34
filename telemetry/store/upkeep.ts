// The writes of the store's process: inserting spooled segments, and removing what is past its retention.
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { RECORD_TABLES } from "./batch.ts";
import { EngineError, literal, type Connection } from "./connection.ts";
import { FRAME_FIELDS } from "./frame-rows.ts";
import { columnOf, rowOf, TABLES, type Table } from "./schema.ts";
import type { StoreSettings } from "./settings.ts";
import { listSegments, readSegment } from "./spool.ts";

export const WRITER_SETTINGS = {
  max_threads: 1,
  input_format_parallel_parsing: 0,
  async_insert: 0,
  deduplicate_blocks_in_dependent_materialized_views: 1,
  date_time_input_format: "best_effort",
  max_partitions_per_insert_block: 0,
  mutations_sync: 1,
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

/** Inserts the oldest segment. Its name is the token by which ClickHouse ignores a repeat after a crash. */
export async function ingestOne(writer: Connection, spool: string): Promise<Ingested> {
  const [segment, next] = await listSegments(spool);
  if (segment === undefined) return { refused: 0, more: false };
  const entries = await readSegment(join(spool, segment));
  const scratch = join(spool, "rows");
  let refused = 0;

  async function insert(target: string, format: string, chunks: (Uint8Array | string)[], count: number): Promise<void> {
    if (count === 0) return;
    try {
      // chdb takes binary rows only from a file.
      await writeFile(scratch, chunks);
      await writer.run(`INSERT INTO ${target} FROM INFILE ${literal(scratch)} FORMAT ${format}`);
    } catch (error) {
      if (!(error instanceof EngineError && BAD_ROWS.test(error.kind ?? ""))) throw error;
      refused += count;
    } finally {
      await rm(scratch, { force: true });
    }
  }

  await writer.set({ insert_deduplication_token: segment });
  await insert(
    `frame_runs (${FRAME_FIELDS.map(columnOf).join(", ")})`,
    "RowBinary",
    entries.map(({ frames }) => frames),
    entries.reduce((count, { frameCount }) => count + frameCount, 0),
  );
  for (const table of [...RECORD_TABLES, "drops"] as const) {
    const rows = entries.flatMap((entry) => entry[table].map(rowOf));
    await insert(table, "JSONEachRow", [rows.join("\n")], rows.length);
  }
  await rm(join(spool, segment));
  return { refused, more: next !== undefined };
}

export async function expire(writer: Connection, settings: StoreSettings, nowMs: number): Promise<void> {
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
