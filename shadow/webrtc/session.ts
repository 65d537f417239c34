// One WebRTC caller, from its offer to its end. It owns the caller's line, the connection to the primary and the observer.
import type { IncomingMessage } from "node:http";
import type { Ask, Desk, Taken } from "../../media/calls/desk.ts";
import { hopOf } from "../../media/calls/hop.ts";
import { refusal, type Reply } from "../../media/calls/http.ts";
import type { Line } from "../../media/calls/line.ts";
import type { Clock } from "../../media/clock.ts";
import type { Dialect } from "../../media/dialects/dialect.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import { TIMING_HEADER } from "../../media/dialects/timing-event.ts";
import { InputError } from "../../media/errors.ts";
import type { JsonObject } from "../../media/json.ts";
import type { Codec } from "../../media/rtp/codec-names.ts";
import type { Target } from "../../media/websocket/handshake.ts";
import { PRIMARY, type LegEnd } from "../../telemetry/records.ts";
import type { Services } from "../router/context.ts";
import { engineOf } from "../router/engine.ts";
import type { OwnedSession } from "../router/entrance.ts";
import { primaryUnreachable } from "../router/http.ts";
import { identify, type Arrival } from "../router/identity.ts";
import { Observer } from "../router/observer.ts";
import { maxMessageBytes, type RelayedRoute } from "../router/settings.ts";
import type { PrimarySetup } from "../router/watch.ts";
import { deliver } from "./deliver.ts";
import type { MediaPath } from "./media-path.ts";
import type { Primary, PrimaryPort } from "./primary.ts";
import { WebRtcPrimary } from "./webrtc-primary.ts";
import { WebSocketPrimary } from "./websocket-primary.ts";

export interface Signalled {
  ask: Ask;
  /** The offer's settings, as the message that would have opened a WebSocket. */
  start: JsonObject;
  target: Target;
  desk: Desk;
  mediaPath: MediaPath;
  warp: boolean;
  /** Present for a call with a ticket, whose handshake goes on while the primary is dialled. */
  taken: Taken | undefined;
}

/** The caller's distance is the quickest of its first round trips. */
const DISTANCE_TRIPS = 3;
const CALLER_ENDS = {
  remote: "closed",
  local: "caller_fault",
  failed: "caller_fault",
  timeout: "caller_left",
} as const;

export class WebRtcSession implements OwnedSession, PrimaryPort {
  readonly id: string;
  readonly route: string;
  readonly observer: Observer;
  readonly clock: Clock;
  readonly dialect: Dialect;
  readonly ask: Ask;
  readonly target: Target;
  readonly takesTiming: boolean;
  readonly keepsPackets: boolean;
  /** What to tell the caller. Absent if the caller had better try the primary itself. */
  readonly reply: Promise<Reply | undefined>;
  readonly #arrival: Arrival<RelayedRoute>;
  readonly #signalled: Signalled;
  readonly #services: Services;
  readonly #setup: PrimarySetup = { parts: [] };
  #resolve!: (reply: Reply | undefined) => void;
  #taken: Taken | undefined;
  #primary: Primary | undefined;
  #state: "signalling" | "live" | "ended" | "released" = "signalling";

