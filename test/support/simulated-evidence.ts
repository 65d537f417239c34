// Seeded evidence records for the judge: callers who differ, pauses that get no reply, and rare faults on both legs.
import { HarmWatch } from "../../analyzers/judge/harm.ts";
import { Judge } from "../../analyzers/judge/judge.ts";
import { judgeSettings } from "../../analyzers/judge/settings.ts";
import { normal, type Random, seeded } from "../../media/random.ts";
import type { EvidenceRecord, LegEvidence, LegLabels, TurnResult } from "../../telemetry/records.ts";

export const SHADOW = "next";

export const answered = (responseMs: number): TurnResult => ({ outcome: "answered", responseMs });
export const censored = (responseMs: number): TurnResult => ({ outcome: "censored", responseMs });

export function leg(fields: Partial<LegEvidence> = {}): LegEvidence {
  const healthy = { setupMs: 80, audibleFrames: 1000, lateFrames: 0, errors: 0, turns: [answered(600)] };
  return { engine: "e1", engineOrigin: "header", end: "closed", ...healthy, ...fields };
}

export function evidence(fields: Partial<EvidenceRecord> = {}, labels: Partial<LegLabels> = {}): EvidenceRecord {
  const engine = fields.shadow?.engine ?? "";
  const place = { route: "voice", site: "", region: "", source: "", transport: "websocket", configHash: "", step: "" };
  return {
    session: "0000000000000000",
    labels: { ...place, leg: fields.shadow ? SHADOW : "primary", engine, ...labels },
    at: 0,
    band: 0,
    durationMs: 60_000,
    shadows: [SHADOW],
    primary: leg(),
    ...fields,
  };
}

export interface Traffic {
  /** The spread of reply times between callers, which both legs share, as the deviation of their log. */
  callerSpread: number;
  /** The deviation of each leg's own noise in each turn. */
  noiseMs: number;
  /** The share of pauses that the caller ends before anything could reply. */
  shortPauses: number;
  /** The chance of each of a failed setup, an error event and an abnormal close, on each leg. */
  faultRate: number;
  engines: number;
  /** Called once a session. Gives the candidate's extra delay in each turn, or "speaking". */
  candidate(place: { engine: string; region: string }, random: Random): () => number | "speaking";
}

const TRAFFIC: Traffic = {
  callerSpread: 0.35,
  noiseMs: 40,
  shortPauses: 0.15,
  faultRate: 0,
  engines: 20,
  candidate: () => () => 0,
};

type Scenario = Partial<Traffic>;

export const shift = (ms: number): Scenario => ({ candidate: () => () => ms });
export const slowTurns = (share: number): Scenario => ({
  candidate: (_, random) => () => (random() < share ? 2000 : 0),
});
export const slowSessions = (share: number): Scenario => ({
  candidate: (_, random) => {
    const extraMs = random() < share ? 2000 : 0;
    return () => extraMs;
  },
});
export const slowWhere = (sick: (place: { engine: string; region: string }) => boolean, ms: number): Scenario => ({
  candidate: (place) => () => (sick(place) ? ms : 0),
});

const REGIONS = ["us-east", "us-west", "eu-west", "ap-south"];
const SOURCES = ["ios", "web", "phone"];
const TYPICAL_REPLY_MS = 700;
const FASTEST_REPLY_MS = 150;

/** An endless stream of sessions of 2 to 14 pauses each. */
export function sessions(seed: number, changes: Partial<Traffic> = {}): () => EvidenceRecord {
  const traffic = { ...TRAFFIC, ...changes };
  const random = seeded(seed);
  const pick = (count: number) => Math.floor(random() * count);
  const happens = () => random() < traffic.faultRate;

  function legOf(engine: string, turns: TurnResult[]): LegEvidence {
    if (happens()) return leg({ engine, end: "refused", setupMs: undefined, audibleFrames: 0, turns: [] });
    const lateFrames = random() < 0.1 ? pick(30) : 0;
    return leg({ engine, turns, lateFrames, errors: Number(happens()), end: happens() ? "abnormal_close" : "closed" });
  }

  return () => {
    const place = { engine: `e${1 + pick(traffic.engines)}`, region: REGIONS[pick(REGIONS.length)]! };
    const extra = traffic.candidate(place, random);
    const callerMs = TYPICAL_REPLY_MS * Math.exp(traffic.callerSpread * normal(random));
    const ours: TurnResult[] = [];
    const theirs: TurnResult[] = [];
    for (let pauses = 2 + pick(13); pauses > 0; pauses--) {
      const turnMs = callerMs * (0.85 + 0.3 * random());
      const replyMs = () => Math.max(FASTEST_REPLY_MS, turnMs + traffic.noiseMs * normal(random));
      const primaryMs = replyMs();
      // A caller who waits for the primary then listens to it for a while.
      const quietMs = random() < traffic.shortPauses ? 100 + 400 * random() : primaryMs + 1000 + 4000 * random();
      const meet = (ms: number) => (ms <= quietMs ? answered(ms) : censored(quietMs));
      const extraMs = extra();
      theirs.push(meet(primaryMs));
      ours.push(extraMs === "speaking" ? { outcome: "speaking" } : meet(replyMs() + extraMs));
    }
    const pair = { primary: legOf("p1", theirs), shadow: legOf(place.engine, ours) };
    return evidence(pair, { region: place.region, source: SOURCES[pick(SOURCES.length)]! });
  };
}

export function newJudge(settings: unknown = {}): Judge {
  return new Judge({ shadow: SHADOW, settings: judgeSettings.parse(settings) });
}

/** Looks after every session until the state is one of `stopAt`, or `most` sessions are in. */
export function launch(next: () => EvidenceRecord, most: number, stopAt = ["pass", "fail"], judge = newJudge()) {
  let count = 0;
  while (count < most && !stopAt.includes(judge.decision().state)) {
    judge.add(next());
    count++;
  }
  return { judge, count, ...judge.decision() };
}

/** Watches a noisy primary for 2,000 sessions, a fifth of them sampled, or until it is harmed. */
export function watchPrimary(
  seed: number,
  slowMs: (sampled: boolean, count: number) => number,
  sessionsBefore: number,
) {
  const traffic = { noiseMs: 150, faultRate: 0.002 };
  const calm = sessions(seed, traffic);
  const before = Array.from({ length: sessionsBefore }, () => evidence({ primary: calm().shadow!, shadows: [] }));
  const watch = new HarmWatch({ shadow: SHADOW, settings: judgeSettings.parse({}), before });
  let count = 1;
  const sampled = () => count % 5 === 0;
  // The simulated candidate plays the primary here, since it is the leg that can be slowed.
  const next = sessions(-seed, { ...traffic, candidate: () => () => slowMs(sampled(), count) });
  for (; count <= 2000 && !watch.verdict().harmed; count++) {
    const { shadow, labels } = next();
    watch.add(evidence({ primary: shadow!, shadows: sampled() ? [SHADOW] : [] }, { ...labels, leg: "primary" }));
  }
  return watch.verdict();
}
