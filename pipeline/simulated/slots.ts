// A resource that serves a fixed number of jobs at once, in order of arrival: a batch, or a service's workers.

export class Slots {
  /** When each slot is next free. Jobs are equally long, so the slots come free in turn. */
  readonly #freeAtMs: Float64Array;
  #next = 0;

  constructor(count: number) {
    this.#freeAtMs = new Float64Array(count).fill(-Infinity);
  }

  /** Books a job and returns its wait. One that would wait over `maxWaitMs` waits that long, and books nothing. */
  take(nowMs: number, jobMs: number, maxWaitMs: number): number {
    const waitMs = Math.max(0, this.#freeAtMs[this.#next]! - nowMs);
    if (waitMs > maxWaitMs) return maxWaitMs;
    this.#freeAtMs[this.#next] = nowMs + waitMs + jobMs;
    this.#next = (this.#next + 1) % this.#freeAtMs.length;
    return waitMs;
  }
}
