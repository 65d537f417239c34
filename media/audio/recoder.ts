// Converts a stream whose format, or whose listener's, may change on the way.
import { createConverter, type Converter } from "./convert.ts";
import { sameFormat, type AudioFormat } from "./format.ts";

export class Recoder {
  #current: { from: AudioFormat; to: AudioFormat; converter: Converter } | undefined;

  convert(bytes: Uint8Array, from: AudioFormat, to: AudioFormat): Uint8Array {
    if (sameFormat(from, to)) return bytes;
    if (!this.#current || !sameFormat(this.#current.from, from) || !sameFormat(this.#current.to, to)) {
      this.close();
      this.#current = { from, to, converter: createConverter(from, to) };
    }
    return this.#current.converter.convert(bytes);
  }

  close(): void {
    this.#current?.converter.close();
    this.#current = undefined;
  }
}
