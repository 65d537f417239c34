// The port that callers connect to: finds each request's route, and passes plain HTTP to the primary.
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createServer as createSecureServer, Server as SecureServer } from "node:https";
import type { Socket } from "node:net";
import type { Address } from "../../media/units.ts";
import { handshakeFault } from "../../media/websocket/handshake.ts";
import type { LoadedConfig } from "./context.ts";
import type { Entrance, Routed } from "./entrance.ts";
import { NO_ROUTE, passRequest, refuseRequest, refuseUpgrade } from "./http.ts";
import { callerRequest, routeFor } from "./request.ts";
import type { Upgrade } from "./session.ts";
import { isRelayed, type RelayedRoute } from "./settings.ts";
import { primaryTarget } from "./targets.ts";

type Accept = (routed: Routed & { route: RelayedRoute }, upgrade: Upgrade) => void;

export class Listener {
  readonly entrances: Entrance[] = [];
  readonly #server: Server;
  readonly #accept: Accept;
  #config: LoadedConfig;

  constructor(config: LoadedConfig, accept: Accept) {
    this.#config = config;
    this.#accept = accept;
    this.#server = config.certificate ? createSecureServer(config.certificate) : createServer();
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

  #route(message: IncomingMessage): Routed | undefined {
    const request = callerRequest(message);
    const route = routeFor(this.#config.settings.routes, request.path);
    return route && { config: this.#config, route, request };
  }

  #request(message: IncomingMessage, response: ServerResponse): void {
    const routed = this.#route(message);
    if (routed && this.entrances.some((entrance) => entrance.request?.(routed, message, response))) return;
    const route = routed?.route;
    if (!route || !isRelayed(route)) return refuseRequest(response, NO_ROUTE);
    const secureContext = this.#config.trust.get(route.primary.caFile);
    passRequest(message, response, { ...primaryTarget(route, message, false), secureContext });
  }

  #upgrade(upgrade: Upgrade): void {
    const { message, socket } = upgrade;
    socket.on("error", () => socket.destroy());
    const fault = handshakeFault(message);
    if (fault) return refuseUpgrade(socket, { status: 400, code: "bad_handshake", message: fault });
    const routed = this.#route(message);
    if (routed && this.entrances.some((entrance) => entrance.upgrade?.(routed, upgrade))) return;
    if (routed && isRelayed(routed.route)) this.#accept({ ...routed, route: routed.route }, upgrade);
    else refuseUpgrade(socket, NO_ROUTE);
  }
}
