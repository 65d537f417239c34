// What all the meters of one session share: its identity, its clock, and the times at which the router lagged.
import type { RecordSink, SessionLabels } from "../records.ts";
import type { MeterSettings } from "./settings.ts";

export interface SessionOptions {
  session: string;
  labels: SessionLabels;
  callHash: string;
  /** The session's start, by the wall clock and by the monotonic one. */
  at: number;
  nowMs: number;
  settings: MeterSettings;
  sink: RecordSink;
  /** Bounds the engine ids that come in timing events. */
  boundEngine?: (id: string) => string;
}

/** After a stall the loop works through what piled up, for about as long again. */
const MIN_RECOVERY_MS = 20;
const MAX_RECOVERY_MS = 1000;
const MAX_LAGS = 16;

export class SessionContext {
  /** Frames handled before this time were held up by the router. */
  spoiledUntilMs = -Infinity;
  readonly session: string;
  readonly callHash: string;
  readonly startMs: number;
  readonly settings: MeterSettings;
  readonly sink: RecordSink;
  readonly boundEngine: (id: string) => string;
  readonly #at: number;
  readonly #lags: { fromMs: number; toMs: number }[] = [];

  constructor(options: SessionOptions) {
    this.session = options.session;
    this.callHash = options.callHash;
    this.startMs = options.nowMs;
    this.settings = options.settings;
    this.sink = options.sink;
    this.boundEngine = options.boundEngine ?? String;
    this.#at = options.at;
  }

  /** A monotonic time as records state it. */
  stamp(timeMs: number): { at: number; ageMs: number } {
    const ageMs = Math.max(0, timeMs - this.startMs);
    return { at: this.#at + ageMs, ageMs };
  }

  lagged(fromMs: number, toMs: number): void {
    const recoveredMs = toMs + Math.min(Math.max(toMs - fromMs, MIN_RECOVERY_MS), MAX_RECOVERY_MS);
    this.spoiledUntilMs = Math.max(this.spoiledUntilMs, recoveredMs);
    this.#lags.push({ fromMs, toMs: recoveredMs });
    if (this.#lags.length <= MAX_LAGS) return;
    // The oldest two become one, which can only void too much.
    this.#lags[1]!.fromMs = this.#lags[0]!.fromMs;
    this.#lags.shift();
  }

  laggedDuring(fromMs: number, toMs: number): boolean {
    return this.#lags.some((lag) => lag.fromMs <= toMs && lag.toMs >= fromMs);
  }
}
