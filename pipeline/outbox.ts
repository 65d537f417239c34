// A call's output, in order. Each frame waits out its simulated compute time here, and is timed as it leaves.
import type { Clock, Timer } from "../media/clock.ts";
import type { SimulatedCost } from "./engine.ts";
import type { TimingLog } from "./timing.ts";

interface HeldFrame {
  dueMs: number;
  audio: Buffer;
  /** When its input was there to be played. */
  sinceMs: number;
  inferenceMs: number;
  simulatedEncodeMs: number;
}

export class Outbox {
  readonly #clock: Clock;
  readonly #send: (audio: Buffer) => void;
  readonly #timing: TimingLog | undefined;
  readonly #held: (HeldFrame | (() => void))[] = [];
  #timer: Timer | undefined;

  constructor(clock: Clock, send: (audio: Buffer) => void, timing: TimingLog | undefined) {
    this.#clock = clock;
    this.#send = send;
    this.#timing = timing;
  }

  /** `stepMs` is the time that the step really took. */
  frame(audio: Buffer, sinceMs: number, stepMs: number, cost: SimulatedCost | undefined): void {
    const inferenceMs = stepMs + (cost?.inferenceMs ?? 0);
    const simulatedEncodeMs = cost?.encodeMs ?? 0;
    const dueMs = sinceMs + (cost?.queueMs ?? 0) + inferenceMs + simulatedEncodeMs;
    this.#held.push({ dueMs, audio, sinceMs, inferenceMs, simulatedEncodeMs });
    if (!this.#timer) this.#release();
  }

  /** Runs once the frames before it have left. */
  after(run: () => void): void {
    if (this.#held.length === 0) run();
    else this.#held.push(run);
  }

  close(): void {
    this.#timer?.cancel();
    this.#held.length = 0;
  }

  readonly #release = (): void => {
    this.#timer = undefined;
    for (let next = this.#held[0]; next; next = this.#held[0]) {
      const nowMs = this.#clock.now();
      if (typeof next !== "function" && next.dueMs > nowMs) {
        this.#timer = this.#clock.at(next.dueMs, this.#release);
        return;
      }
      this.#held.shift();
      if (typeof next === "function") next();
      else this.#deliver(next, nowMs);
    }
  };

  /** Every wait that is neither the step nor the encoding, a late timer included, counts as `queue`. */
  #deliver({ audio, sinceMs, inferenceMs, simulatedEncodeMs }: HeldFrame, nowMs: number): void {
    this.#send(audio);
    const queueMs = Math.max(0, nowMs - sinceMs - inferenceMs - simulatedEncodeMs);
    this.#timing?.frame(queueMs, inferenceMs, simulatedEncodeMs + this.#clock.now() - nowMs);
  }
}
