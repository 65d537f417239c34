// The client's end of one connection, above the socket: neutral events in and out, whatever the dialect. It does what
// a dialect asks of every client, such as answering marks.
import type { Converter } from "../audio/convert.ts";
import type { AudioFormat } from "../audio/format.ts";
import type { Clock } from "../clock.ts";
import type { Message } from "../websocket/assembler.ts";
import { audioIn, binaryControl, impliedEcho } from "./common.ts";
import type { ClientEvent, Dialect, Encoder, ServerEvent } from "./dialect.ts";
import { Playback } from "./playback.ts";
import { readTimingEvent, type TimingEvent } from "./timing-event.ts";

export interface ClientPort {
  send(payload: Buffer, binary: boolean): void;
  /** `bytes` is reused once this returns. */
  audio(bytes: Uint8Array, format: AudioFormat, atMs: number): void;
  /** Every event but audio. Where a backend does not answer settings, the answer is made up, within `send`. */
  event(event: ServerEvent, atMs: number): void;
  timing?(event: TimingEvent): void;
}

export class DialectClient {
  /** For writing audio, which travels in binary frames if the dialect is `binary`. */
  readonly encoder: Encoder<ClientEvent>;
  readonly #dialect: Dialect;
  readonly #clock: Clock;
  readonly #port: ClientPort;
  readonly #playback: Playback;
  readonly #decompressor: Converter | undefined;
  #outputFormat: AudioFormat;
  #closed = false;

  constructor(dialect: Dialect, clock: Clock, port: ClientPort) {
    this.#dialect = dialect;
    this.#clock = clock;
    this.#port = port;
    this.encoder = dialect.clientEncoder();
    this.#playback = new Playback(clock, (name) => this.send({ kind: "played", name }));
    this.#decompressor = dialect.decompressor?.("out");
    this.#outputFormat = dialect.outputFormat;
  }

  /** False if the dialect has no message for the event. */
  send(event: ClientEvent): boolean {
    const dialect = this.#dialect;
    const messages = this.encoder.encode(event);
    for (const message of messages) this.#port.send(dialect.serialize(message), binaryControl(dialect));
    const echo = event.kind === "start" && impliedEcho(dialect, "ready");
    if (echo) this.#handle(echo, this.#clock.now());
    return messages.length > 0;
  }

  /** False if it is no message of the dialect. */
  receive(received: Message, atMs: number): boolean {
    const dialect = this.#dialect;
    const audio = audioIn(dialect, "out", received);
    if (audio) {
      this.#hear(audio, this.#outputFormat, atMs);
      return true;
    }
    const payload = received.buffer.subarray(received.start, received.end);
    const timing = readTimingEvent(payload);
    if (timing) this.#port.timing?.(timing);
    const message = timing ? undefined : dialect.parse(payload);
    for (const event of message ? dialect.decodeServer(message) : []) this.#handle(event, atMs);
    return (timing ?? message) !== undefined;
  }

  /** The port hears nothing more. Idempotent. */
  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#playback.close();
    this.encoder.close?.();
    this.#decompressor?.close();
  }

  #handle(event: ServerEvent, atMs: number): void {
    if (this.#closed) return;
    if (event.kind === "audio") return this.#hear(event.audio, event.format ?? this.#outputFormat, atMs);
    if (event.kind === "ready" || event.kind === "updated") this.#outputFormat = event.outputFormat;
    this.#playback.event(event, atMs);
    this.#port.event(event, atMs);
  }

  #hear(received: Uint8Array, format: AudioFormat, atMs: number): void {
    if (this.#closed) return;
    const bytes = this.#decompressor?.convert(received) ?? received;
    this.#playback.audio(bytes, format, atMs);
    this.#port.audio(bytes, format, atMs);
  }
}
