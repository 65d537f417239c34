// Keeps one JSON value on disk so that a crash at any moment leaves the old value or the new, never a mixture.
import { readFile, rename, rm, writeFile } from "node:fs/promises";
import type { z } from "zod";

/** Set aside while there is room, and given up when the disk is full, so that a kill can still be saved. */
const RESERVE_BYTES = 1 << 20;

export class StateFile<State> {
  readonly #path: string;
  readonly #current: () => State;
  #writing: Promise<void> = Promise.resolve();
  #queued: Promise<void> | undefined;

  constructor(path: string, current: () => State) {
    this.#path = path;
    this.#current = current;
  }

  /** Absent if nothing was ever saved. Throws if what is there cannot be read. */
  async load(schema: z.ZodType<State>): Promise<State | undefined> {
    await unless("ENOSPC", writeFile(`${this.#path}.reserve`, Buffer.alloc(RESERVE_BYTES)));
    const text = await unless("ENOENT", readFile(this.#path, "utf8"));
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  }

  /** Resolves once the present state is on disk. Calls made during a write share the next one. */
  save(): Promise<void> {
    const write = (): Promise<void> => {
      this.#queued = undefined;
      return this.#write(`${JSON.stringify(this.#current())}\n`);
    };
    this.#queued ??= this.#writing.then(write, write);
    return (this.#writing = this.#queued);
  }

  async #write(text: string): Promise<void> {
    const draft = `${this.#path}.new`;
    const writeDraft = (): Promise<void> => writeFile(draft, text, { flush: true });
    await writeDraft().catch(async (error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOSPC" && error.code !== "EDQUOT") throw error;
      await rm(`${this.#path}.reserve`, { force: true });
      await writeDraft();
    });
    await rename(draft, this.#path);
  }
}

function unless<Result>(code: string, work: Promise<Result>): Promise<Result | undefined> {
  return work.catch((error: NodeJS.ErrnoException) => (error.code === code ? undefined : Promise.reject(error)));
}
