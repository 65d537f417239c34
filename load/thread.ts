// One thread's part of a load run. It starts at the first message from its parent, and stops at the second.
import { once } from "node:events";
import { parentPort, workerData } from "node:worker_threads";
import { dialectOf } from "../media/dialects/registry.ts";
import { type Batch, Batcher } from "../telemetry/store/batch.ts";
import type { Part } from "./plan.ts";
import { runLoad, type Sample } from "./run.ts";
import type { LoadSettings } from "./settings.ts";
import { type Clips, repertoireOf } from "./utterances.ts";

export interface ThreadJob {
  settings: LoadSettings;
  clips: Clips;
  part: Part;
  runId: string;
  keepsRecords: boolean;
}

export type ThreadReport = Sample & { batch: Batch | undefined };

const REPORT_MS = 1000;

const parent = parentPort!;
const { settings, clips, part, runId, keepsRecords }: ThreadJob = workerData;
const repertoire = repertoireOf(dialectOf(settings.protocol), clips);
const sink = keepsRecords ? new Batcher() : undefined;
const stop = new AbortController();
const take = (sample: Sample): void => parent.postMessage({ ...sample, batch: sink?.take() } satisfies ThreadReport);

parent.postMessage("ready");
await once(parent, "message");
parent.once("message", () => stop.abort());
const sampling = { everyMs: REPORT_MS * settings.speed, take };
await runLoad(settings, { part, runId, sink, repertoire, sampling, signal: stop.signal });
// A token hook may have left something running.
process.exit();
