// The parent's handle on one run of the store's process: requests with deadlines, and its end.
import { fork, type ChildProcess } from "node:child_process";
import { getPriority, setPriority } from "node:os";
import { entryPath } from "../../media/entry.ts";
import { InputError } from "../../media/errors.ts";
import type { Operations, Reply, Request } from "./database.ts";
import type { ServerSettings } from "./settings.ts";

/** Media comes first when cores are short. */
const NICENESS = 5;
const STDERR_KEPT = 2000;

interface Waiting {
  resolve(result: never): void;
  reject(error: Error): void;
}

export class DatabaseProcess {
  /** Gives the cause, once the process is gone. */
  readonly ended: Promise<Error>;
  readonly #child: ChildProcess;
  readonly #deadlineMs: number;
  readonly #waiting = new Map<number, Waiting>();
  #nextId = 0;
  #stderr = "";
  #cause: Error | undefined;

  /** A request that is not answered within `deadlineMs` ends the process. */
  constructor(folder: string, deadlineMs: number) {
    this.#deadlineMs = deadlineMs;
    const child = fork(entryPath("telemetry/store/database"), [folder], {
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    this.#child = child;
    child.stderr?.setEncoding("utf8").on("data", (text) => (this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT)));
    child.on("message", (reply: Reply) => this.#settle(reply));
    child.on("error", (error) => this.stop(unavailable(`its process failed (${error.message})`)));
    this.ended = new Promise((resolve) => {
      child.once("close", (code, signal) => {
        const cause = (this.#cause ??= unavailable(
          `its process ended (${signal ?? `${code}: ${this.#stderr.trim()}`})`,
        ));
        for (const { reject } of this.#waiting.values()) reject(cause);
        this.#waiting.clear();
        resolve(cause);
      });
    });
    if (child.pid !== undefined) setPriority(child.pid, Math.min(19, getPriority() + NICENESS));
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  /** On failure the process is ended, and the error says why it could not open `folder`. */
  async open(folder: string, server: ServerSettings | undefined): Promise<void> {
    try {
      await this.call("open", server);
    } catch (error) {
      this.stop(error as Error);
      await this.ended;
      if (!(error instanceof InputError && error.code === "store_not_opened")) throw error;
      // chdb gives the reason only on standard error.
      if (!/Cannot lock file/.test(this.#stderr)) throw unavailable(`${error.message}: ${this.#stderr.trim()}`);
      throw new InputError(
        "store_in_use",
        `the store in ${folder} is open in another process. If that is \`understudy serve\`, reach it with its ` +
          "config or with --admin URL; otherwise wait for the other command to end.",
      );
    }
  }

  call<Name extends keyof Operations>(
    operation: Name,
    ...args: Parameters<Operations[Name]>
  ): Promise<Awaited<ReturnType<Operations[Name]>>> {
    if (this.#cause) return Promise.reject(this.#cause);
    const request: Request = { id: this.#nextId++, operation, args };
    const hung = (): void => this.stop(unavailable(`it gave no answer for ${this.#deadlineMs / 1000} s`));
    const deadline = setTimeout(hung, this.#deadlineMs);
    return new Promise<never>((resolve, reject) => {
      this.#waiting.set(request.id, { resolve, reject });
      this.#child.send(request);
    }).finally(() => clearTimeout(deadline));
  }

  stop(cause: Error): void {
    this.#cause ??= cause;
    this.#child.kill("SIGKILL");
  }

  #settle({ id, result, error }: Reply): void {
    const waiting = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (!error) waiting?.resolve(result as never);
    else waiting?.reject(error.code ? new InputError(error.code, error.message) : unavailable(error.message));
  }
}

export function unavailable(why: string): InputError {
  return new InputError("store_unavailable", `the store cannot answer: ${why}`);
}
