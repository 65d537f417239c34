// All shadows under control, and what kills and commands do to their launches.
import { InputError } from "../../media/errors.ts";
import type { Policy, Selector } from "../policy.ts";
import { Candidate, type CandidateConfig } from "./candidate.ts";
import { estimateLaunch, type Estimate } from "./estimate.ts";
import { FEATURES, silences, touches, unknownParts, type Place } from "./kills.ts";
import type { Change } from "./ramp.ts";
import type { LaunchState } from "./saved.ts";
import { formatSelector } from "./selector-text.ts";
import type { ShadowStatus } from "./status.ts";
import type { KillSwitches } from "./switches.ts";
import type { Seen, Traffic } from "./traffic.ts";

export const VERBS = ["start", "pause", "resume", "approve", "abort"] as const;
export type Verb = (typeof VERBS)[number];

export type Changes = { action: string; shadow?: string; text: string }[];
export type Forecast = Estimate & { budgetMinutes?: number; blockers: string[] };

export class Candidates {
  readonly #byName = new Map<string, Candidate>();
  readonly #traffic: Traffic;
  readonly #switches: KillSwitches;
  readonly #sites: () => string[];
  #heeded: string[] = [];

  constructor(traffic: Traffic, switches: KillSwitches, sites: () => string[]) {
    this.#traffic = traffic;
    this.#switches = switches;
    this.#sites = sites;
  }

  all(): Candidate[] {
    return [...this.#byName.values()];
  }

  find(name: string): Candidate {
    const candidate = this.#byName.get(name);
    if (candidate) return candidate;
    const known = [...this.#byName.keys()].join(", ") || "none";
    throw new InputError("no_such_shadow", `there is no shadow named "${name}". The config has: ${known}.`);
  }

  saved(): LaunchState {
    return { shadows: this.all().map((it) => [it.config.name, it.saved()]), heeded: this.#heeded };
  }

  /** The shares, and the isolated engines as kills. */
  policy(): Policy {
    return {
      shares: Object.fromEntries(this.all().map((candidate) => [candidate.config.name, candidate.share()])),
      kills: this.all().flatMap((it) => it.isolated().map((engine) => ({ shadow: it.config.name, engine }))),
    };
  }

  /** Takes over a state as it is. `configure` then brings it in line with the config. */
  adopt(configs: CandidateConfig[], { shadows, heeded }: LaunchState): void {
    this.#heeded = heeded;
    const wanted = this.#enlist(configs);
    const saved = new Map(shadows);
    for (const [name, candidate] of this.#byName) {
      candidate.config = wanted.get(name) ?? candidate.config;
      candidate.adopt(saved.get(name));
      if (!wanted.has(name)) this.#byName.delete(name);
    }
  }

  configure(configs: CandidateConfig[]): Changes {
    const wanted = this.#enlist(configs);
    return this.changeEach((candidate) => {
      const { name } = candidate.config;
      if (wanted.has(name)) return candidate.configure(wanted.get(name)!);
      this.#byName.delete(name);
      return candidate.underWay ? { action: "aborted", text: "The config no longer has this shadow." } : undefined;
    });
  }

  /** Stops or pauses the launches that new kills concern. */
  heedKills(): Changes {
    const heeded = new Set(this.#heeded);
    const { kills } = this.#switches.saved();
    this.#heeded = kills.map(([id]) => id);
    const fresh = kills.flatMap(([id, { selector }]) => (heeded.has(id) ? [] : [selector]));
    return fresh.flatMap((selector) =>
      this.changeEach((candidate) => {
        const place = this.#place(candidate);
        if (!touches(selector, place)) return undefined;
        return candidate.ramp?.killed(formatSelector(selector), silences(selector, place));
      }),
    );
  }

  command(shadow: string, verb: Verb, now: number): Changes {
    const candidate = this.find(shadow);
    candidate.plan();
    const [blocker] = verb === "pause" || verb === "abort" ? [] : this.#blockers(candidate);
    if (blocker) throw new InputError("blocked", `cannot ${verb} the launch of ${shadow}. ${blocker}`);
    const change = verb === "start" ? candidate.start(now) : candidate.ramp?.[verb]();
    if (change) return [{ shadow, ...change }];
    throw new InputError("no_launch", `${shadow} has no launch. Begin one with \`understudy launch start ${shadow}\`.`);
  }

  estimate(shadow: string): Forecast {
    const candidate = this.find(shadow);
    const { judge, route, launch } = candidate.config;
    const estimate = estimateLaunch(candidate.plan().steps, judge, this.#traffic.of(route).sessions);
    return { ...estimate, budgetMinutes: launch.budgetMinutes, blockers: this.#blockers(candidate) };
  }

  /** Warnings for the parts of a selector that match nothing in the config or in recent traffic. */
  unknownParts(selector: Selector, routes: string[], seen: Seen): string[] {
    const all = this.all();
    const known = {
      ...seen,
      engine: [...new Set([...seen.engine, ...all.flatMap(({ ramp }) => ramp?.state.engines ?? [])])],
      route: routes,
      shadow: [...this.#byName.keys()],
      site: this.#sites(),
      feature: FEATURES,
    };
    return unknownParts(
      selector,
      known,
      all.map((candidate) => this.#place(candidate)),
    );
  }

  /** Ends the isolation that the selector equals, if there is one. */
  readmit(selector: Selector): void {
    const { shadow = "", engine = "" } = selector;
    if (formatSelector(selector) === formatSelector({ shadow, engine }))
      this.#byName.get(shadow)?.ramp?.readmit(engine);
  }

  awaitingResume(): string[] {
    return this.all()
      .filter(({ ramp }) => ramp?.state.phase === "killed" || ramp?.state.phase === "paused")
      .map(({ config: { name } }) => `${name}: its launch does not go on until \`understudy launch resume ${name}\`.`);
  }

  /** `told` is the leading controller's word, which holds for all but the kills. */
  status(name: string, now: number, told: ShadowStatus[] = []): ShadowStatus {
    const candidate = this.find(name);
    const status = told.find((it) => it.name === name) ?? candidate.status(now);
    return { ...status, killed: this.#switches.silencing(this.#place(candidate)).length > 0 };
  }

  outOfStep(): string[] {
    return this.all()
      .filter(({ outOfStep }) => outOfStep)
      .map(({ config }) => `This router copies nothing to ${config.name}: the controller has another config for it.`);
  }

  changeEach(change: (candidate: Candidate) => Change | undefined): Changes {
    return this.all().flatMap((candidate) => {
      const made = change(candidate);
      return made ? [{ shadow: candidate.config.name, ...made }] : [];
    });
  }

  #place({ config }: Candidate): Place {
    return { route: config.route, shadow: config.name, sites: this.#sites() };
  }

  /** Adds the candidates that are new, and returns the config of each by name. */
  #enlist(configs: CandidateConfig[]): Map<string, CandidateConfig> {
    for (const config of configs) {
      if (!this.#byName.has(config.name)) this.#byName.set(config.name, new Candidate(config, this.#traffic));
    }
    return new Map(configs.map((config) => [config.name, config]));
  }

  #blockers(candidate: Candidate): string[] {
    const kills = this.#switches
      .silencing(this.#place(candidate))
      .map((text) => `It is killed. Run \`understudy restore ${text}\` first.`);
    return [...kills, ...candidate.holds.values()];
  }
}
