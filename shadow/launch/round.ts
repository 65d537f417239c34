// The evidence of one step, or of a fixed share: the judge's verdict on the shadow, and the watch for harm to callers.
import { HarmWatch, type HarmVerdict } from "../../analyzers/judge/harm.ts";
import { Judge, type JudgeOptions } from "../../analyzers/judge/judge.ts";
import { StartOrder } from "../../analyzers/judge/start-order.ts";
import type { Decision, Verdict } from "../../analyzers/judge/verdict.ts";
import { PRIMARY, type EventRecord, type EvidenceRecord } from "../../telemetry/records.ts";

/** A few milliseconds of judging. More waits for the next turn, so that a kill never queues behind it. */
const RECORDS_PER_TURN = 200;

export interface RoundOptions extends JudgeOptions {
  /** The step label of the shadow's sessions. */
  step: string;
  /** Sessions that began earlier belong to another round. */
  since: number;
  /** The route's records from before shadowing began. */
  before: EvidenceRecord[];
}

export class Round {
  readonly step: string;
  readonly since: number;
  /** A session that began earlier may be told of twice: by the store, and by another router. */
  repeatsUntil = -Infinity;
  readonly #judgedEarly = new Set<string>();
  readonly #order = new StartOrder();
  readonly #judge: Judge;
  readonly #options: RoundOptions;
  #harm: HarmWatch;
  /** Admitted and not yet judged, in slices of one turn's work. */
  readonly #backlog: EvidenceRecord[][] = [];
  /** What has been worked out since the last record. */
  #known: { decision?: Decision; verdict?: Verdict; harm?: HarmVerdict } = {};

  constructor(options: RoundOptions) {
    this.#options = options;
    this.step = options.step;
    this.since = options.since;
    this.#judge = new Judge(options);
    this.#harm = new HarmWatch(options);
  }

  /** `open` and `add` take what concerns the shadow, or the primary of its route. */
  open(event: EventRecord): void {
    // Early rather than late: to wait for a session whose record then falls before `since` would hold up the rest.
    const opening = { ...event, at: event.at - event.ageMs - 1 };
    if (this.#owns(opening)) this.#order.open(opening);
  }

  add(record: EvidenceRecord): void {
    if (this.#owns(record)) this.#order.add(record);
  }

  /** Takes what an earlier run of `serve` stored. Those sessions are over, so their records wait for nothing. */
  recall(records: EvidenceRecord[], before: EvidenceRecord[]): void {
    this.#harm = new HarmWatch({ ...this.#options, before });
    this.#known = {};
    this.#queue(records.filter((record) => this.#owns(record)));
  }

  get behind(): boolean {
    return this.#backlog.length > 0;
  }

  work(now: number, counts: (record: EvidenceRecord) => boolean): void {
    if (!this.behind) this.#queue(this.#order.admit(now));
    for (const record of this.#backlog.shift()?.filter(counts) ?? []) {
      if (this.#repeated(record)) continue;
      this.#judge.add(record);
      this.#harm.add(record);
      this.#known = {};
    }
  }

  decision(): Decision {
    return (this.#known.decision ??= this.#judge.decision());
  }

  verdict(): Verdict {
    return (this.#known.verdict ??= this.#judge.verdict());
  }

  harm(): HarmVerdict {
    return (this.#known.harm ??= this.#harm.verdict());
  }

  #repeated({ at, session, labels, band }: EvidenceRecord): boolean {
    if (at >= this.repeatsUntil) return false;
    const { size } = this.#judgedEarly;
    return this.#judgedEarly.add(`${session} ${labels.leg} ${band}`).size === size;
  }

  #queue(records: EvidenceRecord[]): void {
    for (let start = 0; start < records.length; start += RECORDS_PER_TURN) {
      this.#backlog.push(records.slice(start, start + RECORDS_PER_TURN));
    }
  }

  #owns({ at, labels }: EventRecord | EvidenceRecord): boolean {
    if (labels.leg === PRIMARY) return at >= this.since;
    return labels.step === this.step && (this.step !== "" || at >= this.since);
  }
}
