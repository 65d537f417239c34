// What the console reads from files in the data folder: the end of the audit trail, and saved results.
import { createReadStream, existsSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { parseObject } from "../../media/json.ts";
import type { AuditEntry, AuditLog } from "../../shadow/launch/audit.ts";

const AUDIT_BYTES = 2 ** 16;
const MOST_ENTRIES = 30;
const MOST_RESULTS = 20;

/** A piece that does not parse was cut by where reading began, or is still being written. */
const parsed = <Item>(pieces: string[]): Item[] => pieces.flatMap((piece) => (parseObject(piece) as Item) ?? []);

/** Newest first. Memory has what a full or slow disk has not taken, and the file has what came before a restart. */
export async function latestAudit(dataFolder: string, { recent }: AuditLog): Promise<AuditEntry[]> {
  const file = join(dataFolder, "audit.jsonl");
  const tail = existsSync(file)
    ? await text(createReadStream(file, { start: Math.max(0, (await stat(file)).size - AUDIT_BYTES) }))
    : "";
  const earlier = parsed<AuditEntry>(tail.split("\n")).filter(({ time }) => !recent[0] || time < recent[0].time);
  return [...earlier, ...recent].slice(-MOST_ENTRIES).toReversed();
}

/** Newest first. */
export async function latestResults<Result>(dataFolder: string, kind: "runs" | "drills"): Promise<Result[]> {
  const folder = join(dataFolder, kind);
  const names = existsSync(folder) ? await readdir(folder) : [];
  const files = names.filter((name) => name.endsWith(".json")).map((name) => join(folder, name));
  const dated = await Promise.all(files.map(async (file) => ({ file, ms: (await stat(file)).mtimeMs })));
  const latest = dated.toSorted((a, b) => b.ms - a.ms).slice(0, MOST_RESULTS);
  const results = parsed<Result & { startedAt?: number }>(
    await Promise.all(latest.map(({ file }) => readFile(file, "utf8"))),
  );
  return results.filter(({ startedAt }) => startedAt !== undefined);
}
