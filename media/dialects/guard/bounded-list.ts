// The one container that a guard keeps things in, so that neither caller nor backend can make it grow.

const MAX_ENTRIES = 256;
const MAX_CHARACTERS = 2 * 1024 * 1024;

/** Roughly the length of the value as JSON, without the cost of writing it. */
export function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 8;
  return Object.entries(value).reduce((sum, [key, inner]) => sum + key.length + sizeOf(inner), 8);
}

export function isTooLarge(value: object): boolean {
  return sizeOf(value) > MAX_CHARACTERS;
}

/** Oldest first. Making room evicts the oldest entries; one that could never fit is itself evicted. */
export class BoundedList<Entry extends object> {
  readonly #sizes = new Map<Entry, number>();
  readonly #onEvicted: ((entry: Entry) => void) | undefined;
  #characters = 0;

  constructor(onEvicted?: (entry: Entry) => void) {
    this.#onEvicted = onEvicted;
  }

  get length(): number {
    return this.#sizes.size;
  }

  add(entry: Entry): void {
    const size = sizeOf(entry);
    if (size > MAX_CHARACTERS) return this.#onEvicted?.(entry);
    this.#sizes.set(entry, size);
    this.#characters += size;
    while (this.length > MAX_ENTRIES || this.#characters > MAX_CHARACTERS) {
      const oldest = this.takeFirst()!;
      this.#onEvicted?.(oldest);
    }
  }

  find(matches: (entry: Entry) => boolean): Entry | undefined {
    for (const entry of this.#sizes.keys()) if (matches(entry)) return entry;
    return undefined;
  }

  takeFirst(matches: (entry: Entry) => boolean = () => true): Entry | undefined {
    const entry = this.find(matches);
    if (entry) this.#remove(entry);
    return entry;
  }

  takeAll(matches: (entry: Entry) => boolean = () => true): Entry[] {
    const taken = [...this.#sizes.keys()].filter(matches);
    for (const entry of taken) this.#remove(entry);
    return taken;
  }

  #remove(entry: Entry): void {
    this.#characters -= this.#sizes.get(entry)!;
    this.#sizes.delete(entry);
  }
}
