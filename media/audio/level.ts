// Cuts a stream of audio into frames and estimates the level of each from a fixed subset of its samples.
// The result does not depend on how the stream was split into chunks.
import { seeded } from "../random.ts";
import { type AudioFormat, FRAME_MS, sameFormat } from "./format.ts";
import { G711_SAMPLES } from "./g711.ts";

/** Samples read per frame. With this many, the level of white noise is off by 0.7 dB (one standard deviation). */
const POINTS = 80;
const FULL_SCALE_POWER = 32_768 ** 2;
const DB_PER_NEPER = 10 / Math.LN10;
/** Keeps the level of digital silence finite, at about -110 dB. */
const LEAST_POWER = 0.01;
/** A sine's peak power is twice its mean; that of noise, over this many points, is rarely under four times. */
const TONE_CREST = 3;

/** Where each point lies in a frame, in 65,536ths. Evenly spaced points would be deaf to some tones. */
const jitter = seeded(1);
const PLACES = Uint16Array.from({ length: POINTS }, (_, point) => ((point + jitter()) / POINTS) * 65_536);

/** The points of the frame just read. All streams share it, so it stays in the processor's cache. */
const points = new Int16Array(POINTS);
const NO_BYTES = new Uint8Array(0);

/** Call `feed` with a chunk, then `next` until it returns false. The rest describes the frame that `next` has just read. */
export class FrameLevels {
  /** Power about the frame's mean, in dB relative to full scale. */
  levelDb = -Infinity;

  #bytes: Uint8Array = NO_BYTES;
  #offset = 0;
  #format: AudioFormat | undefined;
  #table: Int16Array | undefined;
  #frameBytes = 0;
  #sum = 0;
  /** A frame that began in an earlier chunk. Streams of whole frames never need one. */
  #partial: Uint8Array | undefined;
  #partialBytes = 0;

  /** How much audio waits for the rest of its frame. */
  get partialMs(): number {
    return this.#partialBytes === 0 ? 0 : (this.#partialBytes / this.#frameBytes) * FRAME_MS;
  }

  feed(bytes: Uint8Array, format: AudioFormat): void {
    if (format !== this.#format) this.#adopt(format);
    this.#bytes = bytes;
    this.#offset = 0;
  }

  next(): boolean {
    const bytes = this.#bytes;
    const offset = this.#offset;
    const wanted = this.#frameBytes - this.#partialBytes;
    const taken = Math.min(wanted, bytes.length - offset);
    if (taken === 0) {
      this.#bytes = NO_BYTES;
      this.#offset = 0;
      return false;
    }
    this.#offset += taken;
    if (taken === this.#frameBytes) {
      this.levelDb = this.#measure(bytes, offset, taken);
      return true;
    }
    this.#partial ??= new Uint8Array(this.#frameBytes);
    this.#partial.set(bytes.subarray(offset, offset + taken), this.#partialBytes);
    if (taken < wanted) {
      this.#partialBytes += taken;
      return this.next();
    }
    this.#partialBytes = 0;
    this.levelDb = this.#measure(this.#partial, 0, this.#frameBytes);
    return true;
  }

  /** Starts a new frame with the next sample. Half a sample is kept, or all that follow would be noise. */
  realign(): void {
    this.#partialBytes = this.#table ? 0 : this.#partialBytes % 2;
  }

  /** The level of the audio that waits for the rest of its frame. */
  protected partialLevelDb(): number {
    return this.#partialBytes < 2 ? -Infinity : this.#measure(this.#partial!, 0, this.#partialBytes);
  }

  /** How far into the frame the sound first exceeds a level; 0 if no single point does. */
  protected riseMs(aboveDb: number): number {
    const limit = Math.sqrt(FULL_SCALE_POWER * Math.exp(aboveDb / DB_PER_NEPER));
    // The frame's mean includes the sound itself, so the first point is the better guess at the resting value.
    const point = points.findIndex((sample) => Math.abs(sample - points[0]!) > 2 * limit);
    return point <= 1 ? 0 : (point / POINTS) * FRAME_MS;
  }

  protected isTone(): boolean {
    const mean = this.#sum / POINTS;
    let peak = 0;
    for (const sample of points) peak = Math.max(peak, Math.abs(sample - mean));
    return peak ** 2 < TONE_CREST * FULL_SCALE_POWER * Math.exp(this.levelDb / DB_PER_NEPER);
  }

  #adopt(format: AudioFormat): void {
    if (!this.#format || !sameFormat(format, this.#format)) {
      this.#table = format.encoding === "pcm16" ? undefined : G711_SAMPLES[format.encoding];
      this.#frameBytes = Math.ceil((format.rate * FRAME_MS) / 1000) * (this.#table ? 1 : 2);
      this.#partial = undefined;
      this.#partialBytes = 0;
    }
    this.#format = format;
  }

  #measure(bytes: Uint8Array, start: number, length: number): number {
    const table = this.#table;
    const samples = table ? length : length >> 1;
    let sum = 0;
    let squares = 0;
    for (let point = 0; point < POINTS; point++) {
      const index = Math.imul(PLACES[point]!, samples) >>> 16;
      const sample = table
        ? table[bytes[start + index]!]!
        : ((bytes[start + 2 * index + 1]! << 24) >> 16) | bytes[start + 2 * index]!;
      points[point] = sample;
      sum += sample;
      squares += sample * sample;
    }
    this.#sum = sum;
    const power = squares / POINTS - (sum / POINTS) ** 2;
    return DB_PER_NEPER * Math.log((power + LEAST_POWER) / FULL_SCALE_POWER);
  }
}
