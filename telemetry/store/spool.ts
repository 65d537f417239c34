// Batches on their way to the tables. Each is appended to a file as it arrives, so a crash or a dead store loses none.
// The file is sealed into a segment from time to time, and the store's process inserts and removes segments.
import { randomUUID } from "node:crypto";
import { appendFile, mkdir, readdir, readFile, rename, stat, truncate, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { crc32 } from "node:zlib";
import type { Batch } from "./batch.ts";

export const DROP_REASONS = ["batch_full", "queue_full", "spool_full", "write_failed", "refused"] as const;
export type DropReason = (typeof DROP_REASONS)[number];

export interface SpoolEntry extends Batch {
  /** What was lost since the last entry, so that the store itself tells of its gaps. */
  drops: { at: number; reason: DropReason; count: number }[];
}

const OPEN_FILE = "open";
export const DRAFT_FILE = "draft";
const SEGMENT_SUFFIX = ".segment";
/** The payload's length and its CRC-32. */
const HEADER_BYTES = 8;

export function encodeEntry(entry: SpoolEntry): Buffer {
  const payload = serialize(entry);
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32LE(payload.length, 0);
  header.writeUInt32LE(crc32(payload), 4);
  return Buffer.concat([header, payload]);
}

/** The entries up to the first that a crash or a full disk cut short. */
export function decodeSegment(bytes: Buffer): SpoolEntry[] {
  const entries: SpoolEntry[] = [];
  for (let at = 0; at + HEADER_BYTES < bytes.length;) {
    const payload = bytes.subarray(at + HEADER_BYTES, at + HEADER_BYTES + bytes.readUInt32LE(at));
    if (payload.length === 0 || crc32(payload) !== bytes.readUInt32LE(at + 4)) break;
    entries.push(deserialize(payload));
    at += HEADER_BYTES + payload.length;
  }
  return entries;
}

/** File names, oldest first. */
export async function listSegments(folder: string): Promise<string[]> {
  return (await readdir(folder)).filter((name) => name.endsWith(SEGMENT_SUFFIX)).sort();
}

/** The segments in which one of these ASCII texts occurs, even in a torn entry. */
export async function* segmentsHolding(
  folder: string,
  texts: string[],
): AsyncGenerator<{ path: string; entries: SpoolEntry[] }> {
  for (const name of await listSegments(folder)) {
    const path = join(folder, name);
    const bytes = await readFile(path);
    if (texts.some((text) => bytes.includes(text))) yield { path, entries: decodeSegment(bytes) };
  }
}

/** A crash leaves the old content or the new. Drafts share a name, so the next write replaces one that was left. */
export async function replaceFile(path: string, content: string | Buffer, draftFolder = dirname(path)): Promise<void> {
  const draft = join(draftFolder, DRAFT_FILE);
  await writeFile(draft, content, { mode: 0o600, flush: true });
  await rename(draft, path);
}

/** Turns the open file, if there is one, into a segment. */
export async function seal(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  if (!(await readdir(folder)).includes(OPEN_FILE)) return;
  await rename(join(folder, OPEN_FILE), join(folder, `${Date.now()}-${randomUUID()}${SEGMENT_SUFFIX}`));
}

/** The writing end. Its caller runs one operation at a time. */
export class Spool {
  readonly #folder: string;
  /** Absent until whatever an earlier run left open, perhaps with a torn end, has been sealed. */
  #openBytes: number | undefined;
  #sealedBytes = 0;

  constructor(folder: string) {
    this.#folder = folder;
  }

  get openBytes(): number {
    return this.#openBytes ?? 0;
  }

  get bytes(): number {
    return this.#sealedBytes + this.openBytes;
  }

  async append(entry: Buffer): Promise<void> {
    if (this.#openBytes === undefined) await this.seal();
    const path = join(this.#folder, OPEN_FILE);
    const goodBytes = this.openBytes;
    try {
      await appendFile(path, entry, { mode: 0o600 });
      this.#openBytes = goodBytes + entry.length;
    } catch (error) {
      // Nothing may follow a torn entry: it is cut off, and failing that the file is sealed before the next.
      const [cut] = await Promise.allSettled([truncate(path, goodBytes)]);
      if (cut.status === "rejected") this.#openBytes = undefined;
      throw error;
    }
  }

  async seal(): Promise<void> {
    await seal(this.#folder);
    this.#openBytes = 0;
    await this.measure();
  }

  /** Segments vanish as the store's process inserts them, even between the listing and the look at one. */
  async measure(): Promise<void> {
    const names = await listSegments(this.#folder);
    const found = await Promise.allSettled(names.map((name) => stat(join(this.#folder, name))));
    this.#sealedBytes = found.reduce((sum, each) => sum + (each.status === "fulfilled" ? each.value.size : 0), 0);
  }
}
