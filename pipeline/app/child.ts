// A child process that a media loop can talk to without ever waiting, and without queueing more than a bound.
import { fork, type ChildProcess } from "node:child_process";
import { deserialize, serialize } from "node:v8";
import { entryPath } from "../../media/entry.ts";

/** A child that leaves this much unread is not coming back in useful time. */
const MAX_QUEUED_BYTES = 32 << 20;
const CLOSE_GRACE_MS = 2000;

export class Child<Out, In> {
  readonly #process: ChildProcess;
  readonly #exited: Promise<void>;
  #queuedBytes = 0;
  #killedFor: string | undefined;

  /** `module` calls `serveParent`. `ended` is called once, however the process goes. */
  constructor(module: string, receive: (message: In) => void, ended: (reason: string) => void) {
    // What an application prints goes to standard error, since standard output may carry a command's JSON.
    this.#process = fork(entryPath(module), {
      serialization: "advanced",
      execArgv: [],
      stdio: ["ignore", 2, 2, "ipc"],
    });
    this.#process.on("message", (message) => receive(message as In));
    this.#exited = new Promise<string>((resolve) => {
      this.#process.on("error", (error) => resolve(error.message));
      this.#process.on("exit", (code, signal) => resolve(this.#killedFor ?? `it exited with ${signal ?? code}`));
    }).then(ended);
  }

  get pid(): number | undefined {
    return this.#process.pid;
  }

  /** Nothing is dropped piecemeal: a child that cannot take a message is ended, and its owner starts afresh. */
  send(message: Out): void {
    if (!this.#process.connected || this.#killedFor) return;
    const bytes = serialize(message);
    if ((this.#queuedBytes += bytes.length) > MAX_QUEUED_BYTES) return this.kill("it stopped reading");
    this.#process.send(bytes, () => (this.#queuedBytes -= bytes.length));
  }

  kill(reason: string): void {
    this.#killedFor ??= reason;
    this.#process.kill("SIGKILL");
  }

  /** Lets it finish what it has been sent, for a short while. */
  async close(): Promise<void> {
    if (this.#process.connected) this.#process.send("close", () => this.#process.connected || this.kill("closed"));
    const deadline = setTimeout(() => this.kill("it did not close in time"), CLOSE_GRACE_MS);
    await this.#exited;
    clearTimeout(deadline);
  }
}

/** The child's side. It exits after `finish` when the parent closes it or dies. Returns the way to send. */
export function serveParent<In, Out>(
  receive: (message: In) => void,
  finish?: () => Promise<void>,
): (message: Out) => void {
  let closing = false;
  const close = async (): Promise<void> => {
    if (closing) return;
    closing = true;
    setTimeout(() => process.exit(), CLOSE_GRACE_MS);
    await finish?.();
    process.exit();
  };
  process.on("message", (bytes: Buffer | "close") => (bytes === "close" ? close() : receive(deserialize(bytes))));
  process.on("disconnect", close);
  // Ctrl-C reaches the whole process group, but the parent needs this process while it winds down.
  process.on("SIGINT", () => {});
  return (message) => {
    process.send!(message, (error: Error | null) => error && close());
  };
}
