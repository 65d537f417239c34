// The admin routes of known-good config.
import { z } from "zod";
import { fieldsSchema } from "../../shadow/launch/known-good/blessings.ts";
import type { DriftWatch } from "../drift-watch.ts";
import { withReason } from "./launch.ts";
import type { AdminRoute } from "./server.ts";

const request = withReason.extend({
  shadow: z.string().optional(),
  file: z.record(z.string(), fieldsSchema).optional(),
});
const WIDENS_A_LAUNCH = /\/(start|resume|approve|estimate)$/;

export function knownGoodRoutes(watch: DriftWatch): AdminRoute[] {
  return [
    {
      method: "POST",
      path: "/api/config/check",
      readOnly: true,
      handle: async ({ body }) => ({ shadows: await watch.check(body(request)) }),
    },
    {
      method: "POST",
      path: "/api/config/bless",
      async handle({ body, actor }) {
        const { reason, ...asked } = body(request);
        return { shadows: await watch.bless(asked, { actor, reason }) };
      },
    },
  ];
}

/** A launch starts and goes on by what the engines run now, not by the last periodic check. Stopping never waits. */
export function checkingFirst(watch: DriftWatch, routes: AdminRoute[]): AdminRoute[] {
  return routes.map((route) => {
    if (!WIDENS_A_LAUNCH.test(route.path)) return route;
    return { ...route, handle: (asked) => watch.refresh(asked.params.shadow).then(() => route.handle(asked)) };
  });
}
