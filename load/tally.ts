// Sums up a load run from its records, in memory that does not grow with its length.
import { FRAME_COLUMNS, FRAME_FLAGS } from "../telemetry/records.ts";
import type { EventRecord, FrameRun, LegRecord, TurnRecord } from "../telemetry/records.ts";
import type { Failure } from "./connection.ts";
import { type AgeTotals, bucketOf, BUCKETS, noTotals, type Totals } from "./totals.ts";

/** A frame sent later than this could by itself cause a stall, so the figures around it are void. */
export const STALL_MS = 20;
export const STAGES = ["network", "queue", "inference", "encode", "unattributed"] as const;

const FLAGS = FRAME_COLUMNS.out.indexOf("flags");
const FRAME = FRAME_COLUMNS.out.indexOf("frame");
const LATE = FRAME_COLUMNS.out.indexOf("late");
/** Causes, error codes and the parts of a delegation are named by the target, so their number is bounded. */
const MAX_KINDS = 40;

export class Tally {
  /** Whether the target has served anyone. */
  served = false;

  readonly #times = new Map<string, Uint32Array>();
  readonly #kinds = new Set<string>();
  readonly #lag = this.#bucketsOf("lag");
  readonly #columns = (["frame", ...STAGES] as const).map((name) => ({
    column: FRAME_COLUMNS.out.indexOf(name),
    buckets: this.#bucketsOf(name),
  }));
  #totals = noTotals();

  /** All that came since the last call. */
  take(): Totals {
    const totals = this.#totals;
    this.#totals = noTotals();
    for (const [name, buckets] of this.#times) {
      for (let bucket = 0; bucket < BUCKETS; bucket++) {
        if (buckets[bucket]) (totals.times[name] ??= {})[bucket] = buckets[bucket]!;
      }
      buckets.fill(0);
    }
    return totals;
  }

  frames(run: FrameRun): void {
    const { frames } = this.#totals;
    if (run.direction === "in") return void (frames.sent += run.count);
    const { values, count } = run;
    const width = FRAME_COLUMNS.out.length;
    const age = this.#age(run.ageMs);
    for (let row = 0; row < count * width; row += width) {
      // A late row stands for a frame's worth of a stall, and was never received.
      const late = values[row + LATE]! > 0;
      if (!late) frames.received++;
      if (values[row + FLAGS]! & FRAME_FLAGS.spoiled) {
        frames.spoiled++;
        continue;
      }
      if (values[row + FLAGS]! & FRAME_FLAGS.speech) frames.audible++;
      if (late) frames.late++;
      for (const { column, buckets } of this.#columns) {
        if (values[row + column]! >= 0) buckets[bucketOf(values[row + column]!)]!++;
      }
      if (!(values[row + FRAME]! >= 0)) continue;
      age.frames++;
      age.frameMs += values[row + FRAME]!;
    }
  }

  turn(record: TurnRecord): void {
    const { outcome, responseMs, yieldMs, ageMs } = record;
    this.#totals.turns[outcome] = (this.#totals.turns[outcome] ?? 0) + 1;
    this.#time("yield", yieldMs);
    if (outcome !== "answered") return;
    this.#time("response", responseMs);
    const age = this.#age(ageMs);
    age.turns++;
    age.responseMs += responseMs!;
  }

  leg(record: LegRecord): void {
    this.#time("teardown", record.teardownMs);
  }

  event(record: EventRecord): void {
    const { kind, name, count, durationMs } = record;
    if (kind === "open") this.#totals.sessions.started++;
    else if (kind === "error") this.#count("errors", name, count);
    else if (durationMs !== undefined) this.#time(name ? `${kind}.${this.#bounded(name)}` : kind, durationMs);
  }

  /** A frame's deadline was met this late. True if that spoils the figures around it. */
  lagged(lagMs: number): boolean {
    const { generator } = this.#totals;
    this.#lag[bucketOf(lagMs)]!++;
    generator.deadlines++;
    if (lagMs > STALL_MS) generator.missed++;
    return lagMs > STALL_MS;
  }

  skipped(): void {
    this.#totals.generator.skipped++;
  }

  act(name: string): void {
    const { acts } = this.#totals;
    acts[name] = (acts[name] ?? 0) + 1;
  }

  established(setupMs: number): void {
    this.served = true;
    this.#totals.sessions.ready++;
    this.#time("setup", setupMs);
  }

  neverDialled(cause: string): void {
    this.#totals.sessions.started++;
    this.ended({ audibleFrames: 0, lateFrames: 0 }, { cause }, undefined);
  }

  /** `lostFrames` are those that a full-duplex target never answered. */
  ended(
    heard: { audibleFrames: number; lateFrames: number },
    failure: Pick<Failure, "cause"> | undefined,
    lostFrames: number | undefined,
  ): void {
    const { ended, frames, sessions } = this.#totals;
    ended.all++;
    if (heard.audibleFrames > 0) ended.heard++;
    if (heard.lateFrames > 0) ended.late++;
    if (lostFrames !== undefined) frames.lost = (frames.lost ?? 0) + lostFrames;
    if (!failure) return;
    sessions.failed++;
    this.#count("failures", failure.cause, 1);
  }

  #age(ageMs: number): AgeTotals {
    const fromMs = ageMs < 1000 ? 0 : Math.round(1000 * 2 ** (Math.floor(4 * Math.log2(ageMs / 1000)) / 4));
    return (this.#totals.ages[fromMs] ??= { frames: 0, frameMs: 0, turns: 0, responseMs: 0 });
  }

  #bucketsOf(name: string): Uint32Array {
    if (!this.#times.has(name)) this.#times.set(name, new Uint32Array(BUCKETS));
    return this.#times.get(name)!;
  }

  #time(name: string, valueMs: number | undefined): void {
    if (valueMs !== undefined) this.#bucketsOf(name)[bucketOf(valueMs)]!++;
  }

  #bounded(kind: string): string {
    if (this.#kinds.size < MAX_KINDS && !(kind in Object.prototype)) this.#kinds.add(kind);
    return this.#kinds.has(kind) ? kind : "other";
  }

  #count(group: "failures" | "errors", kind: string, by: number): void {
    const counts = this.#totals[group];
    const key = this.#bounded(kind);
    counts[key] = (counts[key] ?? 0) + by;
  }
}
