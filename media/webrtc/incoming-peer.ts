// A connection that we answered: ICE-lite on the endpoint's shared port, following the caller from address to address.
import type { Socket } from "node:dgram";
import { systemClock } from "../clock.ts";
import type { Address } from "../units.ts";
import { Peer } from "./peer.ts";
import { badSdp, readDescription, type Credentials, type Description } from "./sdp-read.ts";
import { writeAnswer } from "./sdp-write.ts";
import type { Timeouts } from "./settings.ts";
import { isDtls } from "./sped.ts";
import { nominates, randomCredentials, readStun, writeCheck, writeResponse } from "./stun.ts";
import type { Terms } from "./terms.ts";
import { Path, pathKey } from "./udp.ts";

/** What the connections of one endpoint share. Each enters itself in the tables, and takes itself out. */
export interface SharedPort {
  socket: Socket;
  /** Where callers are told to send. */
  addresses: Address[];
  timeouts: Timeouts;
  peers: Set<IncomingPeer>;
  byUfrag: Map<string, IncomingPeer>;
  byAddress: Map<string, Route>;
  /** Finds a caller whose address has changed without its knowing. */
  bySsrc: Map<number, IncomingPeer>;
}

export interface Route {
  peer: IncomingPeer;
  path: Path;
  nominated: boolean;
  /** Our own check of the address. */
  probe?: { id: string; bytes: Buffer; sentMs: number };
}

const MAX_ROUTES = 16;
const PROBE_INTERVAL_MS = 250;
/** Bytes that an unvalidated address may be sent for each byte from it: QUIC's limit, or no gain at all for a ticket. */
const GAIN = { signalled: 3, ticketed: 1 };

export class IncomingPeer extends Peer {
  readonly #port: SharedPort;
  readonly #routes = new Map<string, Route>();
  /** Newest first. After an ICE restart, the ones before it still work. */
  #local: Credentials[];
  /** A ticket does not hold them, so they are unknown until signalling comes. */
  #remote: Credentials | undefined;
  #ssrc: number | undefined;
  #answers = 0;
  readonly #handshakePaths = new Set<Path>();

  constructor(port: SharedPort, terms: Terms, credentials: Credentials, ticketed: boolean) {
    super(port.timeouts);
    this.#port = port;
    this.#local = [credentials];
    this.ticketed = ticketed;
    port.peers.add(this);
    port.byUfrag.set(credentials.ufrag, this);
    this.begin(terms);
  }

  /** Answers a later offer on this connection. One with new ICE credentials restarts ICE; the media keys stay. */
  renegotiate(offer: string): string {
    return this.answer(readDescription(offer));
  }

