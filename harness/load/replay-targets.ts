// A replay's targets. Each leg is the router's own shadow leg, so a replay is as read-only as a shadow is.
import type { Target } from "../../load/replay/replay.ts";
import { systemClock as clock } from "../../media/clock.ts";
import { dialectOf, protocolSettings } from "../../media/dialects/registry.ts";
import type { LegServices } from "../../shadow/router/context.ts";
import { LabelValues } from "../../shadow/router/label-values.ts";
import { LargeDecoder } from "../../shadow/router/large-decoder.ts";
import { LoopWatch } from "../../shadow/router/loop-watch.ts";
import { LoopTurns } from "../../shadow/router/read-budget.ts";
import { routerSettings, type ShadowSettings } from "../../shadow/router/settings.ts";
import { ShadowLeg } from "../../shadow/router/shadow-leg.ts";
import { SHADOW_HEADER, shadowTarget, shadowUrl } from "../../shadow/router/targets.ts";
import { TIMING_HEADER } from "../../media/dialects/timing-event.ts";
import { createLogger } from "../../telemetry/log.ts";

const MAX_ENGINES = 1024;
const NO_REQUEST = { path: "/", query: new URLSearchParams(), headers: {}, address: undefined };

export class ReplayTargets {
  readonly #services: LegServices = {
    clock,
    log: createLogger("replay", "warn"),
    loop: new LoopWatch(clock, { beat() {}, stalled() {} }),
    turns: new LoopTurns(),
    decoder: new LargeDecoder(),
    labels: { engine: new LabelValues(MAX_ENGINES) },
  };
  readonly #limits = routerSettings.shape.limits.parse({});

  /** `readOnly` marks each leg as a shadow's, which tells a backend to save nothing and to run no tool with effects. */
  target(settings: ShadowSettings, readOnly: boolean): Target {
    const protocolFor = (recorded: string) => settings.protocol ?? protocolSettings.parse(recorded);
    return {
      transport: settings.transport,
      dialectFor: (recorded) => dialectOf(protocolFor(recorded)),
      open: (recorded, meter, ended) => {
        const protocol = protocolFor(recorded);
        const to = dialectOf(protocol);
        // A dialect that a config defined is not known by its name. Its events are neutral all the same.
        const known = protocolSettings.safeParse(recorded).data;
        const from = dialectOf(known ?? protocol);
        const target = shadowTarget(settings, shadowUrl(settings, "")!, { from, to }, NO_REQUEST);
        target.headers[TIMING_HEADER] = "1";
        if (!readOnly) delete target.headers[SHADOW_HEADER];
        const quiet = { engineChanged() {}, greeted() {} };
        const options = { settings, from, protocol, target, limits: this.#limits, meter, ended, ...quiet };
        return new ShadowLeg({ ...options, foreignAudio: !known }, this.#services);
      },
    };
  }

  async close(): Promise<void> {
    this.#services.loop.close();
    await this.#services.decoder.close();
  }
}
