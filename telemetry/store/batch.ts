// Gathers a media worker's records into batches, which cross to the main process by structured clone.
import type {
  EventRecord,
  EvidenceRecord,
  FrameRun,
  LegRecord,
  RecordSink,
  SessionRecord,
  TurnRecord,
} from "../records.ts";
import { FrameRows } from "./frame-rows.ts";

export interface Batch {
  /** Rows of `frame_runs`, ready to insert. */
  frames: Uint8Array;
  frameCount: number;
  turns: TurnRecord[];
  legs: LegRecord[];
  sessions: SessionRecord[];
  events: EventRecord[];
  evidence: EvidenceRecord[];
  /** Frames and other records that found the batch full. */
  dropped: number;
}

export const RECORD_TABLES = ["turns", "legs", "sessions", "events", "evidence"] as const;

/** About ten seconds of 250 mirrored sessions. */
const MAX_FRAME_BYTES = 16 << 20;
/** For each kind, so that a flood of events cannot crowd out evidence. */
const MAX_RECORDS = 10_000;

export function emptyBatch(): Batch {
  const frames = new Uint8Array();
  return { frames, frameCount: 0, turns: [], legs: [], sessions: [], events: [], evidence: [], dropped: 0 };
}

/** Frames and other records, together. */
export function recordCount(batch: Batch): number {
  return RECORD_TABLES.reduce((count, table) => count + batch[table].length, batch.frameCount);
}

/** Keeps the records that it is given, so they must not be changed afterwards. Frame runs are copied. */
export class Batcher implements RecordSink {
  readonly #rows = new FrameRows(MAX_FRAME_BYTES);
  #batch = emptyBatch();

  frames(run: FrameRun): void {
    if (this.#rows.add(run)) this.#batch.frameCount += run.count;
    else this.#batch.dropped += run.count;
  }

  turn(record: TurnRecord): void {
    this.#keep(this.#batch.turns, record);
  }

  leg(record: LegRecord): void {
    this.#keep(this.#batch.legs, record);
  }

  session(record: SessionRecord): void {
    this.#keep(this.#batch.sessions, record);
  }

  event(record: EventRecord): void {
    this.#keep(this.#batch.events, record);
  }

  evidence(record: EvidenceRecord): void {
    this.#keep(this.#batch.evidence, record);
  }

  /** All that came since the last call; absent if nothing did. While the receiver is behind, simply do not call it. */
  take(): Batch | undefined {
    const batch = this.#batch;
    if (recordCount(batch) + batch.dropped === 0) return undefined;
    batch.frames = this.#rows.take();
    this.#batch = emptyBatch();
    return batch;
  }

  #keep<Kept>(records: Kept[], record: Kept): void {
    if (records.length < MAX_RECORDS) records.push(record);
    else this.#batch.dropped++;
  }
}
