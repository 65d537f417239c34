// A connection that we offer: the controlling side of ICE, on a socket of its own, since a server tells callers apart
// by their address.
import { randomBytes } from "node:crypto";
import type { RemoteInfo, Socket } from "node:dgram";
import { isIPv6 } from "node:net";
import { isDeepStrictEqual } from "node:util";
import { systemClock, type Timer } from "../clock.ts";
import { CODECS } from "../rtp/codec-names.ts";
import { Peer } from "./peer.ts";
import { badSdp, readDescription, type Credentials } from "./sdp-read.ts";
import { writeOffer } from "./sdp-write.ts";
import { secureThreadReady } from "./secure-link.ts";
import { DEFAULT_TIMEOUTS, type Timeouts } from "./settings.ts";
import { isRequest, isStun, randomCredentials, readStun, writeCheck, writeResponse, type Attribute } from "./stun.ts";
import { checkChannelId, negotiate, SEED_BYTES, type Preferences } from "./terms.ts";
import { ticketPort } from "./ticket.ts";
import { Path, pathKey, udpSocket } from "./udp.ts";

export interface OfferOptions extends Preferences, Partial<Timeouts> {
  /** The data channel's label. */
  label?: string;
}

const FIRST_RETRY_MS = 50;
/** Also the pace at which consent is renewed (RFC 7675). */
const LAST_RETRY_MS = 2500;
const MAX_OPEN_CHECKS = 64;
const MAX_PATHS = 16;
/** An attribute that receivers ignore. A server sends an unproven address no more than it got from it. */
const PADDING = 0xc0ff;
const PADDED_BYTES = 880;

export class OutgoingPeer extends Peer {
  readonly #options: OfferOptions;
  readonly #seed = randomBytes(SEED_BYTES).toString("hex");
  #local = randomCredentials();
  #remote: Credentials | undefined;
  #offers = 0;
  /** By the address that each is bound to. */
  readonly #sockets = new Map<string, Socket>();
  readonly #paths = new Map<string, Path>();
  /** The transaction ids of checks that await a response. */
  readonly #checks = new Map<string, Path>();
  /** Whether no check has succeeded since the last answer with new credentials. */
  #searching = true;
  #retry: Timer | undefined;

  /** Send `offer()` to the server, and give its answer to `accept`. */
  static async create(options: OfferOptions = {}): Promise<OutgoingPeer> {
    checkChannelId(options.channelId);
    await secureThreadReady();
    return new OutgoingPeer(options);
  }

  private constructor(options: OfferOptions) {
    const { setupTimeout = DEFAULT_TIMEOUTS.setupTimeout, idleTimeout = DEFAULT_TIMEOUTS.idleTimeout } = options;
    super({ setupTimeout, idleTimeout });
    this.#options = options;
    this.milestones.offered = systemClock.now();
  }

