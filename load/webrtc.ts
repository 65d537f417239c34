// Carries a call over WebRTC. On a simulated network its audio is lost and reordered, and its messages only delayed.
import { ClientCall, type Ending } from "../media/calls/client-call.ts";
import type { Timer } from "../media/clock.ts";
import type { RtpAudio } from "../media/rtp/packet.ts";
import { CLOSE_CODE } from "../media/websocket/frames.ts";
import { engineNamedIn, refusedWith, type Connect, type Connection } from "./connection.ts";
import type { Dialling, Listener } from "./connection.ts";
import { type Link, Path } from "./network.ts";

type Step = (dueMs: number) => void;

class WebRtcConnection implements Connection {
  readonly #listener: Listener;
  readonly #dialling: Dialling;
  readonly #path: Path | undefined;
  /** Both are absent without a simulated network. */
  readonly #up: Link<Step> | undefined;
  readonly #down: Link<Step> | undefined;
  readonly #dialTimer: Timer;
  #call: ClientCall | undefined;
  #deaf = false;

  constructor(listener: Listener, dialling: Dialling) {
    const { url, network, clock, random } = dialling;
    this.#listener = listener;
    this.#dialling = dialling;
    this.#path = network && new Path(network, clock, random);
    this.#up = this.#path?.link((step, dueMs) => step(dueMs));
    this.#down = this.#path?.link((step, dueMs) => step(dueMs));
    // TCP, TLS and the offer. The round trips of ICE and DTLS are not simulated.
    const signallingMs = (network?.roundTripMs ?? 0) * (url.protocol === "wss:" ? 3 : 2);
    this.#dialTimer = clock.after(signallingMs, () => this.#connect());
  }

  send(message: Buffer, dueMs: number): void {
    this.#carry(this.#up, () => this.#call!.send(message), dueMs);
  }

  sendAudio(audio: Buffer): void {
    if (!this.#deaf) this.#call!.sendAudio(audio, this.#dialling.format);
  }

  close(): void {
    this.#carry(this.#up, () => this.#listener.closed(CLOSE_CODE.normal));
  }

  abandon(): void {
    this.#deaf = true;
    this.#dialTimer.cancel();
    this.#up?.close();
    this.#down?.close();
  }

  destroy(): void {
    this.abandon();
    this.#call?.close();
  }

  #connect(): void {
    const { url, headers, dialect, network, clock } = this.#dialling;
    const [listener, { leg }] = [this.#listener, this.#listener];
    const target = { origin: url, path: url.pathname + url.search, headers };
    const call = new ClientCall(dialect, target, {}, clock, {
      progress: (part, endedMs) => leg.setupPart(part, endedMs),
      answered: (response) => engineNamedIn(response, leg),
      message: (buffer) =>
        this.#carry(this.#down, (nowMs) => listener.received({ buffer, start: 0, end: buffer.length }, nowMs)),
      audio: (frame, format) => this.#deaf || listener.heard(frame, format, clock.now()),
      roundTrip: (roundTripMs) => leg.roundTrip(roundTripMs + (network?.roundTripMs ?? 0)),
      ended: (ending) => this.#carry(this.#down, () => this.#ended(ending)),
      carry: (deliver) =>
        this.#path?.datagrams((packet: RtpAudio, dueMs) => this.#deaf || deliver(packet, dueMs)) ?? deliver,
    });
    this.#call = call;
    // RTP's own statistics are taken outside the simulated network, and would show none of it.
    if (!network) leg.hops = () => call.hops();
    listener.opened(clock.now());
  }

  #carry(link: Link<Step> | undefined, step: Step, sentMs = this.#dialling.clock.now()): void {
    if (this.#deaf) return;
    if (link) link.send(step, sentMs);
    else step(sentMs);
  }

  #ended(ending: Ending): void {
    const listener = this.#listener;
    if (ending.how === "hung_up") listener.closed(CLOSE_CODE.normal);
    else if (ending.how === "refused") listener.fail(refusedWith(ending.status));
    else if (ending.how === "lost") listener.fail({ end: "abnormal_close", cause: `was lost (${ending.cause})` });
    else listener.fail({ end: "unreachable", cause: `could not connect (${ending.cause})` });
  }
}

export const connectWebRtc: Connect = (listener, dialling) => new WebRtcConnection(listener, dialling);
