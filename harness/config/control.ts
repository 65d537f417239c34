// The part of a config that launch control needs.
import type { ControlConfig } from "../../shadow/launch/ports.ts";
import { configHash } from "./hash.ts";
import { inapplicableTo } from "./inapplicable.ts";
import type { Settings } from "./schema.ts";

/** The routers of a fleet run one test, though each may have a primary near it. */
export function sameAtEachSite(route: { primary?: object }): object {
  return { ...route, primary: { ...route.primary, url: undefined } };
}

export function controlConfig({ site, routes, webhook, meters, fleet }: Settings): ControlConfig {
  const candidates = routes.flatMap(({ shadows, ...route }) =>
    shadows.map(({ launch, ...shadow }) => {
      const { name, percent, ramp, judge } = shadow;
      // A new budget, timeout or cap, like a new secret, leaves the evidence as good as it was.
      const fingerprint = configHash({
        route: fleet ? sameAtEachSite(route) : route,
        shadow: { ...shadow, maxSessions: undefined, knownGood: undefined },
        meters,
      });
      return {
        name,
        route: route.name,
        percent,
        ramp,
        launch,
        judge,
        inapplicable: inapplicableTo(route, shadow),
        fingerprint,
      };
    }),
  );
  return { site, routes: routes.map(({ name }) => name), candidates, webhook };
}
