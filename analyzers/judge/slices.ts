// The groups of sessions that are each tested on their own, and the part of the error budget that each gets.
import type { EvidenceRecord } from "../../telemetry/records.ts";
import { type Gate, MEDIAN_GATE } from "./gates.ts";
import { partAfter, Trial } from "./trial.ts";
import type { SliceLabel } from "./verdict.ts";

type Kind = keyof SliceLabel;

/** With `OVERALL_BUDGET` these sum to 1. Values past `most` count overall and get no slice. */
const KINDS: Record<Kind, { budget: number; most: number }> = {
  engine: { budget: 0.4, most: 512 },
  region: { budget: 0.1, most: 64 },
  source: { budget: 0.05, most: 64 },
  band: { budget: 0.05, most: 64 },
};
const OVERALL_BUDGET = 0.4;

/** The two gates on reply time find most faults, so they get most of a slice's budget. Any other weighs 1. */
const GATE_WEIGHTS: Record<string, number> = { [MEDIAN_GATE]: 9, responseTail: 6 };
const weightOf = ({ name }: Gate): number => GATE_WEIGHTS[name] ?? 1;

/** One gate in one slice. */
export class Test extends Trial {
  readonly gate: Gate;
  readonly slice: Slice;

  constructor(gate: Gate, slice: Slice, risk: number) {
    super(gate, risk);
    this.gate = gate;
    this.slice = slice;
  }
}

export class Slice {
  readonly label: SliceLabel;
  /** In the order of the gates. */
  readonly tests: Test[];
  /** Of each session's mean lag behind the primary. */
  readonly lag = { sessions: 0, sumMs: 0 };

  constructor(label: SliceLabel, gates: Gate[], risk: number) {
    this.label = label;
    const weights = gates.reduce((sum, gate) => sum + weightOf(gate), 0);
    this.tests = gates.map((gate) => new Test(gate, this, (risk * weightOf(gate)) / weights));
  }
}

export class Slices {
  readonly overall: Slice;
  readonly #gates: Gate[];
  readonly #risk: number;
  readonly #byKind: Record<Kind, Map<string | number, Slice>> = {
    engine: new Map(),
    region: new Map(),
    source: new Map(),
    band: new Map(),
  };

  constructor(gates: Gate[], risk: number) {
    this.#gates = gates;
    this.#risk = risk;
    this.overall = new Slice({}, gates, risk * OVERALL_BUDGET);
  }

  get engines(): Slice[] {
    return [...this.#byKind.engine.values()];
  }

  hasEngine(engine: string): boolean {
    return this.#byKind.engine.has(engine);
  }

  /** A later band goes to its own slice alone, so that no test sees a session twice. */
  of({ band, labels }: EvidenceRecord, engine: string): Slice[] {
    const slices =
      band > 0
        ? [this.#slice("band", band)]
        : [
            this.overall,
            this.#slice("engine", engine),
            this.#slice("region", labels.region),
            this.#slice("source", labels.source),
          ];
    return slices.filter((slice) => slice !== undefined);
  }

  #slice(kind: Kind, value: string | number): Slice | undefined {
    const known = this.#byKind[kind];
    const { budget, most } = KINDS[kind];
    if (value !== "" && !known.has(value) && known.size < most) {
      known.set(value, new Slice({ [kind]: value }, this.#gates, this.#risk * budget * partAfter(known.size)));
    }
    return known.get(value);
  }
}
