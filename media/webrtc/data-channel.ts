// A connection's data channel, on the secure thread. If the peer opens several, all are heard and the first is answered.
import { setTimeout as sleep } from "node:timers/promises";
import { RTCDataChannel, RTCDataChannelParameters } from "werift";
import { asBuffer, portable, type Notice } from "./secure-messages.ts";
import { initOf, type DataTerms, type Terms } from "./terms.ts";
import { Association } from "./werift-internals.ts";

interface Carrier {
  send(packet: Buffer): Promise<void>;
  notify(notice: Notice): void;
  fail(error: unknown): void;
}

const MAX_CHANNELS = 16;
const DRAIN_MS = 1500;
const DRAIN_POLL_MS = 10;

export class DataChannel {
  readonly #association: Association;
  readonly #carrier: Carrier;
  readonly #start: () => Promise<void>;
  #channel: RTCDataChannel | undefined;
  #started = false;
  #opened = 0;
  /** Messages from before the channel opened. The media loop bounds them. */
  #early: (string | Uint8Array)[] | undefined = [];
  #unreportedBytes = 0;

  /** With a `label` we open the channel. Without one, and without an id in the terms, the peer does. */
  constructor(
    { role, seed }: Terms,
    { port, init, channelId }: DataTerms,
    label: string | undefined,
    carrier: Carrier,
  ) {
    const association = (this.#association = new Association(role, carrier.send));
    const { transport } = association;
    this.#carrier = carrier;
    this.#start = () => (init ? association.establish(port, initOf(seed), init) : association.initiate(port));
    transport.setRemoteMaxMessageSize(0);
    transport.onDataChannel.subscribe((channel) => this.#adopt(channel));
    if (channelId === undefined && label === undefined) return;
    const parameters = new RTCDataChannelParameters({ label, id: channelId, negotiated: channelId !== undefined });
    this.#adopt(new RTCDataChannel(transport, parameters));
  }

  /** Idempotent. */
  start(): void {
    if (!this.#started) this.#start().catch(this.#carrier.fail);
    this.#started = true;
  }

  receive(packet: Buffer): void {
    this.#association.receive(packet).catch(this.#carrier.fail);
  }

  send(data: string | Uint8Array): void {
    if (this.#early) return void this.#early.push(data);
    this.#unreportedBytes += Buffer.byteLength(data);
    if (this.#channel!.readyState === "open") this.#channel!.send(typeof data === "string" ? data : asBuffer(data));
    if (this.#channel!.bufferedAmount === 0) this.#reportBacklog();
  }

  async drained(): Promise<void> {
    for (let waitedMs = 0; waitedMs < DRAIN_MS && this.#association.isSending; waitedMs += DRAIN_POLL_MS)
      await sleep(DRAIN_POLL_MS);
  }

  stop(): void {
    this.#association.stop();
  }

  #adopt(channel: RTCDataChannel): void {
    if (++this.#opened > MAX_CHANNELS) return this.#carrier.fail(`The peer opened over ${MAX_CHANNELS} data channels`);
    channel.onMessage.subscribe((data) => this.#carrier.notify({ type: "message", data: portable(data) }));
    if (this.#channel) return;
    this.#channel = channel;
    channel.bufferedAmountLow.subscribe(() => this.#reportBacklog());
    channel.stateChanged.subscribe((state) => {
      if (state === "closed") this.#carrier.notify({ type: "channel", open: false });
      if (state !== "open") return;
      const early = this.#early!;
      this.#early = undefined;
      this.#carrier.notify({ type: "channel", open: true });
      for (const data of early) this.send(data);
    });
  }

  #reportBacklog(): void {
    this.#carrier.notify({ type: "backlog", leftBytes: this.#unreportedBytes });
    this.#unreportedBytes = 0;
  }
}
