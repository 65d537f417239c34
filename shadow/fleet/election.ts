// Who leads. One key holds both the leader's id and the launch state, and is only ever written over a known revision.
// So a write renews the lease, and a leader that has been replaced cannot store anything. No clocks are compared.
import { z } from "zod";
import { launchState, type LaunchState } from "../launch/saved.ts";
import type { Bucket } from "./nats.ts";

const KEY = "controller";
/** Without a holder, the last one has resigned. */
const seat = z.object({ holder: z.string().optional(), launches: launchState });

export class Election {
  leading = false;
  /** The latest revision of the key that this router knows of. */
  revision = 0;
  readonly #bucket: Bucket;
  readonly #id: string;
  readonly #patienceMs: number;
  /** Since when every read has found this revision. */
  #unchanged: { revision: number; sinceMs: number } | undefined;

  /** A holder that has not renewed for `patienceMs` may be replaced. */
  constructor(bucket: Bucket, id: string, patienceMs: number) {
    this.#bucket = bucket;
    this.#id = id;
    this.#patienceMs = patienceMs;
  }

  /** Takes the lead if it is free, and resolves to the state to go on from: the stored one, else `own`. */
  async contend(own: LaunchState, nowMs: number): Promise<LaunchState | undefined> {
    const { value, revision } = await this.#bucket.read(KEY, seat);
    this.revision = revision;
    if (this.#unchanged?.revision !== revision) this.#unchanged = { revision, sinceMs: nowMs };
    const free = (value?.holder ?? this.#id) === this.#id || nowMs - this.#unchanged.sinceMs >= this.#patienceMs;
    const launches = value?.launches ?? own;
    this.leading = free && (await this.#write(this.#id, launches));
    return this.leading ? launches : undefined;
  }

  /** While NATS fails, the holder cannot renew either, so that time does not count against it. */
  interrupted(): void {
    this.#unchanged = undefined;
  }

  /** Stores the state. Afterwards `leading` is false if another router has taken over. */
  async renew(launches: LaunchState): Promise<void> {
    if (await this.#write(this.#id, launches)) return;
    // A write whose answer was lost may have been made all the same.
    const { value, revision } = await this.#bucket.read(KEY, seat);
    this.revision = revision;
    if (!value || value.holder === this.#id) await this.renew(launches);
    else this.leading = false;
  }

  async resign(launches: LaunchState): Promise<void> {
    this.leading = false;
    await this.#write(undefined, launches);
  }

  async #write(holder: string | undefined, launches: LaunchState): Promise<boolean> {
    const revision = await this.#bucket.write(KEY, { holder, launches }, this.revision);
    this.revision = revision ?? this.revision;
    return revision !== undefined;
  }
}
