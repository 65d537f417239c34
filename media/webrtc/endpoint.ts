// One worker's UDP port: answers offers, issues Instant Connect tickets, and hands each packet to its connection.
import type { RemoteInfo, Socket } from "node:dgram";
import { once } from "node:events";
import { systemClock } from "../clock.ts";
import { InputError, messageOf } from "../errors.ts";
import { isRtcp, rtpHeaderLength } from "../rtp/packet.ts";
import { formatAddress, MIB, type Address } from "../units.ts";
import { IncomingPeer, type SharedPort } from "./incoming-peer.ts";
import { publicAddresses } from "./public-addresses.ts";
import { readDescription } from "./sdp-read.ts";
import { writeAnswer } from "./sdp-write.ts";
import { secureThreadReady } from "./secure-link.ts";
import type { WebRtcSettings } from "./settings.ts";
import { addresseeOf, isRequest, isStun, randomCredentials, readStun } from "./stun.ts";
import { negotiate, seedOf, type Preferences } from "./terms.ts";
import { ticketHasSnap, Tickets, type Ticket } from "./ticket.ts";
import { pathKey, udpSocket } from "./udp.ts";

export interface EndpointOptions {
  /** Which worker this is, from 0. It is added to the configured port. */
  worker?: number;
  /** A ticket's first packet has started a call, before its signalling. Set the peer's handlers at once. */
  onTicket?(peer: IncomingPeer, claims: Buffer): void;
  /** Asked whenever a ticket is about to be used, so that a kill stops the tickets already issued. By default, yes. */
  allows?(feature: "warp" | "instant-connect", claims: Buffer): boolean;
}

export interface Answered {
  peer: IncomingPeer;
  sdp: string;
  /** False if the peer is one that `onTicket` or an earlier `answer` has already given out. */
  isNew: boolean;
}

/** Room for every caller's packets during a pause of the loop. The system's own limit may be lower. */
const RECEIVE_BUFFER_BYTES = 4 * MIB;

export class Endpoint {
  readonly #settings: WebRtcSettings;
  readonly #options: EndpointOptions;
  readonly #shared: SharedPort;
  readonly #tickets: Tickets;
  #closing: Promise<void> | undefined;

