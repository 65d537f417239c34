// The answering side of signalling, for the router and the pipeline alike: offers, tickets and ICE restarts.
import { hash, randomBytes } from "node:crypto";
import { systemClock, type Timer } from "../clock.ts";
import { InputError } from "../errors.ts";
import { CODECS, type Codec } from "../rtp/codec-names.ts";
import { Endpoint } from "../webrtc/endpoint.ts";
import type { IncomingPeer } from "../webrtc/incoming-peer.ts";
import { readDescription } from "../webrtc/sdp-read.ts";
import type { WebRtcSettings } from "../webrtc/settings.ts";
import { negotiate, seedOf } from "../webrtc/terms.ts";
import { ticketHasSnap, ticketPort } from "../webrtc/ticket.ts";
import { jsonContent, type Described } from "./forms.ts";
import type { Reply } from "./http.ts";
import { Line } from "./line.ts";

export type Shortcuts = "warp" | "instant-connect";

/** Our additions go in the query, since a header would have to be allowed by the primary's answer to a preflight. */
export const OWN_PARAMETERS = ["understudy_ticket", "understudy_restart"] as const;
const NEW_TICKET = "new";
const RESTART_HEADER = "x-understudy-restart";
/** Anyone can get tickets, so the connections that have shown nothing else may take only this share of the places. */
const MAX_EARLY_SHARE = 0.1;
const OPEN_TO_PAGES = { "access-control-allow-origin": "*" };

/** One signalling request, checked. */
export interface Ask extends Described {
  kind: "call" | "ticket" | "restart";
  /** The call's ticket, or the restart's token. */
  token: string | undefined;
  channelId: number | undefined;
  /** The codec to settle on, unless the caller has them all. */
  codec: Codec | undefined;
  /** The same for a ticket's request and for its call. */
  seed: string;
  /** It has a section, such as video, that our answer would decline. */
  hasMore: boolean;
}

export interface Taken {
  line: Line;
  /** Makes the caller's reply out of one that has the backend's status and headers. */
  reply(given: Omit<Reply, "type" | "body">, wrap: Described["replaced"]): Reply;
}

export interface DeskOptions {
  worker?: number;
  /** The kills of shortcuts that are in force. Any change in them voids the tickets that are out. */
  kills(): unknown;
}

/** Throws an `InputError` for an offer that cannot be answered. */
export function readAsk(offer: Described, query: URLSearchParams): Ask {
  const [ticket, restart] = OWN_PARAMETERS.map((name) => query.get(name) ?? undefined);
  const channelId = query.has("dcid") ? Number(query.get("dcid")) : undefined;
  const description = readDescription(offer.sdp);
  const seed = seedOf(description.credentials);
  const { codec } = negotiate(description, seed, { channelId });
  const hasAll = CODECS.every((known) => description.audio!.codecs.some((offered) => offered.codec === known));
  const kind = restart !== undefined ? "restart" : ticket === NEW_TICKET ? "ticket" : "call";
  const token = kind === "ticket" ? undefined : (restart ?? ticket);
  const hasMore = description.sections.length > (description.data ? 2 : 1);
  return { ...offer, kind, token, channelId, codec: hasAll ? undefined : codec, seed, hasMore };
}

/** The UDP port of the desk that a request is for, if it is for one in particular. */
export function portAskedFor({ kind, token }: Ask): number | undefined {
  return token === undefined ? undefined : kind === "restart" ? parseInt(token) : ticketPort(token);
}

/** Whether a call whose ticket came to nothing can take another server's answer. SNAP is fixed by the ticket's. */
export function canStartAfresh(query: URLSearchParams): boolean {
  return ticketHasSnap(query.get(OWN_PARAMETERS[0]) ?? "") === false;
}

export class Desk {
  readonly #settings: WebRtcSettings;
  readonly #options: DeskOptions;
  /** Connections that a ticket began, and whose signalling has yet to come. */
  readonly #early = new Map<IncomingPeer, { line: Line; timer: Timer }>();
  readonly #byToken = new Map<string, IncomingPeer>();
  #endpoint!: Endpoint;

  static async open(settings: WebRtcSettings, options: DeskOptions): Promise<Desk> {
    const desk = new Desk(settings, options);
    desk.#endpoint = await Endpoint.open(settings, {
      worker: options.worker,
      onTicket: (peer) => desk.#await(peer),
      allows: (_feature, claims) =>
        claims.equals(desk.#claims()) && desk.#early.size < MAX_EARLY_SHARE * settings.maxConnections,
    });
    return desk;
  }

  private constructor(settings: WebRtcSettings, options: DeskOptions) {
    this.#settings = settings;
    this.#options = options;
  }

  get port(): number {
    return this.#endpoint.port;
  }

  get isFull(): boolean {
    return this.#endpoint.connections >= this.#settings.maxConnections;
  }

  ticket({ sdp, channelId }: Ask, allows: (feature: Shortcuts) => boolean): Reply {
    if (!allows("instant-connect"))
      throw new InputError("no_ticket", "There is no ticket for this call. Call without one.");
    const issued = this.#endpoint.issueTicket(sdp, this.#claims(), { warp: allows("warp"), channelId });
    return { status: 201, headers: OPEN_TO_PAGES, ...jsonContent(issued) };
  }

  restart({ sdp, token, replaced }: Ask, wrap = replaced): Reply {
    const peer = this.#byToken.get(token!);
    if (!peer) throw new InputError("unknown_call", "This call has ended, or is not here. Start a new one.");
    return { status: 200, headers: OPEN_TO_PAGES, ...wrap(peer.renegotiate(sdp)) };
  }

  /** Whoever takes a call closes its line's peer. */
  take({ sdp: offer, token: ticket, channelId }: Ask, warp: boolean, codec?: Codec): Taken {
    const { peer, sdp, isNew } = this.#endpoint.answer(offer, { ticket, warp, codec, channelId });
    const early = this.#early.get(peer);
    if (!isNew && !early) throw new InputError("ticket_in_use", "This ticket's call has begun. Signal only once.");
    early?.timer.cancel();
    this.#early.delete(peer);
    const token = `${this.port}.${randomBytes(16).toString("hex")}`;
    this.#byToken.set(token, peer);
    void peer.released.then(() => this.#byToken.delete(token));
    return {
      line: early?.line ?? new Line(peer),
      reply({ status, headers }, wrap) {
        const exposed = [headers["access-control-expose-headers"] ?? [], RESTART_HEADER].flat().join(", ");
        const added = { [RESTART_HEADER]: token, "access-control-expose-headers": exposed };
        return { status, headers: { ...headers, ...added }, ...wrap(sdp) };
      },
    };
  }

  close(): Promise<void> {
    return this.#endpoint.close();
  }

  #claims(): Buffer {
    return hash("sha256", JSON.stringify(this.#options.kills()), "buffer").subarray(0, 8);
  }

  /** Only signalling has the caller's credentials, so nothing reaches a backend before it. */
  #await(peer: IncomingPeer): void {
    const timer = systemClock.after(this.#settings.setupTimeout, () => peer.close());
    this.#early.set(peer, { line: new Line(peer), timer });
    void peer.released.then(() => {
      timer.cancel();
      this.#early.delete(peer);
    });
  }
}
