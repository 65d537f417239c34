// Sums up a load run from its records, in memory that does not grow with its length.
import { createHistogram } from "node:perf_hooks";
import { FRAME_COLUMNS, FRAME_FLAGS } from "../telemetry/records.ts";
import type { EventRecord, EvidenceRecord, FrameRun, LegRecord, RecordSink } from "../telemetry/records.ts";
import type { SessionRecord, TurnOutcome, TurnRecord } from "../telemetry/records.ts";
import type { CallOutcome } from "./call.ts";

const FLAGS = FRAME_COLUMNS.out.indexOf("flags");
const FRAME = FRAME_COLUMNS.out.indexOf("frame");
const LATE = FRAME_COLUMNS.out.indexOf("late");
/** Causes and error codes come from the target, so their number is bounded. */
const MAX_KINDS = 20;

export interface Spread {
  count: number;
  p50Ms: number;
  p95Ms: number;
  p99Ms: number;
  maxMs: number;
}

export interface LoadSummary {
  sessions: { started: number; ready: number; failed: number };
  /** Failed sessions by cause, and error events by code. */
  failures: Record<string, number>;
  errors: Record<string, number>;
  /** By the meter's outcome. `abandoned` counts the turns, among those, for which the caller lost patience. */
  turns: Partial<Record<TurnOutcome, number>> & { abandoned: number };
  /** `audible` and `late` leave out the `spoiled`, which came while the generator lagged. */
  frames: { sent: number; received: number; audible: number; late: number; spoiled: number; lost?: number };
  /** `lag` is the generator's own: how long after its deadline each frame left. */
  times: Partial<Record<"setup" | "response" | "frame" | "lag", Spread>>;
}

class Times {
  readonly #microseconds = createHistogram();

  add(valueMs: number | undefined): void {
    if (valueMs !== undefined && !Number.isNaN(valueMs))
      this.#microseconds.record(Math.max(1, Math.round(valueMs * 1000)));
  }

  spread(): Spread | undefined {
    const { count } = this.#microseconds;
    if (count === 0) return undefined;
    const atMs = (percentile: number): number => this.#microseconds.percentile(percentile) / 1000;
    return { count, p50Ms: atMs(50), p95Ms: atMs(95), p99Ms: atMs(99), maxMs: atMs(100) };
  }
}

function countKind(counts: Map<string, number>, kind: string, by: number): void {
  const key = counts.has(kind) || counts.size < MAX_KINDS ? kind : "other";
  counts.set(key, (counts.get(key) ?? 0) + by);
}

export class Tally implements RecordSink {
  readonly sessions = { started: 0, ready: 0, failed: 0 };
  readonly lag = new Times();

  readonly #next: RecordSink | undefined;
  readonly #setup = new Times();
  readonly #response = new Times();
  readonly #frame = new Times();
  readonly #failures = new Map<string, number>();
  readonly #errors = new Map<string, number>();
  readonly #turns: LoadSummary["turns"] = { abandoned: 0 };
  readonly #frames: LoadSummary["frames"] = { sent: 0, received: 0, audible: 0, late: 0, spoiled: 0 };

  /** Every record is also passed to `next`. */
  constructor(next: RecordSink | undefined) {
    this.#next = next;
  }

  frames(run: FrameRun): void {
    this.#next?.frames(run);
    if (run.direction === "in") return;
    const { values, count } = run;
    const width = FRAME_COLUMNS.out.length;
    for (let row = 0; row < count * width; row += width) {
      if (values[row + FLAGS]! & FRAME_FLAGS.spoiled) {
        this.#frames.spoiled++;
        continue;
      }
      this.#frame.add(values[row + FRAME]);
      if (values[row + FLAGS]! & FRAME_FLAGS.speech) this.#frames.audible++;
      if (values[row + LATE]! > 0) this.#frames.late++;
    }
  }

  turn(record: TurnRecord): void {
    this.#next?.turn(record);
    this.#turns[record.outcome] = (this.#turns[record.outcome] ?? 0) + 1;
    if (record.outcome === "answered") this.#response.add(record.responseMs);
  }

  leg(record: LegRecord): void {
    this.#next?.leg(record);
    this.#setup.add(record.setupMs);
    if (record.setupMs !== undefined) this.sessions.ready++;
    this.#frames.sent += record.framesIn;
    this.#frames.received += record.framesOut;
  }

  event(record: EventRecord): void {
    this.#next?.event(record);
    if (record.kind === "open") this.sessions.started++;
    if (record.kind === "error") countKind(this.#errors, record.name, record.count);
  }

  session(record: SessionRecord): void {
    this.#next?.session(record);
  }

  evidence(record: EvidenceRecord): void {
    this.#next?.evidence(record);
  }

  outcome({ failure, unansweredTurns, lostFrames }: CallOutcome): void {
    this.#turns.abandoned += unansweredTurns;
    if (lostFrames !== undefined) this.#frames.lost = (this.#frames.lost ?? 0) + lostFrames;
    if (!failure) return;
    this.sessions.failed++;
    countKind(this.#failures, failure.cause, 1);
  }

  summary(): LoadSummary {
    return {
      sessions: this.sessions,
      failures: Object.fromEntries(this.#failures),
      errors: Object.fromEntries(this.#errors),
      turns: this.#turns,
      frames: this.#frames,
      times: {
        setup: this.#setup.spread(),
        response: this.#response.spread(),
        frame: this.#frame.spread(),
        lag: this.lag.spread(),
      },
    };
  }
}