  constructor(arrival: Arrival<RelayedRoute>, signalled: Signalled, services: Services) {
    const { route, config, request, trace } = arrival;
    const { ask, start, target } = signalled;
    const { selector } = identify(arrival, start, services);
    const allows = (feature: string): boolean => !services.admission.killed({ ...selector, feature });
    this.id = arrival.session;
    this.route = route.name;
    this.clock = services.clock;
    this.dialect = dialectOf(route.protocol);
    this.ask = ask;
    this.keepsPackets = route.shadows.some(({ transport }) => transport === "webrtc");
    this.takesTiming = route.timing && !(TIMING_HEADER in target.headers) && allows("timing") && allows("measure");
    this.target = { ...target, headers: { ...target.headers } };
    if (this.takesTiming) this.target.headers[TIMING_HEADER] = "1";
    if (trace) this.target.headers.traceparent = trace.traceparent(PRIMARY);
    this.reply = new Promise((resolve) => (this.#resolve = resolve));
    this.#arrival = arrival;
    this.#signalled = signalled;
    this.#services = services;
    this.#taken = signalled.taken;
    this.observer = new Observer(arrival, this.#setup, services);

    if (route.primary.transport === "websocket") {
      this.#primary = new WebSocketPrimary(this, request.path, maxMessageBytes(config.settings.limits));
      return;
    }
    this.#setup.continuous = false;
    const { setupTimeout, idleTimeout } = config.settings.webrtc!;
    const codec = this.#taken?.line.peer.codec ?? ask.codec;
    const options = { codec, channelId: ask.channelId, warp: signalled.warp, idleTimeout };
    this.#primary = new WebRtcPrimary(
      this,
      { ...options, setupTimeout: Math.max(setupTimeout, config.settings.limits.connectTimeout) },
      (error) => this.#stepAside(error),
    );
  }

  get live(): boolean {
    return this.#state === "signalling" || this.#state === "live";
  }

  get over(): boolean {
    return this.#state === "released" && !this.observer.watching;
  }

  tick(nowMs: number): void {
    const { startMs, config } = this.#arrival;
    if (this.#state !== "signalling") {
      this.observer.tick(nowMs);
      if (this.live) this.#primary!.tick(nowMs);
      if (this.live && this.#connected) this.#signalled.mediaPath.works();
    } else if (nowMs - startMs > config.settings.limits.connectTimeout) {
      this.unreachable("ETIMEDOUT");
    }
  }

  shutDown(): void {
    this.observer.stop("shutdown");
    this.end("shutdown", {
      reply: refusal({ status: 503, code: "shutdown", message: "The router is shutting down." }),
    });
  }

  readonly progress = (part: string, endedMs: number): void =>
    this.observer.measure((meter) => meter.setupPart(part, endedMs));

  readonly answered = (response: IncomingMessage): void => {
    this.#setup.engine = engineOf(response, this.#arrival.route.primary.engineHeader);
  };

  accepted(
    callId: string | undefined,
    codec: Codec | undefined,
    ...reply: Parameters<Taken["reply"]>
  ): Line | undefined {
    const taken = this.live && (this.#taken ?? this.#take(codec));
    if (!taken) return undefined;
    const { config, request, startMs } = this.#arrival;
    const [{ line }, primary] = [taken, this.#primary!];
    const tripsMs: number[] = [];
    const signallingMs = this.clock.now() - startMs;
    this.#state = "live";
    this.#resolve(taken.reply(...reply));
    if (callId && !config.attributes.read(request, this.#signalled.start).callId)
      this.#arrival.stated = { ...this.#arrival.stated, callId };
    this.observer.accepted(this.#signalled.start);
    this.observer.measure((meter) => {
      meter.hops = () => [{ ...hopOf("caller", line.peer), signallingMs }, ...primary.hops()];
    });
    // The primary's side is not listening yet, and the line may hold what a ticket's caller has said already.
    queueMicrotask(() =>
      line.listen({
        audio: (packet, nowMs) => primary.audio(packet, nowMs),
        message: (data) => primary.message(data),
        roundTrip: (tripMs) => {
          if (tripsMs.length < DISTANCE_TRIPS && tripsMs.push(tripMs) === DISTANCE_TRIPS)
            this.observer.distance(Math.min(...tripsMs));
        },
        closed: (how, reason) => this.end(CALLER_ENDS[how], { reason }),
      }),
    );
    return line;
  }

  toCaller(data: string | Buffer): void {
    if (this.#state === "live") deliver(this.#taken!.line, data, this, "caller_fault");
  }

  unreachable(cause: string): void {
    if (this.#state === "signalling") {
      this.#services.log.warn({ session: this.id, route: this.route, cause }, "the primary could not be reached");
      this.end(cause === "ETIMEDOUT" ? "setup_timeout" : "unreachable", { reply: refusal(primaryUnreachable(cause)) });
    } else this.end("abnormal_close");
  }

  /** The caller has given up waiting for its answer. */
  abandoned(): void {
    if (this.#state === "signalling") this.end("caller_left");
  }

  end(end: LegEnd, { code, reply, reason }: { code?: number; reply?: Reply; reason?: string } = {}): void {
    if (!this.live) return;
    const began = this.#state === "live";
    this.#resolve(reply ?? refusal(primaryUnreachable("ECONNRESET")));
    if (began && !this.#connected && (end === "caller_left" || end === "unreachable"))
      this.#signalled.mediaPath.failed(this.clock.now());
    if (began) this.observer.closing(end, code, reason);
    else this.observer.refused(end === "closed" ? "refused" : end, code);
    void this.#release().then(() => began && this.observer.closed());
  }

  get #connected(): boolean {
    return this.#taken!.line.connected && this.#primary!.connected;
  }

  async #release(): Promise<void> {
    const caller = this.#taken?.line.peer;
    this.#state = "ended";
    caller?.close();
    await Promise.all([caller?.released, this.#primary?.close()]);
    this.#state = "released";
  }

  #take(codec: Codec | undefined): Taken | undefined {
    try {
      return (this.#taken = this.#signalled.desk.take(this.ask, this.#signalled.warp, codec));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      if (error.code === "webrtc_full" && this.#arrival.route.primary.transport === "webrtc") this.#stepAside(error);
      else this.end(error.code === "webrtc_full" ? "shed" : "caller_fault", { reply: refusal(error) });
      return undefined;
    }
  }

  #stepAside({ code }: InputError): void {
    this.#services.log.warn({ session: this.id, route: this.route, cause: code }, "a WebRTC call passes unmeasured");
    this.#resolve(undefined);
    this.observer.stop("router_fault");
    void this.#release();
  }
}
