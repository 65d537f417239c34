// One router's part in a fleet. Kills go straight from router to router. Evidence, claims under a cap and commands go
// to the leader, and its launch state comes back with each heartbeat.
import { hash, randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError, messageOf } from "../../media/errors.ts";
import type { Logger } from "../../telemetry/log.ts";
import type { Controller } from "../launch/controller.ts";
import type { Apply, Commands, Outcome, Peers } from "../launch/ports.ts";
import { formatSelector } from "../launch/selector-text.ts";
import type { Records } from "../launch/traffic.ts";
import type { Policy } from "../policy.ts";
import { eraseAt } from "./forgetting.ts";
import type { Host } from "./host.ts";
import { inTurn } from "./in-turn.ts";
import { Leadership } from "./leadership.ts";
import { Link } from "./link.ts";
import { ALL, type Erased, type Message } from "./messages.ts";
import { ANSWER_WAIT_MS } from "./nats.ts";
import { fleetOutcome } from "./outcome.ts";
import { Outbox, unpack } from "./outbox.ts";
import type { Member, Roster } from "./roster.ts";
import type { FleetSettings } from "./settings.ts";
import { fleetStatus, type FleetStatus } from "./status.ts";
import { evenOutBlessing } from "./stored.ts";

const LONGEST_BEAT_MS = 500;
const BLESSINGS_EVERY_MS = 5000;
const HOLD = "fleet";

const digestOf = ({ kills }: Policy): string => hash("sha1", kills.map(formatSelector).toSorted().join("\n"));

export class Fleet implements Peers {
  readonly #id = randomBytes(8).toString("hex");
  readonly #settings: FleetSettings;
  readonly #log: Logger;
  readonly #link: Link;
  readonly #beatMs: number;
  readonly #outbox = new Outbox();
  readonly #timers: NodeJS.Timeout[] = [];
  #host!: Host;
  #leadership: Leadership | undefined;
  #obeys: string | undefined;
  #applying: ReturnType<Apply> | undefined;

  /** Throws if a file that the settings name cannot be read. */
  constructor(settings: FleetSettings, log: Logger) {
    this.#settings = settings;
    this.#log = log;
    this.#link = new Link(settings, () => this.#self(), log);
    this.#beatMs = Math.min(LONGEST_BEAT_MS, settings.lease / 12);
  }

