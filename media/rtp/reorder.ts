// Puts one RTP stream back in order. A packet that is already in order is never delayed.
import { sequenceDistance, type RtpAudio } from "./packet.ts";

/** How long a packet waits for a missing one before it. */
const WAIT_MS = 50;
const MAX_HELD = 16;
/** A packet further behind than this is no straggler: the sender has started counting afresh. */
const MAX_MISORDER = 100;

export class Reorderer {
  readonly #deliver: (packet: RtpAudio, afterLoss: boolean) => void;
  readonly #held: { packet: RtpAudio; arrivedMs: number }[] = [];
  #next: number | undefined;

  constructor(deliver: (packet: RtpAudio, afterLoss: boolean) => void) {
    this.#deliver = deliver;
  }

  /** Duplicates and packets that come too late are dropped. The packet may be kept, so its bytes must not be reused. */
  push(packet: RtpAudio, nowMs: number): void {
    const ahead = sequenceDistance(packet.sequence, this.#next ?? packet.sequence);
    if (ahead === 0) this.#release(packet, false);
    else if (ahead > 0) this.#hold(packet, nowMs);
    else if (ahead < -MAX_MISORDER) {
      this.tick(Infinity);
      this.#release(packet, false);
    }
    this.tick(nowMs);
  }

  /** Releases the packets that have waited long enough. */
  tick(nowMs: number): void {
    const held = this.#held;
    while (held[0]) {
      const inOrder = held[0].packet.sequence === this.#next;
      if (!inOrder && held.length <= MAX_HELD && nowMs - held[0].arrivedMs < WAIT_MS) return;
      this.#release(held.shift()!.packet, !inOrder);
    }
  }

  #hold(packet: RtpAudio, arrivedMs: number): void {
    const before = this.#held.findLastIndex((other) => sequenceDistance(packet.sequence, other.packet.sequence) >= 0);
    if (this.#held[before]?.packet.sequence !== packet.sequence)
      this.#held.splice(before + 1, 0, { packet, arrivedMs });
  }

  #release(packet: RtpAudio, afterLoss: boolean): void {
    this.#next = (packet.sequence + 1) & 0xffff;
    this.#deliver(packet, afterLoss);
  }
}
