// The pipeline's settings, as `understudy pipeline -c FILE` reads them.
import { z } from "zod";
import { address, duration, LOOPBACK } from "../media/units.ts";
import { webrtcSettings } from "../media/webrtc/settings.ts";
import { appSettings } from "./app/settings.ts";
import { compactionSettings } from "./context.ts";
import { faults } from "./faults.ts";
import { adminSettings } from "./features.ts";
import { localSettings } from "./local/settings.ts";
import { poolSettings, type PoolSettings } from "./pool.ts";
import { remoteSettings } from "./remote/settings.ts";
import { simulatedSettings } from "./simulated/settings.ts";

export const pipelineSettings = z.strictObject({
  listen: address.prefault("127.0.0.1:9001").describe("Where callers connect."),
  webrtc: webrtcSettings.prefault({}).describe("The media port. By default any, on the host of `listen`."),
  control: address
    .refine(({ host }) => LOOPBACK.test(host), "expected a loopback address, since this endpoint has no token")
    .optional()
    .describe("Where faults are set and engines drained. Default: off."),
  engine: z.enum(["local", "simulated", "remote"]).default("local").describe("The kind of engine."),
  local: localSettings.prefault({}).describe("The `local` engine's recogniser and patience."),
  remote: remoteSettings.optional().describe("The model behind the `remote` engine."),
  app: appSettings.optional().describe("The application server. The `simulated` engine has one only if this is set."),
  simulated: simulatedSettings.prefault({}).describe("The `simulated` engine's cost model."),
  pool: poolSettings.prefault({}).describe("Engine instances."),
  compaction: compactionSettings.prefault({}).describe("What happens near the context limit."),
  admin: adminSettings.optional().describe("Where `feature=` kills come from. Default: nowhere."),
  faults: faults.default([]).describe("The faults in force at the start."),
  idleTimeout: duration.prefault("5m").describe("A session that sends nothing for this long is closed."),
});
export type PipelineSettings = z.output<typeof pipelineSettings>;

export function poolSettingsOf({ pool, engine, local }: PipelineSettings): PoolSettings {
  const usual = engine === "local" ? 2 * local.sphinx.decoders : 100;
  return { ...pool, sessionsPerEngine: pool.sessionsPerEngine ?? usual };
}
