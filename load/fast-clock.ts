// A clock that runs a number of times as fast as another, so that a long call takes a short time.
import { Clock, type Timer } from "../media/clock.ts";

export class FastClock extends Clock {
  readonly #base: Clock;
  readonly #speed: number;
  #armed: { dueMs: number; timer: Timer } | undefined;
  #running = false;

  constructor(base: Clock, speed: number) {
    super();
    this.#base = base;
    this.#speed = speed;
  }

  now(): number {
    return this.#base.now() * this.#speed;
  }

  protected rearm(): void {
    if (this.#running) return;
    const dueMs = this.nextDueMs();
    if (dueMs === this.#armed?.dueMs) return;
    this.#armed?.timer.cancel();
    this.#armed = dueMs === undefined ? undefined : { dueMs, timer: this.#base.at(dueMs / this.#speed, this.#runDue) };
  }

  readonly #runDue = (): void => {
    const untilMs = this.#armed!.dueMs;
    this.#running = true;
    while ((this.nextDueMs() ?? Infinity) <= untilMs) this.runNext();
    this.#running = false;
    this.#armed = undefined;
    this.rearm();
  };
}