  answer(offer: Description): string {
    const { byUfrag, addresses } = this.#port;
    if (offer.fingerprint.hex !== this.terms!.fingerprint.hex) throw badSdp("has another certificate than this call's");
    if (this.#remote && this.#remote.ufrag !== offer.credentials.ufrag && !this.closed) {
      for (const { ufrag } of this.#local.splice(1)) byUfrag.delete(ufrag);
      this.#local.unshift(randomCredentials());
      byUfrag.set(this.#local[0]!.ufrag, this);
      for (const route of this.#routes.values()) route.probe = undefined;
    }
    this.#remote = offer.credentials;
    return writeAnswer(offer, this.terms!, this.#local[0]!, addresses, ++this.#answers);
  }

  /** A check addressed to `ufrag`, from any address. */
  receiveCheck(bytes: Buffer, ufrag: string, from: Address): void {
    const { password } = this.#local.find((credentials) => credentials.ufrag === ufrag)!;
    const request = readStun(bytes, password);
    if (!request) return;
    const route = this.#routeTo(from);
    this.heard(request);
    route.path.credit += this.#gain * bytes.length;
    route.path.trySend(writeResponse(request, from, password, this.sped.attributes()));
    route.nominated = nominates(request);
    // A check can be replayed from anywhere, so in mid-call it moves the media only to a validated address.
    if (!this.path || (route.nominated && (route.path.validated || !this.#isSecure))) this.use(route.path);
    this.#probe(route);
  }

  receiveResponse(bytes: Buffer, route: Route): void {
    if (!route.probe || readStun(bytes, this.#remote!.password)?.transactionIdHex !== route.probe.id) return;
    route.probe = undefined;
    route.path.validate();
    if (route.nominated) this.use(route.path);
  }

  receiveOn(route: Route, bytes: Buffer): void {
    const { path } = route;
    if (this.receive(bytes)) this.#follow(path, bytes);
    else if (!this.#isSecure && isDtls(bytes)) this.use(path);
    if (path.validated) return;
    path.credit += this.#gain * bytes.length;
    this.#probe(route);
  }

  /** RTP with our caller's SSRC, from an address that has sent no check: a NAT may have given it a new port. */
  receiveStray(bytes: Buffer, from: Address): void {
    if (!this.receive(bytes)) return;
    const route = this.#routeTo(from);
    route.path.credit += this.#gain * bytes.length;
    this.use(route.path);
    this.#probe(route);
  }

  protected sendDtls(datagram: Uint8Array): void {
    if (!this.path) return this.sped.hold(datagram);
    if (!this.#isSecure && this.#handshakePaths.size < 2) this.#handshakePaths.add(this.path);
    this.path.send(datagram);
  }

  protected override onVerified(): void {
    if (this.#handshakePaths.size === 1) for (const path of this.#handshakePaths) path.validate();
  }

  protected release(): void {
    const { peers, byUfrag, bySsrc } = this.#port;
    peers.delete(this);
    for (const { ufrag } of this.#local) byUfrag.delete(ufrag);
    for (const key of this.#routes.keys()) this.#forget(key);
    if (bySsrc.get(this.#ssrc!) === this) bySsrc.delete(this.#ssrc!);
  }

  get #isSecure(): boolean {
    return this.milestones.dtls !== undefined;
  }

  get #gain(): number {
    return this.ticketed ? GAIN.ticketed : GAIN.signalled;
  }

  #follow(path: Path, rtp: Buffer): void {
    if (path !== this.path) this.use(path);
    if (this.#ssrc !== undefined) return;
    this.#ssrc = rtp.readUInt32BE(8);
    if (!this.#port.bySsrc.has(this.#ssrc)) this.#port.bySsrc.set(this.#ssrc, this);
  }

  #routeTo(from: Address): Route {
    const key = pathKey(from.host, from.port);
    if (!this.#routes.has(key) && this.#routes.size >= MAX_ROUTES) {
      this.#forget([...this.#routes].find(([, { path }]) => path !== this.path)![0]);
    }
    const route = this.#routes.get(key) ?? { peer: this, path: new Path(this.#port.socket, from, 0), nominated: false };
    this.#routes.set(key, route);
    this.#port.byAddress.set(key, route);
    return route;
  }

  #forget(key: string): void {
    this.#routes.delete(key);
    if (this.#port.byAddress.get(key)?.peer === this) this.#port.byAddress.delete(key);
  }

  /** Spends new credit: first on a check of the address, if one is due, then on what was held back. */
  #probe(route: Route): void {
    const { path } = route;
    const nowMs = systemClock.now();
    // A ticket's first credit is all needed for the handshake, whose end validates the address anyway.
    const mayProbe = !path.validated && (this.#isSecure || !this.ticketed) && (path === this.path || route.nominated);
    if (mayProbe && this.#remote) {
      route.probe ??= {
        ...writeCheck(this.#local[0]!.ufrag, this.#remote, "controlled", this.sped.attributes()),
        sentMs: -Infinity,
      };
      if (nowMs - route.probe.sentMs >= PROBE_INTERVAL_MS && path.trySend(route.probe.bytes))
        route.probe.sentMs = nowMs;
    }
    path.flush();
  }
}
