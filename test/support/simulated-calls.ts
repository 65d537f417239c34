// The records of simulated calls, with a fault planted wherever a test asks for one.
import { normal, seeded } from "../../media/random.ts";
import type { LegLabels, RecordSink } from "../../telemetry/records.ts";
import { evidenceOf, frameRun, NOW, scoped } from "./stored.ts";

export interface Moment extends LegLabels {
  ageS: number;
  /** Sessions at once. */
  load: number;
}

export interface Calls {
  /** The number of the first session, and of those that there are. */
  first?: number;
  count: number;
  legs?: string[];
  startS?(index: number): number;
  lengthS?(index: number): number;
  labels?(index: number, leg: string): Partial<LegLabels>;
  /** Milliseconds added to a stage or to `response`, the `distance` if any, and the share of frames that are `late`. */
  planted?(
    moment: Moment,
  ): Partial<Record<"network" | "queue" | "inference" | "response" | "distance" | "late", number>>;
}

/** Half an hour ago, on a whole minute, so that every run sums the same frames together. */
export const BEGAN_AT = NOW - (NOW % 60_000) - 1_800_000;
const TURN_S = 5;
/** Fewer than a real second holds, to keep tests quick. */
const FRAMES_A_SECOND = 5;

export function simulateCalls(sink: RecordSink, calls: Calls) {
  const { first = 0, count, legs = ["primary", "next"], startS = () => 0, lengthS = () => 10 } = calls;
  const random = seeded(first + 1);
  const around = (median: number, spread: number) => median * Math.exp(spread * normal(random));
  const indexes = Array.from({ length: count }, (_, index) => index);
  const loadAt = (second: number) =>
    indexes.filter((it) => startS(it) <= second && second < startS(it) + lengthS(it)).length;

  for (const index of indexes) {
    const callerMs = around(400, 0.15);
    for (const leg of legs) {
      const engine = `${leg[0]}${1 + (index % 4)}`;
      const at = BEGAN_AT + 1000 * startS(index);
      const start = scoped(first + index, { leg, engine, ...calls.labels?.(index, leg) }, at);
      sink.event({ ...start, kind: "open", name: "", count: 1 });
      for (let ageS = 0; ageS < lengthS(index); ageS++) {
        const now = { ...start, at: at + 1000 * ageS, ageMs: 1000 * ageS };
        const more = calls.planted?.({ ...start.labels, ageS, load: loadAt(startS(index) + ageS) }) ?? {};
        const frames = Array.from({ length: FRAMES_A_SECOND }, () => {
          const stages = {
            network: around(4, 0.2) + (more.network ?? 0),
            queue: around(2, 0.5) + (more.queue ?? 0),
            inference: around(12, 0.15) + (more.inference ?? 0),
            encode: around(1, 0.2),
            unattributed: around(1, 0.5),
          };
          const frame = Object.values(stages).reduce((sum, ms) => sum + ms);
          return { ...stages, frame, late: random() < (more.late ?? 0) ? 30 : 0 };
        });
        if (ageS === 0 && more.distance)
          sink.event({ ...now, kind: "distance", name: "", count: 1, durationMs: more.distance });
        sink.frames(frameRun(now, "out", frames));
        if (ageS % TURN_S !== 2) continue;
        const responseMs = around(callerMs, 0.1) + (more.response ?? 0);
        sink.turn({ ...now, turn: ageS, speechMs: 1500, outcome: "answered", responseMs });
      }
      const totals = { durationMs: 1000 * lengthS(index), framesIn: 0, framesOut: 0 };
      sink.leg({ ...start, ...totals, protocol: "openai-live", setupParts: {}, end: "closed" });
      if (leg !== "primary") sink.evidence(evidenceOf(start, 0));
    }
  }
}
