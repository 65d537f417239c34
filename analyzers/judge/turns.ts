// What the turns of a pair of legs say, given that a censored turn is only a lower bound on the wait.
import type { LegEvidence, TurnResult } from "../../telemetry/records.ts";

/** Scores one turn, or gives no evidence. */
export type TurnScore = (candidate: TurnResult, primary: TurnResult) => number | undefined;

const answered = (turn: TurnResult): boolean => turn.outcome === "answered";
const timed = (turn: TurnResult): boolean => answered(turn) || turn.outcome === "censored";
const busy = (turn: TurnResult): boolean => turn.outcome === "speaking" || turn.outcome === "tool";

/** A pause that neither leg answers was probably no turn at all. */
const comparable = (a: TurnResult, b: TurnResult): boolean => timed(a) && timed(b) && (answered(a) || answered(b));

const leastMs = (turn: TurnResult): number => turn.responseMs ?? 0;
const mostMs = (turn: TurnResult): number => (answered(turn) ? leastMs(turn) : Infinity);

/** 1 if `a` is surely over `byMs` slower than `b`, 0 if it surely is not, and absent if the bounds leave it open. */
function behind(a: TurnResult, b: TurnResult, byMs: number): number | undefined {
  if (leastMs(a) - mostMs(b) > byMs) return 1;
  return mostMs(a) - leastMs(b) <= byMs ? 0 : undefined;
}

export const slower =
  (byMs: number): TurnScore =>
  (candidate, primary) =>
    comparable(candidate, primary) ? behind(candidate, primary, byMs) : undefined;

/** The reply that was still missing `byMs` after the other leg's had begun. */
export const unanswered =
  (byMs: number): TurnScore =>
  (candidate, primary) => {
    if (!comparable(candidate, primary)) return undefined;
    return answered(candidate) ? 0 : behind(candidate, primary, byMs);
  };

/** A score less its mirror image, so that equal legs average 0 however noisy they are. */
export const net =
  (score: TurnScore): TurnScore =>
  (candidate, primary) => {
    const against = score(candidate, primary);
    const inFavour = score(primary, candidate);
    return against === undefined || inFavour === undefined ? undefined : against - inFavour;
  };

export const longerThan =
  (limitMs: number): TurnScore =>
  (candidate, primary) => {
    if (!answered(candidate) && !comparable(candidate, primary)) return undefined;
    return behind(candidate, { outcome: "answered", responseMs: limitMs }, 0);
  };

/** The mean score of the turns that give evidence. */
export function meanOverTurns(score: TurnScore, candidate: LegEvidence, primary: LegEvidence): number | undefined {
  const turns = Math.min(candidate.turns.length, primary.turns.length);
  let sum = 0;
  let count = 0;
  for (let turn = 0; turn < turns; turn++) {
    const value = score(candidate.turns[turn]!, primary.turns[turn]!);
    if (value === undefined) continue;
    sum += value;
    count++;
  }
  return count === 0 ? undefined : sum / count;
}

/** In milliseconds, for a turn that both legs answered. It describes an effect and decides nothing. */
export const lagMs: TurnScore = (candidate, primary) =>
  answered(candidate) && answered(primary) ? leastMs(candidate) - leastMs(primary) : undefined;

/** The candidate answered a caller to whom the primary made no sound at all. */
export const primaryWasMute = (candidate: LegEvidence, primary: LegEvidence): boolean =>
  primary.audibleFrames === 0 && !primary.turns.some(answered) && candidate.turns.some(answered);

/** Counts the turns that cannot be compared, behind which a slow candidate could hide. */
export class TurnsApart {
  total = 0;
  apart = 0;
  /** Turns set apart by the candidate alone, less those set apart by the primary alone. */
  excess = 0;
  /** Turns that the router's own lag made worthless. They are no part of `total`. */
  spoiled = 0;
  readonly #byMs: number;

  constructor(byMs: number) {
    this.#byMs = byMs;
  }

  add(candidate: LegEvidence, primary: LegEvidence): void {
    candidate.turns.forEach((ours, index) => {
      const theirs = primary.turns[index];
      if (ours.outcome === "spoiled" || theirs?.outcome === "spoiled") this.spoiled++;
      if (!theirs || !(busy(ours) || busy(theirs) || comparable(ours, theirs))) return;
      const byCandidate = this.#setsApart(ours, theirs);
      const byPrimary = this.#setsApart(theirs, ours);
      this.total++;
      if (byCandidate || byPrimary) this.apart++;
      this.excess += Number(byCandidate) - Number(byPrimary);
    });
  }

  #setsApart(turn: TurnResult, other: TurnResult): boolean {
    return busy(turn) || (comparable(turn, other) && !answered(turn) && behind(turn, other, this.#byMs) === undefined);
  }
}
