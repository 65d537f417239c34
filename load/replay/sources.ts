// Finds the calls to replay among the files and folders that a user names.
import { readdir, stat } from "node:fs/promises";
import { extname, join } from "node:path";
import { InputError, messageOf } from "../../media/errors.ts";
import { isOfCall } from "../../telemetry/recordings/folder.ts";
import type { RecordingHeader } from "../../telemetry/recordings/format.ts";
import { readHeader, unreadable } from "./read.ts";
import { recordWav, type WavOptions } from "./wav-call.ts";

export interface Source {
  path: string;
  header: RecordingHeader;
  /** It holds the agent's side too. */
  hasAgent: boolean;
}

export interface Search extends Omit<WavOptions, "dialect"> {
  paths: string[];
  /** Only the recordings with one of these session ids or call hashes. */
  ids: string[] | undefined;
  /** What WAV files are played as. */
  dialect: WavOptions["dialect"] | undefined;
  /** An empty folder, which outlives the replay. */
  scratch: string;
}

const isWav = (path: string): boolean => [".wav", ".wave"].includes(extname(path).toLowerCase());

async function filesIn(path: string): Promise<string[]> {
  try {
    if (!(await stat(path)).isDirectory()) return [path];
    const names = await readdir(path, { recursive: true });
    // What ClickHouse keeps beside the recordings in a data folder, and the audit log, are no calls.
    const isCall = (name: string): boolean => isWav(name) || /\d-[\da-f]+-[\da-f]*\.jsonl$/.test(name);
    return names
      .filter(isCall)
      .sort()
      .map((name) => join(path, name));
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** Calls come in the order they began. `skipped` says what is wrong with each file that cannot be played. */
export async function findSources(search: Search): Promise<{ sources: Source[]; skipped: string[] }> {
  const { paths, ids, dialect, callerChannel, scratch } = search;
  const files = (await Promise.all(paths.map(filesIn))).flat();
  const sources: Source[] = [];
  const skipped: string[] = [];
  if (!dialect && !ids && files.some(isWav)) {
    throw new InputError("no_protocol", "A WAV file does not say which protocol to speak. Add --protocol.");
  }
  for (const file of new Set(files)) {
    try {
      if (!isWav(file)) {
        const header = await readHeader(file);
        if (!ids || isOfCall(header, ids)) sources.push({ path: file, header, hasAgent: true });
      } else if (!ids) {
        const path = join(scratch, `${sources.length}.jsonl`);
        sources.push({ path, ...recordWav(file, path, { dialect: dialect!, callerChannel }) });
      }
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      skipped.push(messageOf(error));
    }
  }
  return { sources: sources.sort((a, b) => a.header.at - b.header.at), skipped };
}
