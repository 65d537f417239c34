// Winds a router down without cutting a call: it stops being ready and shadowing, and waits for its calls to end.
import { setTimeout as sleep } from "node:timers/promises";
import type { Fleet } from "../shadow/fleet/fleet.ts";
import type { Controller } from "../shadow/launch/controller.ts";
import { PRIMARY } from "../telemetry/records.ts";
import type { LiveConfig } from "./reload.ts";
import type { Workers } from "./workers.ts";

const LOOK_EVERY_MS = 200;

/** A tap's sessions are no calls: production does not pass through them. A worker that is silent may hold calls. */
async function holdsCalls(workers: Workers, { current }: LiveConfig): Promise<boolean> {
  const taps = current.routes.filter(({ tap }) => tap).map(({ name }) => name);
  const routers = await workers.status();
  const open = routers.flatMap((router) => router.open);
  return (
    routers.length < workers.pids.length ||
    open.some(({ route, leg, sessions }) => leg === PRIMARY && sessions > 0 && !taps.includes(route))
  );
}

/**
 * Resolves when no call is left, or at `drainTimeout`. The port stays open meanwhile: a load balancer is slow to
 * notice, and an application may still need to attach to a call.
 */
export async function drain(workers: Workers, controller: Controller, live: LiveConfig, fleet?: Fleet): Promise<void> {
  const untilMs = performance.now() + live.current.drainTimeout;
  controller.stopClock();
  const [{ legsEnded }] = await Promise.all([workers.stopShadowing(), fleet?.resign()]);
  controller.audit.record({ actor: "SIGTERM", action: "drain", text: `draining; shadow legs ended: ${legsEnded}` });
  while (performance.now() < untilMs && (await holdsCalls(workers, live))) await sleep(LOOK_EVERY_MS);
}
