// Launch control in the main process: records and commands come in, and a policy goes out to the routers.
// Every change is applied first, and only then saved and recorded, so that no disk, store or webhook can delay one.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { systemClock, type Clock, type Timer } from "../../media/clock.ts";
import { InputError, messageOf } from "../../media/errors.ts";
import type { Logger } from "../../telemetry/log.ts";
import type { Query } from "../../telemetry/store/query.ts";
import type { Policy, Selector } from "../policy.ts";
import { AuditLog, type Cause } from "./audit.ts";
import { Candidate, type CandidateConfig } from "./candidate.ts";
import { estimateLaunch, type Estimate } from "./estimate.ts";
import { KillSwitches, silences, touches, unknownParts, type Kill, type Place } from "./kills.ts";
import { knownNames } from "./known-names.ts";
import type { Change } from "./ramp.ts";
import { recallRoute } from "./recall.ts";
import { savedState, stateFileIn, type Saved } from "./saved.ts";
import { formatSelector } from "./selector-text.ts";
import type { WebhookSettings } from "./settings.ts";
import { StateFile } from "./state-file.ts";
import { callersStatus, RECENT_CALLS_MS, type CallersStatus, type ShadowStatus } from "./status.ts";
import { Traffic, type PastSession, type Records } from "./traffic.ts";

export interface ControlConfig {
  site: string;
  routes: string[];
  candidates: CandidateConfig[];
  webhook?: WebhookSettings;
}

export interface ControllerOptions {
  folder: string;
  config: ControlConfig;
  log: Logger;
  clock?: Clock;
  /** Wall-clock milliseconds, as records have them. */
  now?: () => number;
}

/** Resolves once every media worker follows the policy, but for the `unconfirmed` that did not answer in time. */
type Apply = (policy: Policy) => Promise<{ legsEnded: number; unconfirmed: number }>;

export interface Outcome {
  legsEnded: number;
  /** What else changed because of it. */
  notes: string[];
  warnings: string[];
}

export const VERBS = ["start", "pause", "resume", "approve", "abort"] as const;
export type Verb = (typeof VERBS)[number];

const TICK_MS = 100;
/** The most of a hold or a budget that a crash can forget. */
const SAVE_EVERY_MS = 2000;
const SAVE_PATIENCE_MS = 1000;
const CONTROLLER: Cause = { actor: "controller" };

export class Controller {
  readonly audit: AuditLog;
  readonly #log: Logger;
  readonly #clock: Clock;
  readonly #now: () => number;
  readonly #openedAt: number;
  readonly #file: StateFile<Saved>;
  readonly #traffic = new Traffic();
  readonly #candidates = new Map<string, Candidate>();
  readonly #kills = new KillSwitches();
  #config: ControlConfig;
  #apply: Apply = async () => ({ legsEnded: 0, unconfirmed: 0 });
  #timers: Timer[] = [];

  /** Reads what was saved. Give the routers `policy()`, then call `run`. */
  static async open(options: ControllerOptions): Promise<Controller> {
    const controller = new Controller(options);
    await controller.#load();
    await controller.configure(options.config, CONTROLLER);
    return controller;
  }

