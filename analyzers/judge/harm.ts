// Whether shadowing harms the primary, as when both draw on one quota. It reads the primary's own records.
//
// Two comparisons, since each is blind where the other sees. Sampled against unsampled sessions finds harm to the
// sessions that are copied. The present against the time before finds harm to all of them alike.
import type { EvidenceRecord, LegEvidence } from "../../telemetry/records.ts";
import { endedByRouter, FAULTS, type Gate, limitGate, pairedGates } from "./gates.ts";
import type { JudgeSettings } from "./settings.ts";
import { proofAt, Tally } from "./tally.ts";
import { Trial } from "./trial.ts";
import type { Reason } from "./verdict.ts";
import { effectText, percentText, stretchText } from "./words.ts";

/** How many of the latest sessions before a launch are worth passing as `before`. */
export const BASELINE_SESSIONS = 2000;
const MOST_GROUPS = 1024;
const TAIL_QUANTILE = 0.95;

export interface HarmOptions {
  shadow: string;
  settings: JudgeSettings;
  /** The route's records from before shadowing began, oldest first. Without them, only sampling is compared. */
  before?: EvidenceRecord[];
}

export interface HarmReason extends Reason {
  comparedWith: "unsampled" | "before";
}

/** `harmed: false` means that no harm has been shown. The counts say how much there was to show it with. */
export interface HarmVerdict {
  harmed: boolean;
  reasons: HarmReason[];
  /** Sampled sessions that were matched with an unsampled one. */
  pairs: number;
  sessionsBefore: number;
  sessions: number;
}

interface Check {
  gate: Gate;
  trial: Trial;
  /** The share before shadowing, for a check against that time. */
  baseline?: number;
}

const usable = ({ shadow, band, primary }: EvidenceRecord): boolean => !shadow && band === 0 && !endedByRouter(primary);

function feed(checks: Check[], leg: LegEvidence, other: LegEvidence): void {
  for (const { gate, trial } of checks) {
    const score = gate.score(leg, other, 0);
    if (score !== undefined) trial.add(score);
  }
}

/** Two unrelated sessions are exchangeable when sampling does no harm, so the judge's own gates apply to them. */
function samplingChecks({ harm, gates }: JudgeSettings, risk: number): Check[] {
  const share = { enabled: true, margin: harm.margin };
  const compared = pairedGates(
    {
      response: { enabled: true, by: harm.by, margin: 50 },
      responseTail: { ...share, by: harm.tailBy },
      unanswered: { ...gates.unanswered, enabled: false },
      lateFrames: share,
      failedSetups: share,
      errors: share,
      abnormalCloses: share,
      quota: share,
    },
    "unsampled sessions",
  );
  return compared.map((gate) => ({ gate, trial: new Trial(gate, risk / compared.length) }));
}

/** Each limit is the most that the earlier share could have been, plus the margin: a short baseline only costs power. */
function baselineChecks({ harm, gates }: JudgeSettings, before: LegEvidence[], risk: number): Check[] {
  const repliesMs = before
    .flatMap(({ turns }) =>
      turns.flatMap(({ outcome, responseMs }) => (outcome === "answered" ? (responseMs ?? []) : [])),
    )
    .sort((a, b) => a - b);
  const slowGate = (name: string, quantile: number, byMs: number): Gate[] => {
    const replyMs = repliesMs[Math.floor(repliesMs.length * quantile)];
    if (replyMs === undefined) return [];
    return [{ ...limitGate({ metric: "response", over: Math.ceil(replyMs + byMs), max: harm.margin }, gates), name }];
  };
  const limits = [
    ...slowGate("response", 0.5, harm.by),
    ...slowGate("responseTail", TAIL_QUANTILE, harm.tailBy),
    ...FAULTS.map((metric) => ({ ...limitGate({ metric, max: harm.margin }, gates), name: metric })),
  ];
  // Half of the risk is that the baseline's bound is wrong, and half that the test against it is.
  const riskEach = risk / limits.length / 2;
  return limits.flatMap((limit) => {
    const tally = new Tally(limit);
    for (const score of before.flatMap((leg) => limit.score(leg, leg, 0) ?? [])) tally.add(score);
    const earlier = tally.effect({ above: proofAt(riskEach), below: proofAt(riskEach) });
    if (!earlier) return [];
    // Half of all turns were slower than the median itself, so only more than half shows that it moved by `harm.by`.
    const least = limit.name === "response" ? 0.5 : 0;
    const gate = { ...limit, margin: Math.max(least, earlier.interval[1] + limit.margin) };
    return gate.margin < 1 ? [{ gate, trial: new Trial(gate, riskEach), baseline: earlier.estimate }] : [];
  });
}

export class HarmWatch {
  readonly #shadow: string;
  readonly #sampling: Check[];
  readonly #baseline: Check[];
  /** By region and source, the latest session that has no partner yet. */
  readonly #unmatched = new Map<string, { sampled: boolean; leg: LegEvidence }>();
  readonly #sessionsBefore: number;
  #sessions = 0;
  #pairs = 0;

  constructor({ shadow, settings, before = [] }: HarmOptions) {
    const risk = settings.harm.falseAlarm / 100 / 2;
    const earlier = before
      .filter(usable)
      .slice(-BASELINE_SESSIONS)
      .map(({ primary }) => primary);
    this.#shadow = shadow;
    this.#sampling = samplingChecks(settings, risk);
    this.#baseline = baselineChecks(settings, earlier, risk);
    this.#sessionsBefore = earlier.length;
  }

  /** Takes the records of the shadow's route in start order, and uses those of the primary alone. */
  add(record: EvidenceRecord): void {
    if (!usable(record)) return;
    const leg = record.primary;
    this.#sessions++;
    feed(this.#baseline, leg, leg);

    const sampled = record.shadows.includes(this.#shadow);
    const group = JSON.stringify([record.labels.region, record.labels.source]);
    const partner = this.#unmatched.get(group);
    if (partner && partner.sampled !== sampled) {
      this.#unmatched.delete(group);
      this.#pairs++;
      if (sampled) feed(this.#sampling, leg, partner.leg);
      else feed(this.#sampling, partner.leg, leg);
    } else if (partner || this.#unmatched.size < MOST_GROUPS) this.#unmatched.set(group, { sampled, leg });
  }

  verdict(): HarmVerdict {
    const reasons = [...this.#sampling, ...this.#baseline].filter(({ trial }) => trial.fails).map(reasonFor);
    return {
      harmed: reasons.length > 0,
      reasons,
      pairs: this.#pairs,
      sessionsBefore: this.#sessionsBefore,
      sessions: this.#sessions,
    };
  }
}

function reasonFor({ gate, trial, baseline }: Check): HarmReason {
  const { tally, proof } = trial.worst;
  const sessions = stretchText(trial, trial.worst);
  const effect = tally.effect({ above: proof, below: proof })!;
  if (baseline === undefined) {
    const text = effectText("On the primary's sampled sessions", gate, effect, sessions);
    return { gate: gate.name, comparedWith: "unsampled", ...effect, text };
  }
  const text = `${effectText("On the primary", gate, effect, sessions)} Before shadowing it was ${percentText(baseline)}.`;
  return { gate: gate.name, comparedWith: "before", ...effect, text };
}
