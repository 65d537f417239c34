// Spreads a load run over threads, and leaves the main one free for the store and the terminal.
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { entryPath } from "../media/entry.ts";
import { InputError } from "../media/errors.ts";
import type { Batch } from "../telemetry/store/batch.ts";
import { type Part, peakSessions, WHOLE } from "./plan.ts";
import type { Sample } from "./run.ts";
import { type LoadSettings, MAX_SESSIONS } from "./settings.ts";
import type { ThreadJob, ThreadReport } from "./thread.ts";
import { addTotals, type LoadSummary, noTotals, summarise } from "./totals.ts";
import type { Clips } from "./utterances.ts";

/** A thread for fewer callers than this costs more than it gives. */
const SESSIONS_PER_THREAD = 50;

export interface CoresOptions {
  clips: Clips;
  runId: string;
  signal: AbortSignal;
  /** By default one for each core that the run can keep busy. */
  workers?: number;
  shard?: Part;
  write?(batch: Batch): void;
  /** Called as each thread reports, with the totals of the whole run so far. */
  progress?(soFar: Sample): void;
}

function threadCount(settings: LoadSettings, { workers, shard = WHOLE }: CoresOptions): number {
  const sessions = Math.ceil(peakSessions(settings) / shard.count);
  if (sessions > MAX_SESSIONS) {
    const fix = `Split the run with --shard 1/${Math.ceil(peakSessions(settings) / MAX_SESSIONS)} and so on.`;
    throw new InputError("too_many_sessions", `one process holds at most ${MAX_SESSIONS} sessions. ${fix}`);
  }
  return workers ?? Math.min(availableParallelism(), Math.ceil((sessions * settings.speed) / SESSIONS_PER_THREAD));
}

export async function runOnCores(settings: LoadSettings, options: CoresOptions): Promise<LoadSummary> {
  const { clips, runId, signal, shard = WHOLE, write, progress } = options;
  const count = threadCount(settings, options);
  const totals = noTotals();
  const active = new Map<Worker, number>();
  const threads = Array.from({ length: count }, (_, index) => {
    const part = { index: shard.index + index * shard.count, count: count * shard.count };
    const workerData: ThreadJob = { settings, clips, part, runId, keepsRecords: write !== undefined };
    return new Worker(entryPath("load/thread"), { workerData, execArgv: [] });
  });
  const tell = (message: "go" | "stop"): void => threads.forEach((thread) => thread.postMessage(message));
  const stop = (): void => tell("stop");

  function hear(thread: Worker, report: ThreadReport): void {
    if (report.batch) write?.(report.batch);
    addTotals(totals, report.totals);
    active.set(thread, report.active);
    progress?.({ elapsedMs: report.elapsedMs, active: [...active.values()].reduce((a, b) => a + b), totals });
  }

  try {
    await Promise.all(threads.map((thread) => once(thread, "message")));
    for (const thread of threads) thread.on("message", (report) => hear(thread, report));
    tell("go");
    signal.addEventListener("abort", stop);
    if (signal.aborted) stop();
    await Promise.all(threads.map((thread) => once(thread, "exit")));
    return summarise(totals);
  } catch (error) {
    // An error loses its class on the way from a thread.
    const { name, code, message } = error as InputError;
    throw name === "InputError" ? new InputError(code, message) : error;
  } finally {
    signal.removeEventListener("abort", stop);
    await Promise.all(threads.map((thread) => thread.terminate()));
  }
}
