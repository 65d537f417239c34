// Erases one call from all that a data folder and its store hold, whether `serve` does it or the command itself.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { AuditLog, Cause } from "../shadow/launch/audit.ts";
import { hashCallId } from "../telemetry/call-hash.ts";
import { eraseRecordings, isOfCall, listRecordings, recordingsIn } from "../telemetry/recordings/folder.ts";
import type { Store } from "../telemetry/store/store.ts";
import { DataFolder } from "./data-folder.ts";

export interface Forgotten {
  /** False if some of the call may remain. `unfinished` then says what, and what to do. */
  done: boolean;
  sessions: number;
  recordings: number;
  unfinished: string[];
}

export interface Holders {
  data: string;
  store: Store;
  audit: AuditLog;
  /** Stops the copying and recording of a call that may be in progress, and says who did not confirm. */
  stop?(ids: string[]): Promise<string[]>;
}

export const isSessionId = (id: string): boolean => /^[\da-f]{16}$/.test(id);

export async function forget(id: string, { actor, reason }: Cause, holders: Holders): Promise<Forgotten> {
  const { data, store, audit, stop } = holders;
  const callKey = new DataFolder(data).callKey();
  const given = [...(isSessionId(id) ? [id] : []), ...(callKey ? [hashCallId(callKey, id)] : [])];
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
  if (callKey === undefined && sessions.length === 0) {
    unfinished.push(`${data} has no call.key, so a call id cannot be looked up. Use a router's data folder.`);
  }

  const done = unfinished.length === 0;
  audit.record({
    actor,
    reason: reason?.replaceAll(id, "[id]"),
    action: "forget",
    text: `${done ? "done" : "not finished"}; sessions: ${sessions.length}, recordings: ${recordings}`,
  });
  await audit.written();
  return { done, sessions: sessions.length, recordings, unfinished };
}
