// The admin routes that tell how `serve` is doing.
import { formatAddress } from "../../media/units.ts";
import type { Fleet } from "../../shadow/fleet/fleet.ts";
import type { FleetStatus } from "../../shadow/fleet/status.ts";
import type { AuditEntry } from "../../shadow/launch/audit.ts";
import type { Controller } from "../../shadow/launch/controller.ts";
import type { ShadowStatus } from "../../shadow/launch/status.ts";
import type { Metrics } from "../../telemetry/metrics/registry.ts";
import { PRIMARY } from "../../telemetry/records.ts";
import type { Store, StoreHealth } from "../../telemetry/store/store.ts";
import type { Activity } from "../activity.ts";
import type { LiveConfig } from "../reload.ts";
import { statusGauges } from "../status-metrics.ts";
import type { Workers } from "../workers.ts";
import { Reply, type AdminRoute } from "./server.ts";

export interface Status extends ReturnType<Controller["status"]> {
  site: string;
  listen: string;
  configHash: string;
  sessions: ReturnType<Activity["sessions"]> & { open: number };
  shadows: (ShadowStatus & { open: number })[];
  /** The process ids of the media workers. */
  workers: number[];
  store: StoreHealth;
  fleet?: FleetStatus;
  /** Since `serve` started, newest last. */
  changes: AuditEntry[];
}

export interface StatusParts {
  live: LiveConfig;
  controller: Controller;
  workers: Workers;
  store: Store;
  metrics: Metrics;
  activity: Activity;
  fleet?: Fleet;
}

export function statusRoutes(parts: StatusParts): AdminRoute[] {
  const { metrics, workers } = parts;
  // Callers need a worker and nothing else, so a store that is down must not take the router out of service.
  const readiness = async (): Promise<unknown> => {
    if (workers.draining) return Reply.error(503, "draining", "this router is letting its calls finish.");
    return (await workers.status()).length > 0
      ? { ok: true }
      : Reply.error(503, "not_ready", "no media worker answers.");
  };
  return [
    { method: "GET", path: "/readyz", open: true, handle: readiness },
    { method: "GET", path: "/api/status", handle: () => statusOf(parts) },
    {
      method: "GET",
      path: "/metrics",
      open: true,
      handle: async () => new Reply(200, metrics.contentType, await metricsText(parts)),
    },
  ];
}

function metricsText({ live, controller, workers, metrics }: StatusParts): Promise<string> {
  const own = { workers: workers.pids.length, configRefused: live.refusal !== undefined };
  metrics.retire("main");
  metrics.add("main", statusGauges({ ...controller.status(), ...own }));
  return metrics.text();
}

export async function statusOf({ live, controller, workers, store, activity, fleet }: StatusParts): Promise<Status> {
  const routers = await workers.status();
  const silent = workers.pids.length - routers.length;
  const { callers, shadows, kills, alerts } = controller.status();
  const legs = routers.flatMap(({ open }) => open);
  const openOn = (name: string): number =>
    legs.reduce((sum, { leg, sessions }) => sum + (leg === name ? sessions : 0), 0);
  const health = store.health();
  const fleetStatus = fleet?.status();
  return {
    callers,
    alerts: [
      ...alerts,
      ...(fleetStatus?.alerts ?? []),
      ...(workers.draining
        ? ["This router is draining: it copies nothing, and ends with its last call."]
        : activity.alerts(shadows)),
      ...(live.refusal ? [live.refusal] : []),
      ...(silent > 0 ? [`Media workers that do not answer, and whose calls are stalled: ${silent}.`] : []),
      ...(routers.some(({ overloaded }) => overloaded)
        ? ["A media worker is overloaded, and sheds shadows. Add workers, or lower the share."]
        : []),
      ...(health.problem ? [`The store is ${health.state}; calls and launches go on. ${health.problem}`] : []),
    ],
    site: live.current.site,
    listen: formatAddress(workers.address),
    configHash: live.current.hash,
    sessions: { ...activity.sessions(), open: openOn(PRIMARY) },
    shadows: shadows.map((shadow) => ({ ...shadow, open: openOn(shadow.name) })),
    workers: workers.pids,
    kills,
    store: health,
    fleet: fleetStatus,
    changes: controller.audit.recent,
  };
}
