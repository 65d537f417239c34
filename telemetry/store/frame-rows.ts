// Encodes frame runs as rows of the `frame_runs` table, in ClickHouse's RowBinary format. A row holds a whole run in
// arrays, so labels are written once a second and not once a frame.
import { FRAME_COLUMNS, type FrameRun, type LegLabels } from "../records.ts";

export const LABELS = [
  "route",
  "leg",
  "site",
  "region",
  "source",
  "engine",
  "transport",
  "step",
  "configHash",
] as const satisfies (keyof LegLabels)[];

export const FRAME_METRICS = [
  "uplink",
  "router",
  "frame",
  "late",
  "network",
  "queue",
  "inference",
  "encode",
  "unattributed",
] as const;
export type FrameMetric = (typeof FRAME_METRICS)[number];

/** The fields of a row, in the order they are written. */
export const FRAME_FIELDS = [
  "session",
  ...LABELS,
  "direction",
  "at",
  "ageMs",
  "offsetMs",
  "flags",
  ...FRAME_METRICS.map((metric) => `${metric}Ms`),
];

const OFFSET_POSITION = 0;
export const FLAGS_POSITION = 1;
/** Metrics are stored as Decimal(9, 2): hundredths of a millisecond, up to 2.7 hours. */
const TICKS_PER_MS = 100;
const MAX_TICKS = 999_999_999;
const MAX_LENGTH_BYTES = 5;
/** The direction, time and age that follow a row's labels. */
const HEAD_BYTES = 13;

/** Where each of `FRAME_METRICS` lies within a frame's values; absent if the direction does not have it. */
function positions(columns: readonly string[]): (number | undefined)[] {
  return FRAME_METRICS.map((metric) => (columns.includes(metric) ? columns.indexOf(metric) : undefined));
}
export const METRIC_POSITIONS = { in: positions(FRAME_COLUMNS.in), out: positions(FRAME_COLUMNS.out) };

function writeLength(bytes: Uint8Array, start: number, length: number): number {
  let at = start;
  let rest = length;
  for (; rest >= 0x80; rest >>>= 7) bytes[at++] = rest | 0x80;
  bytes[at++] = rest;
  return at;
}

/** Little-endian. V8 does not inline `DataView.setInt32` here, and the calls show in the store benchmark. */
function writeInt32(bytes: Uint8Array, at: number, value: number): void {
  const bits = value | 0;
  bytes[at] = bits;
  bytes[at + 1] = bits >> 8;
  bytes[at + 2] = bits >> 16;
  bytes[at + 3] = bits >> 24;
}

function encodeStrings(texts: string[]): Buffer {
  const bytes = Buffer.alloc(texts.reduce((size, text) => size + MAX_LENGTH_BYTES + Buffer.byteLength(text), 0));
  let at = 0;
  for (const text of texts) {
    at = writeLength(bytes, at, Buffer.byteLength(text));
    at += bytes.write(text, at);
  }
  return bytes.subarray(0, at);
}

export class FrameRows {
  readonly #bytes: Buffer;
  readonly #prefixes = new WeakMap<LegLabels, { session: string; bytes: Buffer }>();
  #length = 0;

  constructor(capacityBytes: number) {
    // Pages that are never written cost no memory.
    this.#bytes = Buffer.allocUnsafeSlow(capacityBytes);
  }

  /** False if there is no room for the run. */
  add(run: FrameRun): boolean {
    const { count, values, direction } = run;
    const stride = FRAME_COLUMNS[direction].length;
    const prefix = this.#prefix(run);
    const bytes = this.#bytes;
    const mostBytes = prefix.length + FRAME_FIELDS.length * MAX_LENGTH_BYTES + count * stride * 5;
    if (this.#length + mostBytes > bytes.length) return false;

    bytes.set(prefix, this.#length);
    let at = this.#length + prefix.length;
    bytes[at] = direction === "in" ? 1 : 2;
    const wallMs = Math.round(run.at);
    writeInt32(bytes, at + 1, wallMs % 2 ** 32);
    writeInt32(bytes, at + 5, wallMs / 2 ** 32);
    writeInt32(bytes, at + 9, Math.max(0, Math.round(run.ageMs)));

    const end = count * stride;
    at = writeLength(bytes, at + HEAD_BYTES, count);
    for (let index = OFFSET_POSITION; index < end; index += stride, at += 4)
      writeInt32(bytes, at, Math.round(values[index]!));
    at = writeLength(bytes, at, count);
    for (let index = FLAGS_POSITION; index < end; index += stride) bytes[at++] = values[index]!;
    for (const position of METRIC_POSITIONS[direction]) at = this.#metric(at, run, position, stride);
    this.#length = at;
    return true;
  }

  /** A copy of the rows added since the last call. */
  take(): Uint8Array {
    const rows = new Uint8Array(this.#bytes.subarray(0, this.#length));
    this.#length = 0;
    return rows;
  }

  /** A metric that no frame of the run has is an empty array; otherwise each absent value is a NULL. */
  #metric(start: number, { count, values }: FrameRun, position: number | undefined, stride: number): number {
    const bytes = this.#bytes;
    if (position === undefined) return writeLength(bytes, start, 0);
    let at = writeLength(bytes, start, count);
    let present = false;
    for (let index = position, end = count * stride; index < end; index += stride) {
      const valueMs = values[index]!;
      if (Number.isNaN(valueMs)) {
        bytes[at++] = 1;
        continue;
      }
      // Anything above 0 stays above 0, so that a frame that was only just late still counts as late.
      const ticks = Math.floor(valueMs * TICKS_PER_MS + 0.5) || (valueMs > 0 ? 1 : 0);
      bytes[at] = 0;
      writeInt32(bytes, at + 1, ticks > MAX_TICKS ? MAX_TICKS : ticks < -MAX_TICKS ? -MAX_TICKS : ticks);
      at += 5;
      present = true;
    }
    return present ? at : writeLength(bytes, start, 0);
  }

  #prefix({ session, labels }: FrameRun): Buffer {
    const known = this.#prefixes.get(labels);
    if (known?.session === session) return known.bytes;
    const bytes = encodeStrings([session, ...LABELS.map((label) => labels[label])]);
    this.#prefixes.set(labels, { session, bytes });
    return bytes;
  }
}

/** Reads back as much of each row as it takes to leave some out. */
export function splitRows(rows: Uint8Array): { session: string; frames: number; bytes: Uint8Array }[] {
  const bytes = Buffer.from(rows.buffer, rows.byteOffset, rows.length);
  let at = 0;
  function readLength(): number {
    let length = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = bytes[at++]!;
      length |= (byte & 0x7f) << shift;
      if (!(byte & 0x80)) return length;
    }
  }
  function skip(itemBytes: number): number {
    const length = readLength();
    at += length * itemBytes;
    return length;
  }
  const found = [];
  while (at < bytes.length) {
    const start = at;
    const length = skip(1);
    const session = bytes.toString("utf8", at - length, at);
    for (const _ of LABELS) skip(1);
    at += HEAD_BYTES;
    const frames = skip(4);
    skip(1);
    for (const _ of FRAME_METRICS) for (let left = readLength(); left > 0; left--) at += bytes[at] ? 1 : 5;
    found.push({ session, frames, bytes: bytes.subarray(start, at) });
  }
  return found;
}
