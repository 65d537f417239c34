// Each gate turns one session into one bounded score, whose mean must be under the gate's margin.
import { LEG_ENDS, type LegEvidence } from "../../telemetry/records.ts";
import type { JudgeSettings, Limit } from "./settings.ts";
import type { Scale } from "./tally.ts";
import { longerThan, meanOverTurns, net, slower, type TurnScore, unanswered } from "./turns.ts";
import type { Metric } from "./verdict.ts";

/** Absent when the session says nothing about the gate. */
type Score = (candidate: LegEvidence, primary: LegEvidence, band: number) => number | undefined;

export interface Gate extends Scale {
  name: string;
  metric: Metric;
  /** What the score is a share of, to follow "the share of". */
  counts: string;
  score: Score;
}

/** The one gate that an early ramp step must pass. */
export const MEDIAN_GATE = "response";

export const endedByRouter = (leg: LegEvidence): boolean => leg.end !== undefined && LEG_ENDS[leg.end] === "router";

const faulted = (leg: LegEvidence): boolean =>
  leg.end !== undefined && leg.end !== "quota" && LEG_ENDS[leg.end] === "backend";
const neverReady = (leg: LegEvidence, band: number): boolean => band === 0 && leg.setupMs === undefined;
const failedSetup = (leg: LegEvidence, band: number): boolean => faulted(leg) && neverReady(leg, band);
const turnedAway = (leg: LegEvidence, band: number): boolean =>
  neverReady(leg, band) && (faulted(leg) || leg.end === "quota");

/** A leg's own share of each fault. Every bad ending counts under exactly one of them. */
const OWN = {
  lateFrames: (leg) => (leg.audibleFrames === 0 ? undefined : Math.min(1, leg.lateFrames / leg.audibleFrames)),
  failedSetups: (leg, band) => {
    if (failedSetup(leg, band)) return 1;
    return band === 0 && leg.setupMs !== undefined ? 0 : undefined;
  },
  errors: (leg, band) => (turnedAway(leg, band) ? undefined : Math.sign(leg.errors)),
  abnormalCloses: (leg, band) => (turnedAway(leg, band) ? undefined : Number(faulted(leg))),
  quota: (leg) => Number(leg.end === "quota"),
} satisfies Record<string, (leg: LegEvidence, band: number) => number | undefined>;

export type Fault = keyof typeof OWN;

const FAULT_WORDS: Record<Fault, string> = {
  lateFrames: "audible frames that were late",
  failedSetups: "sessions whose setup failed",
  errors: "sessions with error events",
  abnormalCloses: "sessions that the backend ended abnormally",
  quota: "sessions refused for quota",
};

export const FAULTS = Object.keys(OWN) as Fault[];

const perTurn =
  (score: TurnScore): Score =>
  (candidate, primary) =>
    meanOverTurns(score, candidate, primary);

function lessPrimary(fault: Fault): Score {
  return (candidate, primary, band) => {
    const ours = OWN[fault](candidate, band);
    const theirs = OWN[fault](primary, band);
    if (ours !== undefined && theirs !== undefined) {
      return fault === "errors" ? Math.sign(candidate.errors - primary.errors) : ours - theirs;
    }
    // A failed setup ends the pair before the other leg's is known. Leaving those out would hide them.
    if (fault === "failedSetups" && (ours === 1 || theirs === 1)) return (ours ?? 0) - (theirs ?? 0);
    return undefined;
  };
}

/** The comparisons that are switched on. `other` names what the candidate is compared with. */
export function pairedGates(settings: JudgeSettings["gates"], other: string): Gate[] {
  const { response, responseTail } = settings;
  const gates: (Omit<Gate, "margin"> & { name: keyof typeof settings })[] = [
    {
      name: MEDIAN_GATE,
      metric: "response",
      min: 0,
      counts: `turns over ${response.by} ms slower than ${other}`,
      score: perTurn(slower(response.by)),
    },
    {
      name: "responseTail",
      metric: "response",
      min: -1,
      counts: `turns over ${responseTail.by} ms slower than ${other}, less those as much faster,`,
      score: perTurn(net(slower(responseTail.by))),
    },
    {
      name: "unanswered",
      metric: "unanswered",
      min: -1,
      counts: `turns left unanswered, less that of ${other},`,
      score: perTurn(net(unanswered(settings.unanswered.by))),
    },
    ...FAULTS.map((fault) => ({
      name: fault,
      metric: fault,
      min: -1,
      counts:
        fault === "errors"
          ? `sessions with more error events than ${other}, less those with fewer,`
          : `${FAULT_WORDS[fault]}, less that of ${other},`,
      score: lessPrimary(fault),
    })),
  ];
  return gates
    .filter(({ name }) => settings[name].enabled)
    .map((gate) => ({ ...gate, margin: settings[gate.name].margin / 100 }));
}

/** A gate on the candidate's own share, whatever the primary did. */
export function limitGate(limit: Limit | { metric: Fault; max: number }, settings: JudgeSettings["gates"]): Gate {
  const gate = { name: `${limit.metric}Limit`, metric: limit.metric, min: 0, margin: limit.max / 100 };
  if (limit.metric === "response") {
    const counts = `turns that took over ${limit.over} ms`;
    return { ...gate, name: `responseOver${limit.over}ms`, counts, score: perTurn(longerThan(limit.over)) };
  }
  if (limit.metric === "unanswered") {
    return { ...gate, counts: "turns left unanswered", score: perTurn(unanswered(settings.unanswered.by)) };
  }
  const own = OWN[limit.metric];
  return { ...gate, counts: FAULT_WORDS[limit.metric], score: (candidate, _primary, band) => own(candidate, band) };
}
