// Launch control in the main process: records and commands come in, and a policy goes out to the routers.
// In a fleet, one controller leads. The others follow: they take its launch state as their own, and can still kill.
// Every change is applied first, and only then saved and recorded, so that no disk, store or webhook can delay one.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { systemClock, type Clock, type Timer } from "../../media/clock.ts";
import { InputError, messageOf } from "../../media/errors.ts";
import type { Logger } from "../../telemetry/log.ts";
import type { Query } from "../../telemetry/store/query.ts";
import type { Policy, Selector } from "../policy.ts";
import { AuditLog, type Cause } from "./audit.ts";
import { Candidates, type Changes, type Forecast, type Verb } from "./candidates.ts";
import type { Kill } from "./kills.ts";
import type { Apply, ControlConfig, Outcome, Peers, View } from "./ports.ts";
import { oneAtATime, recallRoute } from "./recall.ts";
import { savedState, stateFileIn, type LaunchState, type Saved } from "./saved.ts";
import { formatSelector } from "./selector-text.ts";
import { StateFile } from "./state-file.ts";
import { callersStatus, RECENT_CALLS_MS, type CallersStatus, type ShadowStatus } from "./status.ts";
import { KillSwitches, type Switches } from "./switches.ts";
import { Traffic, type PastSession, type Records, type Seen } from "./traffic.ts";

export interface ControllerOptions {
  folder: string;
  config: ControlConfig;
  log: Logger;
  clock?: Clock;
  /** Wall-clock milliseconds, as records have them. */
  now?: () => number;
  /** With these, it copies nothing until it is told to `lead` or `follow`, and is given a lease. */
  peers?: Peers;
}

const TICK_MS = 100;
/** The most of a hold or a budget that a crash can forget. */
const SAVE_EVERY_MS = 2000;
const SAVE_PATIENCE_MS = 1000;
const CONTROLLER: Cause = { actor: "controller" };
const UNCHANGED: Outcome = { legsEnded: 0, notes: [], warnings: [] };

export class Controller {
  readonly audit: AuditLog;
  readonly switches = new KillSwitches();
  readonly #log: Logger;
  readonly #clock: Clock;
  readonly #now: () => number;
  readonly #peers: Peers | undefined;
  readonly #file: StateFile<Saved>;
  readonly #traffic = new Traffic();
  readonly #candidates = new Candidates(this.#traffic, this.switches, () => this.#sites());
  #config: ControlConfig;
  #apply: Apply = async () => ({ legsEnded: 0, unconfirmed: 0 });
  #timers: Timer[] = [];
  /** Absent while this controller leads. */
  #followed: View | undefined;
  #lapsed: boolean;
  #ledSince = 0;

  /** Reads what was saved. Give the routers `policy()`, then call `run`. */
  static async open(options: ControllerOptions): Promise<Controller> {
    const controller = new Controller(options);
    await controller.#load();
    if (!options.peers) await controller.lead(controller.launches());
    return controller;
  }

