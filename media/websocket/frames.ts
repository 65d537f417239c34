// The WebSocket frame format (RFC 6455 section 5): its constants, masking, and writing a frame.
import { randomFillSync } from "node:crypto";

export const OPCODE = { continuation: 0, text: 1, binary: 2, close: 8, ping: 9, pong: 10 } as const;

export const CLOSE_CODE = {
  normal: 1000,
  goingAway: 1001,
  protocolError: 1002,
  /** Never sent: stands for a close frame that had no code. */
  noStatus: 1005,
  /** Never sent: stands for a connection that ended without a close frame. */
  abnormal: 1006,
  policy: 1008,
  tooBig: 1009,
} as const;

export function isCleanClose(code: number): boolean {
  return code === CLOSE_CODE.normal || code === CLOSE_CODE.noStatus;
}

export const MAX_HEADER_BYTES = 14;

/** One whole frame, as offsets into the buffer that it was found in. */
export interface Frame {
  opcode: number;
  final: boolean;
  masked: boolean;
  start: number;
  /** A masked frame has its key in the four bytes before this. */
  payloadStart: number;
  end: number;
}

export function isControl(opcode: number): boolean {
  return opcode >= OPCODE.close;
}

/** A buffer with a view for unaligned 32-bit access, which masks four times as fast as bytes do. */
export interface Bytes {
  readonly buffer: Buffer;
  readonly view: DataView;
}

export function bytesOf(buffer: Buffer): Bytes {
  return { buffer, view: new DataView(buffer.buffer, buffer.byteOffset, buffer.length) };
}

function applyMask(key: number, from: Bytes, start: number, length: number, to: Bytes, at: number): void {
  const source = from.view;
  const target = to.view;
  let index = 0;
  for (; index + 4 <= length; index += 4) target.setInt32(at + index, source.getInt32(start + index, true) ^ key, true);
  for (; index < length; index++)
    target.setUint8(at + index, source.getUint8(start + index) ^ (key >> (8 * (index & 3))));
}

/** Copies a frame's payload out, unmasked. The frame is left as it was, since it may still be queued for a peer. */
export function copyPayload(from: Bytes, frame: Frame, to: Bytes, at: number): void {
  const { payloadStart, end } = frame;
  if (frame.masked)
    applyMask(from.view.getInt32(payloadStart - 4, true), from, payloadStart, end - payloadStart, to, at);
  else from.buffer.copy(to.buffer, at, payloadStart, end);
}

export function payloadOf(from: Bytes, frame: Frame): Buffer {
  const payload = bytesOf(Buffer.allocUnsafe(frame.end - frame.payloadStart));
  copyPayload(from, frame, payload, 0);
  return payload.buffer;
}

const maskKeys = new Int32Array(1024);
let maskKeysLeft = 0;

function nextMaskKey(): number {
  if (maskKeysLeft === 0) maskKeysLeft = randomFillSync(maskKeys).length;
  return maskKeys[--maskKeysLeft]!;
}

/**
 * Makes a final frame, in place, of the payload that lies from `MAX_HEADER_BYTES` to `end`, and returns where the
 * frame starts. A client's frames must be masked.
 */
export function frameInPlace(bytes: Bytes, end: number, opcode: number, masked: boolean): number {
  const { view } = bytes;
  const length = end - MAX_HEADER_BYTES;
  let start = MAX_HEADER_BYTES;
  if (masked) {
    const key = nextMaskKey();
    view.setInt32((start -= 4), key, true);
    applyMask(key, bytes, MAX_HEADER_BYTES, length, bytes, MAX_HEADER_BYTES);
  }
  if (length > 0xffff) view.setBigUint64((start -= 8), BigInt(length));
  else if (length > 125) view.setUint16((start -= 2), length);
  view.setUint8(--start, (masked ? 0x80 : 0) | (length > 0xffff ? 127 : Math.min(length, 126)));
  view.setUint8(--start, 0x80 | opcode);
  return start;
}

export function encodeFrame(opcode: number, payload: Uint8Array, masked: boolean): Buffer {
  const frame = Buffer.allocUnsafe(MAX_HEADER_BYTES + payload.length);
  frame.set(payload, MAX_HEADER_BYTES);
  return frame.subarray(frameInPlace(bytesOf(frame), frame.length, opcode, masked));
}

export function encodeClose(code: number, reason: string, masked: boolean): Buffer {
  return encodeFrame(OPCODE.close, Buffer.concat([Buffer.of(code >> 8, code & 0xff), Buffer.from(reason)]), masked);
}

export function closeCodeOf(from: Bytes, frame: Frame): number {
  const payload = payloadOf(from, frame);
  return payload.length < 2 ? CLOSE_CODE.noStatus : payload.readUInt16BE(0);
}
