// Keeps shadows that send a lot from taking the event loop: a rate that each may not exceed, and turns for reading.
import { MIB } from "../../media/units.ts";

/** Room for a reply of several minutes sent at once, and then for thirty times real time. */
const BYTES = { burst: 32 * MIB, perSecond: 2 * MIB };
const FRAMES = { burst: 20_000, perSecond: 2000 };

export class FloodLimit {
  #bytes = BYTES.burst;
  #frames = FRAMES.burst;

  /** False once the sender is flooding. */
  spend(bytes: number, frames: number): boolean {
    this.#bytes -= bytes;
    this.#frames -= frames;
    return this.#bytes >= 0 && this.#frames >= 0;
  }

  refill(elapsedMs: number): void {
    this.#bytes = Math.min(BYTES.burst, this.#bytes + (BYTES.perSecond * elapsedMs) / 1000);
    this.#frames = Math.min(FRAMES.burst, this.#frames + (FRAMES.perSecond * elapsedMs) / 1000);
  }
}

const JOBS_PER_TURN = 2;

/** Runs a few jobs on each turn of the loop, first come first served, with callers' frames in between. */
export class LoopTurns {
  readonly #waiting: (() => void)[] = [];
  #scheduled = false;

  later(job: () => void): void {
    this.#waiting.push(job);
    this.#schedule();
  }

  #schedule(): void {
    if (this.#scheduled || this.#waiting.length === 0) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      for (const job of this.#waiting.splice(0, JOBS_PER_TURN)) job();
      this.#schedule();
    });
  }
}