  /** Returns at once: calls are served whether or not NATS is there. */
  join(host: Host): void {
    this.#host = host;
    const { controller, query } = host;
    const own = { id: this.#id, name: host.describe().name, leaseMs: this.#settings.lease, log: this.#log };
    const announce = (): void => this.#link.publish({ kind: "change", announcement: this.#leadership!.announcement() });
    this.#leadership = new Leadership({
      ...own,
      bucket: this.#link.nats,
      controller,
      query,
      merge: this.#merge,
      announce,
    });
    controller.audit.on("entry", (entry) => this.#link.publish({ kind: "audit", entry }));
    this.#link.open((message) => this.#handle(message));
    this.#timers.push(
      setInterval(() => this.#beat(), this.#beatMs),
      setInterval(() => void Promise.allSettled([this.#evenOutBlessings()]), BLESSINGS_EVERY_MS),
    );
  }

  /** Hands the lead to another router, and never takes it again. */
  async resign(): Promise<void> {
    if (await this.#leadership?.resign()) this.#link.publish({ kind: "resigned" });
  }

  async close(): Promise<void> {
    for (const timer of this.#timers) clearInterval(timer);
    if (this.#leadership) {
      await Promise.race([this.resign().then(this.#deliver), sleep(2 * ANSWER_WAIT_MS, undefined, { ref: false })]);
      this.#leadership.close();
      this.#link.publish({ kind: "goodbye" });
    }
    await this.#link.nats.close();
  }

  readonly apply: Apply = async (policy) => {
    const applying = (this.#applying = this.#host.apply(policy));
    const applied = await applying;
    if (applying === this.#applying) this.#obeys = applied.unconfirmed === 0 ? digestOf(policy) : undefined;
    return applied;
  };

  sites(): string[] {
    return this.#leadership ? this.#others().map(({ site }) => site) : [];
  }

  async tell(here: Promise<Outcome>): Promise<Outcome> {
    const leadership = this.#leadership;
    if (!leadership) return here;
    const switches = this.#host.controller.switches.saved();
    const asking = this.#link.askAll({ kind: "change", switches, announcement: leadership.announcement() });
    const storing = leadership.store().then(() => leadership.problem);
    const slow = sleep(ANSWER_WAIT_MS, "no answer in time", { ref: false });
    const [own, answers, unstored] = await Promise.all([here, asking, Promise.race([storing, slow])]);
    const others = this.#others().map(({ id, name }) => {
      const answer = answers.get(id);
      return { name, confirmed: Boolean(answer?.from.obeys), outcome: answer?.result as Outcome | undefined };
    });
    const self = { name: this.#self().name, confirmed: this.#obeys !== undefined, outcome: own };
    return fleetOutcome([self, ...others], unstored, this.#settings.lease);
  }

  /** Resolves to warnings. */
  async shareBlessings(): Promise<string[]> {
    try {
      await this.#evenOutBlessings();
    } catch (error) {
      return [`Other routers get this blessing once NATS has stored it: ${messageOf(error)}.`];
    }
    await this.#link.askAll({ kind: "blessed" });
    return [];
  }

  forget(ids: string[]): Promise<Erased[]> {
    return eraseAt(this.#link, this.#others(), ids);
  }

  /** This router's own records. */
  take(records: Records): void {
    if (this.#leadership?.leading) return this.#host.controller.take(records);
    // How its own calls end is what it can still tell when it is cut off.
    this.#host?.controller.take({ events: [], evidence: [], sessions: [], legs: records.legs });
    this.#outbox.add(records);
    if (this.#leadership) void this.#deliver();
  }

  /** Whether a place that this router already counts as its own is within the cap. Without a leader, it is not. */
  async claim(shadow: string, maxSessions: number): Promise<boolean> {
    // A tap's places are this router's own.
    if (!this.#leadership || !Object.hasOwn(this.#self().places, shadow)) return true;
    if (this.#leadership.leading) return this.#within(shadow, maxSessions);
    // Every router hears it, so that whichever leads next knows the count.
    return (await this.#link.ask(ALL, { kind: "claim", shadow, maxSessions }))?.result === true;
  }

  readonly commands: Commands = {
    command: (...parameters) => this.#forward("command", parameters),
    restore: (...parameters) => this.#forward("restore", parameters),
    estimate: (...parameters) => this.#forward("estimate", parameters),
    shadow: (...parameters) => this.#forward("shadow", parameters),
  };

  async #forward<Result>(name: keyof Commands, parameters: unknown[]): Promise<Result> {
    if (this.#leadership!.leading) return this.#obey(name, parameters) as Result;
    const { leader } = this.#leadership!;
    if (!leader) throw noController("this router hears no controller");
    const answer = await this.#link.ask(leader.id, { kind: "command", name, parameters }, 4 * ANSWER_WAIT_MS);
    if (!answer)
      throw noController(`the controller, ${leader.name}, did not answer, so a change may or may not have been made`);
    if (answer.refused) throw new InputError(answer.refused.code, answer.refused.message);
    return answer.result as Result;
  }

  status(): FleetStatus {
    const { leader, problem } = this.#leadership!;
    const digest = digestOf(this.#host.controller.policy());
    const troubles = { connection: this.#link.nats.problem, storage: problem, dropped: this.#outbox.dropped };
    return fleetStatus(
      this.#settings.name,
      [{ ...this.#self(), silentMs: 0 }, ...this.#others()],
      leader?.name,
      digest,
      troubles,
    );
  }

  #beat(): void {
    this.#link.publish({ kind: "hello" });
    this.#gatherHolds();
    if (!this.#obeys) void this.apply(this.#host.controller.policy());
    void this.#leadership!.store();
    void this.#deliver();
  }

  #handle(message: Message): unknown {
    const { controller } = this.#host;
    const leadership = this.#leadership!;
    switch (message.kind) {
      case "hello":
        return undefined;
      case "goodbye":
        return this.#link.roster.left(message.from);
      case "resigned":
        return leadership.vacated();
      case "audit":
        return controller.audit.keep(message.entry);
      case "blessed":
        return this.#evenOutBlessings().then(() => true);
      case "change":
        return this.#changed(message);
      case "forget":
        return this.#host.forget(message.ids);
      case "claim":
        return leadership.leading ? this.#within(message.shadow, message.maxSessions) : undefined;
      case "command":
        return this.#obey(message.name, message.parameters);
      case "records": {
        if (!leadership.leading) return false;
        const { first, items } = message.parcel;
        controller.take(unpack(message.parcel, this.#link.roster.takeUpTo(message.from, first + items.length)));
        return true;
      }
    }
  }

  async #changed({ from, switches, announcement }: Message & { kind: "change" }): Promise<Outcome | undefined> {
    const [merged, followed] = await Promise.all([
      switches && this.#merge(switches),
      announcement && this.#leadership!.heard(from, announcement),
    ]);
    if (!merged) return undefined;
    // It may have had this already, by way of the stored copy.
    await this.#applying;
    return { ...merged, legsEnded: merged.legsEnded + (followed?.legsEnded ?? 0) };
  }

  readonly #merge: Controller["merge"] = async (switches) => {
    const { controller } = this.#host;
    const known = new Set(controller.switches.withdrawn());
    const merging = controller.merge(switches);
    const withdrawn = controller.switches.withdrawn().filter((callHash) => !known.has(callHash));
    const [merged, legsEnded] = await Promise.all([merging, withdrawn.length > 0 ? this.#host.withdraw(withdrawn) : 0]);
    if (merged.notes.length > 0) void this.#leadership!.store();
    return { ...merged, legsEnded: merged.legsEnded + legsEnded };
  };

  #obey(name: keyof Commands, parameters: unknown[]): unknown {
    const { leading, leader } = this.#leadership!;
    if (!leading || !leader) throw noController("the fleet is between controllers, or has lost NATS");
    this.#gatherHolds();
    return Reflect.apply(this.#host.controller[name], this.#host.controller, parameters);
  }

  /** Each router checks known-good config for itself, and any one of them holds the launch. */
  #gatherHolds(): void {
    const members = this.#leadership!.leading ? this.#link.roster.shadowing() : [];
    for (const [shadow, own] of Object.entries(this.#self().holds)) {
      const holder = members.find(({ holds, draining }) => !draining && (holds[shadow] ?? own) !== own);
      this.#host.controller.hold(shadow, HOLD, holder && `On ${holder.name}: ${holder.holds[shadow]}`);
    }
  }

  #within(shadow: string, maxSessions: number): boolean {
    const members = [this.#self(), ...this.#link.roster.shadowing()];
    return members.reduce((sum, { places }) => sum + (places[shadow] ?? 0), 0) <= maxSessions;
  }

  /** What is not taken is tried again at the next beat. */
  readonly #deliver = inTurn(async () => {
    for (let parcel; (parcel = this.#outbox.next()); this.#outbox.taken(parcel)) {
      const { leading, leader } = this.#leadership!;
      if (leading) this.#host.controller.take(unpack(parcel));
      else if (!leader || !(await this.#link.ask(leader.id, { kind: "records", parcel }))?.result) return;
    }
  });

  readonly #evenOutBlessings = inTurn(async () => {
    for (const shadow of Object.keys(this.#host.controller.policy().shares)) {
      if (await evenOutBlessing(this.#link.nats, this.#host.folder, shadow)) await this.#host.blessed(shadow);
    }
  });

  #self(): Member {
    return { ...this.#host.describe(), id: this.#id, obeys: this.#obeys };
  }

  #others(): ReturnType<Roster["all"]> {
    return this.#link.roster.all(this.#self().name);
  }
}

function noController(why: string): InputError {
  return new InputError("no_controller", `${why}. See \`understudy status\`, and try again. \`kill\` needs none.`);
}
