// Holds the config in force, and replaces it from its file without dropping a session. A bad file changes nothing.
import { isDeepStrictEqual } from "node:util";
import { InputError, messageOf } from "../media/errors.ts";
import type { AuditLog, Cause } from "../shadow/launch/audit.ts";
import type { Outcome } from "../shadow/launch/ports.ts";
import { loadConfig, type Config } from "./config/load.ts";
import { Source } from "./config/source.ts";

const FIXED_AT_START = ["listen", "webrtc", "admin", "data", "workers", "store", "fleet", "logLevel"] as const;

export class LiveConfig {
  current: Config;
  /** Why the file is not what is in force, while it is not. */
  refusal: string | undefined;
  readonly #audit: AuditLog;
  readonly #apply: (config: Config, cause: Cause) => Promise<Outcome>;
  #latest: Promise<unknown> = Promise.resolve();

  /** `apply` throws only if it has changed nothing. */
  constructor(config: Config, audit: AuditLog, apply: (config: Config, cause: Cause) => Promise<Outcome>) {
    this.current = config;
    this.#audit = audit;
    this.#apply = apply;
  }

  /** Reloads run one at a time. A refusal is recorded, and thrown. */
  reload(cause: Cause): Promise<Outcome & { configHash: string }> {
    const reload = async (): Promise<Outcome & { configHash: string }> => {
      try {
        const next = this.#read();
        const outcome = await this.#apply(next, cause);
        this.#audit.record({ ...cause, action: "reload", text: `config ${this.current.hash} to ${next.hash}` });
        this.current = next;
        this.refusal = undefined;
        return { ...outcome, configHash: next.hash };
      } catch (error) {
        this.refusal = `The config was not reloaded, and the old one is in force. ${messageOf(error)}`;
        this.#audit.record({ ...cause, action: "reload_refused", text: this.refusal });
        throw new InputError("reload_refused", this.refusal, { cause: error });
      }
    };
    return (this.#latest = this.#latest.then(reload, reload));
  }

  #read(): Config {
    const { current } = this;
    if (current.file === undefined) throw new Error("It did not come from a file.");
    const next = loadConfig(current.file);
    const changed: string[] = FIXED_AT_START.filter((key) => !isDeepStrictEqual(current[key], next[key]));
    if ((current.tls === undefined) !== (next.tls === undefined)) changed.push("tls");
    if (changed.length === 0) return next;
    const text = "this cannot change while `serve` runs. Put it back, or restart";
    throw new Source(current.file).error(changed.map((key) => ({ path: [key], text })));
  }
}
