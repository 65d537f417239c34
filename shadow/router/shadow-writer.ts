// Writes the caller's audio, and the guard's messages, to a shadow in its own dialect and audio format.
import { bytesPerMs, FRAME_MS, type AudioFormat } from "../../media/audio/format.ts";
import { Recoder } from "../../media/audio/recoder.ts";
import { binaryControl } from "../../media/dialects/common.ts";
import type { ClientEvent, Dialect, Encoder } from "../../media/dialects/dialect.ts";
import { MAX_HEADER_BYTES } from "../../media/websocket/frames.ts";
import type { ShadowLink } from "./shadow-link.ts";

export class ShadowWriter {
  readonly #dialect: Dialect;
  readonly #encoder: Encoder<ClientEvent>;
  readonly #link: ShadowLink;
  readonly #recoder = new Recoder();
  /** Audio short of a whole frame, for a dialect that takes nothing else. */
  #remainder = Buffer.alloc(0);

  constructor(dialect: Dialect, encoder: Encoder<ClientEvent>, link: ShadowLink) {
    this.#dialect = dialect;
    this.#encoder = encoder;
    this.#link = link;
  }

  message(payload: Buffer): void {
    const space = this.#link.space(payload.length);
    this.#link.send(
      space,
      MAX_HEADER_BYTES + payload.copy(space.buffer, MAX_HEADER_BYTES),
      binaryControl(this.#dialect),
    );
  }

  audio(bytes: Uint8Array, from: AudioFormat, to: AudioFormat): void {
    const converted = this.#recoder.convert(bytes, from, to);
    if (converted.length === 0) return;
    const audio = Buffer.isBuffer(converted) ? converted : Buffer.from(converted);
    const frameBytes = FRAME_MS * bytesPerMs(to);
    if (!this.#dialect.framed || (audio.length === frameBytes && this.#remainder.length === 0))
      return this.#write(audio, to);
    const joined = Buffer.concat([this.#remainder, audio]);
    const wholeBytes = joined.length - (joined.length % frameBytes);
    this.#remainder = joined.subarray(wholeBytes);
    for (let at = 0; at < wholeBytes; at += frameBytes) this.#write(joined.subarray(at, at + frameBytes), to);
  }

  close(): void {
    this.#recoder.close();
    this.#encoder.close?.();
  }

  #write(audio: Buffer, format: AudioFormat): void {
    const encoder = this.#encoder;
    const space = this.#link.space(encoder.audioMessageBytes(audio.length, format));
    this.#link.send(space, encoder.writeAudio(audio, space.buffer, MAX_HEADER_BYTES, format), this.#dialect.binary);
  }
}
