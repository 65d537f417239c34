// The port that callers connect to: finds each request's route, and passes plain HTTP to the primary.
import { once } from "node:events";
import { createServer, IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createServer as createSecureServer, Server as SecureServer } from "node:https";
import type { Socket } from "node:net";
import type { Address } from "../../media/units.ts";
import { handshakeFault } from "../../media/websocket/handshake.ts";
import { Arrivals } from "./arrivals.ts";
import type { LoadedConfig, Services } from "./context.ts";
import type { Entrance, Routed } from "./entrance.ts";
import { NO_ROUTE, passRequest, refuseRequest, refuseUpgrade, type Refusal } from "./http.ts";
import { callerRequest, routeFor } from "./request.ts";
import type { Upgrade } from "./session.ts";
import { isRelayed, type RelayedRoute } from "./settings.ts";
import { primaryTarget } from "./targets.ts";

type Accept = (routed: Routed & { route: RelayedRoute }, upgrade: Upgrade) => void;

const CHECK_EVERY_MS = 1000;
const BODY_TIMEOUT_MS = 300_000;

/**
 * Node treats any offer of an upgrade as one. Java's client and `curl --http2` offer `h2c` with plain requests, and a
 * server may ignore that. Node sets `upgrade` from its parser, and then reads it to decide.
 */
class CallerMessage extends IncomingMessage {
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && this.headers.upgrade !== "h2c";
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered;
  }
}

export class Listener {
  readonly entrances: Entrance[] = [];
  readonly #server: Server;
  readonly #services: Pick<Services, "clock" | "metrics">;
  readonly #accept: Accept;
  readonly #arrivals = new Arrivals();
  #config: LoadedConfig;

  constructor(config: LoadedConfig, services: Pick<Services, "clock" | "metrics">, accept: Accept) {
    this.#config = config;
    this.#services = services;
    this.#accept = accept;
    const { handshakeTimeout } = config.settings.limits;
    const timeouts = { headersTimeout: Math.ceil(handshakeTimeout), connectionsCheckingInterval: CHECK_EVERY_MS };
    const options = {
      ...timeouts,
      IncomingMessage: CallerMessage,
      requestTimeout: timeouts.headersTimeout + BODY_TIMEOUT_MS,
    };
    this.#server = config.certificate
      ? createSecureServer({ ...options, ...config.certificate, handshakeTimeout })
      : createServer(options);
    this.#server.on("connection", (socket: Socket) => {
      socket.once("close", () => this.#arrivals.left());
      if (this.#arrivals.connected(this.#config.settings.limits)) return;
      services.metrics.count("arrivalsRefused", { reason: "router_full" });
      socket.destroy();
    });
    this.#server.on("request", (message, response) => this.#request(message, response));
    this.#server.on("upgrade", (message, socket: Socket, head) => this.#upgrade({ message, socket, head }));
  }

  /** `failed` hears of connections that could not be accepted, as when descriptors run out. */
  async listen({ host, port }: Address, failed: (error: Error) => void): Promise<void> {
    await once(this.#server.listen({ host, port, backlog: 4096 }), "listening");
    this.#server.on("error", failed);
  }

  configure(config: LoadedConfig): void {
    this.#config = config;
    if (config.certificate && this.#server instanceof SecureServer) this.#server.setSecureContext(config.certificate);
  }

  /** Lets go of the port. Sessions and requests in progress go on. */
  close(): void {
    if (this.#server.listening) this.#server.close();
    for (const entrance of this.entrances.splice(0)) entrance.close?.();
  }

  #admit(message: IncomingMessage): Routed | Refusal {
    const config = this.#config;
    const { clock, metrics } = this.#services;
    const request = callerRequest(message, config.trustedProxies);
    const refusal = this.#arrivals.refusal(config.settings.limits, request.address, clock.now());
    if (refusal) metrics.count("arrivalsRefused", { reason: refusal.code });
    const route = routeFor(config.settings.routes, request.path);
    return refusal ?? (route ? { config, route, request } : NO_ROUTE);
  }

  #request(message: IncomingMessage, response: ServerResponse): void {
    const routed = this.#admit(message);
    if ("status" in routed) return refuseRequest(response.setHeader("connection", "close"), routed);
    if (this.entrances.some((entrance) => entrance.request?.(routed, message, response))) return;
    const { route } = routed;
    if (!isRelayed(route)) return refuseRequest(response, NO_ROUTE);
    const secureContext = this.#config.trust.get(route.primary.caFile);
    passRequest(message, response, { ...primaryTarget(route, message, false), secureContext });
  }

  #upgrade(upgrade: Upgrade): void {
    const { message, socket } = upgrade;
    socket.on("error", () => socket.destroy());
    const fault = handshakeFault(message);
    if (fault) return refuseUpgrade(socket, { status: 400, code: "bad_handshake", message: fault });
    const routed = this.#admit(message);
    if ("status" in routed) return refuseUpgrade(socket, routed);
    if (this.entrances.some((entrance) => entrance.upgrade?.(routed, upgrade))) return;
    if (isRelayed(routed.route)) this.#accept({ ...routed, route: routed.route }, upgrade);
    else refuseUpgrade(socket, NO_ROUTE);
  }
}
