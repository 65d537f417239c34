// Whether a stream of scores is outside its margin, either as a whole or lately. A fault that begins after a thousand
// good sessions would need about as many bad ones to move their mean, so the latest bad stretch is tested on its own.
import { proofAt, type Scale, Tally } from "./tally.ts";

/** The part of the risk that is spent on stretches, shared among all the places where one could begin. */
const STRETCH_BUDGET = 0.1;
/** The first this many of a series get half of its budget. */
const EARLY = 20;

/** The part of a budget for the member of a series that follows `earlier` others. The parts never sum past 1. */
export const partAfter = (earlier: number): number => EARLY / ((EARLY + earlier) * (EARLY + earlier + 1));

export interface Moments {
  count: number;
  sum: number;
  squares: number;
}

/** Consecutive scores, up to the latest. */
export class Stretch {
  readonly tally: Tally;
  /** The evidence that fails it. */
  readonly proof: number;
  /** The evidence so far that it is outside the margin. */
  against = 0;
  /** What each engine put in. The empty name holds engines that are unknown or have no slice. */
  readonly byEngine = new Map<string, Moments>();

  constructor(scale: Scale, risk: number) {
    this.tally = new Tally(scale);
    this.proof = proofAt(risk);
  }

  /** 1 or more is a fail. */
  get progress(): number {
    return this.against / this.proof;
  }

  add(score: number, engine: string): void {
    this.tally.add(score);
    this.against = this.tally.evidence("above");
    const moments = this.byEngine.get(engine) ?? { count: 0, sum: 0, squares: 0 };
    moments.count++;
    moments.sum += score;
    moments.squares += score * score;
    this.byEngine.set(engine, moments);
  }
}

export class Trial {
  readonly whole: Stretch;
  readonly #scale: Scale;
  readonly #risk: number;
  /** Begins at a score over the margin, and is given up once its bets have lost on balance. */
  #latest: Stretch | undefined;

  constructor(scale: Scale, risk: number) {
    this.#scale = scale;
    this.#risk = risk;
    this.whole = new Stretch(scale, risk * (1 - STRETCH_BUDGET));
  }

  /** The whole if it fails, else whichever is nearer to failing. */
  get worst(): Stretch {
    const { whole } = this;
    return this.#latest && whole.progress < 1 && this.#latest.progress > whole.progress ? this.#latest : whole;
  }

  get fails(): boolean {
    return this.worst.progress >= 1;
  }

  add(score: number, engine = ""): void {
    if (score > this.#scale.margin) {
      this.#latest ??= new Stretch(this.#scale, this.#risk * STRETCH_BUDGET * partAfter(this.whole.tally.count));
    }
    this.whole.add(score, engine);
    this.#latest?.add(score, engine);
    if (this.#latest && this.#latest.against < 0) this.#latest = undefined;
  }
}
