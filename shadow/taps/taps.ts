// One worker's taps: who may start one, and the calls that they hold.
import type { IncomingMessage, ServerResponse } from "node:http";
import { buffer as readAll } from "node:stream/consumers";
import { WebSocketServer } from "ws";
import { bears } from "../../media/bearer.ts";
import { FRAME_MS } from "../../media/audio/format.ts";
import type { Timer } from "../../media/clock.ts";
import { InputError } from "../../media/errors.ts";
import { parseObject } from "../../media/json.ts";
import { MAX_BATCH_BYTES, SUBPROTOCOL } from "../../media/tap/format.ts";
import type { Address } from "../../media/units.ts";
import type { Entrance, Host, Routed } from "../router/entrance.ts";
import { refuseRequest, refuseUpgrade } from "../router/http.ts";
import type { Upgrade } from "../router/session.ts";
import type { RtpRequest, SidebandRequest } from "./description.ts";
import { LibraryConnection } from "./library.ts";
import type { StreamCounts } from "./rtp-stream.ts";
import { RtpCall, type BySide } from "./rtp.ts";
import type { TapKind } from "./settings.ts";
import { Sideband } from "./sideband.ts";
import { FULL, TappedSession, type TappedCall, type TapRoute } from "./tapped-session.ts";
import { announcement, isSigned } from "./webhook.ts";

const MAX_WEBHOOK_BYTES = 64 * 1024;
const KEEPALIVE_MS = 30_000;

