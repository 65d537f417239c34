// Counts, from a soak's records, what growth may follow and how closes went.
import { FRAME_MS } from "../../media/audio/format.ts";
import { FRAME_COLUMNS, FRAME_FLAGS, type RecordSink } from "../../telemetry/records.ts";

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
  readonly sink: RecordSink;

  /** Every record is also passed to `next`. */
  constructor(next: RecordSink | undefined) {
    this.sink = {
      frames: (run) => {
        next?.frames(run);
        const columns = FRAME_COLUMNS[run.direction];
        if (run.direction === "in") this.callSeconds += run.count * FRAME_SECONDS;
        for (let at = columns.indexOf("flags"); at < run.count * columns.length; at += columns.length) {
          if (run.values[at]! & FRAME_FLAGS.speech) this.speechSeconds += FRAME_SECONDS;
        }
      },
      turn: (record) => {
        next?.turn(record);
        this.turns++;
      },
      leg: (record) => {
        next?.leg(record);
        this.sessionsEnded++;
        if (record.teardownMs === undefined) return;
        const band = Math.max(0, Math.ceil(Math.log2((record.durationMs - record.teardownMs) / 1000)));
        while (this.closes.length <= band) this.closes.push({ asked: 0, unclean: 0 });
        this.closes[band]!.asked++;
        if (record.end === "abnormal_close") this.closes[band]!.unclean++;
      },
      event: (record) => next?.event(record),
      session: (record) => next?.session(record),
      evidence: (record) => next?.evidence(record),
    };
  }
}
