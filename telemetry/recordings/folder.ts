// The folder of recordings. A file's name says when its call began and whose it is, so that finding, expiring and
// erasing need no index and read no file.
import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { MIB } from "../../media/units.ts";
import type { RecordingHeader } from "./format.ts";
import type { KeepingSettings } from "./settings.ts";

export interface RecordingFile extends Pick<RecordingHeader, "at" | "session" | "callHash"> {
  path: string;
}

const NAME = /^(\d+)-([\da-f]+)-([\da-f]*)\.jsonl$/;

export const recordingsIn = (dataFolder: string): string => join(dataFolder, "recordings");

export function recordingPath(folder: string, { at, session, callHash }: RecordingHeader): string {
  return join(folder, `${Math.round(at)}-${session}-${callHash}.jsonl`);
}

/** For `catch`: a file that is not there, as when another process has just erased it, gives `undefined`. */
export function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
  return undefined;
}

/** From oldest to newest. */
export async function listRecordings(folder: string): Promise<RecordingFile[]> {
  const names = (await readdir(folder).catch(unlessMissing)) ?? [];
  const files = names.flatMap((name) => {
    const [, at, session, callHash = ""] = NAME.exec(name) ?? [];
    return session ? { path: join(folder, name), at: Number(at), session, callHash } : [];
  });
  return files.sort((a, b) => a.at - b.at);
}

/** `ids` are session ids and call hashes. A call that reconnected has several recordings. */
export function isOfCall({ session, callHash }: Omit<RecordingFile, "path">, ids: readonly string[]): boolean {
  return ids.includes(session) || (callHash !== "" && ids.includes(callHash));
}

/** Returns how many there were. A router that is still writing one stops, and does not make the file again. */
export async function eraseRecordings(dataFolder: string, ids: readonly string[]): Promise<number> {
  const files = (await listRecordings(recordingsIn(dataFolder))).filter((file) => isOfCall(file, ids));
  for (const { path } of files) await rm(path, { force: true });
  return files.length;
}

/** Erases what is past its retention, and then the oldest until the rest fit. */
export async function expireRecordings(dataFolder: string, settings: KeepingSettings, nowAt: number): Promise<void> {
  let roomBytes = settings.maxMiB * MIB;
  for (const { path, at } of (await listRecordings(recordingsIn(dataFolder))).reverse()) {
    if (roomBytes >= 0) roomBytes -= (await stat(path).catch(unlessMissing))?.size ?? 0;
    if (roomBytes < 0 || nowAt - at >= settings.retention) await rm(path, { force: true });
  }
}
