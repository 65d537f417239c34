// One caller's connection, from its handshake to its end. It owns the dial to the primary, the relay and the observer.
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { dialectOf } from "../../media/dialects/registry.ts";
import { TIMING_HEADER } from "../../media/dialects/timing-event.ts";
import { CLOSE_CODE } from "../../media/websocket/frames.ts";
import { dial, type Dial } from "../../media/websocket/handshake.ts";
import { PRIMARY, type LegEnd } from "../../telemetry/records.ts";
import type { Services } from "./context.ts";
import { engineOf, primaryRefusalEnd } from "./engine.ts";
import type { OwnedSession } from "./entrance.ts";
import { acceptance, passRefusal, primaryUnreachable, refuseUpgrade } from "./http.ts";
import { identify, type Arrival } from "./identity.ts";
import { Observer } from "./observer.ts";
import { Relay } from "./relay.ts";
import type { RelayedRoute } from "./settings.ts";
import { primaryTarget } from "./targets.ts";
import type { PrimarySetup } from "./watch.ts";

export interface Upgrade {
  message: IncomingMessage;
  socket: Socket;
  /** What the caller sent right after its handshake. */
  head: Buffer;
}

export class Session implements OwnedSession {
  readonly id: string;
  readonly route: string;
  readonly observer: Observer;
  readonly #arrival: Arrival<RelayedRoute>;
  readonly #services: Services;
  readonly #setup: PrimarySetup = { parts: [] };
  /** Present until the relay takes over. */
  #handshake: { socket: Socket; dial: Dial; answered: boolean } | undefined;
  #relay: Relay | undefined;

  constructor(arrival: Arrival<RelayedRoute>, upgrade: Upgrade, services: Services) {
    const { config, route, request } = arrival;
    const { message, socket } = upgrade;
    this.id = arrival.session;
    this.route = route.name;
    this.#arrival = arrival;
    this.#services = services;
    this.observer = new Observer(arrival, this.#setup, services);

    // A connection that joins another session is relayed, and nothing more.
    const isSession = dialectOf(route.protocol).shadowable(request.path, request.query);
    if (!isSession) this.observer.stop("closed");
    const target = primaryTarget(route, message, isSession);
    const takesTiming = isSession && !(TIMING_HEADER in target.headers) && this.#wantsTiming();
    if (takesTiming) target.headers[TIMING_HEADER] = "1";
    if (isSession && arrival.trace) target.headers.traceparent = arrival.trace.traceparent(PRIMARY);

    const dialled = dial(
      { ...target, secureContext: config.trust.get(route.primary.caFile) },
      {
        progress: (part) => this.#setup.parts.push([part, services.clock.now()]),
        opened: (response, primary, head) =>
          this.#splice(upgrade, { message: response, socket: primary, head }, takesTiming),
        refused: (response) => {
          const status = response.statusCode!;
          this.#answered(primaryRefusalEnd(status), status);
          passRefusal(response, socket);
        },
        failed: (cause) => this.#unreachable("unreachable", cause),
      },
      message.headers["sec-websocket-key"],
    );
    this.#handshake = { socket, dial: dialled, answered: false };
    socket.once("close", () => this.#callerLeft());
  }

  /** Nothing of the session is left open. */
  get over(): boolean {
    return !this.#handshake && (this.#relay?.closed ?? true) && !this.observer.watching;
  }

  get live(): boolean {
    return this.#relay !== undefined && !this.#relay.closed;
  }

  tick(nowMs: number): void {
    const { connectTimeout, stallTimeout } = this.#arrival.config.settings.limits;
    const ageMs = nowMs - this.#arrival.startMs;
    if (this.#relay) {
      this.#relay.tick(nowMs);
      this.observer.tick(nowMs);
    } else if (this.#handshake?.answered === false && ageMs > connectTimeout) {
      this.#unreachable("setup_timeout", "ETIMEDOUT");
    } else if (ageMs > connectTimeout + stallTimeout) {
      this.#handshake?.socket.destroy();
    }
  }

  /** Tells both parties that the router is going away. */
  shutDown(): void {
    this.observer.stop("shutdown");
    this.#handshake?.socket.destroy();
    this.#relay?.abort("shutdown", CLOSE_CODE.goingAway, "the router is shutting down");
  }

  #wantsTiming(): boolean {
    const { selector } = identify(this.#arrival, undefined, this.#services);
    const { admission } = this.#services;
    return (
      this.#arrival.route.timing && !["timing", "measure"].some((feature) => admission.killed({ ...selector, feature }))
    );
  }

  #splice(caller: Upgrade, primary: Upgrade, takesTiming: boolean): void {
    const { clock } = this.#services;
    if (caller.socket.destroyed) return void primary.socket.destroy();
    this.#handshake = undefined;
    this.#setup.parts.push(["upgrade", clock.now()]);
    this.#setup.engine = engineOf(primary.message, this.#arrival.route.primary.engineHeader);
    const options = { clock, limits: this.#arrival.config.settings.limits, takesTiming };
    this.#relay = new Relay({ caller: caller.socket, primary: primary.socket }, options, this.observer);
    this.#relay.start(acceptance(primary.message), { caller: caller.head, primary: primary.head });
    this.observer.accepted();
  }

  #answered(end: LegEnd, code: number | undefined): void {
    if (this.#handshake?.answered !== false) return;
    this.#handshake.answered = true;
    this.observer.refused(end, code);
  }

  #unreachable(end: LegEnd, cause: string): void {
    if (!this.#handshake) return;
    this.#services.log.warn({ session: this.id, route: this.route, cause }, "the primary could not be reached");
    this.#handshake.dial.cancel();
    this.#answered(end, undefined);
    refuseUpgrade(this.#handshake.socket, primaryUnreachable(cause));
  }

  #callerLeft(): void {
    this.#answered("caller_left", undefined);
    this.#handshake?.dial.cancel();
    this.#handshake = undefined;
  }
}
