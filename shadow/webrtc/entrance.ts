// The router's WebRTC signalling. It decides whether a call's media comes through the router, and passes the rest on.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Server } from "node:net";
import {
  canStartAfresh,
  Desk,
  OWN_PARAMETERS,
  portAskedFor,
  readAsk,
  type Ask,
  type Shortcuts,
} from "../../media/calls/desk.ts";
import { formOf, isSignallingPath, signallingPath, type Content, type Form } from "../../media/calls/forms.ts";
import { allowPages, causeOf, MAX_BODY_BYTES, post, readContent } from "../../media/calls/http.ts";
import { refusal, sendReply, type Reply } from "../../media/calls/http.ts";
import { loadTransport } from "../../media/calls/outgoing-call.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import { InputError } from "../../media/errors.ts";
import { LOOPBACK } from "../../media/units.ts";
import type { Target } from "../../media/websocket/handshake.ts";
import type { Entrance, Host, Routed } from "../router/entrance.ts";
import { NO_ROUTE, primaryUnreachable } from "../router/http.ts";
import { identify, type Identity } from "../router/identity.ts";
import type { CallerRequest } from "../router/request.ts";
import { hasLocalMedia, isRelayed, type RelayedRoute } from "../router/settings.ts";
import { primaryTarget } from "../router/targets.ts";
import { MediaPath } from "./media-path.ts";
import { WebRtcSession } from "./session.ts";
import { askSibling, serveSiblings } from "./siblings.ts";

/** A signalling request as plain data, so that it can go to another worker. */
interface Job {
  route: string;
  request: Omit<CallerRequest, "query"> & { query: string };
  target: Pick<Target, "path" | "headers">;
  content: Content;
}

export interface Place {
  /** Which worker this is, from 0. */
  worker: number;
  /** A private folder that all workers share. */
  folder: string;
}

const NO_PORT = new InputError("webrtc_full", "This worker's WebRTC port is not open yet. Try again.");

/** The URL that the same caller would have opened as a WebSocket, with the rest of its query as it was sent. */
function socketUrl({ suffix }: Form, { path }: CallerRequest, url: string): string {
  const isOwn = (pair: string): boolean => OWN_PARAMETERS.some((name) => pair.startsWith(`${name}=`));
  const pairs = url.slice(path.length + 1).split("&");
  return `${path.slice(0, path.length - suffix.length)}?${pairs.filter((pair) => !isOwn(pair)).join("&")}`;
}

/** True if a proxy on this host says that the caller is elsewhere. A caller that lies only goes unshadowed. */
function isFromAfar({ headers }: CallerRequest): boolean {
  const addresses = [headers["x-forwarded-for"], headers["x-real-ip"]].join().match(/[^\s,]+/g) ?? [];
  return addresses.some((address) => !LOOPBACK.test(address.replace("::ffff:", "")));
}

export class WebRtcEntrance implements Entrance {
  readonly #host: Host;
  readonly #place: Place;
  readonly #mediaPath: MediaPath;
  #desk: Desk | undefined;
  #siblings: Server | undefined;

  constructor(host: Host, place: Place) {
    this.#host = host;
    this.#place = place;
    this.#mediaPath = new MediaPath(host.services.log);
  }

