// Watches the worker's own event loop, so that the router's stalls are not blamed on a backend.
import type { Clock, Timer } from "../../media/clock.ts";

const PERIOD_MS = 20;
/** Timers fire this late on an idle loop, because the kernel's poll timeout counts whole milliseconds. */
const TIMER_SLACK_MS = 2;
/** A stall longer than this could by itself make a frame late. */
const STALL_MS = 20;

export interface LoopHandler {
  /** Called about every 20 ms, after `stalled`. Beats that a stall missed are not made up. */
  beat(nowMs: number): void;
  stalled(fromMs: number, toMs: number): void;
}

export class LoopWatch {
  readonly #clock: Clock;
  readonly #handler: LoopHandler;
  #timer: Timer;
  #dueMs: number;
  #checkedMs = -Infinity;
  #lastLagMs = 0;
  readonly #lagsMs: number[] = [];

  constructor(clock: Clock, handler: LoopHandler) {
    this.#clock = clock;
    this.#handler = handler;
    this.#dueMs = clock.now() + PERIOD_MS;
    this.#timer = clock.at(this.#dueMs, this.#check);
  }

  /** How long something read now may have waited for the loop. */
  lagMs(nowMs: number): number {
    // After a stall the loop runs its timers first, and only then the reads that waited through it.
    const waitedMs = nowMs - this.#checkedMs < TIMER_SLACK_MS ? this.#lastLagMs : 0;
    return Math.max(waitedMs, nowMs - this.#dueMs - TIMER_SLACK_MS);
  }

  /** The lag of each beat since this was last called. */
  takeLagsMs(): number[] {
    return this.#lagsMs.splice(0);
  }

  close(): void {
    this.#timer.cancel();
  }

  readonly #check = (dueMs: number): void => {
    const nowMs = this.#clock.now();
    this.#checkedMs = nowMs;
    this.#lastLagMs = Math.max(0, nowMs - dueMs - TIMER_SLACK_MS);
    this.#lagsMs.push(this.#lastLagMs);
    this.#dueMs = nowMs + PERIOD_MS;
    this.#timer = this.#clock.at(this.#dueMs, this.#check);
    // The stall may have begun at any time since the check before.
    if (this.#lastLagMs > STALL_MS) this.#handler.stalled(dueMs - PERIOD_MS, nowMs);
    this.#handler.beat(nowMs);
  };
}
