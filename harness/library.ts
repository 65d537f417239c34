// `understudy-voice`: the library, which docs/library.md describes. Each function takes settings as a file would hold
// them, and loads its part of the product only when it is called.
/// <reference types="node" preserve="true" />
import type { z } from "zod";
import { Judge, type JudgeOptions } from "../analyzers/judge/judge.ts";
import { judgeSettings } from "../analyzers/judge/settings.ts";
import type { Verdict } from "../analyzers/judge/verdict.ts";
import { readEvidence, type Selection } from "../analyzers/stored-evidence.ts";
import { loadSettings } from "../load/settings.ts";
import { checksOf, CUT_SHORT, verdictOf, type Check, type Verdict as LoadVerdict } from "../load/thresholds.ts";
import type { LoadSummary } from "../load/totals.ts";
import { formatAddress } from "../media/units.ts";
import type { Pipeline as WholePipeline } from "../pipeline/server.ts";
import { pipelineSettings } from "../pipeline/settings.ts";
import { createLogger } from "../telemetry/log.ts";
import type { EvidenceRecord } from "../telemetry/records.ts";
import type { AdminClient } from "./admin/client.ts";
import { checkSettings, resolvePaths } from "./config/file.ts";
import type { Config } from "./config/load.ts";

export type { Report } from "../analyzers/report/report.ts";
export { InputError } from "../media/errors.ts";
export { AdminClient } from "./admin/client.ts";
export type { Status } from "./admin/status.ts";
export { loadConfig, makeConfig, type Config } from "./config/load.ts";
export type { EvidenceRecord, Verdict };

export interface Serving {
  /** Where callers connect. */
  url: string;
  admin: AdminClient;
  /** What the judge is given for one shadow, in the order that the sessions began. */
  evidence(selection: Selection): Promise<EvidenceRecord[]>;
  /** Resolves when the calls have ended by themselves, or their time is up. */
  drain(): Promise<void>;
  /** Ends the calls, stores the last records and gives up the data folder. */
  close(): Promise<void>;
}

/** What `understudy serve` runs. The calling process is its main process, and keeps its own signal handlers. */
export async function serve(config: Config): Promise<Serving> {
  const { address, admin, workers, store, drain, close } = await (await import("./serve.ts")).serve(config);
  async function evidence(selection: Selection): Promise<EvidenceRecord[]> {
    await workers.flush();
    return readEvidence(store.query, selection);
  }
  return { url: `${config.tls ? "wss" : "ws"}://${formatAddress(address)}`, admin, evidence, drain, close };
}

export type Pipeline = Omit<WholePipeline, "pool" | "setFaults">;

export async function startPipeline(given: z.input<typeof pipelineSettings> = {}): Promise<Pipeline> {
  const settings = resolvePaths(checkSettings(pipelineSettings, given), ".");
  const server = await import("../pipeline/server.ts");
  const { url, configUrl, controlUrl, close } = await server.startPipeline(settings, createLogger("pipeline", "warn"));
  return { url, configUrl, controlUrl, close };
}

export interface LoadResult {
  verdict: LoadVerdict;
  checks: Check[];
  summary: LoadSummary;
}

/** Plays a scenario on this thread. `signal` ends it early, and such a run cannot pass. */
export async function runLoad(
  scenario: z.input<typeof loadSettings>,
  { signal }: { signal?: AbortSignal } = {},
): Promise<LoadResult> {
  const settings = resolvePaths(checkSettings(loadSettings, scenario), ".");
  const summary = await (await import("../load/run.ts")).runLoad(settings, { signal });
  const checks = [...checksOf(summary, settings.thresholds), ...(signal?.aborted ? [CUT_SHORT] : [])];
  return { verdict: verdictOf(checks), checks, summary };
}

/** `settings` is a shadow's `judge` key. */
export function judge(
  evidence: Iterable<EvidenceRecord>,
  { settings, ...options }: Omit<JudgeOptions, "settings"> & { settings?: z.input<typeof judgeSettings> },
): Verdict {
  const judging = new Judge({ ...options, settings: checkSettings(judgeSettings, settings) });
  for (const record of evidence) judging.add(record);
  return judging.verdict();
}
