// What `status` says of the fleet.
import type { Member } from "./roster.ts";

export interface FleetStatus {
  name: string;
  /** The router that answered. */
  router: string;
  /** Absent once the lease has ended. */
  controller?: string;
  routers: (Pick<Member, "name" | "site" | "configHash" | "draining"> & {
    /** Its workers obey the same kills as this router lists. */
    confirmed: boolean;
    /** Present once it has missed several heartbeats. */
    silentMs?: number;
  })[];
  alerts: string[];
}

interface Troubles {
  connection: string | undefined;
  storage: string | undefined;
  dropped: number;
}

const SILENT_AFTER_MS = 2000;

/** This router is the first of `members`, and `digest` is of the kills that it knows. */
export function fleetStatus(
  fleet: string,
  members: (Member & { silentMs: number })[],
  controller: string | undefined,
  digest: string,
  troubles: Troubles,
): FleetStatus {
  const routers = members.map(({ name, site, configHash, draining, obeys, silentMs }) => ({
    name,
    site,
    configHash,
    draining,
    confirmed: obeys === digest,
    silentMs: silentMs >= SILENT_AFTER_MS ? Math.round(silentMs) : undefined,
  }));
  const status = { name: fleet, router: members[0]!.name, controller, routers };
  return { ...status, alerts: alertsOf(status, troubles) };
}

function alertsOf({ controller, routers }: Omit<FleetStatus, "alerts">, troubles: Troubles): string[] {
  const { connection, storage, dropped } = troubles;
  const names = (some: FleetStatus["routers"]): string => some.map(({ name }) => name).join(", ");
  const silent = names(routers.filter(({ silentMs }) => silentMs !== undefined));
  const unconfirmed = names(routers.filter(({ confirmed }) => !confirmed));
  const fix = "Check that JetStream is on, and that `fleet.replicas` servers are up.";
  return [
    connection && `NATS cannot be reached: ${connection}. A kill here stops this router alone until it is back.`,
    !connection && storage && `NATS is not storing the fleet's state: ${storage}. ${fix}`,
    !controller && "This router hears no controller, so it copies nothing. Calls go on.",
    silent && `Routers that are silent: ${silent}. Each stops shadowing when its lease ends.`,
    unconfirmed && `Routers that have not confirmed the kills: ${unconfirmed}.`,
    dropped > 0 && `Records that never reached the controller, since it was away too long: ${dropped}.`,
  ].filter((alert): alert is string => Boolean(alert));
}
