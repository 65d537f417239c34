// Monotonic time, and timers on absolute deadlines so that pacing never drifts.
// A process has one system clock with one underlying timer; tests drive a virtual one.

export interface Timer {
  cancel(): void;
}

interface Deadline {
  dueMs: number;
  /** Keeps deadlines that fall together in the order they were set. */
  order: number;
  periodMs: number | undefined;
  run: ((dueMs: number) => void) | undefined;
}

const before = (a: Deadline, b: Deadline): boolean => a.dueMs < b.dueMs || (a.dueMs === b.dueMs && a.order < b.order);

export abstract class Clock {
  /** A binary heap. A cancelled deadline lets go of its callback and leaves when it reaches the top. */
  readonly #heap: Deadline[] = [];
  #order = 0;

  /** Milliseconds from an arbitrary origin. */
  abstract now(): number;

  /** Called when the earliest deadline may have changed. */
  protected abstract rearm(): void;

  at(dueMs: number, run: (dueMs: number) => void): Timer {
    return this.#set({ dueMs, order: 0, periodMs: undefined, run });
  }

  after(delayMs: number, run: (dueMs: number) => void): Timer {
    return this.at(this.now() + delayMs, run);
  }

  /** After a stall every missed period still runs, each with the time at which it was due. */
  every(periodMs: number, run: (dueMs: number) => void, firstDueMs: number = this.now() + periodMs): Timer {
    return this.#set({ dueMs: firstDueMs, order: 0, periodMs, run });
  }

  protected nextDueMs(): number | undefined {
    while (this.#heap[0] && !this.#heap[0].run) this.#pop();
    return this.#heap[0]?.dueMs;
  }

  /** Runs the deadline that `nextDueMs` has just found. */
  protected runNext(): void {
    const deadline = this.#pop();
    const { dueMs, periodMs, run } = deadline;
    if (periodMs !== undefined) {
      deadline.dueMs += periodMs;
      this.#push(deadline);
    }
    run!(dueMs);
  }

  #set(deadline: Deadline): Timer {
    this.#push(deadline);
    this.rearm();
    return {
      cancel: () => {
        deadline.run = undefined;
        this.rearm();
      },
    };
  }

  #push(deadline: Deadline): void {
    const heap = this.#heap;
    deadline.order = this.#order++;
    let index = heap.length;
    while (index > 0 && before(deadline, heap[(index - 1) >> 1]!)) {
      heap[index] = heap[(index - 1) >> 1]!;
      index = (index - 1) >> 1;
    }
    heap[index] = deadline;
  }

  #pop(): Deadline {
    const heap = this.#heap;
    const top = heap[0]!;
    const last = heap.pop()!;
    if (last === top) return top;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && before(heap[child + 1]!, heap[child]!)) child++;
      if (!before(heap[child]!, last)) break;
      heap[index] = heap[child]!;
      index = child;
    }
    heap[index] = last;
    return top;
  }
}

/** The longest delay that `setTimeout` accepts. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

class SystemClock extends Clock {
  #timeout: NodeJS.Timeout | undefined;
  #armedForMs: number | undefined;
  #running = false;

  now(): number {
    return performance.now();
  }

  protected rearm(): void {
    if (this.#running) return;
    const dueMs = this.nextDueMs();
    if (dueMs === this.#armedForMs) return;
    clearTimeout(this.#timeout);
    this.#armedForMs = dueMs;
    if (dueMs === undefined) return;
    this.#timeout = setTimeout(this.#runDue, Math.min(Math.max(1, Math.ceil(dueMs - this.now())), MAX_TIMEOUT_MS));
  }

  readonly #runDue = (): void => {
    const nowMs = this.now();
    this.#running = true;
    try {
      while ((this.nextDueMs() ?? Infinity) <= nowMs) this.runNext();
    } finally {
      this.#running = false;
      this.#armedForMs = undefined;
      this.rearm();
    }
  };
}

export const systemClock: Clock = new SystemClock();

/** Time that moves only when told to, so that hours pass in seconds. */
export class VirtualClock extends Clock {
  #nowMs = 0;

  now(): number {
    return this.#nowMs;
  }

  advance(byMs: number): void {
    const untilMs = this.#nowMs + byMs;
    for (let dueMs = this.nextDueMs(); dueMs !== undefined && dueMs <= untilMs; dueMs = this.nextDueMs()) {
      this.#nowMs = Math.max(this.#nowMs, dueMs);
      this.runNext();
    }
    this.#nowMs = untilMs;
  }

  protected rearm(): void {}
}
