// Everything that Understudy does with a session besides relaying it: its meters, its primary leg and its shadows.
// A watch may end before its call does, or after it, while a shadow closes.
import { AVOID_HEADER, writeAvoided } from "../../media/dialects/avoid-header.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import { TIMING_HEADER } from "../../media/dialects/timing-event.ts";
import { MIB } from "../../media/units.ts";
import type { Message } from "../../media/websocket/assembler.ts";
import { SessionMeter, type LegMeter } from "../../telemetry/meters/session.ts";
import { PRIMARY, type LegEnd } from "../../telemetry/records.ts";
import type { Recording } from "../recorder/recording.ts";
import type { Services } from "./context.ts";
import type { Engine } from "./engine.ts";
import type { Arrival, Identity } from "./identity.ts";
import { PrimaryLeg } from "./primary-leg.ts";
import type { Party } from "./relay.ts";
import type { ShadowSettings } from "./settings.ts";
import { ShadowLeg } from "./shadow-leg.ts";
import { shadowTarget, shadowUrl } from "./targets.ts";

/** How the connection to the primary was made. */
export interface PrimarySetup {
  parts: [name: string, endedMs: number][];
  engine?: Engine;
  /** Set where the transport keeps output frames from being paired with input frames. Else the dialect decides. */
  continuous?: false;
  /** The connection is not ours, so its setup and teardown cannot be timed. */
  unseen?: true;
}

const METER_TICK_MS = 900;

export class Watch {
  readonly identity: Identity;
  /** Replaced, not changed in place, since a leg may end while the list is being walked. */
  shadows: readonly ShadowLeg[] = [];
  ended = false;
  readonly meter: LegMeter;
  readonly primary: PrimaryLeg;
  readonly #arrival: Arrival;
  readonly #services: Services;
  readonly #session: SessionMeter;
  readonly #recording: Recording | undefined;
  #primaryEnded = false;
  #meteredMs: number;

