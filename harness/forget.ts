// Erases one call from all that a data folder and its store hold, whether `serve` does it or the command itself.
// In a fleet, every other router does the same.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Erased } from "../shadow/fleet/messages.ts";
import type { AuditLog, Cause } from "../shadow/launch/audit.ts";
import { hashCallId } from "../telemetry/call-hash.ts";
import { eraseRecordings, isOfCall, listRecordings, recordingsIn } from "../telemetry/recordings/folder.ts";
import type { Store } from "../telemetry/store/store.ts";
import { DataFolder } from "./data-folder.ts";
import type { Workers } from "./workers.ts";

export interface Forgotten {
  /** False if some of the call may remain. `unfinished` then says what, and what to do. */
  done: boolean;
  sessions: number;
  recordings: number;
  unfinished: string[];
}

interface Holders {
  data: string;
  store: Store;
  /** Stops the copying and recording of a call that may be in progress, and says who did not confirm. */
  stop?(ids: string[]): Promise<string[]>;
}

export const isSessionId = (id: string): boolean => /^[\da-f]{16}$/.test(id);

export async function stopIn(workers: Workers, ids: string[]): Promise<string[]> {
  const { unconfirmed } = await workers.endShadowing(...ids);
  return unconfirmed > 0 ? ["A media worker did not confirm, and may still hold a recording. Try again."] : [];
}

/** Erases what one router holds under these session ids and call hashes. */
export async function eraseCall(given: string[], { data, store, stop }: Holders): Promise<Erased> {
  // A recording may outlast the records that tie a call's ids together.
  const recorded = (await listRecordings(recordingsIn(data))).filter((file) => isOfCall(file, given));
  const known = [...given, ...recorded.flatMap(({ session, callHash }) => (callHash ? [session, callHash] : session))];

  let recordings = 0;
  async function stopAndErase(ids: string[]): Promise<string[]> {
    recordings += await eraseRecordings(data, ids);
    return (await stop?.(ids)) ?? [];
  }
  // The store may be slow to answer, and may know of more ids.
  await stopAndErase(known);
  const { ids, sessions, problem } = await store.forget(known);
  const unfinished = await stopAndErase(ids);
  if (problem !== undefined) {
    const next = stop ? "`serve` keeps trying" : "`serve` will finish it when it next runs";
    unfinished.push(`Records may remain, since ${problem.replace(/\.$/, "")}. The request is saved, and ${next}.`);
  }
  const embedded = join(data, "store", "clickhouse");
  if (store.server && existsSync(embedded)) {
    unfinished.push(
      `${embedded} holds records from before \`store.server\` was set. Delete it, or repeat this without that key.`,
    );
  }
  return { ids, sessions, recordings, unfinished };
}

export async function forget(
  id: string,
  { actor, reason }: Cause,
  holders: Holders & { audit: AuditLog; elsewhere?(ids: string[]): Promise<Erased[]> },
): Promise<Forgotten> {
  const { data, audit, elsewhere } = holders;
  async function eraseEverywhere(ids: string[]): Promise<Erased[]> {
    const here = await eraseCall(ids, holders);
    return [here, ...((await elsewhere?.(here.ids)) ?? [])];
  }
  const callKey = new DataFolder(data).callKey();
  const first = await eraseEverywhere([
    ...(isSessionId(id) ? [id] : []),
    ...(callKey ? [hashCallId(callKey, id)] : []),
  ]);
  // Given a session id, perhaps only the router that had the session knows the call's hash.
  const ids = [...new Set(first.flatMap((part) => part.ids))];
  const learnt = ids.some((it) => !isSessionId(it) && !first[0]!.ids.includes(it));
  const parts = learnt ? [...first, ...(await eraseEverywhere(ids))] : first;

  const sessions = new Set(parts.flatMap((part) => part.sessions)).size;
  const recordings = parts.reduce((sum, part) => sum + part.recordings, 0);
  const unfinished = [...new Set(parts.flatMap((part) => part.unfinished))];
  if (callKey === undefined && sessions === 0) {
    unfinished.push(`${data} has no call.key, so a call id cannot be looked up. Use a router's data folder.`);
  }

  const done = unfinished.length === 0;
  audit.record({
    actor,
    reason: reason?.replaceAll(id, "[id]"),
    action: "forget",
    text: `${done ? "done" : "not finished"}; sessions: ${sessions}, recordings: ${recordings}`,
  });
  await audit.written();
  return { done, sessions, recordings, unfinished };
}
