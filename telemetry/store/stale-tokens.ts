// ClickHouse logs an insert's token just before it puts the rows in place. After a crash between the two, it would take
// the repeated insert for a duplicate and lose it. No statement edits that log, so for the embedded store this does.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { column, type Connection } from "./connection.ts";
import { TABLES } from "./schema.ts";
import { replaceFile } from "./spool.ts";

const FOLDERS =
  "SELECT name, data_paths[1] FROM system.tables WHERE database = currentDatabase() AND name IN {tables:Array(String)}";
const PARTS = "SELECT table, partition_id, min_block_number, max_block_number FROM system.parts WHERE active";

/** Must come before any insert, which would reuse the name of the part that was lost. */
export async function dropStaleTokens(writer: Connection): Promise<void> {
  const fields = (lines: string[]): string[][] => lines.map((line) => line.split("\t"));
  const parts = fields(await column(writer, PARTS));
  for (const [table, folder] of fields(await column(writer, FOLDERS, { tables: [...TABLES] }))) {
    const own = parts.filter(([name]) => name === table);
    /** A line is an operation, a part's name and a token. The name begins with its partition and block number. */
    const hasRows = (line: string): boolean => {
      const [partition, block] = line.split("\t")[1]?.split("_") ?? [];
      return own.some(([, id, first, last]) => id === partition && +first! <= +block! && +block! <= +last!);
    };
    const logs = join(folder!, "deduplication_logs");
    const edits = new Map<string, string>();
    for (const name of await readdir(logs)) {
      const lines = (await readFile(join(logs, name), "utf8")).match(/.*\n/g) ?? [];
      if (!lines.every(hasRows)) edits.set(join(logs, name), lines.filter(hasRows).join(""));
    }
    if (edits.size === 0) continue;
    await writer.run(`DETACH TABLE ${table}`);
    // ClickHouse reads every file among the logs as one, so the draft lies elsewhere.
    for (const [path, text] of edits) await replaceFile(path, text, folder!);
    await writer.run(`ATTACH TABLE ${table}`);
  }
}
