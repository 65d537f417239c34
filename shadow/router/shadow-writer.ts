// Writes the caller's audio, and the guard's messages, to a shadow in its own dialect and audio format.
import { createConverter, type Converter } from "../../media/audio/convert.ts";
import { sameFormat, type AudioFormat } from "../../media/audio/format.ts";
import type { ClientEvent, Dialect, Encoder } from "../../media/dialects/dialect.ts";
import { MAX_HEADER_BYTES } from "../../media/websocket/frames.ts";
import type { ShadowLink } from "./shadow-link.ts";

export class ShadowWriter {
  readonly #dialect: Dialect;
  readonly #encoder: Encoder<ClientEvent>;
  readonly #link: ShadowLink;
  #conversion: { from: AudioFormat; to: AudioFormat; converter: Converter } | undefined;

  constructor(dialect: Dialect, link: ShadowLink) {
    this.#dialect = dialect;
    this.#encoder = dialect.clientEncoder();
    this.#link = link;
  }

  /** Whether a session of this dialect ends with messages of its own, before the socket closes. */
  get saysGoodbye(): boolean {
    return this.#encoder.encode({ kind: "close" }).length > 0;
  }

  message(payload: Buffer): void {
    const space = this.#link.space(payload.length);
    this.#link.send(space, MAX_HEADER_BYTES + payload.copy(space.buffer, MAX_HEADER_BYTES), this.#dialect.binary);
  }

  audio(bytes: Uint8Array, from: AudioFormat, to: AudioFormat): void {
    const converted = sameFormat(from, to) ? bytes : this.#converter(from, to).convert(bytes);
    if (converted.length === 0) return;
    const audio = Buffer.isBuffer(converted) ? converted : Buffer.from(converted);
    const space = this.#link.space(this.#encoder.audioMessageBytes(audio.length));
    this.#link.send(space, this.#encoder.writeAudio(audio, space.buffer, MAX_HEADER_BYTES), this.#dialect.binary);
  }

  close(): void {
    this.#conversion?.converter.close();
    this.#conversion = undefined;
  }

  #converter(from: AudioFormat, to: AudioFormat): Converter {
    const current = this.#conversion;
    if (current && sameFormat(current.from, from) && sameFormat(current.to, to)) return current.converter;
    this.close();
    this.#conversion = { from, to, converter: createConverter(from, to) };
    return this.#conversion.converter;
  }
}
