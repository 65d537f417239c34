// Keeps an application server running, and matches its replies to requests. A server that dies or hangs is
// replaced, and whatever was waiting for it fails: nothing is asked twice, since a tool may have run.
import { InputError } from "../../media/errors.ts";
import type { Logger } from "../../telemetry/log.ts";
import { Child } from "./child.ts";
import type { CallEvent, Notice, Reply, Request } from "./protocol.ts";
import type { AppSettings } from "./settings.ts";

const PING_EVERY_MS = 250;
/** A server that keeps dying within this time of its start is restarted ever more slowly, up to this delay. */
const MAX_BACKOFF_MS = 5000;
const FIRST_BACKOFF_MS = 100;

export interface ServerListener {
  event(call: number, event: CallEvent): void;
  /** A new server knows nothing of the open calls. */
  restarted(): void;
}

export class Supervisor {
  /** Settles when the first server is ready, or has refused its settings. */
  readonly ready: Promise<void>;
  readonly #settings: AppSettings;
  readonly #log: Logger;
  readonly #listener: ServerListener;
  readonly #waiting = new Map<string, (reply: Reply) => void>();
  readonly #watchdog = setInterval(() => this.#ping(), PING_EVERY_MS).unref();
  #firstStart: { resolve(): void; reject(error: Error): void } | undefined;
  #child: Child<Request, Notice> | undefined;
  #startedAtMs = 0;
  #unansweredPings = 0;
  #backoffMs = 0;
  #restart: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(settings: AppSettings, log: Logger, listener: ServerListener) {
    this.#settings = settings;
    this.#log = log;
    this.#listener = listener;
    this.ready = new Promise((resolve, reject) => (this.#firstStart = { resolve, reject }));
    this.#start();
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  send(request: Request): void {
    this.#child?.send(request);
  }

  /** Always resolves: with the server's reply, or with an error if none comes in time. */
  ask(request: Request & { id: string }, timeoutMs: number): Promise<Reply> {
    const { id } = request;
    if (!this.#child) return Promise.resolve({ type: "reply", id, error: "the application server is down" });
    return new Promise((resolve) => {
      const timeout = setTimeout(() => this.giveUp(id, "the application server took too long"), timeoutMs);
      this.#waiting.set(id, (reply) => {
        clearTimeout(timeout);
        this.#waiting.delete(id);
        resolve(reply);
      });
      this.send(request);
    });
  }

  giveUp(id: string, error: string): void {
    this.#waiting.get(id)?.({ type: "reply", id, error });
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#watchdog);
    clearTimeout(this.#restart);
    await this.#child?.close();
  }

  #start(): void {
    this.#startedAtMs = performance.now();
    this.#unansweredPings = 0;
    this.#child = new Child<Request, Notice>(
      "pipeline/app/server",
      (notice) => this.#receive(notice),
      (reason) => this.#ended(reason),
    );
    this.send({ type: "start", settings: this.#settings });
  }

  /** Pings are counted, not timed, so that a stall of this process is not blamed on the server. */
  #ping(): void {
    if (++this.#unansweredPings * PING_EVERY_MS > this.#settings.hangTimeout) this.#child?.kill("it hung");
    else this.send({ type: "ping" });
  }

  #receive(notice: Notice): void {
    if ("call" in notice) return this.#listener.event(notice.call, notice);
    switch (notice.type) {
      case "ready":
        this.#firstStart?.resolve();
        this.#firstStart = undefined;
        return;
      case "refused":
        this.#firstStart?.reject(new InputError(notice.code, notice.message));
        return this.#child?.kill(notice.code);
      case "pong":
        this.#unansweredPings = 0;
        return;
      case "warning":
        return this.#log.warn(notice.message);
      case "reply":
        return this.#waiting.get(notice.id)?.(notice);
    }
  }

  #ended(reason: string): void {
    this.#child = undefined;
    for (const id of this.#waiting.keys()) this.giveUp(id, "the application server died");
    if (this.#firstStart) {
      const advice = "Check that the application module loads, and neither exits nor blocks.";
      return this.#firstStart.reject(
        new InputError("app_start", `The application server did not start: ${reason}. ${advice}`),
      );
    }
    if (this.#closed) return;
    if (performance.now() - this.#startedAtMs > MAX_BACKOFF_MS) this.#backoffMs = 0;
    this.#log.warn({ reason, afterMs: this.#backoffMs }, "restarting the application server");
    this.#restart = setTimeout(() => {
      this.#start();
      this.#listener.restarted();
    }, this.#backoffMs);
    this.#backoffMs = Math.min(MAX_BACKOFF_MS, this.#backoffMs * 2 || FIRST_BACKOFF_MS);
  }
}
