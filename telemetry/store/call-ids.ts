// Finds and removes the records of given calls in a batch. A call's ids are its hash and its sessions' ids.
import { RECORD_TABLES, type Batch } from "./batch.ts";
import { splitRows } from "./frame-rows.ts";

export function sessionsIn(batch: Batch): string[] {
  const lists: { session: string }[][] = [splitRows(batch.frames), ...RECORD_TABLES.map((table) => batch[table])];
  return lists.flat().map(({ session }) => session);
}

export function idsIn(batch: Batch): string[] {
  return [...sessionsIn(batch), ...[...batch.events, ...batch.sessions].flatMap(({ callHash }) => callHash || [])];
}

/** Adds to `ids` those that the batch shows to be of the same call. */
export function addLinked(batch: Batch, ids: Set<string>): void {
  for (const { session, callHash } of [...batch.events, ...batch.sessions]) {
    if (callHash && (ids.has(session) || ids.has(callHash))) ids.add(session).add(callHash);
  }
}

/** Adds to `ids` as `addLinked` does, since a call's later records do not repeat its hash. */
export function withoutCalls<Whole extends Batch>(batch: Whole, ids: Set<string>): Whole {
  if (ids.size === 0) return batch;
  addLinked(batch, ids);
  const kept = ({ session }: { session: string }): boolean => !ids.has(session);
  const rows = splitRows(batch.frames).filter(kept);
  return {
    ...batch,
    ...Object.fromEntries(RECORD_TABLES.map((table) => [table, batch[table].filter(kept)])),
    frames: Buffer.concat(rows.map(({ bytes }) => bytes)),
    frameCount: rows.reduce((count, { frames }) => count + frames, 0),
  };
}
