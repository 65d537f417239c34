// An anytime-valid test of whether the mean of bounded scores is above or below a margin, by betting.
//
// A gambler who stakes a fixed part of their wealth on each score beating the margin cannot expect to gain unless the
// mean does beat it, so the chance that their wealth ever grows 1/risk times is at most `risk` (Ville's inequality).
// Wealth is spread over several stakes, which lets the best one for the data dominate.
import type { Effect } from "./verdict.ts";

/** Parts of the most that can be staked without risk of ruin. */
const STAKES = [0.99, 0.75, 0.5, 0.3, 0.16, 0.08, 0.04, 0.015];
/** The boldest stake is the best one both for rare events and for gross faults, so it starts with half. */
const LOG_WEIGHTS = [0.5, 0.14, 0.1, 0.08, 0.06, 0.05, 0.04, 0.03].map(Math.log);

/** Bins on each side of 0, narrowest near it, from which intervals are worked out. */
const BINS = 32;
const BISECTIONS = 20;

export type Side = "above" | "below";

/** Scores lie from `min` to 1. */
export interface Scale {
  min: number;
  margin: number;
}

/** The log of the wealth that proves a claim at this risk. */
export const proofAt = (risk: number): number => -Math.log(risk);

/** The gain on a full stake: never under -1. */
function gain(side: Side, score: number, min: number, mean: number): number {
  return side === "above" ? (score - mean) / (mean - min) : (mean - score) / (1 - mean);
}

function mix(logWealths: number[]): number {
  let top = -Infinity;
  for (const logWealth of logWealths) top = Math.max(top, logWealth);
  let sum = 0;
  for (const logWealth of logWealths) sum += Math.exp(logWealth - top);
  return top + Math.log(sum);
}

function bet(logWealths: number[], fullGain: number, times: number): void {
  for (let index = 0; index < STAKES.length; index++)
    logWealths[index]! += times * Math.log1p(STAKES[index]! * fullGain);
}

export class Tally {
  count = 0;
  #sum = 0;
  readonly #scale: Scale;
  readonly #logWealths = { above: [...LOG_WEIGHTS], below: [...LOG_WEIGHTS] };
  readonly #bins = new Map<number, { count: number; sum: number }>();

  constructor(scale: Scale) {
    this.#scale = scale;
  }

  add(score: number): void {
    const { min, margin } = this.#scale;
    this.count++;
    this.#sum += score;
    bet(this.#logWealths.above, gain("above", score, min, margin), 1);
    bet(this.#logWealths.below, gain("below", score, min, margin), 1);
    const key = Math.sign(score) * Math.ceil(Math.sqrt(Math.abs(score)) * BINS);
    const bin = this.#bins.get(key);
    if (bin) {
      bin.count++;
      bin.sum += score;
    } else this.#bins.set(key, { count: 1, sum: score });
  }

  get mean(): number | undefined {
    return this.count === 0 ? undefined : this.#sum / this.count;
  }

  /** The evidence that the mean is on this side of the margin, to be compared with `proofAt`. */
  evidence(side: Side): number {
    return mix(this.#logWealths[side]);
  }

  /** The interval holds the means that this much evidence has not ruled out from each side. */
  effect(proofs: Record<Side, number>): Effect | undefined {
    const estimate = this.mean;
    if (estimate === undefined) return undefined;
    return {
      estimate,
      interval: [this.#bound("above", proofs.above, estimate), this.#bound("below", proofs.below, estimate)],
    };
  }

  /** How many more scores like those so far would give this proof; absent if they never would. */
  scoresToProve(side: Side, proof: number): number | undefined {
    const needs = this.#logWealths[side].flatMap((logWealth, index) => {
      const growth = (logWealth - LOG_WEIGHTS[index]!) / this.count;
      return growth > 0 ? [(proof - logWealth) / growth] : [];
    });
    return needs.length === 0 ? undefined : Math.max(1, Math.ceil(Math.min(...needs)));
  }

  #bound(side: Side, proof: number, estimate: number): number {
    const { min } = this.#scale;
    let ruledOut = side === "above" ? min : 1;
    let possible = estimate;
    for (let step = 0; step < BISECTIONS && ruledOut !== possible; step++) {
      const mean = (ruledOut + possible) / 2;
      const logWealths = [...LOG_WEIGHTS];
      for (const { count, sum } of this.#bins.values()) bet(logWealths, gain(side, sum / count, min, mean), count);
      if (mix(logWealths) >= proof) ruledOut = mean;
      else possible = mean;
    }
    return ruledOut;
  }
}
