// What `status` says, as gauges, so that dashboards and alerts see the launch too.
import type { ShadowStatus } from "../shadow/launch/status.ts";
import { Collector, type MetricsDelta } from "../telemetry/metrics/collector.ts";

export interface Gauged {
  callers: { state: string };
  kills: unknown[];
  shadows: ShadowStatus[];
  workers: number;
  configRefused: boolean;
}

export function statusGauges({ callers, kills, shadows, workers, configRefused }: Gauged): MetricsDelta {
  const gauges = new Collector();
  gauges.set("callers", callers, 1);
  gauges.set("kills", {}, kills.length);
  gauges.set("workers", {}, workers);
  gauges.set("configRefused", {}, Number(configRefused));
  for (const { route, name: leg, percent, killed, holds, launch, verdict } of shadows) {
    const shadow = { route, leg };
    gauges.set("share", shadow, killed ? 0 : percent / 100);
    gauges.set("launchHolds", shadow, holds.length);
    if (launch) {
      gauges.set("launchPhase", { ...shadow, phase: launch.phase }, 1);
      gauges.set("launchStep", shadow, launch.step);
      gauges.set("launchSpent", shadow, 60 * launch.shadowMinutes);
      for (const engine of launch.isolated) gauges.set("engineIsolated", { ...shadow, engine }, 1);
    }
    if (verdict) gauges.set("verdict", { ...shadow, state: verdict.state }, 1);
    for (const { gate, margin, estimate, interval: [low, high] = [] } of verdict?.gates ?? []) {
      for (const [part, value] of Object.entries({ margin, estimate, low, high })) {
        if (value !== undefined) gauges.set("gate", { ...shadow, gate, part }, value);
      }
    }
  }
  return gauges.drain();
}