  static async open(settings: WebRtcSettings, options: EndpointOptions = {}): Promise<Endpoint> {
    const { host, port } = settings.listen;
    const address = { host, port: port && port + (options.worker ?? 0) };
    if (address.port > 65_535)
      throw new InputError(
        "webrtc_listen_failed",
        "There are too few ports above webrtc.listen for every worker. Lower it.",
      );
    let endpoint: Endpoint | undefined;
    const socket = udpSocket(host, (bytes, from) => endpoint && endpoint.#receive(bytes, from));
    try {
      const listening = once(socket, "listening");
      // Without `exclusive`, the workers of a cluster would share one socket.
      socket.bind({ address: host, port: address.port, exclusive: true });
      await listening.catch((error) => {
        const problem = `Cannot take UDP ${formatAddress(address)} for WebRTC (${messageOf(error)})`;
        throw new InputError("webrtc_listen_failed", `${problem}. Free it, or change webrtc.listen.`);
      });
      const [addresses] = await Promise.all([publicAddresses(socket, settings), secureThreadReady()]);
      return (endpoint = new Endpoint(socket, addresses, settings, options));
    } catch (error) {
      socket.close();
      throw error;
    }
  }

  private constructor(socket: Socket, addresses: Address[], settings: WebRtcSettings, options: EndpointOptions) {
    this.#settings = settings;
    this.#options = options;
    this.#tickets = new Tickets(socket.address().port);
    const tables = { peers: new Set<IncomingPeer>(), byUfrag: new Map(), byAddress: new Map(), bySsrc: new Map() };
    this.#shared = { socket, addresses, timeouts: settings, ...tables };
    socket.setRecvBufferSize(RECEIVE_BUFFER_BYTES);
    // A failed read concerns one datagram, and the socket goes on.
    socket.on("error", (error) => process.emitWarning(`WebRTC port: ${error.message}`));
  }

  /** The addresses that answers name. */
  get addresses(): Address[] {
    return this.#shared.addresses;
  }

  get port(): number {
    return this.#shared.socket.address().port;
  }

  get connections(): number {
    return this.#shared.peers.size;
  }

  /**
   * Ordinary signalling. With the `ticket` that the caller is also trying, both lead to one connection, whichever
   * comes first; a ticket that is no good is ignored. Throws an `InputError` for a bad offer, or `webrtc_full`.
   */
  answer(offerSdp: string, { ticket: text, ...preferences }: Preferences & { ticket?: string } = {}): Answered {
    const offer = readDescription(offerSdp);
    const seed = seedOf(offer.credentials);
    const read = text === undefined ? undefined : this.#tickets.read(text);
    const ticket = read?.terms.seed === seed && read.terms.fingerprint.hex === offer.fingerprint.hex ? read : undefined;
    const started = ticket && this.#shared.byUfrag.get(ticket.credentials.ufrag);
    if (started) return { peer: started, sdp: started.answer(offer), isNew: false };

    const terms = negotiate(offer, seed, this.#allowed(preferences));
    // A browser sets up SCTP from the first answer that it applies, so the ordinary one must agree with the ticket's.
    const snap = ticketHasSnap(text ?? "");
    if (terms.data && snap !== undefined) terms.data.init = snap ? offer.data!.init : undefined;
    if (this.#isFull)
      throw new InputError(
        "webrtc_full",
        "This worker takes no more WebRTC calls. Raise webrtc.maxConnections, or add workers.",
      );
    const peer = (ticket && this.#redeem(ticket)) ?? new IncomingPeer(this.#shared, terms, randomCredentials(), false);
    return { peer, sdp: peer.answer(offer), isNew: true };
  }

  /**
   * Answers an offer ahead of time, and keeps nothing. The ticket is the answer's `a=ice-ufrag`; `claims`, of at most
   * 24 bytes, come back with it.
   */
  issueTicket(
    offerSdp: string,
    claims: Uint8Array,
    preferences: Preferences = {},
  ): { ticket: string; sdp: string; expiresInMs: number } {
    const { instantConnect, ticketLifetime } = this.#settings;
    if (!instantConnect)
      throw new InputError("instant_connect_off", "Instant Connect is off here. Call without a ticket.");
    const offer = readDescription(offerSdp);
    const terms = negotiate(offer, seedOf(offer.credentials), this.#allowed(preferences));
    const credentials = this.#tickets.issue(terms, claims, systemClock.now() + ticketLifetime);
    return {
      ticket: credentials.ufrag,
      sdp: writeAnswer(offer, terms, credentials, this.addresses, 0),
      expiresInMs: ticketLifetime,
    };
  }

  /** Hangs up on every caller, then frees the port. Idempotent. */
  close(): Promise<void> {
    const { peers, socket } = this.#shared;
    const released = [...peers].map((peer) => peer.released);
    this.#closing ??= Promise.all(released).then(() => new Promise((resolve) => socket.close(resolve)));
    for (const peer of peers) peer.close();
    return this.#closing;
  }

  get #isFull(): boolean {
    return this.#closing !== undefined || this.connections >= this.#settings.maxConnections;
  }

  #allowed(preferences: Preferences): Preferences {
    return { ...preferences, warp: this.#settings.warp && preferences.warp !== false };
  }

  /** Spends the ticket even if it is then refused, so that it cannot start a second call beside the ordinary one. */
  #redeem(ticket: Ticket): IncomingPeer | undefined {
    const { terms, claims, credentials } = ticket;
    const { allows = () => true } = this.#options;
    if (!this.#tickets.spend(ticket, systemClock.now()) || this.#isFull) return undefined;
    if (!allows("instant-connect", claims) || (terms.dtls13 && !allows("warp", claims))) return undefined;
    return new IncomingPeer(this.#shared, terms, credentials, true);
  }

  #receive(bytes: Buffer, { address: host, port }: RemoteInfo): void {
    // Nothing can be sent back to port 0.
    if (port === 0) return;
    const route = this.#shared.byAddress.get(pathKey(host, port));
    if (isStun(bytes)) {
      const message = readStun(bytes);
      if (message && isRequest(message)) this.#receiveCheck(bytes, addresseeOf(message), { host, port });
      else if (message) route?.peer.receiveResponse(bytes, route);
    } else if (route) route.peer.receiveOn(route, bytes);
    else if (rtpHeaderLength(bytes) && !isRtcp(bytes))
      this.#shared.bySsrc.get(bytes.readUInt32BE(8))?.receiveStray(bytes, { host, port });
  }

  /** A check that names no call and no good ticket, or is not signed with its password, gets no reply at all. */
  #receiveCheck(bytes: Buffer, ufrag: string, from: Address): void {
    const known = this.#shared.byUfrag.get(ufrag);
    if (known) return known.receiveCheck(bytes, ufrag, from);
    const ticket = this.#options.onTicket && this.#tickets.read(ufrag);
    const peer = ticket && readStun(bytes, ticket.credentials.password) && this.#redeem(ticket);
    if (!peer) return;
    peer.receiveCheck(bytes, ufrag, from);
    this.#options.onTicket!(peer, ticket.claims);
  }
}
