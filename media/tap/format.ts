// The tap's wire format, which docs/tap-format.md describes: batches of timed records, one batch to a message.
import type { AudioFormat } from "../audio/format.ts";

export const SUBPROTOCOL = "understudy-tap.v1";
export const MAX_BATCH_BYTES = 1 << 20;

export const RECORD = { start: 1, callerAudio: 2, agentAudio: 3, event: 4, end: 5, abandon: 6 } as const;

/** A batch opens with the time at which it was sent. */
export const BATCH_HEADER_BYTES = 8;
/** The record's type, call, time and length. */
export const RECORD_HEADER_BYTES = 17;

export interface TapRecord {
  type: number;
  /** The sender's number for the call, on this connection. */
  call: number;
  /** By the sender's monotonic clock. */
  atMs: number;
  payload: Buffer;
}

export interface CallStart {
  /** Of the caller's audio, and of the agent's unless `agentFormat` is given. */
  format: AudioFormat;
  agentFormat?: AudioFormat;
  /** `region`, `source`, `callId`, `samplingKey`, and any that a shadow's `include` and `exclude` name. */
  attributes?: Record<string, string | number | boolean | null | undefined>;
  /** What the shadow is set up with, under its own `session` from the config. */
  instructions?: string;
  tools?: { name: string; description?: string; parameters?: object }[];
}

export type CallEvent =
  /** The agent's unplayed audio was thrown away. */
  | { kind: "interrupted" }
  /** All of a reply's audio has been handed over. */
  | { kind: "reply_done" }
  /** `arguments` is JSON text. */
  | { kind: "tool_call"; callId: string; name: string; arguments: string }
  | { kind: "tool_result"; callId: string; output: string };

/** What Understudy sends, as text, when it wants no more of a call. */
export interface StopNotice {
  stop: number;
  reason: string;
}

/** Returns where the record ends. */
export function writeRecord(
  batch: Buffer,
  at: number,
  type: number,
  call: number,
  atMs: number,
  payload: Uint8Array,
): number {
  batch[at] = type;
  batch.writeUInt32LE(call, at + 1);
  batch.writeDoubleLE(atMs, at + 5);
  batch.writeUInt32LE(payload.length, at + 13);
  batch.set(payload, at + RECORD_HEADER_BYTES);
  return at + RECORD_HEADER_BYTES + payload.length;
}

/** Absent unless the whole batch is well formed. Payloads are views of it. */
export function readBatch(batch: Buffer): { sentMs: number; records: TapRecord[] } | undefined {
  const sentMs = batch.length >= BATCH_HEADER_BYTES ? batch.readDoubleLE(0) : NaN;
  if (!Number.isFinite(sentMs)) return undefined;
  const records: TapRecord[] = [];
  for (let at = BATCH_HEADER_BYTES; at < batch.length;) {
    const start = at + RECORD_HEADER_BYTES;
    if (start > batch.length) return undefined;
    const end = start + batch.readUInt32LE(at + 13);
    const atMs = batch.readDoubleLE(at + 5);
    if (end > batch.length || !Number.isFinite(atMs) || atMs > sentMs) return undefined;
    records.push({ type: batch[at]!, call: batch.readUInt32LE(at + 1), atMs, payload: batch.subarray(start, end) });
    at = end;
  }
  return { sentMs, records };
}
