// Gathers what the judge needs about the primary, alone or beside one shadow, and writes it once per age band.
import { BAND_MS, type LegEvidence, type TurnResult } from "../records.ts";
import type { SessionContext } from "./context.ts";
import type { LegMeter } from "./leg.ts";
import { paired, type Turn } from "./turns.ts";

/** More than a band of real time can hold. */
const MAX_TURNS = 1000;

interface Counts {
  audibleFrames: number;
  lateFrames: number;
  errors: number;
}

function countsOf({ output, errors }: LegMeter): Counts {
  return { audibleFrames: output.audibleFrames, lateFrames: output.lateFrames, errors };
}

export class Evidence {
  /** The leg whose end is also the end of this evidence. */
  readonly subject: LegMeter;
  readonly #context: SessionContext;
  /** `before` holds the leg's totals when the band began. */
  readonly #sides: { leg: LegMeter; before: Counts; turns: TurnResult[] }[];
  #band = 0;
  #done = false;

  /** `legs` is the primary, or the primary and a shadow. */
  constructor(context: SessionContext, legs: LegMeter[]) {
    this.subject = legs.at(-1)!;
    this.#context = context;
    this.#sides = legs.map((leg) => ({ leg, before: { audibleFrames: 0, lateFrames: 0, errors: 0 }, turns: [] }));
  }

  add(turn: Turn): void {
    const results = this.#sides.flatMap(({ leg }) => turn.get(leg) ?? []);
    if (this.#done || results.length < this.#sides.length || this.#sides[0]!.turns.length === MAX_TURNS) return;
    this.#sides.forEach(({ turns }, side) => turns.push(paired(results[side]!, results)));
  }

  /** Writes the bands that are over, and the last one too once `finished`. */
  write(nowMs: number, finished: boolean, legs: LegMeter[]): void {
    const ageMs = (this.subject.ended?.atMs ?? nowMs) - this.#context.startMs;
    while (!this.#done && ageMs > (this.#band + 1) * BAND_MS) this.#writeBand(BAND_MS, legs, false);
    if (this.#done || !finished) return;
    this.#writeBand(ageMs - this.#band * BAND_MS, legs, true);
    this.#done = true;
  }

  #writeBand(durationMs: number, legs: LegMeter[], last: boolean): void {
    const band = this.#band++;
    const [primary, shadow] = this.#sides.map((side): LegEvidence => {
      const { leg, before, turns } = side;
      const now = countsOf(leg);
      side.before = now;
      side.turns = [];
      return {
        engine: leg.scope.labels.engine,
        engineOrigin: leg.engineOrigin,
        setupMs: band === 0 ? leg.setupMs : undefined,
        end: last ? leg.ended?.end : undefined,
        audibleFrames: now.audibleFrames - before.audibleFrames,
        lateFrames: now.lateFrames - before.lateFrames,
        errors: now.errors - before.errors,
        turns,
      };
    });
    const { at } = this.#context.stamp(this.#context.startMs);
    const shadows = shadowNames(legs);
    this.#context.sink.evidence({ ...this.subject.scope, at, band, durationMs, shadows, primary: primary!, shadow });
  }
}

export function shadowNames(legs: LegMeter[]): string[] {
  return legs.slice(1).map(({ scope }) => scope.labels.leg);
}
