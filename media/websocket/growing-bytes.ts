// Bytes gathered from several reads or fragments, in time and memory proportional to what has arrived.
import { bytesOf, type Bytes } from "./frames.ts";

const NOTHING = bytesOf(Buffer.alloc(0));

export class GrowingBytes {
  bytes: Bytes = NOTHING;
  length = 0;

  /** Makes room for `count` more bytes, and returns where they go. */
  extend(count: number): number {
    const at = this.length;
    this.length += count;
    if (this.length > this.bytes.buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(this.length, 2 * this.bytes.buffer.length));
      this.bytes.buffer.copy(larger, 0, 0, at);
      this.bytes = bytesOf(larger);
    }
    return at;
  }

  append(from: Buffer, start: number, end: number): void {
    const at = this.extend(end - start);
    from.copy(this.bytes.buffer, at, start, end);
  }

  /** Lets go of the memory, so whoever still holds `bytes` may keep it. */
  clear(): void {
    this.bytes = NOTHING;
    this.length = 0;
  }
}
