// The data folder: the secrets that `serve` makes, and the note that tells other commands where it is listening.
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, messageOf } from "../media/errors.ts";
import { parseObject } from "../media/json.ts";

/** What a running `serve` says of itself. A crash leaves it behind, so `/healthz` must confirm `instance`. */
export interface Running {
  instance: string;
  pid: number;
  adminUrl: string;
}

export class DataFolder {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  /** Makes the folder and its secrets, unless they are there. The routers of a fleet share one call key. */
  prepare(fleetKey?: string): { adminToken: string; callKey: string } {
    return this.#explained(() => {
      mkdirSync(this.path, { recursive: true, mode: 0o700 });
      const callKey = this.#secret("call.key", fleetKey);
      if (callKey === (fleetKey ?? callKey)) return { adminToken: this.#secret("admin.token"), callKey };
      const file = join(this.path, "call.key");
      const fix = "Use that key for the fleet, or remove the file, after which earlier calls cannot be found by id.";
      throw new InputError("other_call_key", `\`fleet.callKey\` is not the key in ${file}. ${fix}`);
    });
  }

  adminToken(): string | undefined {
    return this.#read("admin.token");
  }

  /** Keys the hash of call ids, so that a stored hash gives nothing away to someone who guesses ids. */
  callKey(): string | undefined {
    return this.#read("call.key");
  }

  running(): Running | undefined {
    return parseObject(this.#read("serve.json") ?? "") as Running | undefined;
  }

  /** Of two that claim the folder at once, one is refused. */
  claim(running: Running): void {
    this.#explained(() => {
      try {
        writeFileSync(join(this.path, "serve.json"), `${JSON.stringify(running)}\n`, { flag: "wx" });
      } catch (error) {
        throw (error as NodeJS.ErrnoException).code === "EEXIST" ? this.inUse() : error;
      }
    });
  }

  /** Removes the note, unless it has become someone else's. */
  release(instance: string | undefined): void {
    if (this.running()?.instance === instance) rmSync(join(this.path, "serve.json"), { force: true });
  }

  inUse(): InputError {
    const holder = `another \`understudy serve\` (process ${this.running()?.pid})`;
    return new InputError(
      "data_in_use",
      `${holder} is using ${this.path}. Stop it, or set \`data\` to another folder.`,
    );
  }

  #secret(name: string, secret: string = randomBytes(32).toString("hex")): string {
    const kept = this.#read(name);
    if (kept) return kept;
    writeFileSync(join(this.path, name), `${secret}\n`, { mode: 0o600 });
    return secret;
  }

  #read(name: string): string | undefined {
    const file = join(this.path, name);
    return existsSync(file) ? this.#explained(() => readFileSync(file, "utf8").trim()) : undefined;
  }

  #explained<T>(work: () => T): T {
    try {
      return work();
    } catch (cause) {
      if (cause instanceof InputError) throw cause;
      const fix = "Check its owner, permissions and free space, or set `data` to another folder.";
      throw new InputError("data_unusable", `cannot use the data folder: ${messageOf(cause)}. ${fix}`, { cause });
    }
  }
}
