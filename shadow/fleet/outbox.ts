// A following router's evidence on its way to the controller. It is kept until taken, so that a change of controller
// loses none, and numbered, so that a second try counts none twice.
import type { Records } from "../launch/traffic.ts";

const KINDS = ["events", "evidence", "legs", "sessions"] as const;
const MAX_BYTES = 16 << 20;
/** Half of what NATS takes in a message by default. */
const PARCEL_BYTES = 512 << 10;

type Item = [kind: keyof Records, record: unknown];

const withoutCallHash = (record: object): object => ({ ...record, callHash: undefined });

export interface Parcel {
  /** The number of the first item. */
  first: number;
  items: Item[];
}

export class Outbox {
  /** Records that gave way to newer ones. */
  dropped = 0;
  readonly #queue: { item: Item; bytes: number }[] = [];
  #first = 0;
  #bytes = 0;

  /** Keeps only what a controller reads. */
  add({ events, evidence, legs, sessions }: Records): void {
    const needed = {
      events: events.filter(({ kind }) => kind === "open").map(withoutCallHash),
      evidence,
      legs,
      sessions: sessions.map(withoutCallHash),
    };
    for (const item of KINDS.flatMap((kind) => needed[kind].map((record): Item => [kind, record]))) {
      const bytes = Buffer.byteLength(JSON.stringify(item));
      this.#queue.push({ item, bytes });
      this.#bytes += bytes;
    }
    const excess = this.#countWithin(this.#bytes - MAX_BYTES);
    this.dropped += excess;
    this.#remove(excess);
  }

  next(): Parcel | undefined {
    const items = this.#queue.slice(0, this.#countWithin(PARCEL_BYTES)).map(({ item }) => item);
    return items.length > 0 ? { first: this.#first, items } : undefined;
  }

  taken({ first, items }: Parcel): void {
    this.#remove(first + items.length - this.#first);
  }

  /** How many of the oldest items it takes to reach this size. */
  #countWithin(bytes: number): number {
    let count = 0;
    for (let sum = 0; sum < bytes && count < this.#queue.length; count++) sum += this.#queue[count]!.bytes;
    return count;
  }

  #remove(count: number): void {
    for (const { bytes } of this.#queue.splice(0, count)) {
      this.#bytes -= bytes;
      this.#first++;
    }
  }
}

/** The records of a parcel, but for those numbered below `from`. */
export function unpack({ first, items }: Parcel, from: number = 0): Records {
  const fresh = items.slice(Math.max(0, from - first));
  const of = (wanted: keyof Records): unknown[] => fresh.flatMap(([kind, record]) => (kind === wanted ? [record] : []));
  return Object.fromEntries(KINDS.map((kind) => [kind, of(kind)])) as Records;
}
