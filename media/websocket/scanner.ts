// Finds whole frames in a byte stream by their headers alone, and checks the framing rules. Handing over only whole
// frames keeps a relay's output always between frames, where a ping or a close of its own may go in.
import { CLOSE_CODE, isControl, OPCODE, type Bytes, type Frame } from "./frames.ts";
import { GrowingBytes } from "./growing-bytes.ts";

export interface FrameHandler {
  /** The first `count` of `frames` lie one after another in `bytes`. Both are reused once this returns. */
  frames(bytes: Bytes, frames: readonly Frame[], count: number): void;
  /** Called at most once, after the frames that came before the fault. Nothing follows it. */
  fault(code: number, reason: string): void;
}

/** Shared by all scanners, since a scan finishes before the next begins. */
const found: Frame[] = [];

export class FrameScanner {
  readonly #masked: boolean;
  readonly #maxMessageBytes: number;
  readonly #handler: FrameHandler;
  /** The start of a frame whose end has not arrived. */
  readonly #partial = new GrowingBytes();
  /** The size that `#partial` must reach before it is worth scanning again; 0 when there is none. */
  #neededBytes = 0;
  /** The size so far of a fragmented message. */
  #fragmentedBytes: number | undefined;
  #failed = false;

  /** `masked` says that the stream comes from a client. */
  constructor(masked: boolean, maxMessageBytes: number, handler: FrameHandler) {
    this.#masked = masked;
    this.#maxMessageBytes = maxMessageBytes;
    this.#handler = handler;
  }

  push(bytes: Bytes, length: number): void {
    const partial = this.#partial;
    let offset = 0;
    while (this.#neededBytes > 0 && !this.#failed) {
      const taken = Math.min(this.#neededBytes - partial.length, length - offset);
      partial.append(bytes.buffer, offset, (offset += taken));
      if (partial.length < this.#neededBytes) return;
      if (this.#scan(partial.bytes, 0, partial.length) > 0) partial.clear();
    }
    if (this.#failed) return;
    offset = this.#scan(bytes, offset, length);
    if (this.#neededBytes > 0) partial.append(bytes.buffer, offset, length);
  }

  /** Hands over the whole frames from `start`, and returns where the rest begins. */
  #scan(bytes: Bytes, start: number, end: number): number {
    const { view } = bytes;
    let count = 0;
    let broken: string | undefined;
    let tooBig = false;
    this.#neededBytes = 0;
    while (start < end) {
      if (!this.#has(2, end - start)) break;
      const first = view.getUint8(start);
      const second = view.getUint8(start + 1);
      if ((broken = this.#brokenRule(first, second))) break;

      let length = second & 0x7f;
      const headerBytes = (length === 127 ? 10 : length === 126 ? 4 : 2) + (this.#masked ? 4 : 0);
      if (!this.#has(headerBytes, end - start)) break;
      if (length === 126) length = view.getUint16(start + 2);
      else if (length === 127) length = Number(view.getBigUint64(start + 2));

      const opcode = first & 0x0f;
      const messageBytes = (this.#fragmentedBytes ?? 0) + length;
      if ((tooBig = !isControl(opcode) && messageBytes > this.#maxMessageBytes)) break;
      if (!this.#has(headerBytes + length, end - start)) break;

      const frame = (found[count++] ??= { opcode, final: true, masked: false, start, payloadStart: start, end });
      frame.opcode = opcode;
      frame.final = first >= 0x80;
      frame.masked = this.#masked;
      frame.start = start;
      frame.payloadStart = start + headerBytes;
      frame.end = start += headerBytes + length;
      if (!isControl(opcode)) this.#fragmentedBytes = frame.final ? undefined : messageBytes;
    }
    if (count > 0) this.#handler.frames(bytes, found, count);
    if (broken) this.#fail(CLOSE_CODE.protocolError, broken);
    if (tooBig) this.#fail(CLOSE_CODE.tooBig, `a message may hold at most ${this.#maxMessageBytes} bytes`);
    return start;
  }

  #has(neededBytes: number, availableBytes: number): boolean {
    if (neededBytes > availableBytes) this.#neededBytes = neededBytes;
    return neededBytes <= availableBytes;
  }

  #brokenRule(first: number, second: number): string | undefined {
    const opcode = first & 0x0f;
    if (first & 0x70) return "a frame has a reserved bit set, but no extension was negotiated";
    if (second >= 0x80 !== this.#masked) return "a client must mask its frames, and a server must not";
    if ((opcode & 7) > 2) return "a frame has an unknown opcode";
    if (isControl(opcode)) {
      return first < 0x80 || (second & 0x7f) > 125 ? "a control frame is fragmented or over 125 bytes" : undefined;
    }
    const continues = opcode === OPCODE.continuation;
    return continues === (this.#fragmentedBytes === undefined) ? "a message's fragments are out of order" : undefined;
  }

  #fail(code: number, reason: string): void {
    this.#failed = true;
    this.#partial.clear();
    this.#handler.fault(code, reason);
  }
}
