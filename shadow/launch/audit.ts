// Who changed what, when and why: appended to a file that is never rewritten, logged, and announced by webhook.
import { EventEmitter } from "node:events";
import { appendFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../media/errors.ts";
import type { Logger } from "../../telemetry/log.ts";
import type { WebhookSettings } from "./settings.ts";

export interface Cause {
  /** As the client names itself, or `controller` for what happened by itself. */
  actor: string;
  reason?: string;
}

export interface AuditEntry extends Cause {
  /** ISO 8601. */
  time: string;
  action: string;
  shadow?: string;
  text: string;
}

const RECENT_ENTRIES = 20;
const MAX_UNSENT = 1000;
const WEBHOOK_TIMEOUT_MS = 5000;
const RETRY_DELAYS_MS = [0, 1000, 5000];
const CLOSING_GRACE_MS = 2000;

export class AuditLog extends EventEmitter<{ entry: [AuditEntry] }> {
  /** Newest last. */
  readonly recent: AuditEntry[] = [];
  webhook: WebhookSettings | undefined;
  readonly #path: string;
  readonly #log: Logger;
  readonly #now: () => number;
  readonly #closing = new AbortController();
  #written: Promise<void> = Promise.resolve();
  #sent: Promise<void> = Promise.resolve();
  #unsent = 0;

  constructor(path: string, log: Logger, now: () => number) {
    super();
    this.#now = now;
    this.#path = path;
    this.#log = log;
  }

  /** Never waits and never throws: a full disk or a dead webhook must not stand in the way of the change itself. */
  record(change: Omit<AuditEntry, "time">): void {
    const entry = { time: new Date(this.#now()).toISOString(), ...change };
    const { text, ...fields } = change;
    this.#log.info(fields, text);
    this.emit("entry", entry);
    this.keep(entry);

    const { webhook } = this;
    if (!webhook) return;
    if (this.#unsent >= MAX_UNSENT) return this.#log.warn("the webhook is too far behind; a change was not announced");
    this.#unsent++;
    this.#sent = this.#sent.then(() => this.#announce(webhook, entry)).finally(() => this.#unsent--);
  }

  /** Adds to the trail, and no more. For what another router has recorded and announced. */
  keep(entry: AuditEntry): void {
    if (this.recent.push(entry) > RECENT_ENTRIES) this.recent.shift();
    this.#written = this.#written
      .then(() => appendFile(this.#path, `${JSON.stringify(entry)}\n`, { mode: 0o600, flush: true }))
      .catch((error) => this.#log.error({ cause: messageOf(error) }, "an entry is missing from the audit log"));
  }

  /** Resolves when everything recorded so far is in the file, or has failed to be. */
  written(): Promise<void> {
    return this.#written;
  }

  async close(): Promise<void> {
    const giveUp = setTimeout(() => this.#closing.abort(), CLOSING_GRACE_MS);
    await Promise.all([this.#written, this.#sent]);
    clearTimeout(giveUp);
  }

  async #announce({ url, headers }: WebhookSettings, entry: AuditEntry): Promise<void> {
    // Chat webhooks show `text` alone, so it stands by itself.
    const title = [entry.shadow, entry.action.replaceAll("_", " ")].filter(Boolean).join(" ");
    const body = JSON.stringify({ ...entry, text: `${title}: ${entry.text}` });
    let failure: string | undefined;
    for (const delayMs of RETRY_DELAYS_MS) {
      try {
        await sleep(delayMs, undefined, { signal: this.#closing.signal });
        const response = await fetch(url, {
          method: "POST",
          headers: { "content-type": "application/json", ...headers },
          body,
          // A redirect would lead to a host that the config does not name.
          redirect: "manual",
          signal: AbortSignal.any([this.#closing.signal, AbortSignal.timeout(WEBHOOK_TIMEOUT_MS)]),
        });
        await response.body?.cancel();
        if (response.ok) return;
        failure = `HTTP ${response.status}`;
      } catch (error) {
        // The message may quote the URL, which is often the secret.
        const { name, cause } = error as Error & { cause?: NodeJS.ErrnoException };
        failure = cause?.code ?? name;
      }
    }
    this.#log.warn({ action: entry.action, cause: failure }, "the webhook did not take an announcement");
  }
}
