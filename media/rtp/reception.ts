// Loss and jitter of one received RTP stream, as RFC 3550 defines them.
import { sequenceDistance, type RtpAudio } from "./packet.ts";
import type { ReportBlock } from "./rtcp.ts";

const JITTER_GAIN = 1 / 16;

export class Reception {
  received = 0;
  readonly #ticksPerMs: number;
  /** Sequence numbers, counted on past each wrap. */
  #lowest = 0;
  #highest = 0;
  #lastTimestamp = 0;
  #lastArrivalMs = 0;
  #jitterMs = 0;
  #reported = { expected: 0, lost: 0 };

  constructor(ticksPerMs: number) {
    this.#ticksPerMs = ticksPerMs;
  }

  get lost(): number {
    return Math.max(0, this.#expected - this.received);
  }

  get jitterMs(): number | undefined {
    return this.received > 1 ? this.#jitterMs : undefined;
  }

  get #expected(): number {
    return this.received === 0 ? 0 : this.#highest - this.#lowest + 1;
  }

  add({ sequence, timestamp }: RtpAudio, nowMs: number): void {
    if (this.received++ === 0) this.#lowest = this.#highest = sequence;
    else {
      const extended = this.#highest + sequenceDistance(sequence, this.#highest);
      this.#lowest = Math.min(this.#lowest, extended);
      this.#highest = Math.max(this.#highest, extended);
      const changeMs = nowMs - this.#lastArrivalMs - ((timestamp - this.#lastTimestamp) | 0) / this.#ticksPerMs;
      this.#jitterMs += (Math.abs(changeMs) - this.#jitterMs) * JITTER_GAIN;
    }
    this.#lastTimestamp = timestamp;
    this.#lastArrivalMs = nowMs;
  }

  /** The figures for a receiver report. Each call starts a new interval for `fractionLost`. */
  report(): Pick<ReportBlock, "fractionLost" | "packetsLost" | "highestSequence" | "jitter"> {
    const expected = this.#expected - this.#reported.expected;
    const lost = this.lost - this.#reported.lost;
    this.#reported = { expected: this.#expected, lost: this.lost };
    return {
      fractionLost: lost > 0 ? Math.min(255, Math.floor((256 * lost) / expected)) : 0,
      packetsLost: Math.min(this.lost, 0x7f_ffff),
      highestSequence: this.#highest,
      jitter: Math.round(this.#jitterMs * this.#ticksPerMs),
    };
  }
}
