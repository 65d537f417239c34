// Measures one session: the caller's audio, each leg, and the turns that they share. See docs/measurement.md.
// It reads no clock: every `…Ms` time passed in comes from one monotonic clock.
import type { AudioFormat } from "../../media/audio/format.ts";
import type { SessionLabels } from "../records.ts";
import { type AudioSpan, CallerMeter } from "./caller.ts";
import { SessionContext, type SessionOptions } from "./context.ts";
import { Evidence, shadowNames } from "./evidence.ts";
import { LegMeter, type LegOptions } from "./leg.ts";
import { TurnMeter } from "./turns.ts";

export type { AudioSpan, LegMeter };

export class SessionMeter {
  readonly #context: SessionContext;
  readonly #caller = new CallerMeter();
  readonly #legs: LegMeter[] = [];
  readonly #turns: TurnMeter;
  readonly #evidence: Evidence[] = [];
  readonly #labels: SessionLabels;
  readonly #callHash: string;
  #ended = false;

  constructor(options: SessionOptions) {
    this.#context = new SessionContext(options);
    this.#turns = new TurnMeter(this.#context, this.#caller, this.#legs);
    this.#labels = options.labels;
    this.#callHash = options.callHash;
  }

  /** The first leg is the primary. */
  leg(name: string, options: LegOptions, nowMs: number): LegMeter {
    const labels = { ...this.#labels, leg: name, engine: "", step: options.step };
    const leg = new LegMeter(this.#context, this.#caller, { ...options, index: this.#legs.length, labels }, nowMs);
    this.#evidence.push(new Evidence(this.#context, [...this.#legs.slice(0, 1), leg]));
    this.#legs.push(leg);
    return leg;
  }

  /** Call it before `LegMeter.sent`. The span is reused by the next call. */
  callerAudio(bytes: Uint8Array, format: AudioFormat, arrivedMs: number): AudioSpan {
    return this.#caller.hear(bytes, format, arrivedMs);
  }

  /** The measuring process itself stalled. Call it before the next `tick`, which puts frames beyond reach. */
  lagged(fromMs: number, toMs: number): void {
    this.#context.lagged(fromMs, toMs);
    for (const leg of this.#legs) leg.spoilFrom(fromMs);
  }

  /** Call it about once a second. */
  tick(nowMs: number): void {
    if (this.#ended) return;
    for (const leg of this.#legs) leg.tick(nowMs);
    this.#caller.noticePause(nowMs);
    this.#settle(nowMs);
  }

  /** Legs that are still open end as `caller_left`. */
  end(nowMs: number): void {
    if (this.#ended) return;
    this.#ended = true;
    for (const leg of this.#legs) leg.end("caller_left", undefined, nowMs);
    this.#caller.current = undefined;
    this.#settle(nowMs);
    const { session, startMs, sink } = this.#context;
    sink.session({
      session,
      labels: this.#labels,
      callHash: this.#callHash,
      at: this.#context.stamp(startMs).at,
      durationMs: nowMs - startMs,
      shadows: shadowNames(this.#legs),
    });
  }

  #settle(nowMs: number): void {
    const turns = this.#turns.settle(nowMs, this.#ended);
    for (const evidence of this.#evidence) {
      for (const turn of turns) evidence.add(turn);
      const { ended } = evidence.subject;
      evidence.write(nowMs, ended !== undefined && !this.#turns.pendingBy(ended.atMs), this.#legs);
    }
  }
}
