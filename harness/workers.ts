// The pool of media workers: starts and replaces them, gives them config and policy, and takes in their records.
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sum } from "../analyzers/figures.ts";
import { InputError, messageOf } from "../media/errors.ts";
import type { Address } from "../media/units.ts";
import { LEASE_MS, type Policy } from "../shadow/policy.ts";
import type { RouterConfig } from "../shadow/router/context.ts";
import type { EngineEcho } from "../shadow/router/echoes.ts";
import type { RouterStatus } from "../shadow/router/router.ts";
import type { Logger } from "../telemetry/log.ts";
import type { MetricsDelta } from "../telemetry/metrics/collector.ts";
import type { Batch } from "../telemetry/store/batch.ts";
import type { Spans } from "../telemetry/traces/tracing.ts";
import { claimPort } from "./listen-port.ts";
import { WorkerProcess } from "./worker-process.ts";

export interface WorkersOptions extends RouterConfig {
  count: number;
  /** The data folder. */
  folder: string;
  logLevel: string;
  policy: Policy;
  log: Logger;
  onBatch(batch: Batch): void;
  onMetrics(pid: number, delta: MetricsDelta): void;
  onSpans(spans: Spans): void;
  onExit(pid: number): void;
  /** Has the last word on a place that is free here, and is already counted in `places`. */
  confirmPlace?(name: string, most: number): Promise<boolean>;
}

export interface Ended {
  legsEnded: number;
  /** Workers that did not answer in time. One that wakes obeys before it does anything else. */
  unconfirmed: number;
}

const ANSWER_WAIT_MS = 1000;
const CLOSE_WAIT_MS = 5000;
const REPLACE_AFTER_MS = 200;

export class Workers {
  readonly address: Address;
  /** No shadow gets a share, whatever the policy says. */
  draining = false;
  readonly #options: WorkersOptions;
  readonly #ownerFile: string;
  readonly #webrtc: { folder: string; inherited: boolean } | undefined;
  readonly #all = new Set<WorkerProcess>();
  /** Those that have been given their config and policy. */
  readonly #started = new Set<WorkerProcess>();
  readonly #lease = setInterval(() => void this.#ask((worker) => worker.calls.renewLease()), LEASE_MS / 6);
  #config: RouterConfig;
  #policy: Policy;
  #turns = 0;
  #state: "starting" | "serving" | "closed" = "starting";

