// Counts, from a soak's records, what growth may follow and how closes went.
import { FRAME_MS } from "../../media/audio/format.ts";
import { FRAME_COLUMNS, FRAME_FLAGS, type FrameRun, type LegRecord } from "../../telemetry/records.ts";

const FRAME_SECONDS = FRAME_MS / 1000;

/** Closes that the caller asked for, by the call's age in doublings of a second: under 1 s, under 2 s, under 4 s… */
export type Closes = { asked: number; unclean: number }[];

export class Counters {
  sessionsEnded = 0;
  turns = 0;
  callSeconds = 0;
  /** Of both sides. */
  speechSeconds = 0;
  readonly closes: Closes = [];

  frames({ direction, count, values }: FrameRun): void {
    const columns = FRAME_COLUMNS[direction];
    if (direction === "in") this.callSeconds += count * FRAME_SECONDS;
    for (let at = columns.indexOf("flags"); at < count * columns.length; at += columns.length) {
      if (values[at]! & FRAME_FLAGS.speech) this.speechSeconds += FRAME_SECONDS;
    }
  }

  turn(): void {
    this.turns++;
  }

  leg({ durationMs, teardownMs, end }: LegRecord): void {
    this.sessionsEnded++;
    if (teardownMs === undefined) return;
    const band = Math.max(0, Math.ceil(Math.log2((durationMs - teardownMs) / 1000)));
    while (this.closes.length <= band) this.closes.push({ asked: 0, unclean: 0 });
    this.closes[band]!.asked++;
    if (end === "abnormal_close") this.closes[band]!.unclean++;
  }
}
