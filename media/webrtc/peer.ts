// One WebRTC connection, whichever side offered: audio packets and messages in and out. Subclasses add their half of ICE.
import { systemClock, type Timer } from "../clock.ts";
import type { Codec } from "../rtp/codec-names.ts";
import { isRtcp, type RtpAudio, type RtpPacket } from "../rtp/packet.ts";
import type { RtpStatistics } from "../rtp/session.ts";
import { MIB, type Address } from "../units.ts";
import { SecureAudio } from "./secure-audio.ts";
import { openSecureLink, type SecureLink } from "./secure-link.ts";
import { asBuffer, portable, type CloseReason, type Notice } from "./secure-messages.ts";
import type { Timeouts } from "./settings.ts";
import { setupOf, type Milestones, type Setup } from "./setup.ts";
import { isDtls, Sped } from "./sped.ts";
import type { Stun } from "./stun.ts";
import type { Terms } from "./terms.ts";
import type { Path } from "./udp.ts";

const TICK_MS = 1000;
const MAX_BACKLOG_BYTES = 4 * MIB;
/** About 4 MB a second. SCTP takes the rest for congestion, and slows down. */
const MAX_DATAGRAMS_PER_TICK = 3500;
const MAX_EARLY_PACKETS = 50;
/** On a path that is not yet validated, audio leaves this much credit for the check that will validate it. */
const CHECK_RESERVE_BYTES = 400;

export abstract class Peer {
  /** Audio can be sent from now on. */
  onConnect?: () => void;
  /** Each packet as it arrives, undecoded and perhaps out of order. It may be kept. */
  onAudio?: (packet: RtpPacket, nowMs: number) => void;
  onChannelOpen?: () => void;
  onMessage?: (data: string | Buffer) => void;
  /** About once a second, from RTCP. */
  onRoundTrip?: (roundTripMs: number) => void;
  /** Exactly once, whoever closes. No other handler is called after it. */
  onClose?: (reason: CloseReason, detail?: string) => void;
  /** Resolves when the goodbye has gone out and nothing is held any more. */
  readonly released: Promise<void>;

  protected terms: Terms | undefined;
  protected path: Path | undefined;
  protected sped = new Sped(false);
  protected readonly milestones: Milestones = {};
  protected ticketed = false;

  readonly #timeouts: Timeouts;
  readonly #ticker: Timer;
  #resolveReleased!: () => void;
  #link: SecureLink | undefined;
  #audio: SecureAudio | undefined;
  /** Media that overtook the secure thread's word that the peer is verified. */
  #early: Buffer[] | undefined = [];
  #dtls13 = false;
  #heardMs = systemClock.now();
  #datagrams = 0;
  #backlogBytes = 0;
  #channelClosed = false;
  #closed = false;