  constructor(arrival: Arrival, identity: Identity, setup: PrimarySetup, services: Services) {
    const { route, config, startMs } = arrival;
    const { protocol } = route;
    const boundEngine = (id: string): string => services.labels.engine.bound(id, services.clock.now());
    this.identity = identity;
    this.#arrival = arrival;
    this.#services = services;
    this.#meteredMs = startMs;
    this.#session = new SessionMeter({
      session: arrival.session,
      labels: identity.labels,
      callHash: identity.callHash,
      at: arrival.at,
      nowMs: startMs,
      settings: config.meters,
      sink: arrival.trace?.tee(services.sink) ?? services.sink,
      boundEngine,
    });
    const step = route.shadows.map(({ name }) => services.admission.shareOf(name)?.step).find(Boolean) ?? "";
    this.meter = this.#session.leg(
      PRIMARY,
      {
        protocol: dialectOf(protocol).name,
        continuous: setup.continuous ?? dialectOf(protocol).continuous,
        step,
        unseen: setup.unseen,
      },
      startMs,
    );
    for (const [name, endedMs] of setup.parts) this.meter.setupPart(name, endedMs);
    if (setup.engine) this.meter.engine(boundEngine(setup.engine.id), setup.engine.origin);
    const shadows = (): readonly ShadowLeg[] => this.shadows;
    const failed = (error: unknown): void => this.fail(error);
    const recording = (this.#recording = services.recorder.start(arrival, identity));
    this.primary = new PrimaryLeg(
      { protocol, session: this.#session, meter: this.meter, shadows, recording, failed },
      services,
    );
  }

  /** The shadow's place under `maxSessions`, if it needs one, has been claimed. It is released when the leg ends. */
  addShadow(settings: ShadowSettings): void {
    const { route, config, request, trace } = this.#arrival;
    const { admission, clock, echoes, log, places, shadowLookup } = this.#services;
    const { name, protocol = route.protocol } = settings;
    const dialects = { from: dialectOf(route.protocol), to: dialectOf(protocol) };
    const target = shadowTarget(settings, shadowUrl(settings, config.settings.site)!, dialects, request);
    if (route.timing && !admission.killed({ ...this.identity.selector, shadow: name, feature: "timing" })) {
      target.headers[TIMING_HEADER] = "1";
    }
    if (trace) target.headers.traceparent = trace.traceparent(name);
    const avoided = writeAvoided(admission.barredEngines({ ...this.identity.selector, shadow: name }));
    if (avoided) target.headers[AVOID_HEADER] = avoided;
    const options = {
      protocol: dialects.to.name,
      continuous: dialects.to.continuous && settings.transport === "websocket",
      step: admission.shareOf(name)?.step ?? "",
    };
    const leg: ShadowLeg = new ShadowLeg(
      {
        settings,
        from: dialects.from,
        foreignAudio: this.#arrival.transport !== "websocket",
        protocol,
        target: { ...target, lookup: shadowLookup, secureContext: config.trust.get(settings.caFile) },
        offer: {
          warp:
            config.settings.webrtc?.warp &&
            !admission.killed({ ...this.identity.selector, shadow: name, feature: "warp" }),
        },
        limits: config.settings.limits,
        meter: this.#session.leg(name, options, clock.now()),
        engineChanged: () => this.enforce(),
        greeted: (engine, greeting) => echoes.add(settings, engine, greeting, Date.now(), config.callKey),
        ended: (end) => {
          log.debug({ session: this.#arrival.session, leg: name, end }, "shadow leg ended");
          this.shadows = this.shadows.filter((other) => other !== leg);
          if (settings.maxSessions !== undefined) places.release(name);
        },
      },
      this.#services,
    );
    this.shadows = [...this.shadows, leg];
  }

  message(from: Party, message: Message, readMs: number, writtenMs: number): void {
    this.primary.message(from, message, readMs, writtenMs);
    if (this.primary.queuedBytes > this.#arrival.config.settings.limits.workerQueueMiB * MIB) this.stop("shed");
  }

  get queuedBytes(): number {
    return this.shadows.reduce((bytes, shadow) => bytes + shadow.queuedBytes, this.primary.queuedBytes);
  }

  lagged(fromMs: number, toMs: number): void {
    this.#session.lagged(fromMs, toMs);
  }

  tick(nowMs: number): void {
    for (const shadow of this.shadows) shadow.tick(nowMs);
    if (this.#primaryEnded && this.shadows.length === 0) return this.stop("closed");
    if (nowMs - this.#meteredMs < METER_TICK_MS) return;
    this.#meteredMs = nowMs;
    this.#session.tick(nowMs);
  }

  /** Ends what the policy no longer allows, and returns how many shadow legs that was. */
  enforce(): number {
    const { admission, clock } = this.#services;
    const before = this.shadows.length;
    if (admission.killed({ ...this.identity.selector, feature: "measure" })) this.stop("killed");
    for (const leg of this.shadows) {
      if (admission.bar(leg.settings, this.identity, leg.engine, clock.now())) leg.end("killed");
    }
    return before - this.shadows.length;
  }

  callClosing(nowMs: number): void {
    this.meter.closing(nowMs);
    this.primary.whenCaughtUp(() => this.shadows.forEach((shadow) => shadow.finish()));
  }

  callEnded(end: LegEnd, code: number | undefined, nowMs: number): void {
    this.primary.whenCaughtUp(() => {
      this.meter.end(this.primary.refusedForQuota ? "quota" : end, code, nowMs);
      this.#recording?.end(end, nowMs);
      this.#primaryEnded = true;
      if (this.shadows.length === 0) this.stop(end);
    });
  }

  /** Ends every leg that is still measured. The call itself is not touched. Idempotent. */
  stop(end: LegEnd): void {
    if (this.ended) return;
    this.ended = true;
    const nowMs = this.#services.clock.now();
    for (const shadow of this.shadows) shadow.end(end);
    this.primary.close();
    this.#recording?.end(end, nowMs);
    this.meter.end(end, undefined, nowMs);
    this.#session.end(this.#services.clock.now());
  }

  fail(error: unknown): void {
    this.#services.log.error({ err: error, session: this.#arrival.session }, "a fault in the router ended measuring");
    this.stop("router_fault");
  }
}
