// How late the caller's audio arrives, against the earliest that it has ever been.

/** The baseline creeps up at 500 ppm, faster than any sound card's clock drifts. */
const DRIFT = 500e-6;
/** A longer gap is either a stall, which a burst makes up for, or a caller who stopped sending. */
const GAP_MS = 200;

export class Uplink {
  /** Arrival time less media position: for the latest message, and at its lowest. */
  #offsetMs = NaN;
  #baselineMs = Infinity;
  #arrivedMs = NaN;
  #durationMs = NaN;
  #runningAhead = false;
  #afterGap = false;

  /** `endMs` is the media position of the message's end. NaN for the first message after a gap, which may be either kind. */
  measure(endMs: number, durationMs: number, arrivedMs: number): number {
    const offsetMs = arrivedMs - endMs;
    const sinceMs = arrivedMs - this.#arrivedMs;
    const gap = offsetMs - this.#offsetMs > GAP_MS;
    const paced = sinceMs >= this.#durationMs / 2;
    let baselineMs = this.#baselineMs + (sinceMs > 0 ? sinceMs * DRIFT : 0);

    if (this.#afterGap && paced) {
      // The burst is over, or never came. Time that was not made up was a pause.
      if (offsetMs - baselineMs > GAP_MS) baselineMs = offsetMs;
      this.#afterGap = false;
    }
    // A caller who uploads faster than real time has no schedule to be late for.
    if (gap && this.#runningAhead) baselineMs = offsetMs;
    else if (gap) this.#afterGap = true;

    this.#runningAhead = !paced && offsetMs < baselineMs - durationMs / 2;
    this.#baselineMs = Math.min(baselineMs, offsetMs);
    this.#offsetMs = offsetMs;
    this.#arrivedMs = arrivedMs;
    this.#durationMs = durationMs;
    return gap ? NaN : offsetMs - this.#baselineMs;
  }
}