  private constructor({ folder, config, log, clock = systemClock, now = Date.now, peers }: ControllerOptions) {
    this.#config = config;
    this.#log = log;
    this.#clock = clock;
    this.#now = now;
    this.#peers = peers;
    this.#lapsed = peers !== undefined;
    this.audit = new AuditLog(join(folder, "audit.jsonl"), log, now);
    this.audit.webhook = config.webhook;
    const current = (): Saved => ({ switches: this.switches.saved(), launches: this.launches() });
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
      if (this.#file.problem || this.#candidates.all().some(({ underWay }) => underWay)) void this.#file.save();
    };
    this.#timers = [this.#clock.after(TICK_MS, tick), this.#clock.every(SAVE_EVERY_MS, save)];
    if (!this.#followed) await this.recall(query);
  }

  /** Reads back what was stored before this controller took the lead. */
  async recall(query: Query): Promise<void> {
    const inTurn = oneAtATime(query);
    const recall = (route: string): Promise<void> =>
      recallRoute(inTurn, route, this.#ledSince, this.#traffic, this.#candidates.all()).catch((error) =>
        this.#log.warn({ route, cause: messageOf(error) }, "stored evidence cannot be read, so it starts afresh"),
      );
    await Promise.all(this.#config.routes.map(recall));
  }

  /** Drives launches on from this state, at once. It catches up with a changed config and with kills made meanwhile. */
  lead(launches: LaunchState): Promise<Outcome> {
    this.#adopt({ launches });
    this.#followed = undefined;
    this.#ledSince = this.#now();
    const saved = new Map(launches.shadows);
    for (const candidate of this.#candidates.all())
      candidate.follow(saved.get(candidate.config.name)?.since ?? this.#ledSince);
    return this.configure(this.#config, CONTROLLER);
  }

  async follow(view: View): Promise<Outcome> {
    const before = this.policy();
    this.#adopt(view);
    return isDeepStrictEqual(before, this.policy()) ? UNCHANGED : this.#enact(CONTROLLER, []);
  }

  /** Takes in the kills, restores and withdrawals that other routers know of. */
  async merge(switches: Switches): Promise<Outcome> {
    return this.switches.merge(switches) ? this.#enact(CONTROLLER, this.#heed()) : UNCHANGED;
  }

  /** Without a lease nothing is copied, and ramps stand still. */
  async setLeased(leased: boolean): Promise<void> {
    if (this.#lapsed !== leased) return;
    this.#lapsed = !leased;
    await this.#apply(this.policy());
  }

  launches(): LaunchState {
    return this.#followed?.launches ?? this.#candidates.saved();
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
    const { shares, kills: isolations } = this.#candidates.policy();
    const kills = [...this.kills().map(({ selector }) => selector), ...isolations];
    return { shares, kills, withdrawn: this.switches.withdrawn(), ...(this.#lapsed && { lapsed: true }) };
  }

  take(records: Records): void {
    this.#traffic.take(records);
    for (const candidate of this.#candidates.all()) candidate.take(records, this.#now());
  }

  kills(): Kill[] {
    return this.switches.list();
  }

  async kill(selector: Selector, cause: Cause): Promise<Outcome> {
    this.switches.add({ selector, time: new Date(this.#now()).toISOString(), ...cause });
    const outcome = await this.#commit(cause, [{ action: "kill", text: formatSelector(selector) }, ...this.#heed()]);
    const unknown = this.#candidates.unknownParts(selector, this.#config.routes, this.#followed?.seen ?? this.seen());
    return { ...outcome, warnings: [...unknown, ...outcome.warnings] };
  }

  seen(): Seen {
    return this.#traffic.seen();
  }

  /** Keeps a call from being copied again when it reconnects. */
  withdraw(callHash: string): Promise<Outcome> {
    this.switches.withdraw(callHash, this.#now());
    return this.#commit(CONTROLLER, []);
  }

  /** `all` lifts every kill. Any other selector lifts the one kill, or the isolation, that it equals. */
  async restore(selector: Selector, cause: Cause): Promise<Outcome & { lifted: string[]; inForce: string[] }> {
    const text = formatSelector(selector);
    const inForce = (): string[] => [...new Set(this.policy().kills.map(formatSelector))];
    if (text !== "all" && !inForce().includes(text)) {
      throw new InputError("no_such_kill", `no kill is ${text}. In force: ${inForce().join("; ") || "none"}.`);
    }
    const lifted = [...new Set([...this.switches.lift(text, this.#now()), ...(text === "all" ? [] : [text])])];
    this.#candidates.readmit(selector);
    const outcome = await this.#commit(
      cause,
      lifted.map((key) => ({ action: "restore", text: key })),
    );
    return { ...outcome, notes: this.#candidates.awaitingResume(), lifted, inForce: inForce() };
  }

  async command(shadow: string, verb: Verb, cause: Cause): Promise<Outcome> {
    return this.#commit(cause, this.#candidates.command(shadow, verb, this.#now()));
  }

  /**
   * While `text` is set under this `name`, the shadow's launch cannot start, resume or be approved, and a running one
   * stays at its step. Holds are not saved: whoever sets one sets it again after a restart.
   */
  hold(shadow: string, name: string, text: string | undefined): void {
    const { holds } = this.#candidates.find(shadow);
    if (text === undefined) holds.delete(name);
    else holds.set(name, text);
  }

  /** By shadow, the text of each hold that is set under this `name`. */
  holds(name: string): Record<string, string | undefined> {
    return Object.fromEntries(this.#candidates.all().map(({ config, holds }) => [config.name, holds.get(name)]));
  }

  recentSessions(route: string): PastSession[] {
    return this.#traffic.of(route).sessions;
  }

  estimate(shadow: string): Forecast {
    return this.#candidates.estimate(shadow);
  }

  configure(config: ControlConfig, cause: Cause): Promise<Outcome> {
    this.#config = config;
    this.audit.webhook = config.webhook;
    if (!this.#followed)
      return this.#commit(cause, [...this.#candidates.configure(config.candidates), ...this.#heed()]);
    this.#adopt(this.#followed);
    return this.#enact(cause, []);
  }

  shadow(name: string): ShadowStatus {
    return this.#candidates.status(name, this.#now(), this.#followed?.shadows);
  }

  status(): { callers: CallersStatus; shadows: ShadowStatus[]; kills: Kill[]; alerts: string[] } {
    const shadows = this.#candidates.all().map(({ config }) => this.shadow(config.name));
    const recent = this.#traffic.callsEndedSince(this.#now() - RECENT_CALLS_MS);
    const callers = this.#lapsed
      ? callersStatus([], recent)
      : (this.#followed?.callers ?? callersStatus(shadows, recent));
    const outOfStep = this.#lapsed ? [] : this.#candidates.outOfStep();
    return { callers, shadows, kills: this.kills(), alerts: [this.#file.problem ?? [], outOfStep].flat() };
  }

  async #load(): Promise<void> {
    this.#adopt({ launches: { shadows: [], heeded: [] } });
    try {
      const saved = await this.#file.load(savedState);
      if (!saved) return;
      this.switches.merge(saved.switches);
      this.#adopt(saved);
    } catch (error) {
      // It may have held a kill. Callers are served all the same.
      this.#log.error({ err: error }, "launch.json cannot be read");
      await this.kill({}, { ...CONTROLLER, reason: "launch.json could not be read, so kills and launches were lost" });
    }
  }

  #adopt(view: View): void {
    this.#followed = view;
    this.#candidates.adopt(this.#config.candidates, view.launches);
  }

  #heed(): Changes {
    return this.#followed ? [] : this.#candidates.heedKills();
  }

  #tick(elapsedMs: number): void {
    if (this.#lapsed) return;
    const changes = this.#candidates.changeEach((candidate) => candidate.tick(elapsedMs, this.#now()));
    if (changes.length === 0) return;
    this.#commit(CONTROLLER, changes).catch((error) => this.#log.error({ err: error }, "a router missed a change"));
  }

  async #commit(cause: Cause, changes: Changes): Promise<Outcome> {
    const here = this.#enact(cause, changes);
    return this.#peers?.tell(here) ?? here;
  }

  async #enact(cause: Cause, changes: Changes): Promise<Outcome> {
    const applied = this.#apply(this.policy());
    if (!this.#followed) for (const candidate of this.#candidates.all()) candidate.follow(this.#now());
    for (const change of changes) this.audit.record({ ...cause, ...change });
    const kept = Promise.all([this.#file.save(), this.audit.written()]).then(() => this.#file.problem);
    const slow = sleep(SAVE_PATIENCE_MS, "The disk is slow: this is in force, but not saved yet.", { ref: false });
    const [{ legsEnded, unconfirmed }, warning] = await Promise.all([applied, Promise.race([kept, slow])]);
    const notes = changes.flatMap(({ shadow, text }) => (shadow ? [`${shadow}: ${text}`] : []));
    const stuck = `Media workers that have not confirmed it, and will obey when they wake: ${unconfirmed}.`;
    return { legsEnded, notes, warnings: [...(warning ? [warning] : []), ...(unconfirmed > 0 ? [stuck] : [])] };
  }

  #sites(): string[] {
    return [...new Set([this.#config.site, ...(this.#peers?.sites() ?? [])])];
  }
}
