// Pairs each output frame of a continuous backend with the input frame at the same position.
// Output that runs ahead of the input answers nothing. It shifts the pairing, until a burst of input makes up for it.
import { FRAME_MS } from "../../media/audio/format.ts";

const FIRST_CAPACITY = 16;
/** 82 s. Of a longer backlog the oldest times are lost, so it reads as this long. */
const MAX_CAPACITY = 4096;

export class Backlog {
  /** When each unanswered input frame was written: a ring whose size is a power of two. */
  #writtenMs = new Float64Array(FIRST_CAPACITY);
  /** Counts of input frames. */
  #answered = 0;
  #written = 0;
  #framesAhead = 0;
  #madeUpMs = 0;
  #lastWriteMs = NaN;

  /** The position of the input that `answer` last returned. */
  get positionMs(): number {
    return this.#answered * FRAME_MS;
  }

  /** One message that completes `frames` frames. A time of NaN keeps their place but gives no measurement. */
  write(frames: number, durationMs: number, writtenMs: number): void {
    for (let frame = 0; frame < frames; frame++) {
      if (this.#written - this.#answered === this.#writtenMs.length) this.#grow();
      this.#writtenMs[this.#written++ & (this.#writtenMs.length - 1)] = writtenMs;
    }
    if (this.#framesAhead > 0) this.#makeUp(durationMs - (writtenMs - this.#lastWriteMs));
    this.#lastWriteMs = writtenMs;
  }

  /** When the input for the next output frame was written; NaN if it has not been. */
  answer(): number {
    if (this.#answered === this.#written) {
      this.#framesAhead++;
      return NaN;
    }
    const capacity = this.#writtenMs.length;
    return this.#writtenMs[Math.max(this.#answered++, this.#written - capacity) & (capacity - 1)]!;
  }

  #makeUp(earlyMs: number): void {
    this.#madeUpMs = this.#madeUpMs + earlyMs > 0 ? this.#madeUpMs + earlyMs : 0;
    while (this.#madeUpMs > FRAME_MS / 2 && this.#framesAhead > 0 && this.#answered < this.#written) {
      this.#madeUpMs -= FRAME_MS;
      this.#framesAhead--;
      this.#answered++;
    }
    if (this.#framesAhead === 0) this.#madeUpMs = 0;
  }

  #grow(): void {
    const old = this.#writtenMs;
    if (old.length === MAX_CAPACITY) return;
    // With two copies side by side, every count finds its entry under the wider mask too.
    this.#writtenMs = new Float64Array(2 * old.length);
    this.#writtenMs.set(old);
    this.#writtenMs.set(old, old.length);
  }
}
