// The `unsaved` fault: one slow writer stands between the calls and the application, so their state piles up unsaved.
import type { Clock, Timer } from "../media/clock.ts";
import type { App } from "./app/call.ts";
import type { FaultSet } from "./faults.ts";

/** Beyond this, a state is saved at once. */
const MAX_BACKLOG = 100_000;

export class SaveBacklog {
  readonly #faults: FaultSet;
  readonly #clock: Clock;
  readonly #waiting: (() => void)[] = [];
  #timer: Timer | undefined;

  constructor(faults: FaultSet, clock: Clock) {
    this.#faults = faults;
    this.#clock = clock;
  }

  get length(): number {
    return this.#waiting.length;
  }

  /** Puts the backlog in front of the application's saves. */
  delay(app: App): void {
    const open = app.open.bind(app);
    app.open = (...given) => {
      const call = open(...given);
      const save = call.save.bind(call);
      call.save = (state) => this.#add(() => save(state));
      return call;
    };
  }

  close(): void {
    this.#timer?.cancel();
  }

  #add(save: () => void): void {
    if (this.#faults.saveTimeMs() === 0 || this.length >= MAX_BACKLOG) return save();
    if (this.#waiting.push(save) === 1) this.#writeNext();
  }

  #writeNext(): void {
    this.#timer = this.#clock.after(this.#faults.saveTimeMs(), () => {
      this.#waiting.shift()!();
      if (this.length > 0) this.#writeNext();
    });
  }
}
