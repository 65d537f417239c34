// The media loop of one call: frames from the jitter buffer, through the engine, to the outbox. Nothing on this path
// waits for anything but the caller's audio.
import { FRAME_MS, silence } from "../media/audio/format.ts";
import type { Clock, Timer } from "../media/clock.ts";
import type { EngineCall } from "./engine.ts";
import { JitterBuffer } from "./jitter.ts";
import type { Outbox } from "./outbox.ts";
import type { Succession } from "./succession.ts";

interface LoopParts {
  clock: Clock;
  engines: Succession;
  outbox: Outbox;
  /** A backlog of input has been played. */
  drained(): void;
}

export class MediaLoop {
  /** Where the next frame lies on the call's timeline. */
  positionMs: number;
  muted = false;
  readonly #parts: LoopParts;
  readonly #jitter: JitterBuffer;
  readonly #silentInput: Buffer;
  /** Absent for a turn-based call, which sends nothing between replies. */
  readonly #silentOutput: Buffer | undefined;
  #speaking = false;
  #timer: Timer | undefined;
  #timerDueMs = Infinity;
  #closed = false;

  constructor(parts: LoopParts, { mode, input, output }: EngineCall, positionMs: number) {
    this.#parts = parts;
    this.positionMs = positionMs;
    this.#silentInput = silence(input, FRAME_MS);
    this.#silentOutput = mode === "duplex" ? silence(output, FRAME_MS) : undefined;
    this.#jitter = new JitterBuffer(input, mode === "turns", parts.clock.now());
    this.#arm();
  }

  get backlogged(): boolean {
    return this.#jitter.backlogged;
  }

  /** Keeps `audio`. */
  hear(audio: Buffer): void {
    const nowMs = this.#parts.clock.now();
    this.#jitter.push(audio, nowMs, this.#speaking);
    this.#run(nowMs);
  }

  close(): void {
    this.#closed = true;
    this.#timer?.cancel();
  }

  #run(sinceMs: number): void {
    const { clock, engines, outbox } = this.#parts;
    while (!this.#closed) {
      const input = this.#jitter.next(sinceMs, this.#speaking);
      if (!input) return this.#arm();
      const startedMs = clock.now();
      const spoken = engines.step(this.muted ? this.#silentInput : input, this.positionMs, startedMs);
      this.positionMs += FRAME_MS;
      this.#speaking = spoken !== undefined;
      const output = spoken ?? this.#silentOutput;
      if (output && !this.#closed) outbox.frame(output, sinceMs, clock.now() - startedMs, engines.current.cost);
    }
  }

  /** The deadline moves later with every frame, so a timer is left to fire early instead of being set again. */
  #arm(): void {
    const dueMs = this.#jitter.dueMs(this.#speaking);
    if (dueMs === undefined || dueMs >= this.#timerDueMs) return;
    this.#timer?.cancel();
    this.#timerDueMs = dueMs;
    this.#timer = this.#parts.clock.at(dueMs, this.#wake);
  }

  readonly #wake = (): void => {
    const wasBacklogged = this.backlogged;
    this.#timerDueMs = Infinity;
    this.#run(this.#parts.clock.now());
    if (wasBacklogged && !this.backlogged && !this.#closed) this.#parts.drained();
  };
}
