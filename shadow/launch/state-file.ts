// Keeps one JSON value on disk so that a crash at any moment leaves the old value or the new, never a mixture.
import { readFile, rename, rm, writeFile } from "node:fs/promises";
import type { z } from "zod";
import { messageOf } from "../../media/errors.ts";
import type { Logger } from "../../telemetry/log.ts";

/** Set aside while there is room, and given up when the disk is full, so that a kill can still be saved. */
const RESERVE_BYTES = 1 << 20;

const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

export class StateFile<State> {
  /** Why the file is out of date, while it is. */
  problem: string | undefined;
  readonly #path: string;
  readonly #current: () => State;
  readonly #log: Logger;
  #writing: Promise<void> = Promise.resolve();
  #queued: Promise<void> | undefined;

  constructor(path: string, current: () => State, log: Logger) {
    this.#path = path;
    this.#current = current;
    this.#log = log;
  }

  /** Absent if nothing was ever saved. Throws if what is there cannot be read. */
  async load(schema: z.ZodType<State>): Promise<State | undefined> {
    await writeFile(`${this.#path}.reserve`, Buffer.alloc(RESERVE_BYTES)).catch((error) =>
      this.#log.warn({ cause: messageOf(error) }, "no disk space could be set aside for kills"),
    );
    try {
      return schema.parse(JSON.parse(await readFile(this.#path, "utf8")));
    } catch (error) {
      if (codeOf(error) === "ENOENT") return undefined;
      throw error;
    }
  }

  /** Resolves once the present state is on disk, or `problem` says why not. Calls during a write share the next. */
  save(): Promise<void> {
    this.#queued ??= this.#writing.then(async () => {
      this.#queued = undefined;
      try {
        await this.#write(`${JSON.stringify(this.#current())}\n`);
        this.problem = undefined;
      } catch (error) {
        const problem = `Kills and launches are in force, but a restart would lose the latest: ${messageOf(error)}.`;
        if (this.problem === undefined) this.#log.error(problem);
        this.problem = problem;
      }
    });
    return (this.#writing = this.#queued);
  }

  async #write(text: string): Promise<void> {
    const draft = `${this.#path}.new`;
    const writeDraft = (): Promise<void> => writeFile(draft, text, { flush: true });
    await writeDraft().catch(async (error) => {
      if (codeOf(error) !== "ENOSPC" && codeOf(error) !== "EDQUOT") throw error;
      await rm(`${this.#path}.reserve`, { force: true });
      await writeDraft();
    });
    await rename(draft, this.#path);
  }
}
