// The audio codecs that RTP carries here, and conversion between their payloads and any audio format.
import { createConverter } from "../audio/convert.ts";
import { FRAME_MS, PCM_24K, PCMA, PCMU, silence, type AudioFormat } from "../audio/format.ts";
import { OPUS_RATES, OpusDecoder, OpusEncoder } from "../audio/opus.ts";
import type { Codec } from "./codec-names.ts";

const G711 = { pcmu: PCMU, pcma: PCMA };

export interface PayloadDecoder {
  /** Nothing if the payload is damaged. */
  decode(payload: Uint8Array): Uint8Array | undefined;
  /** Some audio in place of a lost packet: Opus guesses, G.711 is silent. */
  conceal(): Uint8Array;
  close(): void;
}

export interface PayloadEncoder {
  /** Takes exactly 20 ms. */
  encode(frame: Uint8Array): Uint8Array;
  close(): void;
}

function opusFormat({ rate }: AudioFormat): AudioFormat {
  return OPUS_RATES.includes(rate) ? { encoding: "pcm16", rate } : PCM_24K;
}

export function createDecoder(codec: Codec, format: AudioFormat): PayloadDecoder {
  if (codec !== "opus") {
    const { convert, close } = createConverter(G711[codec], format);
    return { decode: convert, conceal: () => convert(silence(G711[codec], FRAME_MS)), close };
  }
  const opus = new OpusDecoder(opusFormat(format).rate);
  const converter = createConverter(opusFormat(format), format);
  return {
    decode(payload) {
      const pcm = opus.decode(payload);
      return pcm && converter.convert(pcm);
    },
    conceal: () => converter.convert(opus.conceal()),
    close() {
      opus.close();
      converter.close();
    },
  };
}

export function createEncoder(codec: Codec, format: AudioFormat): PayloadEncoder {
  if (codec !== "opus") {
    const { convert, close } = createConverter(format, G711[codec]);
    return { encode: convert, close };
  }
  const opus = new OpusEncoder(opusFormat(format).rate);
  const converter = createConverter(format, opusFormat(format));
  return {
    encode: (frame) => opus.encode(converter.convert(frame)),
    close() {
      opus.close();
      converter.close();
    },
  };
}