export class Taps implements Entrance {
  readonly #host: Host;
  readonly #libraries = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_BATCH_BYTES,
    handleProtocols: () => SUBPROTOCOL,
  });
  /** The calls that the admin API can end, by session id. */
  readonly #calls = new Map<string, { session: TappedSession; source: RtpCall | Sideband }>();
  #ticker: Timer | undefined;
  #closed = false;

  constructor(host: Host) {
    this.#host = host;
  }

  upgrade({ route }: Routed, { message, socket, head }: Upgrade): boolean {
    const token = route.tap?.library?.token;
    if (token === undefined) return false;
    const { authorization = "", "sec-websocket-protocol": offered = "" } = message.headers;
    if (!bears(authorization, token)) {
      this.#dropped(route.name, "bad_token");
      refuseUpgrade(socket, {
        status: 401,
        code: "bad_token",
        message: "Send the route's tap token as a bearer token.",
      });
    } else if (!offered.split(/ *, */).includes(SUBPROTOCOL)) {
      refuseUpgrade(socket, { status: 400, code: "bad_handshake", message: `Offer the subprotocol ${SUBPROTOCOL}.` });
    } else {
      const ports = {
        route: () => this.#routes().find(({ name, tap }) => name === route.name && tap.library?.token === token),
        open: (call: TappedCall) => TappedSession.open(this.#host, call),
        now: () => this.#host.services.clock.now(),
        dropped: (cause: string) => this.#dropped(route.name, cause),
      };
      socket.setKeepAlive(true, KEEPALIVE_MS);
      this.#libraries.handleUpgrade(message, socket, head, (connection) => new LibraryConnection(connection, ports));
    }
    return true;
  }

  request({ route }: Routed, message: IncomingMessage, response: ServerResponse): boolean {
    if (!route.tap?.sideband || message.method !== "POST") return false;
    if (Number(message.headers["content-length"]) <= MAX_WEBHOOK_BYTES) {
      readAll(message).then(
        (body) => this.#webhook(route as TapRoute, message, body, response),
        () => response.destroy(),
      );
    } else {
      const text = `A webhook needs a content-length of ${MAX_WEBHOOK_BYTES} bytes at most.`;
      refuseRequest(response.setHeader("connection", "close"), { status: 413, code: "too_large", message: text });
    }
    return true;
  }

  /** Resolves to where each stream is to be sent. */
  async forkRtp(request: RtpRequest): Promise<{ session: string } & BySide<Address>> {
    const route = this.#route(request.route, "rtp");
    const session = await this.#admit({ route, attributes: request.attributes });
    const source = new RtpCall(session, route, request, this.#host.services);
    this.#hold(session, source, () => source.close());
    try {
      return { session: session.id, ...(await source.listen()) };
    } catch (error) {
      session.lose("attach_failed", "its ports could not be opened");
      throw error;
    }
  }

  async attach({ route, sessionId, attributes }: SidebandRequest): Promise<{ session: string }> {
    return this.#attach({ route: this.#route(route, "sideband"), attributes }, sessionId, false);
  }

  /** Absent if the session is not this worker's. */
  end(id: string): Partial<BySide<StreamCounts>> | undefined {
    const { session, source } = this.#calls.get(id) ?? {};
    session?.finish(this.#host.services.clock.now());
    return source instanceof RtpCall ? source.counts : source && {};
  }

  /** No caller depends on a tap, so none is waited for. */
  close(): void {
    this.#closed = true;
    for (const socket of this.#libraries.clients) socket.terminate();
    for (const { session } of this.#calls.values()) session.shutDown();
  }

  #routes(): TapRoute[] {
    return this.#host.config().settings.routes.filter((route): route is TapRoute => route.tap !== undefined);
  }

  #route(name: string, kind: TapKind): TapRoute {
    const fitting = this.#routes().filter(({ tap }) => tap[kind]);
    const route = fitting.find((it) => it.name === name);
    if (route) return route;
    const fix = fitting.length > 0 ? `Use ${fitting.map((it) => it.name).join(" or ")}` : "Add one to the config";
    throw new InputError("no_such_route", `no route of that name has \`tap.${kind}\`. ${fix}.`);
  }

  #dropped(route: string, reason: string): void {
    this.#host.services.metrics.count("tapDrops", { route, reason });
  }

  async #admit(call: TappedCall): Promise<TappedSession> {
    const session = TappedSession.open(this.#host, call);
    await session.admitted;
    if (this.#closed) session.shutDown();
    const { endReason } = session;
    if (endReason)
      throw new InputError(endReason === FULL ? "tap_full" : "tap_stopped", `the call is not tapped: ${endReason}.`);
    return session;
  }

  #hold(session: TappedSession, source: RtpCall | Sideband, letGo: (reason: string) => void): void {
    const { clock } = this.#host.services;
    this.#calls.set(session.id, { session, source });
    this.#ticker ??= clock.every(FRAME_MS, (dueMs) => this.#calls.forEach((call) => call.source.tick(dueMs)));
    session.onEnd = (reason) => {
      letGo(reason);
      this.#calls.delete(session.id);
      if (this.#calls.size > 0) return;
      this.#ticker?.cancel();
      this.#ticker = undefined;
    };
  }

  /** Webhooks are delivered more than once, and to any worker. A second tap would pay for a second shadow. */
  async #attach(call: TappedCall, sessionId: string, pending: boolean): Promise<{ session: string }> {
    const { services } = this.#host;
    const place = `sideband ${call.route.name} ${sessionId}`;
    if (!(await services.places.claim(place, 1)))
      throw new InputError("already_tapped", "that session is tapped already.");
    const session = await this.#admit({ ...call, attributes: { callId: sessionId, ...call.attributes } }).catch(
      (error: unknown) => {
        services.places.release(place);
        throw error;
      },
    );
    const source = new Sideband(session, call.route, { sessionId, pending }, this.#host.config(), services);
    this.#hold(session, source, (reason) => {
      source.close(reason);
      services.places.release(place);
    });
    const failure = await source.attached;
    if (failure === undefined) return { session: session.id };
    const fix = "Check the session's id, and the `url` and `headers` of `tap.sideband`";
    throw new InputError("attach_failed", `the sideband could not be opened (${failure}). ${fix}.`);
  }

  #webhook(route: TapRoute, { headers }: IncomingMessage, body: Buffer, response: ServerResponse): void {
    if (!isSigned(headers, body, route.tap.sideband!.webhookSecret!, Date.now())) {
      this.#dropped(route.name, "bad_signature");
      const message = "The webhook's signature is wrong, or over five minutes old.";
      return refuseRequest(response, { status: 401, code: "bad_signature", message });
    }
    response.end();
    const start = parseObject(body.toString());
    const { data: event } = announcement.safeParse(start);
    if (!event) return;
    const sipHeaders = event.data.sip_headers.map(({ name, value }) => [name.toLowerCase(), value]);
    const call = { route, attributes: {}, headers: Object.fromEntries(sipHeaders), start };
    this.#attach(call, event.data.session_id, event.type === "live.transport.incoming").catch(
      ({ code, message }: InputError) => {
        if (code !== "already_tapped" && code !== "tap_stopped")
          this.#host.services.log.warn({ route: route.name, code }, `a webhook started no tap: ${message}`);
      },
    );
  }
}
