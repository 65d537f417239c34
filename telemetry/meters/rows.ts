// The frames of one direction of a leg that have not gone to the sink yet.
import { FRAME_COLUMNS, FRAME_FLAGS, type FrameRun, type LegScoped } from "../records.ts";
import type { SessionContext } from "./context.ts";

/** A little over a second. */
const USUAL_ROWS = 52;
const MAX_ROWS = 4 * USUAL_ROWS;
/** Both directions begin with these columns. */
const OFFSET = 0;
const FLAGS = 1;

export class FrameRows {
  values: Float32Array;
  count = 0;
  readonly width: number;
  readonly #direction: FrameRun["direction"];
  readonly #context: SessionContext;
  readonly #scope: LegScoped;
  #startMs = NaN;

  constructor(direction: FrameRun["direction"], context: SessionContext, scope: LegScoped) {
    this.#direction = direction;
    this.#context = context;
    this.#scope = scope;
    this.width = FRAME_COLUMNS[direction].length;
    this.values = new Float32Array(USUAL_ROWS * this.width).fill(NaN);
  }

  get full(): boolean {
    return this.count * this.width === this.values.length;
  }

  /** Returns the index in `values` of a new row whose metrics are all absent. There must be room for it. */
  add(timeMs: number, speech: boolean): number {
    if (this.count === 0) this.#startMs = timeMs;
    const row = this.count++ * this.width;
    const spoiled = timeMs <= this.#context.spoiledUntilMs;
    this.values[row + OFFSET] = timeMs - this.#startMs;
    this.values[row + FLAGS] = (speech ? FRAME_FLAGS.speech : 0) | (spoiled ? FRAME_FLAGS.spoiled : 0);
    return row;
  }

  /** False at the limit. The room is given back by a flush that leaves no rows and did not need it. */
  grow(): boolean {
    if (this.count === MAX_ROWS) return false;
    const { values } = this;
    this.values = new Float32Array(2 * values.length).fill(NaN);
    this.values.set(values);
    return true;
  }

  countBefore(timeMs: number): number {
    let count = this.count;
    while (count > 0 && this.#startMs + this.values[(count - 1) * this.width + OFFSET]! >= timeMs) count--;
    return count;
  }

  spoilFrom(timeMs: number): void {
    for (let row = this.countBefore(timeMs); row < this.count; row++) {
      this.values[row * this.width + FLAGS]! |= FRAME_FLAGS.spoiled;
    }
  }

  /** Sends the first `count` rows to the sink. */
  flush(count: number = this.count): void {
    if (count === 0) return;
    const { values, width } = this;
    const { session, labels } = this.#scope;
    const { at, ageMs } = this.#context.stamp(this.#startMs);
    const run = values.subarray(0, count * width);
    this.#context.sink.frames({ session, labels, direction: this.#direction, at, ageMs, count, values: run });

    const end = this.count * width;
    values.copyWithin(0, run.length, end).fill(NaN, end - run.length, end);
    this.count -= count;
    if (this.count > 0) {
      const shiftMs = values[OFFSET]!;
      this.#startMs += shiftMs;
      for (let row = 0; row < this.count; row++) values[row * width + OFFSET]! -= shiftMs;
    } else if (count <= USUAL_ROWS && values.length > USUAL_ROWS * width) {
      this.values = values.slice(0, USUAL_ROWS * width);
    }
  }
}
