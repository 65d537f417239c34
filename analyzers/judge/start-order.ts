// Admits evidence in the order that sessions began. Short sessions end first, so taking records as they come would
// judge a launch on its shortest calls.
import { BAND_MS, type EventRecord, type EvidenceRecord } from "../../telemetry/records.ts";

/** How long after its band must have ended a record is given up for lost. */
export const GRACE_MS = 30_000;
/** Past this many places in one queue, nothing more is waited for at its head. */
const MOST_WAITING = 100_000;

type Opening = Pick<EventRecord, "session" | "at"> & { labels: Pick<EventRecord["labels"], "leg"> };

interface Place {
  at: number;
  record?: EvidenceRecord;
}

/** The sessions of one leg in one age band. */
interface Queue {
  band: number;
  places: Map<string, Place>;
}

export class StartOrder {
  readonly #queues = new Map<string, Queue>();

  /** Takes an event of kind `open`: later sessions of that leg now wait for this one. */
  open({ session, labels, at }: Opening): void {
    this.#expect(labels.leg, 0, session, at);
  }

  add(record: EvidenceRecord): void {
    const { session, labels, band, at, primary, shadow } = record;
    this.#queue(labels.leg, band).places.set(session, { at, record });
    const goesOn = primary.end === undefined && shadow?.end === undefined && record.durationMs >= BAND_MS;
    if (goesOn) this.#expect(labels.leg, band + 1, session, at);
  }

  /** Hands over, once, each record that no earlier session holds up at this wall-clock time. */
  admit(now: number): EvidenceRecord[] {
    const admitted: EvidenceRecord[] = [];
    for (const [key, { band, places }] of this.#queues) {
      for (const [session, { at, record }] of [...places].sort(([, a], [, b]) => a.at - b.at)) {
        const awaited = !record && now < at + (band + 1) * BAND_MS + GRACE_MS;
        if (awaited && places.size <= MOST_WAITING) break;
        places.delete(session);
        if (record) admitted.push(record);
      }
      if (places.size === 0) this.#queues.delete(key);
    }
    return admitted;
  }

  /** How many of a leg's sessions have their first record in and wait behind one that is still running. */
  held(leg: string): number {
    return [...(this.#queues.get(`0 ${leg}`)?.places.values() ?? [])].filter(({ record }) => record).length;
  }

  #expect(leg: string, band: number, session: string, at: number): void {
    const { places } = this.#queue(leg, band);
    if (!places.has(session)) places.set(session, { at });
  }

  #queue(leg: string, band: number): Queue {
    const key = `${band} ${leg}`;
    const queue = this.#queues.get(key) ?? { band, places: new Map() };
    this.#queues.set(key, queue);
    return queue;
  }
}
