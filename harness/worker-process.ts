// One media worker as the main process sees it: its process, and the places under `maxSessions` that it holds.
import cluster, { type Worker } from "node:cluster";
import { createBirpc, type BirpcReturn } from "birpc";
import { entryPath } from "../media/entry.ts";
import type { MainCalls, WorkerCalls } from "./worker-link.ts";

// Workers accept connections themselves, so that a busy or dead main process delays no caller.
cluster.schedulingPolicy = cluster.SCHED_NONE;

const CALL_TIMEOUT_MS = 30_000;

export class WorkerProcess {
  readonly calls: BirpcReturn<WorkerCalls, MainCalls>;
  /** By shadow name. */
  readonly places = new Map<string, number>();
  /** Resolves when the worker can take calls. */
  readonly loaded: Promise<unknown>;
  readonly exited: Promise<void>;
  readonly #worker: Worker;

  constructor(main: MainCalls) {
    cluster.setupPrimary({ exec: entryPath("harness/worker"), execArgv: [], args: [], serialization: "advanced" });
    const worker = (this.#worker = cluster.fork());
    this.exited = new Promise((resolve) => worker.once("exit", resolve).on("error", () => this.kill()));
    this.loaded = Promise.race([new Promise((resolve) => worker.once("message", resolve)), this.exited]);
    this.calls = createBirpc<WorkerCalls, MainCalls>(main, {
      // A message to a worker that has gone is lost with it, and its exit fails the call.
      post: (message) => worker.send(message, undefined, undefined, () => {}),
      on: (receive) => worker.on("message", receive),
      timeout: CALL_TIMEOUT_MS,
    });
    worker.once("exit", () => this.calls.$close(new Error("A media worker ended unexpectedly.")));
  }

  get pid(): number {
    return this.#worker.process.pid!;
  }

  kill(): void {
    this.#worker.process.kill("SIGKILL");
  }
}
