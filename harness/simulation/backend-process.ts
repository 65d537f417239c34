// The process in which backend.ts runs a reference pipeline. It lives exactly as long as the link to its parent.
import { createBirpc } from "birpc";
import type { Fault } from "../../pipeline/faults.ts";
import { type Pipeline, startPipeline } from "../../pipeline/server.ts";
import type { PipelineSettings } from "../../pipeline/settings.ts";
import { createLogger } from "../../telemetry/log.ts";

let pipeline: Pipeline | undefined;

const calls = {
  async start(settings: PipelineSettings): Promise<Pick<Pipeline, "url" | "configUrl" | "controlUrl">> {
    pipeline = await startPipeline(settings, createLogger("pipeline", "warn"));
    return { url: pipeline.url, configUrl: pipeline.configUrl, controlUrl: pipeline.controlUrl };
  },
  setFaults: (faults: Fault[]): void => pipeline!.setFaults(faults),
  replaceEngines(everyMs: number): void {
    const { pool } = pipeline!;
    setInterval(() => pool.drain(pool.instances[0]!.name), everyMs);
  },
};
export type BackendCalls = typeof calls;

async function leave(): Promise<void> {
  await pipeline?.close();
  process.exit();
}

// Ctrl-C reaches the whole process group, but the callers must hang up before their backend goes.
process.on("SIGINT", () => {}).on("disconnect", leave);
if (!process.connected) await leave();
createBirpc(calls, {
  post: (message) => process.connected && process.send!(message),
  on: (receive) => process.on("message", receive),
});
