// Erases calls from the tables, and marks them, so that no router inserts what it still holds of them.
import { createHash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { column, literal, type Connection } from "./connection.ts";
import { rowOf, SESSION_TABLES } from "./schema.ts";

/** Marks, and the statements that ClickHouse keeps on disk, name an id only by this. */
const digestOf = (id: string): string => createHash("sha256").update(id).digest("hex").slice(0, 32);
const SESSION_DIGEST = "lower(hex(substring(SHA256(session), 1, 16)))";

const LINKS = `(SELECT session, call_hash FROM events WHERE kind = 'open' UNION ALL SELECT session, call_hash FROM sessions)`;
const OLD_PARTS = `SELECT concat(table, '/', name) FROM system.parts
  WHERE database = currentDatabase() AND table IN (${SESSION_TABLES.map(literal).join(", ")}) AND NOT active AND rows > 0`;
const SWEEP = { tries: 40, everyMs: 250 };

export class Eraser {
  readonly #writer: Connection;
  #marks = new Set<string>();
  #marksVersion: string | undefined;

  constructor(writer: Connection) {
    this.#writer = writer;
  }

  /** Those of the ids that any router has erased. `ids` is not called while there are none. */
  async marked(ids: () => string[]): Promise<Set<string>> {
    const version = await this.#writer.run("SELECT count(), sum(cityHash64(digest)) FROM forgotten");
    if (version !== this.#marksVersion) {
      this.#marks = new Set(await column(this.#writer, "SELECT digest FROM forgotten"));
      this.#marksVersion = version;
    }
    return new Set(this.#marks.size === 0 ? [] : [...new Set(ids())].filter((id) => this.#marks.has(digestOf(id))));
  }

  /** The given session ids and call hashes, and all others of the same calls. */
  async linked(ids: string[]): Promise<string[]> {
    const found = await column(
      this.#writer,
      `SELECT DISTINCT arrayJoin([session, call_hash]) FROM ${LINKS} WHERE call_hash != '' AND (
        call_hash IN {ids:Array(String)} OR call_hash IN (SELECT call_hash FROM ${LINKS} WHERE session IN {ids:Array(String)}))`,
      { ids },
    );
    return [...new Set([...ids, ...found])];
  }

  /** Returns the sessions that had rows. Safe to repeat. */
  async erase(ids: string[]): Promise<string[]> {
    await this.#mark(ids);
    const digests = ids.map((id) => literal(digestOf(id))).join(", ");
    const sessions = new Set<string>();
    for (const table of SESSION_TABLES) {
      const places = `SELECT DISTINCT _partition_id, session FROM ${table} WHERE session IN {ids:Array(String)}`;
      const rows = (await column(this.#writer, places, { ids })).map((row) => row.split("\t"));
      for (const [, session] of rows) sessions.add(session!);
      // Unlike DELETE FROM, which only hides rows, this writes each part anew without them.
      for (const partition of new Set(rows.map(([id]) => literal(id!)))) {
        await this.#writer.run(
          `ALTER TABLE ${table} DELETE IN PARTITION ID ${partition} WHERE ${SESSION_DIGEST} IN (${digests})`,
        );
      }
    }
    return [...sessions];
  }

  /** Waits until the files of the parts that have been replaced so far are gone. */
  async sweep(): Promise<void> {
    let left = await column(this.#writer, OLD_PARTS);
    for (let tries = 0; left.length > 0; tries++) {
      if (tries === SWEEP.tries) throw new Error("the rows are deleted, but ClickHouse still holds their old files");
      if (tries > 0) await sleep(SWEEP.everyMs);
      // ClickHouse has no statement for this, but it cleans up after dropping a partition, even one that cannot exist.
      for (const table of new Set(left.map((part) => part.split("/")[0]!)))
        await this.#writer.run(`ALTER TABLE ${table} DROP PARTITION ID '1'`);
      const present = new Set(await column(this.#writer, OLD_PARTS));
      left = left.filter((part) => present.has(part));
    }
  }

  async #mark(ids: string[]): Promise<void> {
    const marked = await this.marked(() => ids);
    const marks = ids.filter((id) => !marked.has(id)).map((id) => ({ at: Date.now(), digest: digestOf(id) }));
    if (marks.length === 0) return;
    const chunks = [Buffer.from(marks.map(rowOf).join("\n"))];
    await this.#writer.insert({ target: "forgotten", format: "JSONEachRow", chunks, token: randomUUID() });
  }
}
