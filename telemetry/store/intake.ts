// The bounded queue between arriving batches and the spool, and the count of all that was lost.
import { messageOf } from "../../media/errors.ts";
import type { Logger } from "../log.ts";
import { recordCount, type Batch } from "./batch.ts";
import { Lane } from "./lane.ts";
import { DROP_REASONS, encodeEntry, Spool, type DropReason } from "./spool.ts";

export type Drops = Record<DropReason, number>;

/** A segment is inserted in one piece, so this bounds the memory that an insert takes. */
const SEGMENT_BYTES = 32 * 2 ** 20;
/** A generous guess at one record, to weigh a batch without encoding it. */
const RECORD_BYTES = 500;
const SPOOL_FULL = "the spool is full";

const noDrops = (): Drops => Object.fromEntries(DROP_REASONS.map((reason) => [reason, 0])) as Drops;

export class Intake {
  /** Why the last batch could not be written; absent if it was. */
  problem: string | undefined;
  readonly #spool: Spool;
  readonly #limits: { queueBytes: number; spoolBytes: number };
  readonly #log: Logger | undefined;
  readonly #lane = new Lane();
  readonly #dropped = noDrops();
  /** The part of `#dropped` that has reached the spool. */
  #recorded = noDrops();
  #queuedBytes = 0;

  constructor(folder: string, limits: { queueBytes: number; spoolBytes: number }, log: Logger | undefined) {
    this.#spool = new Spool(folder);
    this.#limits = limits;
    this.#log = log;
  }

  get spoolBytes(): number {
    return this.#spool.bytes;
  }

  get sealedBytes(): number {
    return this.#spool.bytes - this.#spool.openBytes;
  }

  dropped(): Drops {
    return { ...this.#dropped };
  }

  drop(reason: DropReason, count: number): void {
    this.#dropped[reason] += count;
  }

  /** An empty batch records any drops that the spool does not know of yet. */
  write(batch: Batch): void {
    const count = recordCount(batch);
    const bytes = batch.frames.length + (count - batch.frameCount + 1) * RECORD_BYTES;
    this.drop("batch_full", batch.dropped);
    if (this.#queuedBytes + bytes > this.#limits.queueBytes) return this.drop("queue_full", count);
    this.#queuedBytes += bytes;
    void this.#lane.run(() => this.#append(batch, count)).finally(() => (this.#queuedBytes -= bytes));
  }

  /** Seals the spool's open file, after every batch that was written before. */
  seal(): Promise<void> {
    return this.#lane.run(() => this.#spool.seal());
  }

  measure(): Promise<void> {
    return this.#lane.run(async () => {
      await this.#spool.measure();
      if (this.problem === SPOOL_FULL && this.#spool.bytes < this.#limits.spoolBytes) this.problem = undefined;
    });
  }

  idle(): Promise<void> {
    return this.#lane.run(async () => {});
  }

  async #append(batch: Batch, count: number): Promise<void> {
    if (this.#spool.bytes >= this.#limits.spoolBytes) return this.#fail("spool_full", count, SPOOL_FULL);
    const dropped = this.dropped();
    const drops = DROP_REASONS.filter((reason) => dropped[reason] > this.#recorded[reason]).map((reason) => ({
      at: Date.now(),
      reason,
      count: dropped[reason] - this.#recorded[reason],
    }));
    if (count === 0 && drops.length === 0) return;
    try {
      if (this.#spool.openBytes >= SEGMENT_BYTES) await this.#spool.seal();
      await this.#spool.append(encodeEntry({ ...batch, drops }));
      this.#recorded = dropped;
      this.problem = undefined;
    } catch (error) {
      this.#fail("write_failed", count, messageOf(error));
    }
  }

  #fail(reason: DropReason, count: number, problem: string): void {
    if (this.problem === undefined) this.#log?.error({ reason, problem }, "records are being dropped");
    this.problem = problem;
    this.drop(reason, count);
  }
}
