// Maps another machine's monotonic clock onto ours. Both directions of a call go through the same mapping, so its
// error cancels in a reply's wait, as long as it barely changes during one.

/** Twenty times the drift of a poor clock, and 2 ms in a wait of one second. */
const MAX_SLEW = 0.002;
/** If batches come this much earlier than expected, the first was held up, and is no guide. */
const MAX_EARLY_MS = 1000;

export class SenderClock {
  #offsetMs: number | undefined;
  #arrivedMs = 0;

  /** What to add to the sender's times. It creeps toward the median transit of the batches. */
  offsetMs(sentMs: number, arrivedMs: number): number {
    const transitMs = arrivedMs - sentMs;
    const offsetMs = Math.min(this.#offsetMs ?? transitMs, transitMs + MAX_EARLY_MS);
    const stepMs = MAX_SLEW * (arrivedMs - this.#arrivedMs);
    this.#arrivedMs = arrivedMs;
    return (this.#offsetMs = offsetMs + Math.max(-stepMs, Math.min(stepMs, transitMs - offsetMs)));
  }
}