  /** Takes the worker's UDP port. Until then, calls pass to a WebRTC primary unmeasured. */
  async open(): Promise<void> {
    const { worker, folder } = this.#place;
    const kills = (): unknown => this.#host.services.admission.killsOf("warp", "instant-connect");
    await loadTransport();
    const desk = await Desk.open(this.#host.config().settings.webrtc!, { worker, kills });
    this.#siblings = await serveSiblings(folder, desk.port, (job: Job) => this.#answer(job, undefined));
    this.#desk = desk;
  }

  /** Frees the port, once the calls have ended. */
  async release(): Promise<void> {
    this.#siblings?.close();
    await this.#desk?.close();
  }

  request({ route, request }: Routed, message: IncomingMessage, response: ServerResponse): boolean {
    const dialect = dialectOf(route.protocol);
    const form = formOf(dialect.name);
    if (!form || !isRelayed(route) || !isSignallingPath(form, request.path)) return false;
    const bridged = route.primary.transport === "websocket";
    if (bridged && allowPages(message, response)) return true;
    if (message.method !== "POST" || Number(message.headers["content-length"]) > MAX_BODY_BYTES) return false;
    const url = socketUrl(form, request, message.url!);
    if (!dialect.shadowable(url.split("?")[0]!, request.query)) return false;

    message.url = url;
    const { path, headers } = primaryTarget(route, message, true);
    const left = new AbortController();
    response.once("close", () => left.abort());
    const job = { route: route.name, request: { ...request, query: String(request.query) }, target: { path, headers } };
    readContent(message)
      .then((content) => this.#answer({ ...job, content }, left.signal))
      .catch((error: unknown) => {
        if (error instanceof InputError) return refusal(error);
        throw error;
      })
      .then((reply) => sendReply(response, reply))
      .catch((err: unknown) => {
        if (!left.signal.aborted) this.#host.services.log.error({ err }, "a WebRTC offer could not be handled");
        response.destroy();
      });
    return true;
  }

  /** `left` is absent for a request that another worker has handed over. */
  async #answer(job: Job, left: AbortSignal | undefined): Promise<Reply> {
    const config = this.#host.config();
    const route = config.settings.routes.find(({ name }) => name === job.route);
    const form = route && formOf(dialectOf(route.protocol).name);
    if (!form || !isRelayed(route)) return refusal(NO_ROUTE);
    const { primary } = route;
    const request = { ...job.request, query: new URLSearchParams(job.request.query) };
    const target = { ...job.target, origin: new URL(primary.url), secureContext: config.trust.get(primary.caFile) };
    const isOrdinary = !OWN_PARAMETERS.some((name) => request.query.has(name));
    const pass = (): Promise<Reply> => {
      const signal = left ?? AbortSignal.timeout(Math.ceil(config.settings.limits.connectTimeout));
      return post({ ...target, path: signallingPath(form, target.path) }, job.content, { signal }).catch((error) =>
        refusal(primaryUnreachable(causeOf(error))),
      );
    };
    try {
      const ask = readAsk(await form.read(job.content), request.query);
      const port = portAskedFor(ask);
      const handed =
        left && port && port !== this.#desk?.port && (await askSibling<Reply>(this.#place.folder, port, job));
      return handed || ((await this.#serve({ config, route, request }, form, ask, target, left)) ?? (await pass()));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // What the router cannot make out, the primary may.
      const mayPass = isOrdinary || (error.code === "webrtc_full" && canStartAfresh(request.query));
      return mayPass && primary.transport === "webrtc" ? pass() : refusal(error);
    }
  }

  /** Absent if the call is to go straight to the primary. */
  async #serve(
    routed: Routed & { route: RelayedRoute },
    form: Form,
    ask: Ask,
    target: Target,
    left: AbortSignal | undefined,
  ): Promise<Reply | undefined> {
    const { config, route, request } = routed;
    const { services } = this.#host;
    const desk = this.#desk;
    if (!desk) throw NO_PORT;
    if (ask.kind === "restart") return desk.restart(ask, (sdp) => form.write(sdp, undefined));

    const start = form.opening(ask.session ?? {});
    // A call is sampled by its offer, so that its ticket and its signalling meet the same decision.
    const stated = config.attributes.read(request, start).samplingKey ? {} : { samplingKey: ask.seed };
    const known = { ...routed, transport: "webrtc", stated };
    const identity = identify({ ...known, session: "", at: 0, startMs: services.clock.now() }, start, services);
    const mayPass = route.primary.transport === "webrtc" && ask.token === undefined;
    const noUdp =
      this.#mediaPath.isBlocked(services.clock.now()) ||
      (hasLocalMedia(config.settings.webrtc!) && isFromAfar(request));
    const obstacle = ask.hasMore ? "other_media" : desk.isFull ? "overload" : noUdp ? "no_udp" : undefined;
    const decisions = mayPass ? await this.#decisions(route, identity, obstacle) : undefined;
    const passes = decisions?.every(({ reason }) => reason !== "sampled") ?? false;
    const allows = (feature: Shortcuts): boolean => !services.admission.killed({ ...identity.selector, feature });
    if (ask.kind === "ticket") return desk.ticket(ask, (feature) => !passes && allows(feature));

    left?.throwIfAborted();
    const warp = config.settings.webrtc!.warp && allows("warp");
    const taken = ask.token === undefined ? undefined : desk.take(ask, warp);
    services.metrics.count("webrtcOffers", { route: route.name, media: passes ? "direct" : "router" });
    if (passes) {
      for (const decision of decisions!)
        services.metrics.count("samplingDecisions", { route: route.name, ...decision });
      return undefined;
    }
    const signalled = { ask, start, target, desk, mediaPath: this.#mediaPath, warp, taken };
    const session = this.#host.adopt(known, (arrival) => new WebRtcSession({ ...arrival, route }, signalled, services));
    left?.addEventListener("abort", () => session.abandoned());
    return session.reply;
  }

  /** What sampling would say now. It takes no place under `maxSessions`: that waits for the primary's consent. */
  #decisions(
    route: RelayedRoute,
    identity: Identity,
    obstacle: string | undefined,
  ): Promise<{ leg: string; reason: string }[]> {
    const { admission, clock, places } = this.#host.services;
    return Promise.all(
      route.shadows.map(async (shadow) => {
        const { name: leg, maxSessions } = shadow;
        const reason = admission.decide(shadow, identity, clock.now());
        if (reason === "sampled" && obstacle) return { leg, reason: obstacle };
        if (reason !== "sampled" || maxSessions === undefined) return { leg, reason };
        if (!(await places.claim(leg, maxSessions))) return { leg, reason: "cap" };
        places.release(leg);
        return { leg, reason };
      }),
    );
  }
}