  static async start(options: WorkersOptions): Promise<Workers> {
    const ownerFile = join(options.folder, "listener.pid");
    const inherited = existsSync(ownerFile);
    const workers = new Workers(options, await claimPort(options.settings.listen, ownerFile), ownerFile, inherited);
    try {
      await Promise.all(Array.from({ length: options.count }, (_, index) => workers.#add(index)));
    } catch (cause) {
      for (const worker of workers.#all) worker.kill();
      await workers.close();
      throw new InputError("router_not_started", messageOf(cause), { cause });
    }
    workers.#state = "serving";
    return workers;
  }

  private constructor(options: WorkersOptions, address: Address, ownerFile: string, inherited: boolean) {
    const { settings, meters, configHash, callKey } = options;
    this.address = address;
    this.#options = options;
    this.#ownerFile = ownerFile;
    // Not in the data folder, whose path may be too long for a socket's.
    this.#webrtc = settings.webrtc && { folder: mkdtempSync(join(tmpdir(), "understudy-")), inherited };
    this.#config = { settings, meters, configHash, callKey, data: options.folder };
    this.#policy = options.policy;
  }

  get pids(): number[] {
    return [...this.#started].map(({ pid }) => pid);
  }

  /** How many places are held under this name. */
  places(name: string): number {
    return sum([...this.#all].map(({ places }) => places.get(name) ?? 0));
  }

  setPolicy(policy: Policy): Promise<Ended> {
    this.#policy = this.draining ? { ...policy, shares: {} } : policy;
    return this.#ending((worker) => worker.calls.setPolicy(this.#policy));
  }

  stopShadowing(): Promise<Ended> {
    this.draining = true;
    return this.setPolicy(this.#policy);
  }

  /** Ends the copying of the sessions that have one of these session ids or call hashes. */
  endShadowing(...ids: string[]): Promise<Ended> {
    return this.#ending((worker) => worker.calls.endShadowing(ids));
  }

  /** Each worker in turn, for work that any one of them can take. */
  next(): WorkerProcess["calls"] {
    const worker = [...this.#started][this.#turns++ % this.#started.size];
    if (!worker) throw new InputError("no_worker", "no media worker is running just now. Try again.");
    return worker.calls;
  }

  /** Absent if no worker has that tap. */
  async endTap(session: string): Promise<object | undefined> {
    return (await this.#ask((worker) => worker.calls.endTap(session))).find(Boolean);
  }

  /** Applies to new sessions. The address stays. A config whose files cannot be used changes nothing. */
  async reconfigure(change: Omit<RouterConfig, "callKey">): Promise<void> {
    const config = { ...this.#config, ...change };
    await Promise.all([...this.#started].map((worker) => worker.calls.configure(config))).catch((cause: unknown) => {
      throw new InputError("config_not_applied", messageOf(cause), { cause });
    });
    this.#config = config;
  }

  /** One entry for each worker that answers. */
  status(): Promise<(RouterStatus & { pid: number })[]> {
    return this.#ask(async (worker) => ({ ...(await worker.calls.status()), pid: worker.pid }));
  }

  async echoes(): Promise<EngineEcho[]> {
    return (await this.#ask((worker) => worker.calls.echoes())).flat();
  }

  /** Takes in all records and counts that the workers hold. */
  async flush(): Promise<void> {
    await this.#ask((worker) => worker.calls.flush());
  }

  /** Ends every call with close code 1001, and takes in the last records. */
  async close(): Promise<void> {
    this.#state = "closed";
    await this.#ask((worker) => worker.calls.close(), CLOSE_WAIT_MS);
    clearInterval(this.#lease);
    for (const worker of this.#all) worker.kill();
    await Promise.all([...this.#all].map(({ exited }) => exited));
    rmSync(this.#ownerFile, { force: true });
    if (this.#webrtc) rmSync(this.#webrtc.folder, { recursive: true, force: true });
  }

  async #ending(call: (worker: WorkerProcess) => Promise<number>): Promise<Ended> {
    const asked = this.#started.size;
    const answers = await this.#ask(call);
    return { legsEnded: sum(answers), unconfirmed: asked - answers.length };
  }

  /** The answers that came in time. A worker that has died is replaced by one that knows the latest. */
  async #ask<Answer>(call: (worker: WorkerProcess) => Promise<Answer>, waitMs = ANSWER_WAIT_MS): Promise<Answer[]> {
    const answers: Answer[] = [];
    const calls = [...this.#started].map(async (worker) => answers.push(await call(worker)));
    await Promise.race([Promise.allSettled(calls), sleep(waitMs, undefined, { ref: false })]);
    return [...answers];
  }

  /** A replacement has the index, and so the UDP port, of the worker that it replaces. */
  async #add(index: number): Promise<void> {
    const { logLevel, onBatch, onMetrics, onSpans } = this.#options;
    const hold = (shadow: string, change: number): void => {
      const held = (worker.places.get(shadow) ?? 0) + change;
      if (held === 0) worker.places.delete(shadow);
      else worker.places.set(shadow, held);
    };
    const worker: WorkerProcess = new WorkerProcess({
      report: (batch, delta, spans) => {
        if (batch) onBatch(batch);
        onMetrics(worker.pid, delta);
        if (spans) onSpans(spans);
      },
      claim: async (shadow, maxSessions) => {
        if (this.places(shadow) >= maxSessions) return false;
        hold(shadow, 1);
        const confirmed = (await this.#options.confirmPlace?.(shadow, maxSessions)) ?? true;
        if (!confirmed) hold(shadow, -1);
        return confirmed;
      },
      release: (shadow) => hold(shadow, -1),
    });
    this.#all.add(worker);
    void worker.exited.then(() => this.#exited(worker, index));
    await worker.loaded;
    const { address } = this;
    const start = { config: this.#config, policy: this.#policy, address, logLevel, ownerFile: this.#ownerFile };
    if (this.#all.has(worker)) this.#started.add(worker);
    await worker.calls
      .start({ ...start, webrtc: this.#webrtc && { ...this.#webrtc, worker: index } })
      .catch((error: unknown) => {
        worker.kill();
        throw error;
      });
  }

  async #exited(worker: WorkerProcess, index: number): Promise<void> {
    const { log, onExit } = this.#options;
    this.#all.delete(worker);
    this.#started.delete(worker);
    onExit(worker.pid);
    if (this.#state !== "serving") return;
    log.error({ worker: worker.pid }, "a media worker ended, and its calls with it; starting another");
    await sleep(REPLACE_AFTER_MS);
    if (this.#state === "serving")
      await this.#add(index).catch((err) => log.error({ err }, "a media worker did not start"));
  }
}
