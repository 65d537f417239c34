// Turns audio that comes at any pace into RTP packets of 20 ms, sent in real time.
import { bytesPerMs, FRAME_MS, silence, type AudioFormat } from "../audio/format.ts";
import type { Clock, Timer } from "../clock.ts";
import { TICKS_PER_MS, type Codec } from "./codec-names.ts";
import { createEncoder, type PayloadEncoder } from "./codec.ts";
import type { RtpAudio } from "./packet.ts";

export interface AudioSenderOptions {
  codec: Codec;
  format: AudioFormat;
  clock: Clock;
  send(packet: RtpAudio): void;
}

const MAX_QUEUED_MS = 120_000;
/** Audio that is later than this starts a new talk spurt, and part of a frame is padded after waiting this long. */
const PAUSE_MS = 60;
/** A frame may leave this early, so that a source that keeps time itself is not held for a timer. */
const LEAD_MS = 10;
/** How far each frame may move the schedule toward the source's own clock: 500 ppm. */
const SLEW_MS = 0.01;

export class AudioSender {
  readonly #options: AudioSenderOptions;
  readonly #encoder: PayloadEncoder;
  readonly #frameBytes: number;
  #queue: Buffer[] = [];
  readonly #payloads = new WeakMap<Buffer, Uint8Array>();
  #queuedBytes = 0;
  #timer: Timer | undefined;
  #dueMs: number | undefined;
  #sequence = 0;
  #timestamp = 0;
  #marker = true;
  #closed = false;

  constructor(options: AudioSenderOptions) {
    this.#options = options;
    this.#encoder = createEncoder(options.codec, options.format);
    this.#frameBytes = FRAME_MS * bytesPerMs(options.format);
  }

  get queuedMs(): number {
    return this.#queuedBytes / bytesPerMs(this.#options.format);
  }

  /**
   * Copies the audio. False, and nothing is queued, if more than two minutes would then be waiting.
   * `payload` is the same 20 ms in this codec already, and is sent in their place.
   */
  write(audio: Uint8Array, payload?: Uint8Array): boolean {
    if (this.#closed || this.queuedMs + audio.length / bytesPerMs(this.#options.format) > MAX_QUEUED_MS) return false;
    if (audio.length === 0) return true;
    if (this.#queuedBytes === 0) this.#resume();
    this.#queue.push(Buffer.from(audio));
    if (payload) this.#payloads.set(this.#queue.at(-1)!, payload);
    this.#queuedBytes += audio.length;
    this.#pump();
    return true;
  }

  /** Drops what has not been sent, as when the listener interrupts. */
  clear(): void {
    this.#timer?.cancel();
    this.#queue = [];
    this.#queuedBytes = 0;
  }

  /** Idempotent. */
  close(): void {
    this.#closed = true;
    this.clear();
    this.#encoder.close();
  }

  /** Timestamps run on through a pause, which a receiver takes for suppressed silence. */
  #resume(): void {
    const nowMs = this.#options.clock.now();
    this.#dueMs ??= nowMs;
    if (nowMs > this.#dueMs) this.#dueMs += SLEW_MS;
    if (nowMs - this.#dueMs <= PAUSE_MS) return;
    this.#advance(Math.floor((nowMs - this.#dueMs) / FRAME_MS));
    this.#marker = true;
  }

  #advance(frames: number): void {
    this.#dueMs! += frames * FRAME_MS;
    this.#timestamp = (this.#timestamp + frames * FRAME_MS * TICKS_PER_MS[this.#options.codec]) >>> 0;
  }

  readonly #pump = (): void => {
    const { clock } = this.#options;
    this.#timer?.cancel();
    this.#timer = undefined;
    while (this.#queuedBytes > 0) {
      const sendMs = this.#dueMs! + (this.#queuedBytes < this.#frameBytes ? PAUSE_MS : -LEAD_MS);
      if (clock.now() < sendMs) {
        this.#timer = clock.at(sendMs, () => {
          this.#dueMs! -= SLEW_MS;
          this.#pump();
        });
        return;
      }
      const [given, frame] = [this.#payloads.get(this.#queue[0]!), this.#takeFrame()];
      const payload = given ?? this.#encoder.encode(frame);
      const packet = { sequence: this.#sequence, timestamp: this.#timestamp, marker: this.#marker, payload };
      this.#sequence = (this.#sequence + 1) & 0xffff;
      this.#marker = false;
      this.#advance(1);
      this.#options.send(packet);
    }
  };

  #takeFrame(): Buffer {
    const frame = silence(this.#options.format, FRAME_MS);
    for (let filled = 0; filled < frame.length && this.#queue[0];) {
      const copied = this.#queue[0].copy(frame, filled);
      filled += copied;
      this.#queuedBytes -= copied;
      if (copied === this.#queue[0].length) this.#queue.shift();
      else this.#queue[0] = this.#queue[0].subarray(copied);
    }
    return frame;
  }
}
