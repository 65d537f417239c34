// One shadow under control: its share, its launch if it has one, and the evidence that drives it.
import { z } from "zod";
import type { JudgeSettings } from "../../analyzers/judge/settings.ts";
import type { Inapplicable, Verdict } from "../../analyzers/judge/verdict.ts";
import { InputError } from "../../media/errors.ts";
import { PRIMARY, type EvidenceRecord, type LegLabels } from "../../telemetry/records.ts";
import type { Query } from "../../telemetry/store/query.ts";
import type { Share } from "../policy.ts";
import { isolationReasons } from "./isolation.ts";
import { HardLimits } from "./limits.ts";
import { isUnderWay, newRampState, rampState, resultOf } from "./ramp-state.ts";
import { Ramp, type Change, type Plan } from "./ramp.ts";
import { recallHistory, recallStep } from "./recall.ts";
import type { LaunchSettings, Step } from "./settings.ts";
import { Spend } from "./spend.ts";
import type { LaunchStatus, ShadowStatus } from "./status.ts";
import type { Records, Traffic } from "./traffic.ts";
import { Round } from "./round.ts";

export interface CandidateConfig {
  name: string;
  route: string;
  percent?: number;
  ramp?: Step[];
  launch: LaunchSettings;
  judge: JudgeSettings;
  inapplicable?: Inapplicable;
  /** Differs whenever earlier evidence no longer applies. */
  fingerprint: string;
}

export const savedCandidate = z.object({
  fingerprint: z.string(),
  ramp: rampState.optional(),
  /** When the present round began. */
  since: z.number().optional(),
  lastVerdict: z.custom<Verdict>().optional(),
});
type Saved = z.output<typeof savedCandidate>;

export class Candidate {
  config: CandidateConfig;
  ramp: Ramp | undefined;
  /** Causes from outside to stay at this step and not to start, by a name of their owner's choosing. */
  readonly holds = new Map<string, string>();
  readonly #traffic: Traffic;
  #fingerprint: string;
  /** Present while the share is above 0. */
  #round: Round | undefined;
  #lastVerdict: Verdict | undefined;
  #before: EvidenceRecord[] = [];
  #limits: HardLimits;
  #spend = new Spend();
  #engines: string[] = [];
  #quotaUntil = -Infinity;
  #recalling = false;

  constructor(config: CandidateConfig, traffic: Traffic) {
    this.config = config;
    this.#traffic = traffic;
    this.#fingerprint = config.fingerprint;
    this.#limits = new HardLimits(config.launch.limits);
  }

  /** Takes over a saved state, without its evidence. If that was of another config, nothing is copied until `configure`. */
  adopt(saved: Saved | undefined): void {
    this.#fingerprint = saved?.fingerprint ?? "";
    this.#lastVerdict = saved?.lastVerdict;
    this.#round = undefined;
    this.ramp = saved?.ramp && this.config.ramp && new Ramp(this.plan(), structuredClone(saved.ramp));
  }

  get outOfStep(): boolean {
    return this.#fingerprint !== this.config.fingerprint;
  }

  get underWay(): boolean {
    return this.ramp !== undefined && isUnderWay(this.ramp.state.phase);
  }

  plan(): Plan {
    const { name, ramp, launch } = this.config;
    if (ramp) return { steps: ramp, settings: launch };
    throw new InputError(
      "no_ramp",
      `${name} has a fixed share. To launch it, replace its \`percent\` with a \`ramp\`.`,
    );
  }

  share(): Share {
    if (this.outOfStep) return { percent: 0, step: "" };
    return this.ramp?.share() ?? { percent: this.config.percent ?? 0, step: "" };
  }

  isolated(): string[] {
    return this.ramp?.state.isolated.map(({ engine }) => engine) ?? [];
  }

