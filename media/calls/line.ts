// A WebRTC connection from which nothing is lost while it is set up: what comes before it has a listener waits, and so
// does audio that is sent before it is connected.
import type { RtpAudio } from "../rtp/packet.ts";
import { MIB } from "../units.ts";
import type { Peer } from "../webrtc/peer.ts";
import type { CloseReason } from "../webrtc/secure-messages.ts";

export interface LineListener {
  audio(packet: RtpAudio, nowMs: number): void;
  message(data: string | Buffer): void;
  channelOpen?(): void;
  roundTrip?(roundTripMs: number): void;
  /** Once, whoever closed. */
  closed(reason: CloseReason, detail: string | undefined): void;
}

/** Three seconds. Older audio gives way, and is lost as a network would lose it. */
const MAX_HELD_PACKETS = 150;
const MAX_HELD_BYTES = MIB;
const ENTRY_BYTES = 256;

function hold<Item>(items: Item[], item: Item): void {
  if (items.push(item) > MAX_HELD_PACKETS) items.shift();
}

export class Line {
  readonly peer: Peer;
  #unsent: RtpAudio[] | undefined = [];
  readonly #packets: [RtpAudio, number][] = [];
  readonly #events: ((listener: LineListener) => void)[] = [];
  #listener: LineListener | undefined;

  constructor(peer: Peer) {
    let heldBytes = 0;
    const tell = (event: (listener: LineListener) => void): void =>
      this.#listener ? event(this.#listener) : void this.#events.push(event);
    this.peer = peer;
    peer.onConnect = () => {
      for (const packet of this.#unsent!) peer.sendAudio(packet);
      this.#unsent = undefined;
    };
    peer.onAudio = (packet, nowMs) =>
      this.#listener ? this.#listener.audio(packet, nowMs) : hold(this.#packets, [packet, nowMs]);
    peer.onMessage = (data) => {
      if (!this.#listener && (heldBytes += ENTRY_BYTES + data.length) > MAX_HELD_BYTES) peer.close();
      else tell((listener) => listener.message(data));
    };
    peer.onChannelOpen = () => tell((listener) => listener.channelOpen?.());
    peer.onRoundTrip = (roundTripMs) => this.#listener?.roundTrip?.(roundTripMs);
    peer.onClose = (reason, detail) => tell((listener) => listener.closed(reason, detail));
  }

  get connected(): boolean {
    return !this.#unsent;
  }

  listen(listener: LineListener): void {
    this.#listener = listener;
    for (const event of this.#events.splice(0)) event(listener);
    for (const [packet, nowMs] of this.#packets.splice(0)) if (!this.peer.closed) listener.audio(packet, nowMs);
  }

  sendAudio(packet: RtpAudio): void {
    if (this.#unsent) hold(this.#unsent, packet);
    else this.peer.sendAudio(packet);
  }
}
