// Converts audio between any two formats, as a stream or all at once. Importing this module loads the resampler.
import loadSpeex from "@echogarden/speex-resampler-wasm/simd";
import { sameFormat, type AudioFormat } from "./format.ts";
import { decodeG711, encodeG711 } from "./g711.ts";

export interface Converter {
  /** Takes a chunk of any size, even half a sample. The result is the chunk itself when the formats are the same. */
  convert(bytes: Uint8Array): Uint8Array;
  /** Frees the resampler, which the garbage collector cannot. Idempotent. */
  close(): void;
}

/** Speex's setting for voice calls. It delays the sound by 24 samples of the lower rate: 3 ms at 8 kHz. */
const QUALITY = 3;
const BLOCK_SAMPLES = 4096;

// Every call is synchronous, so all resamplers share one block in each direction, and the two lengths.
const speex = await loadSpeex();
const inputBlock = speex._malloc(2 * BLOCK_SAMPLES);
const outputBlock = speex._malloc(2 * BLOCK_SAMPLES);
const inputLength = speex._malloc(4);
const outputLength = speex._malloc(4);

function openResampler(fromRate: number, toRate: number): number {
  const state = speex._speex_resampler_init(1, fromRate, toRate, QUALITY, 0);
  if (!state) throw new RangeError(`Cannot resample from ${fromRate} Hz to ${toRate} Hz`);
  return state;
}

function resample(state: number, samples: Int16Array, ratio: number): Int16Array {
  const output = new Int16Array(Math.ceil((samples.length + 1) * ratio) + 1);
  let produced = 0;
  for (let consumed = 0; consumed < samples.length; consumed += speex.HEAPU32[inputLength / 4]!) {
    const block = samples.subarray(consumed, consumed + BLOCK_SAMPLES);
    speex.HEAP16.set(block, inputBlock / 2);
    speex.HEAPU32[inputLength / 4] = block.length;
    speex.HEAPU32[outputLength / 4] = BLOCK_SAMPLES;
    speex._speex_resampler_process_int(state, 0, inputBlock, inputLength, outputBlock, outputLength);
    const count = speex.HEAPU32[outputLength / 4]!;
    output.set(speex.HEAP16.subarray(outputBlock / 2, outputBlock / 2 + count), produced);
    produced += count;
  }
  return output.subarray(0, produced);
}

function decode(bytes: Uint8Array, { encoding }: AudioFormat): Int16Array {
  if (encoding !== "pcm16") return decodeG711(bytes, encoding);
  const aligned = bytes.byteOffset % 2 === 0 ? bytes : new Uint8Array(bytes);
  return new Int16Array(aligned.buffer, aligned.byteOffset, aligned.length >> 1);
}

function encode(samples: Int16Array, { encoding }: AudioFormat): Uint8Array {
  if (encoding !== "pcm16") return encodeG711(samples, encoding);
  return new Uint8Array(samples.buffer, samples.byteOffset, samples.byteLength);
}

/** The output is as long as the input so far, to within a sample: 20 ms in gives 20 ms out. */
export function createConverter(from: AudioFormat, to: AudioFormat): Converter {
  if (sameFormat(from, to)) return { convert: (bytes) => bytes, close() {} };
  const state = from.rate === to.rate ? undefined : openResampler(from.rate, to.rate);
  let halfSample: number | undefined;
  let closed = false;
  return {
    convert(bytes) {
      if (closed) throw new Error("The converter is closed");
      if (halfSample !== undefined) bytes = Buffer.concat([Uint8Array.of(halfSample), bytes]);
      halfSample = from.encoding === "pcm16" && bytes.length % 2 === 1 ? bytes.at(-1) : undefined;
      const samples = decode(bytes, from);
      return encode(state === undefined ? samples : resample(state, samples, to.rate / from.rate), to);
    },
    close() {
      if (!closed && state !== undefined) speex._speex_resampler_destroy(state);
      closed = true;
    },
  };
}

/** Converts a whole clip. Unlike a stream, it is not delayed, and its end is kept. */
export function convert(bytes: Uint8Array, from: AudioFormat, to: AudioFormat): Uint8Array {
  if (sameFormat(from, to)) return bytes;
  const samples = decode(bytes, from);
  if (from.rate === to.rate) return encode(samples, to);
  const state = openResampler(from.rate, to.rate);
  speex._speex_resampler_skip_zeros(state);
  const padded = new Int16Array(samples.length + speex._speex_resampler_get_input_latency(state));
  padded.set(samples);
  const resampled = resample(state, padded, to.rate / from.rate);
  speex._speex_resampler_destroy(state);
  return encode(resampled, to);
}
