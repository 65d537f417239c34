// Takes a load run's records into the store, whether or not `serve` has it open: they are spooled apart, and each
// sealed segment is moved into the store's own spool, from which whoever has the store inserts it.
import { mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { InputError, messageOf } from "../../media/errors.ts";
import { MIB } from "../../media/units.ts";
import type { Batch } from "../../telemetry/store/batch.ts";
import { Intake } from "../../telemetry/store/intake.ts";
import { Lane } from "../../telemetry/store/lane.ts";
import { listSegments, Spool } from "../../telemetry/store/spool.ts";
import { Store } from "../../telemetry/store/store.ts";
import { locateServer } from "../config/locate-server.ts";
import { DataFolder } from "../data-folder.ts";

const MOVE_EVERY_MS = 5000;
const OWN_LIMITS = { queueBytes: 32 * MIB, spoolBytes: 1024 * MIB };
/** With this much waiting, nobody seems to have the store, so the run opens it for a moment. */
const INSERT_AT_BYTES = 128 * MIB;

export class RunRecords {
  readonly #data: string;
  readonly #configFile: string | undefined;
  readonly #own: string;
  readonly #intake: Intake;
  readonly #lane = new Lane();
  readonly #timer = setInterval(() => this.#lane.length === 0 && void this.#move(), MOVE_EVERY_MS).unref();
  #problem: string | undefined;

  constructor(data: string, name: string, configFile?: string) {
    this.#configFile = configFile;
    this.#data = data;
    this.#own = join(data, "runs", `${name}.spool`);
    this.#intake = new Intake(this.#own, OWN_LIMITS, undefined);
  }

  readonly write = (batch: Batch): void => this.#intake.write(batch);

  /** Resolves to what went wrong, if anything did. */
  async close(): Promise<string | undefined> {
    clearInterval(this.#timer);
    await this.#move();
    if (this.#problem) return `records could not be moved from ${this.#own} into the store: ${this.#problem}`;
    await rm(this.#own, { recursive: true, force: true });
    const lost = Object.values(this.#intake.dropped()).reduce((a, b) => a + b);
    return lost > 0 ? `${lost} records did not reach the store. The summary counts them all.` : undefined;
  }

  #move(): Promise<void> {
    return this.#lane.run(async () => {
      try {
        await this.#handOver(join(this.#data, "store", "spool"));
        this.#problem = undefined;
      } catch (error) {
        this.#problem = messageOf(error);
      }
    });
  }

  async #handOver(target: string): Promise<void> {
    await mkdir(target, { recursive: true, mode: 0o700 });
    const waiting = new Spool(target);
    await waiting.measure();
    if (waiting.bytes >= INSERT_AT_BYTES) await this.#insert();
    await this.#intake.seal();
    for (const name of await listSegments(this.#own)) await rename(join(this.#own, name), join(target, name));
    await this.#intake.measure();
  }

  async #insert(): Promise<void> {
    if (new DataFolder(this.#data).running()) return;
    const server = this.#configFile === undefined ? undefined : locateServer(this.#configFile);
    try {
      await Store.read(this.#data, (store) => store.flush(), server);
    } catch (error) {
      if (!(error instanceof InputError && error.code === "store_in_use")) throw error;
    }
  }
}