  constructor(timeouts: Timeouts) {
    this.#timeouts = timeouts;
    this.#ticker = systemClock.every(TICK_MS, () => this.#tick());
    this.released = new Promise((resolve) => (this.#resolveReleased = resolve));
  }

  /** An offerer knows it once it has the answer. */
  get codec(): Codec {
    return this.terms!.codec;
  }

  get closed(): boolean {
    return this.#closed;
  }

  get remoteAddress(): Address | undefined {
    return this.path?.address;
  }

  /** Bytes of messages that are waiting for the channel to open, or for the peer to keep up. */
  get backlogBytes(): number {
    return this.#backlogBytes;
  }

  setup(): Setup {
    const data = this.milestones.channel === undefined ? undefined : this.terms?.data;
    return setupOf(this.milestones, {
      dtls13: this.#dtls13,
      sped: this.sped.used,
      snap: data?.init !== undefined,
      "negotiated-channel": data?.channelId !== undefined,
      "instant-connect": this.ticketed,
    });
  }

  /** Nothing before the connection is up. */
  statistics(): RtpStatistics | undefined {
    return this.#audio?.session.statistics();
  }

  /** False if the packet was dropped: the connection is not up, or its sequence number was sent before. */
  sendAudio(audio: RtpAudio): boolean {
    const bytes = this.#closed ? undefined : this.#audio?.seal(audio);
    if (!bytes || !this.path?.trySend(bytes, CHECK_RESERVE_BYTES)) return false;
    this.#audio!.session.sent(audio, systemClock.now());
    return true;
  }

  /**
   * Sends in order, once the channel is open. False, and nothing is sent, if there is no channel or the peer has
   * closed it, if the message is larger than the peer takes, or if 4 MiB are already waiting.
   */
  send(data: string | Uint8Array): boolean {
    const bytes = Buffer.byteLength(data);
    if (this.#closed || this.#channelClosed || bytes > (this.terms?.data?.maxMessageBytes ?? -1)) return false;
    if (this.#backlogBytes + bytes > MAX_BACKLOG_BYTES) return false;
    this.#backlogBytes += bytes;
    this.#link!({ type: "message", data: portable(data) });
    return true;
  }

  /** Messages already sent get a moment to arrive. Idempotent. */
  close(): void {
    this.end("local");
  }

  /** Frees the subclass's addresses and sockets. */
  protected abstract release(): void;

  protected abstract sendDtls(datagram: Uint8Array): void;

  /** The peer has finished the handshake, so it has seen what we sent. */
  protected onVerified?(): void;

  /** Starts DTLS, afresh if it had been started on other terms. */
  protected begin(terms: Terms, label?: string): void {
    this.#link?.({ type: "close" });
    const link: SecureLink = openSecureLink((notice) => link === this.#link && this.#handle(notice));
    this.#link = link;
    this.#backlogBytes = 0;
    this.terms = terms;
    this.sped = new Sped(terms.sped);
    this.milestones.answered = systemClock.now();
    link({ type: "open", terms, label });
  }

  /** Takes a STUN message whose signature has been checked. */
  protected heard(message: Stun): void {
    this.#heardMs = systemClock.now();
    const datagram = this.sped.read(message);
    if (datagram) this.#receiveDtls(datagram, true);
  }

  protected use(path: Path): void {
    this.milestones.ice ??= systemClock.now();
    this.path = path;
    for (const datagram of this.sped.waiting.splice(0)) this.sendDtls(datagram);
  }

  /** Takes anything but STUN. True for audio that is authentic and the newest so far. */
  protected receive(bytes: Buffer): boolean {
    if (isDtls(bytes)) this.#receiveDtls(bytes, false);
    else if (this.#closed) return false;
    else if (!this.#early) return this.#receiveMedia(bytes, this.#audio!);
    else if (this.#early.length < MAX_EARLY_PACKETS) this.#early.push(bytes);
    return false;
  }

  protected end(reason: CloseReason, detail?: string): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#ticker.cancel();
    if (this.#link) this.#link({ type: "close" });
    else this.#release();
    this.onClose?.(reason, detail);
  }

  #receiveDtls(datagram: Buffer, signed: boolean): void {
    if (++this.#datagrams <= MAX_DATAGRAMS_PER_TICK)
      this.#link?.({ type: "datagram", bytes: new Uint8Array(datagram), signed });
  }

  #receiveMedia(bytes: Buffer, audio: SecureAudio): boolean {
    const nowMs = systemClock.now();
    if (isRtcp(bytes)) {
      const reports = audio.inbound.unprotectRtcp(bytes);
      if (!reports) return false;
      this.#heardMs = nowMs;
      const roundTripMs = audio.session.readReports(reports, nowMs);
      if (roundTripMs !== undefined) this.onRoundTrip?.(roundTripMs);
      return false;
    }
    const packet = audio.open(bytes, nowMs);
    if (!packet) return false;
    this.#heardMs = nowMs;
    this.milestones.audio ??= nowMs;
    this.onAudio?.(packet, nowMs);
    return audio.inbound.wasNewest;
  }

  #handle(notice: Notice): void {
    if (notice.type === "datagram") return this.sendDtls(notice.bytes);
    if (notice.type === "closed") {
      this.end(notice.reason, notice.detail);
      return this.#release();
    }
    if (this.#closed) return;
    if (notice.type === "keys") this.#useKeys(notice);
    else if (notice.type === "backlog") this.#backlogBytes -= notice.leftBytes;
    else if (notice.type === "message")
      this.onMessage?.(typeof notice.data === "string" ? notice.data : asBuffer(notice.data));
    else if (!notice.open) this.#channelClosed = true;
    else {
      this.milestones.channel = systemClock.now();
      this.onChannelOpen?.();
    }
  }

  #useKeys({ keys, dtls13, verified }: Notice & { type: "keys" }): void {
    const isFirst = !this.#audio;
    const early = verified ? this.#early! : [];
    this.#audio ??= new SecureAudio(this.terms!, keys);
    this.#dtls13 = dtls13;
    if (verified) {
      this.#early = undefined;
      this.milestones.dtls = systemClock.now();
      this.sped.finish();
      this.onVerified?.();
    }
    if (isFirst) this.onConnect?.();
    for (const bytes of early) this.receive(bytes);
  }

  #tick(): void {
    const nowMs = systemClock.now();
    const { offered, answered = offered!, dtls } = this.milestones;
    this.#datagrams = 0;
    if (dtls === undefined) {
      if (nowMs - answered < this.#timeouts.setupTimeout) return;
      this.end(
        "timeout",
        !this.terms
          ? "No answer came"
          : this.path
            ? "DTLS did not finish"
            : "No ICE check succeeded: UDP may be blocked",
      );
    } else if (nowMs - this.#heardMs >= this.#timeouts.idleTimeout) this.end("timeout", "The peer fell silent");
    else this.path?.trySend(this.#audio!.report(nowMs), CHECK_RESERVE_BYTES);
  }

  #release(): void {
    this.#link = this.path = undefined;
    this.release();
    this.#resolveReleased();
  }
}
