// Bounds the values that outsiders give a label, in length and in number.

const OVERFLOW = "other";
const MAX_LENGTH = 64;
/** A value unused for this long gives up its place, so retired engines and invented regions do not hold it for good. */
const IDLE_MS = 10 * 60_000;

export class LabelValues {
  readonly #capacity: number;
  /** In order of last use. */
  readonly #lastUsedMs = new Map<string, number>();

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  /** A missing value becomes the empty label. */
  bound(value: string | undefined, nowMs: number): string {
    if (!value) return "";
    if (value.length > MAX_LENGTH || /\p{C}/u.test(value)) return OVERFLOW;
    if (!this.#lastUsedMs.delete(value) && this.#lastUsedMs.size >= this.#capacity) {
      const [oldest, usedMs] = this.#lastUsedMs.entries().next().value!;
      if (nowMs - usedMs < IDLE_MS) return OVERFLOW;
      this.#lastUsedMs.delete(oldest);
    }
    this.#lastUsedMs.set(value, nowMs);
    return value;
  }
}