  saved(): Saved {
    const since = this.#round?.since;
    return { fingerprint: this.#fingerprint, ramp: this.ramp?.state, since, lastVerdict: this.#lastVerdict };
  }

  configure(config: CandidateConfig): Change | undefined {
    const changed = config.fingerprint !== this.#fingerprint;
    this.config = config;
    this.#fingerprint = config.fingerprint;
    this.#limits.settings = config.launch.limits;
    if (changed) this.#round = undefined;
    if (config.ramp) return this.ramp?.replan(this.plan(), changed);
    const wasUnderWay = this.underWay;
    this.ramp = undefined;
    return wasUnderWay ? { action: "aborted", text: "The config no longer gives this shadow a ramp." } : undefined;
  }

  start(now: number): Change {
    const plan = this.plan();
    if (this.underWay) {
      throw new InputError("wrong_phase", `a launch is under way: ${this.ramp!.state.text} \`launch abort\` ends it.`);
    }
    this.ramp = new Ramp(plan, newRampState(now));
    this.#round = this.#lastVerdict = undefined;
    this.#before = [];
    return this.ramp.started();
  }

  /** Makes the round match the share. Call it after anything that may have changed the share. */
  follow(now: number): void {
    const { percent, step } = this.share();
    if (percent > 0 && this.#round?.step === step) return;
    const { name, route, judge, inapplicable, launch } = this.config;
    if (this.#round) this.#lastVerdict = this.#round.verdict();
    else if (percent > 0) {
      // After a kill or a change of config, the time before the launch is still the better baseline.
      if (this.#before.length === 0) this.#before = this.#unshadowed(this.#traffic.of(route).evidence);
      this.#limits = new HardLimits(launch.limits);
      this.#spend = new Spend();
    }
    const options = { shadow: name, settings: judge, inapplicable, step, since: now, before: this.#before };
    this.#round = percent > 0 ? new Round(options) : undefined;
  }

  /** Takes up the evidence from before a restart at `restartedAt`. The ramp holds until it has, or has failed to. */
  async recall(query: Query, restartedAt: number, primary: Promise<EvidenceRecord[]>): Promise<void> {
    const round = this.#round;
    if (!round) return;
    const { name, route } = this.config;
    const shadowedSince = this.underWay ? this.ramp!.state.startedAt : round.since;
    this.#recalling = true;
    round.repeatsUntil = restartedAt;
    try {
      const [own, others, before] = await Promise.all([
        recallStep(query, name, round.step, restartedAt),
        primary,
        recallHistory(query, route, shadowedSince),
      ]);
      this.#before = this.#unshadowed(before.evidence);
      round.recall([...own, ...others], this.#before);
    } finally {
      this.#recalling = false;
    }
  }

  take({ events, evidence, legs }: Records, now: number): void {
    const round = this.#round;
    if (!round) return;
    const { name, launch } = this.config;
    const ours = ({ labels }: { labels: LegLabels }): boolean => labels.leg === name && this.underWay;
    for (const event of events) {
      if (event.kind !== "open" || !this.#concerns(event.labels)) continue;
      round.open(event);
      if (!ours(event)) continue;
      this.#limits.open(event.session);
      this.#spend.open(event.session, event.at - event.ageMs);
    }
    for (const record of evidence) {
      if (!this.#concerns(record.labels)) continue;
      round.add(record);
      if (!ours(record)) continue;
      this.#spend.heard(record.session, now);
      if (this.#counts(record.labels)) this.#limits.add(record);
    }
    for (const leg of legs.filter(ours)) {
      this.#spend.close(leg);
      if (leg.end === "quota") this.#quotaUntil = now + launch.quotaHold;
    }
    const engines = [...events, ...evidence].filter(ours).map(({ labels }) => labels.engine);
    this.#engines.push(...new Set(engines.filter((engine) => engine !== "")));
  }

  tick(elapsedMs: number, now: number): Change | undefined {
    const round = this.#round;
    if (!round) return undefined;
    round.work(now, (record) => this.#counts(record.labels));
    if (!this.underWay) return undefined;
    return this.ramp!.tick(elapsedMs, {
      evidence: round,
      harm: round.harm().reasons[0]?.text,
      limit: this.#limits.check(),
      holds: this.#holds(now),
      catchingUp: this.#recalling || round.behind,
      spentMs: this.#spend.take(now),
      engines: this.#engines.splice(0),
    });
  }

  status(now: number): Omit<ShadowStatus, "killed"> {
    const { name, route, ramp: steps } = this.config;
    const { percent, regions } = this.share();
    const verdict = this.#round?.verdict() ?? this.#lastVerdict;
    const isolations = this.ramp ? isolationReasons(this.ramp.state) : [];
    return {
      name,
      route,
      mode: steps ? "ramp" : "fixed",
      percent,
      regions,
      holds: this.#holds(now),
      launch: this.ramp && this.#launchStatus(this.ramp, now),
      verdict: verdict && { ...verdict, reasons: [...verdict.reasons, ...isolations] },
      harm: this.#round?.harm(),
    };
  }

  #launchStatus(ramp: Ramp, now: number): LaunchStatus {
    const { id, phase, text, step, spentMs, startedAt } = ramp.state;
    const evidence = phase === "running" ? this.#round : undefined;
    return {
      id,
      started: new Date(startedAt).toISOString(),
      phase,
      result: resultOf(phase),
      text,
      step: step + 1,
      steps: this.config.ramp!.length,
      waitingFor: evidence ? ramp.waitingFor({ evidence, holds: this.#holds(now) }) : [],
      isolated: this.isolated(),
      shadowMinutes: spentMs / 60_000,
      budgetMinutes: this.config.launch.budgetMinutes,
    };
  }

  #holds(now: number): string[] {
    const refused = this.underWay && (now < this.#quotaUntil || this.#round?.decision().quotaHold);
    const quota = "The candidate is refusing sessions for quota. Raise its quota, or cap `maxSessions`.";
    return [...this.holds.values(), ...(refused ? [quota] : [])];
  }

  #concerns({ leg, route }: LegLabels): boolean {
    return leg === this.config.name || (leg === PRIMARY && route === this.config.route);
  }

  /** An isolated engine can still fail a setup before the router learns that it is the one. */
  #counts({ leg, engine }: LegLabels): boolean {
    return leg === PRIMARY || !this.ramp?.state.isolated.some((isolated) => isolated.engine === engine);
  }

  #unshadowed(records: EvidenceRecord[]): EvidenceRecord[] {
    return records.filter(({ shadows }) => !shadows.includes(this.config.name));
  }
}