  /** Each call after the first answer restarts ICE. */
  offer(): string {
    const { codec = this.terms?.codec, warp = true } = this.#options;
    if (this.#remote) this.#local = randomCredentials();
    else this.milestones.offered = systemClock.now();
    return writeOffer(this.#seed, this.#local, codec ? [codec] : CODECS, warp, ++this.#offers);
  }

  /** For Instant Connect, call it with the ticket's answer and then with the ordinary one. Throws for a bad answer. */
  accept(answer: string): void {
    const description = readDescription(answer);
    const { credentials, candidates } = description;
    if (this.closed || credentials.ufrag === this.#remote?.ufrag) return;
    if (candidates.length === 0) throw badSdp("has no UDP candidate with an IP address");
    const terms = negotiate(description, this.#seed, this.#options);
    if (!this.path && !isDeepStrictEqual(terms, this.terms)) this.begin(terms, this.#options.label ?? "oai-events");
    if (terms.fingerprint.hex !== this.terms!.fingerprint.hex) throw badSdp("has another certificate than this call's");
    if (!this.path) this.ticketed = ticketPort(credentials.ufrag) !== undefined;
    this.#remote = credentials;
    this.#searching = true;
    this.#checks.clear();
    for (const [key, path] of this.#paths) if (path !== this.path) this.#paths.delete(key);
    for (const { host, port } of candidates) this.#pathTo(this.#socketFor(host), host, port);
    // With SPED, the first check waits the moment that the ClientHello takes to make.
    const awaitsHello = this.sped.enabled && terms.role === "client" && !this.path && this.sped.waiting.length === 0;
    if (awaitsHello) this.#retry?.cancel();
    else this.#checkAfter(0);
  }

  protected sendDtls(datagram: Uint8Array): void {
    if (this.path) return this.path.send(datagram);
    this.sped.hold(datagram);
    if (!this.sped.enabled || this.closed) return;
    for (const path of this.#paths.values()) this.#check(path, datagram);
    this.#checkAfter(FIRST_RETRY_MS);
  }

  protected release(): void {
    this.#retry?.cancel();
    for (const socket of this.#sockets.values()) socket.close();
  }

  #socketFor(host: string): Socket {
    const isLoopback = host === "::1" || host.startsWith("127.");
    const local = isIPv6(host) ? (isLoopback ? "::1" : "::") : isLoopback ? "127.0.0.1" : "0.0.0.0";
    if (this.#sockets.has(local)) return this.#sockets.get(local)!;
    const socket = udpSocket(local, (bytes, from) => this.#receive(socket, bytes, from));
    this.#sockets.set(local, socket);
    // A host may lack IPv6, and then the checks of the other candidates go on.
    socket.on("error", ({ message }) => isIPv6(local) || this.end("failed", message));
    return socket.bind({ address: local, port: 0, exclusive: true });
  }

  #pathTo(socket: Socket, host: string, port: number): Path {
    const path = this.#paths.get(pathKey(host, port)) ?? new Path(socket, { host, port }, Infinity);
    if (this.#paths.size < MAX_PATHS) this.#paths.set(pathKey(host, port), path);
    return path;
  }

  #checkAfter(delayMs: number): void {
    const run = (): void => {
      const datagrams = this.sped.enabled && this.sped.waiting.length > 0 ? this.sped.waiting : [undefined];
      for (const path of this.#searching ? this.#paths.values() : [this.path!]) {
        for (const datagram of datagrams) this.#check(path, datagram);
      }
      this.#checkAfter(Math.min(Math.max(FIRST_RETRY_MS, 2 * delayMs), LAST_RETRY_MS));
    };
    this.#retry?.cancel();
    if (delayMs === 0) run();
    else this.#retry = systemClock.after(delayMs, run);
  }

  #check(path: Path, datagram?: Uint8Array): void {
    const role = !this.#searching || this.#paths.size === 1 ? "nominating" : "controlling";
    const padding: Attribute[] = datagram
      ? [[PADDING, new Uint8Array(Math.max(0, PADDED_BYTES - datagram.length))]]
      : [];
    const { id, bytes } = writeCheck(this.#local.ufrag, this.#remote!, role, [
      ...this.sped.attributes(datagram),
      ...padding,
    ]);
    if (this.#checks.size >= MAX_OPEN_CHECKS) this.#checks.delete(this.#checks.keys().next().value!);
    this.#checks.set(id, path);
    path.send(bytes);
  }

  #receive(socket: Socket, bytes: Buffer, { address, port }: RemoteInfo): void {
    if (!isStun(bytes)) {
      const isKnown =
        (port === this.path?.address.port && address === this.path.address.host) ||
        this.#paths.has(pathKey(address, port));
      if (isKnown) this.receive(bytes);
      return;
    }
    const isCheck = bytes[0] === 0;
    const message = readStun(bytes, isCheck ? this.#local.password : this.#remote!.password);
    if (!message) return;
    if (isRequest(message)) {
      this.heard(message);
      const path = this.#pathTo(socket, address, port);
      return path.send(writeResponse(message, path.address, this.#local.password, this.sped.attributes()));
    }
    const path = this.#checks.get(message.transactionIdHex);
    if (!path) return;
    this.#checks.delete(message.transactionIdHex);
    this.heard(message);
    if (!this.#searching) return;
    this.#searching = false;
    this.use(path);
    this.#checkAfter(0);
  }
}