  private constructor({ folder, config, log, clock = systemClock, now = Date.now }: ControllerOptions) {
    this.#config = config;
    this.#log = log;
    this.#clock = clock;
    this.#now = now;
    this.#openedAt = now();
    this.audit = new AuditLog(join(folder, "audit.jsonl"), log, now);
    this.audit.webhook = config.webhook;
    const current = (): Saved => ({
      kills: this.kills(),
      withdrawn: this.#kills.withdrawn,
      shadows: [...this.#candidates].map(([name, candidate]) => [name, candidate.saved()]),
    });
    this.#file = new StateFile(stateFileIn(folder), current, log);
  }

  /** Resolves when stored evidence has been read back, or has failed to be. Nothing need wait for that. */
  async run(apply: Apply, query: Query): Promise<void> {
    this.#apply = apply;
    let tickedMs = this.#clock.now();
    const tick = (): void => {
      const elapsedMs = this.#clock.now() - tickedMs;
      tickedMs += elapsedMs;
      this.#timers[0] = this.#clock.after(TICK_MS, tick);
      this.#tick(elapsedMs);
    };
    const save = (): void => {
      if (this.#file.problem || this.#all().some(({ underWay }) => underWay)) void this.#file.save();
    };
    this.#timers = [this.#clock.after(TICK_MS, tick), this.#clock.every(SAVE_EVERY_MS, save)];
    const recall = (route: string): Promise<void> =>
      recallRoute(query, route, this.#openedAt, this.#traffic, this.#all()).catch((error) =>
        this.#log.warn({ route, cause: messageOf(error) }, "stored evidence cannot be read, so it starts afresh"),
      );
    await Promise.all(this.#config.routes.map(recall));
  }

  /** Ramps neither move nor time out from here on. Kills still work. */
  stopClock(): void {
    for (const timer of this.#timers) timer.cancel();
  }

  async close(): Promise<void> {
    this.stopClock();
    await Promise.all([this.#file.save(), this.audit.close()]);
  }

  policy(): Policy {
    const isolations = this.#all().flatMap((it) => it.isolated().map((engine) => ({ shadow: it.config.name, engine })));
    return {
      shares: Object.fromEntries(this.#all().map((candidate) => [candidate.config.name, candidate.share()])),
      kills: [...this.kills().map(({ selector }) => selector), ...isolations],
      withdrawn: this.#kills.withdrawn,
    };
  }

  take(records: Records): void {
    this.#traffic.take(records);
    for (const candidate of this.#candidates.values()) candidate.take(records, this.#now());
  }

  kills(): Kill[] {
    return this.#kills.list();
  }

  async kill(selector: Selector, cause: Cause): Promise<Outcome> {
    const text = formatSelector(selector);
    this.#kills.add({ selector, time: new Date(this.#now()).toISOString(), ...cause });
    const changes = this.#changeEach((candidate) => {
      const place = this.#place(candidate);
      return touches(selector, place) ? candidate.ramp?.killed(text, silences(selector, place)) : undefined;
    });
    const outcome = await this.#commit(cause, [{ action: "kill", text }, ...changes]);
    const known = knownNames(this.#config, this.#all(), this.#traffic);
    const places = this.#all().map((candidate) => this.#place(candidate));
    return { ...outcome, warnings: [...unknownParts(selector, known, places), ...outcome.warnings] };
  }

  /** Keeps a call from being copied again when it reconnects. */
  withdraw(callHash: string): Promise<Outcome> {
    this.#kills.withdraw(callHash);
    return this.#commit(CONTROLLER, []);
  }

  /** `all` lifts every kill. Any other selector lifts the one kill, or the isolation, that it equals. */
  async restore(selector: Selector, cause: Cause): Promise<Outcome & { lifted: string[]; inForce: string[] }> {
    const text = formatSelector(selector);
    const inForce = (): string[] => [...new Set(this.policy().kills.map(formatSelector))];
    if (text !== "all" && !inForce().includes(text)) {
      throw new InputError("no_such_kill", `no kill is ${text}. In force: ${inForce().join("; ") || "none"}.`);
    }
    const lifted = [...new Set([...this.#kills.lift(text), ...(text === "all" ? [] : [text])])];
    const { shadow = "", engine = "" } = selector;
    if (text === formatSelector({ shadow, engine })) this.#candidates.get(shadow)?.ramp?.readmit(engine);
    const outcome = await this.#commit(
      cause,
      lifted.map((key) => ({ action: "restore", text: key })),
    );
    const notes = this.#all()
      .filter(({ ramp }) => ramp?.state.phase === "killed" || ramp?.state.phase === "paused")
      .map(({ config: { name } }) => `${name}: its launch does not go on until \`understudy launch resume ${name}\`.`);
    return { ...outcome, notes, lifted, inForce: inForce() };
  }

  async command(shadow: string, verb: Verb, cause: Cause): Promise<Outcome> {
    const candidate = this.#find(shadow);
    candidate.plan();
    const [blocker] = verb === "pause" || verb === "abort" ? [] : this.#blockers(candidate);
    if (blocker) throw new InputError("blocked", `cannot ${verb} the launch of ${shadow}. ${blocker}`);
    const change = verb === "start" ? candidate.start(this.#now()) : candidate.ramp?.[verb]();
    if (change) return this.#commit(cause, [{ shadow, ...change }]);
    throw new InputError("no_launch", `${shadow} has no launch. Begin one with \`understudy launch start ${shadow}\`.`);
  }

  /**
   * While `text` is set under this `name`, the shadow's launch cannot start, resume or be approved, and a running one
   * stays at its step. Holds are not saved: whoever sets one sets it again after a restart.
   */
  hold(shadow: string, name: string, text: string | undefined): void {
    const { holds } = this.#find(shadow);
    if (text === undefined) holds.delete(name);
    else holds.set(name, text);
  }

  recentSessions(route: string): PastSession[] {
    return this.#traffic.of(route).sessions;
  }

  estimate(shadow: string): Estimate & { budgetMinutes?: number; blockers: string[] } {
    const candidate = this.#find(shadow);
    const { judge, route, launch } = candidate.config;
    const estimate = estimateLaunch(candidate.plan().steps, judge, this.#traffic.of(route).sessions);
    return { ...estimate, budgetMinutes: launch.budgetMinutes, blockers: this.#blockers(candidate) };
  }

  configure(config: ControlConfig, cause: Cause): Promise<Outcome> {
    this.#config = config;
    this.audit.webhook = config.webhook;
    const wanted = new Map(config.candidates.map((it) => [it.name, it]));
    for (const [name, it] of wanted) {
      if (!this.#candidates.has(name)) this.#candidates.set(name, new Candidate(it, this.#traffic, undefined));
    }
    const changes = this.#changeEach((candidate) => {
      const { name } = candidate.config;
      if (wanted.has(name)) return candidate.configure(wanted.get(name)!);
      this.#candidates.delete(name);
      return candidate.underWay ? { action: "aborted", text: "The config no longer has this shadow." } : undefined;
    });
    return this.#commit(cause, changes);
  }

  shadow(name: string): ShadowStatus {
    const candidate = this.#find(name);
    return { ...candidate.status(this.#now()), killed: this.#kills.silencing(this.#place(candidate)).length > 0 };
  }

  status(): { callers: CallersStatus; shadows: ShadowStatus[]; kills: Kill[]; alerts: string[] } {
    const shadows = [...this.#candidates.keys()].map((name) => this.shadow(name));
    const callers = callersStatus(shadows, this.#traffic.callsEndedSince(this.#now() - RECENT_CALLS_MS));
    return { callers, shadows, kills: this.kills(), alerts: this.#file.problem ? [this.#file.problem] : [] };
  }

  async #load(): Promise<void> {
    try {
      const saved = await this.#file.load(savedState);
      for (const kill of saved?.kills ?? []) this.#kills.add(kill);
      this.#kills.withdrawn = saved?.withdrawn ?? [];
      const shadows = new Map(saved?.shadows);
      for (const config of this.#config.candidates) {
        this.#candidates.set(config.name, new Candidate(config, this.#traffic, shadows.get(config.name)));
      }
    } catch (error) {
      // It may have held a kill. Callers are served all the same.
      this.#log.error({ err: error }, "launch.json cannot be read");
      await this.kill({}, { ...CONTROLLER, reason: "launch.json could not be read, so kills and launches were lost" });
    }
  }

  #tick(elapsedMs: number): void {
    const changes = this.#changeEach((candidate) => candidate.tick(elapsedMs, this.#now()));
    if (changes.length === 0) return;
    this.#commit(CONTROLLER, changes).catch((error) => this.#log.error({ err: error }, "a router missed a change"));
  }

  async #commit(cause: Cause, changes: { action: string; shadow?: string; text: string }[]): Promise<Outcome> {
    const applied = this.#apply(this.policy());
    for (const candidate of this.#candidates.values()) candidate.follow(this.#now());
    for (const change of changes) this.audit.record({ ...cause, ...change });
    const kept = Promise.all([this.#file.save(), this.audit.written()]).then(() => this.#file.problem);
    const slow = sleep(SAVE_PATIENCE_MS, "The disk is slow: this is in force, but not saved yet.", { ref: false });
    const [{ legsEnded, unconfirmed }, warning] = await Promise.all([applied, Promise.race([kept, slow])]);
    const notes = changes.flatMap(({ shadow, text }) => (shadow ? [`${shadow}: ${text}`] : []));
    const stuck = `Media workers that have not confirmed it, and will obey when they wake: ${unconfirmed}.`;
    return { legsEnded, notes, warnings: [...(warning ? [warning] : []), ...(unconfirmed > 0 ? [stuck] : [])] };
  }

  #changeEach(change: (candidate: Candidate) => Change | undefined): (Change & { shadow: string })[] {
    return this.#all().flatMap((candidate) => {
      const made = change(candidate);
      return made ? [{ shadow: candidate.config.name, ...made }] : [];
    });
  }

  #blockers(candidate: Candidate): string[] {
    const kills = this.#kills
      .silencing(this.#place(candidate))
      .map((text) => `It is killed. Run \`understudy restore ${text}\` first.`);
    return [...kills, ...candidate.holds.values()];
  }

  #place({ config }: Candidate): Place {
    return { route: config.route, shadow: config.name, site: this.#config.site };
  }

  #all(): Candidate[] {
    return [...this.#candidates.values()];
  }

  #find(name: string): Candidate {
    const candidate = this.#candidates.get(name);
    if (candidate) return candidate;
    const known = [...this.#candidates.keys()].join(", ") || "none";
    throw new InputError("no_such_shadow", `there is no shadow named "${name}". The config has: ${known}.`);
  }
}
