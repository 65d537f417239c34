// Requests to forget a call, in the main process. Each is a file until it is done, so it outlasts a restart and a
// server that is away. The caller runs one of these operations at a time, and inserts nothing meanwhile.
import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../media/errors.ts";
import { unlessMissing } from "../recordings/folder.ts";
import type { Batch } from "./batch.ts";
import { addLinked, sessionsIn, withoutCalls } from "./call-ids.ts";
import type { DatabaseProcess } from "./database-process.ts";
import type { Intake } from "./intake.ts";
import { DRAFT_FILE, encodeEntry, replaceFile, segmentsHolding } from "./spool.ts";

export interface Erasure {
  /** The session ids and hashes that are known to be the call's. */
  ids: string[];
  /** Those of its sessions whose records were found. */
  sessions: string[];
  /** Why some may remain. */
  problem?: string;
}

const SUFFIX = ".json";
/** A request that keeps failing gets about a tenth of the time, and inserts the rest. */
const REST_FACTOR = 10;

export class Erasures {
  /** Why a request is still waiting. */
  problem: string | undefined;
  readonly #folder: string;
  readonly #spool: string;
  readonly #intake: Intake;
  readonly #database: () => Promise<DatabaseProcess>;
  /** The ids of all calls forgotten since the start. One may be in progress, or reconnect. */
  readonly #ids = new Set<string>();
  #nextTryMs = 0;

  constructor(storeFolder: string, intake: Intake, database: () => Promise<DatabaseProcess>) {
    this.#folder = join(storeFolder, "forgetting");
    this.#spool = join(storeFolder, "spool");
    this.#intake = intake;
    this.#database = database;
  }

  sift(batch: Batch): Batch {
    return withoutCalls(batch, this.#ids);
  }

  async begin(ids: string[]): Promise<Erasure> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    return this.#carryOut(join(this.#folder, randomUUID() + SUFFIX), new Set(ids));
  }

  /** Tries again what was left unfinished. */
  async resume(): Promise<void> {
    const startedMs = performance.now();
    if (startedMs < this.#nextTryMs) return;
    this.problem = undefined;
    for (const name of (await readdir(this.#folder).catch(unlessMissing)) ?? []) {
      const path = join(this.#folder, name);
      if (name.endsWith(SUFFIX)) await this.#carryOut(path, new Set(JSON.parse(await readFile(path, "utf8"))));
    }
    if (this.problem) this.#nextTryMs = startedMs + REST_FACTOR * (performance.now() - startedMs);
  }

  async #carryOut(path: string, ids: Set<string>): Promise<Erasure> {
    const sessions = new Set<string>();
    const outcome = (problem?: string): Erasure => ({ ids: [...ids], sessions: [...sessions], problem });
    const clearSpool = async (): Promise<void> => {
      await this.#complete(ids);
      // The records that tie the ids together are about to go.
      await replaceFile(path, JSON.stringify([...ids]));
      for (const session of await this.#removeFromSpool(ids)) sessions.add(session);
    };
    await clearSpool();
    try {
      const database = await this.#database();
      for (const id of await database.call("linked", [...ids])) ids.add(id);
      await clearSpool();
      for (const session of await database.call("erase", [...ids])) sessions.add(session);
      await database.call("sweep");
      await rm(path, { force: true });
      return outcome();
    } catch (error) {
      this.problem = `a call is not yet erased: ${messageOf(error)}`;
      return outcome(messageOf(error));
    }
  }

  /** Adds the ids that the spool ties to these. Afterwards no more of their records enter it. */
  async #complete(ids: Set<string>): Promise<void> {
    for (let known = 0; known < ids.size;) {
      known = ids.size;
      for (const id of ids) this.#ids.add(id);
      await this.#intake.seal();
      for await (const { entries } of segmentsHolding(this.#spool, [...ids]))
        for (const entry of entries) addLinked(entry, ids);
    }
  }

  /** Returns the sessions that had records. A segment keeps its name, so that it still cannot be inserted twice. */
  async #removeFromSpool(ids: Set<string>): Promise<string[]> {
    const found = new Set<string>();
    await rm(join(this.#spool, DRAFT_FILE), { force: true });
    for await (const { path, entries } of segmentsHolding(this.#spool, [...ids])) {
      for (const id of entries.flatMap(sessionsIn)) if (ids.has(id)) found.add(id);
      await replaceFile(path, Buffer.concat(entries.map((entry) => encodeEntry(withoutCalls(entry, ids)))));
    }
    await this.#intake.measure();
    return [...found];
  }
}
