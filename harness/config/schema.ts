// The one schema of a config file, composed from each folder's own.
import { z } from "zod";
import { judgeSettings } from "../../analyzers/judge/settings.ts";
import { duration, percent } from "../../media/units.ts";
import { fleetSettings } from "../../shadow/fleet/settings.ts";
import { knownGoodSettings } from "../../shadow/launch/known-good/settings.ts";
import { launchSettings, rampSettings, webhookSettings } from "../../shadow/launch/settings.ts";
import { checkRouterSettings, routerSettings, routeSettings, shadowSettings } from "../../shadow/router/settings.ts";
import { meterSettings } from "../../telemetry/meters/settings.ts";
import { storeSettings } from "../../telemetry/store/settings.ts";
import { adminSettings } from "../admin/settings.ts";
import { DEFAULT_DATA } from "./locate.ts";

const shadow = shadowSettings
  .extend({
    percent: percent.optional().describe("A fixed share of sessions to copy. Give this or `ramp`."),
    ramp: rampSettings.optional().describe("The steps of a launch, which `launch start` begins."),
    launch: launchSettings.prefault({}).describe("What stops a launch, and what follows one."),
    judge: judgeSettings.describe("The gates that the candidate must pass."),
    knownGood: knownGoodSettings.describe("Where to read what the engines run, and the regional plan."),
  })
  .superRefine((given, context) => {
    if ((given.percent === undefined) !== (given.ramp === undefined)) return;
    const message = given.ramp
      ? "a shadow has a fixed `percent` or a `ramp`, not both. Remove one"
      : "say how much to copy. Add `percent: 100` for a fixed share, or a `ramp`";
    context.addIssue({ code: "custom", path: given.ramp ? ["ramp"] : [], message });
  });

const route = routeSettings.extend({ shadows: z.array(shadow).default([]).describe("Candidates that nobody hears.") });

export const configSchema = routerSettings
  .extend({
    $schema: z.string().optional().describe("For editors; ignored."),
    admin: adminSettings.prefault({}).describe("The admin API."),
    data: z
      .string()
      .min(1)
      .default(DEFAULT_DATA)
      .describe("The folder for the store, the admin token and launch state."),
    meters: meterSettings.prefault({}).describe("How replies and lateness are measured."),
    store: storeSettings.describe("Where records are kept, and for how long."),
    fleet: fleetSettings.optional().describe("Share launches and kills with other routers, through NATS."),
    workers: z.int().min(1).max(256).optional().describe("Media worker processes. By default, one for each core."),
    drainTimeout: duration.prefault("1h").describe("How long calls may go on after SIGTERM."),
    logLevel: z
      .enum(["debug", "info", "warn", "error", "silent"])
      .default("info")
      .describe("The least that is logged."),
    webhook: webhookSettings.optional().describe("Where to announce each change to a launch, kill or config."),
    routes: z
      .array(route)
      .min(1, "expected at least one route")
      .describe("Paths, each with a primary and its shadows."),
  })
  .superRefine(checkRouterSettings);

export type Settings = z.output<typeof configSchema>;
