// The rival in the judge's benchmark: a one-sided Mann-Whitney test that can be looked at after every value.
import type { EvidenceRecord, LegEvidence } from "../../telemetry/records.ts";

export const MARGIN_MS = 100;
/** The upper end of a two-sided 98% interval. */
export const Z_98 = 2.326;

/** Counts the values below `value` in a sorted list. */
function rank(sorted: number[], value: number): number {
  let low = 0;
  for (let high = sorted.length; low < high;) {
    const middle = (low + high) >> 1;
    if (sorted[middle]! < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** For continuous values, so there is no correction for ties. */
class MannWhitney {
  readonly #control: number[] = [];
  readonly #candidate: number[] = [];
  /** Pairs in which the candidate's value is the greater. */
  #wins = 0;

  add(control: number, candidate: number): void {
    this.#wins += this.#candidate.length - rank(this.#candidate, control);
    this.#control.splice(rank(this.#control, control), 0, control);
    this.#wins += rank(this.#control, candidate);
    this.#candidate.splice(rank(this.#candidate, candidate), 0, candidate);
  }

  /** Standard normal when the two samples are independent and alike; positive when the candidate's is greater. */
  get z(): number {
    const size = this.#control.length;
    return size === 0 ? 0 : (this.#wins - (size * size) / 2) / Math.sqrt((size * size * (2 * size + 1)) / 12);
  }
}

/** The test after each session. A session's value is its mean wait, over the turns that the primary answered. */
export function* mannWhitneyLooks(next: () => EvidenceRecord, most: number): Generator<number> {
  const test = new MannWhitney();
  for (let count = 0; count < most; count++) {
    const { primary, shadow } = next();
    const turns = primary.turns.flatMap(({ outcome }, turn) => (outcome === "answered" ? [turn] : []));
    const meanMs = (leg: LegEvidence) =>
      turns.reduce((sum, turn) => sum + leg.turns[turn]!.responseMs!, 0) / turns.length;
    if (turns.length > 0) test.add(meanMs(primary), meanMs(shadow!) - MARGIN_MS);
    yield test.z;
  }
}

export function sessionsForMannWhitney(next: () => EvidenceRecord, threshold: number, most: number): number {
  let count = 0;
  for (const z of mannWhitneyLooks(next, most)) {
    count++;
    if (z > threshold) return count;
  }
  return Infinity;
}
