// Has this router's controller lead or follow, keeps the stored state in step with it, and holds its lease to shadow.
import { messageOf } from "../../media/errors.ts";
import type { Logger } from "../../telemetry/log.ts";
import type { Query } from "../../telemetry/store/query.ts";
import type { Controller } from "../launch/controller.ts";
import type { Outcome } from "../launch/ports.ts";
import { Election } from "./election.ts";
import { inTurn } from "./in-turn.ts";
import type { Announcement } from "./messages.ts";
import type { Bucket } from "./nats.ts";
import type { Member } from "./roster.ts";
import { evenOutSwitches } from "./stored.ts";

/** The shares of a lease after which a silent leader is looked into, and then replaced: well before shadowing stops. */
const DOUBT = 1 / 6;
const PATIENCE = 1 / 6;

export interface LeadershipParts {
  id: string;
  name: string;
  leaseMs: number;
  bucket: Bucket;
  controller: Controller;
  query: Query;
  log: Logger;
  merge: Controller["merge"];
  announce(): void;
}

export class Leadership {
  /** The leader that renewed this router's lease, until that ends. */
  leader: Pick<Member, "id" | "name"> | undefined;
  /** Why NATS is not storing, while it is not. */
  problem: string | undefined;
  readonly #parts: LeadershipParts;
  readonly #election: Election;
  #stored: { revision: number; contents: string } | undefined;
  #heardMs = performance.now();
  #lease: NodeJS.Timeout | undefined;
  #resigned = false;
  /** The highest revision that a leader has announced. */
  #announced = 0;

  constructor(parts: LeadershipParts) {
    this.#parts = parts;
    this.#election = new Election(parts.bucket, parts.id, parts.leaseMs * PATIENCE);
  }

  get leading(): boolean {
    return this.#election.leading;
  }

  /** Absent unless this router leads. */
  announcement(): Announcement | undefined {
    if (!this.leading) return undefined;
    const { controller } = this.#parts;
    const { callers, shadows } = controller.status();
    const revisions = { revision: this.#election.revision, switchesRevision: this.#stored!.revision };
    return { ...revisions, launches: controller.launches(), callers, shadows, seen: controller.seen() };
  }

  /** Does what is due with the stored state. It never throws: see `problem`. */
  readonly store = inTurn(async () => {
    try {
      await this.#store();
      this.problem = undefined;
    } catch (error) {
      if (!this.problem) this.#parts.log.warn({ cause: messageOf(error) }, "the fleet's state cannot be stored");
      this.problem = messageOf(error);
      this.#election.interrupted();
    }
  });

  async heard(from: Member, announcement: Announcement): Promise<Outcome | undefined> {
    const { revision, switchesRevision } = announcement;
    if (revision < this.#election.revision) return undefined;
    const heardMs = performance.now();
    const renews = revision > this.#announced;
    this.#election.revision = revision;
    this.#election.leading = false;
    if (renews) this.#heardMs = heardMs;
    const following = this.#parts.controller.follow(announcement);
    if (renews) void this.#renewFrom(from, switchesRevision, heardMs);
    this.#announced = revision;
    return following;
  }

  /** The leader has resigned, so there is no need to wait for its silence. */
  vacated(): void {
    this.#heardMs = -Infinity;
    void this.store();
  }

  /** For good. Resolves to whether this router was leading. */
  async resign(): Promise<boolean> {
    const { leading } = this;
    this.#resigned = true;
    if (leading) await this.store();
    return leading;
  }

  close(): void {
    clearTimeout(this.#lease);
  }

  readonly #evenOut = inTurn(async () => {
    const { bucket, controller, merge } = this.#parts;
    this.#stored = await evenOutSwitches(bucket, controller, merge);
  });

  async #store(): Promise<void> {
    const { controller, leaseMs } = this.#parts;
    const startedMs = performance.now();
    const doubting = startedMs - this.#heardMs >= leaseMs * DOUBT;
    if (this.leading || doubting || this.#stored?.contents !== controller.switches.contents()) await this.#evenOut();
    if (this.leading) {
      const launches = controller.launches();
      await (this.#resigned ? this.#election.resign(launches) : this.#election.renew(launches)).finally(
        () => this.leading || controller.follow({ launches: controller.launches() }),
      );
    } else if (doubting && !this.#resigned) await this.#contend();
    if (!this.leading) return;
    this.#renew(this.#parts, startedMs);
    this.#parts.announce();
  }

  async #contend(): Promise<void> {
    const { controller, name, query } = this.#parts;
    const launches = await this.#election.contend(controller.launches(), performance.now());
    // Revisions start again if NATS has lost its data.
    this.#announced = Math.min(this.#announced, this.#election.revision);
    if (!launches) return;
    controller.audit.record({ actor: "fleet", action: "lead", text: `${name} is now the controller.` });
    // Its change is told to the fleet, which waits for this very turn of `store` to end.
    void controller.lead(launches);
    void controller.recall(query);
  }

  /** A router that was cut off takes in the kills that it missed before it may copy again. */
  async #renewFrom(leader: Member, switchesRevision: number, heardMs: number): Promise<void> {
    try {
      if (switchesRevision !== this.#stored?.revision) await this.#evenOut();
      this.#renew(leader, heardMs);
    } catch (error) {
      this.#parts.log.warn(
        { cause: messageOf(error) },
        "the fleet's kills cannot be read, so the lease is not renewed",
      );
    }
  }

  #renew({ id, name }: Pick<Member, "id" | "name">, fromMs: number): void {
    const { controller, leaseMs } = this.#parts;
    const leftMs = fromMs + leaseMs - performance.now();
    if (leftMs <= 0) return;
    this.leader = { id, name };
    clearTimeout(this.#lease);
    this.#lease = setTimeout(() => {
      this.leader = undefined;
      void controller.setLeased(false);
    }, leftMs).unref();
    void controller.setLeased(true);
  }
}
