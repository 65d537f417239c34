// Turns an RTP stream into unbroken 20 ms frames: reordered, decoded, with loss and suppressed silence filled in.
import { bytesPerMs, FRAME_MS, silence, type AudioFormat } from "../audio/format.ts";
import { decodeG711 } from "../audio/g711.ts";
import { TICKS_PER_MS, type Codec } from "./codec-names.ts";
import { createDecoder, type PayloadDecoder } from "./codec.ts";
import type { RtpAudio } from "./packet.ts";
import { Reorderer } from "./reorder.ts";

export type FrameOrigin = "received" | "concealed" | "silence";

export interface AudioReceiverOptions {
  codec: Codec;
  format: AudioFormat;
  /** Gets each frame, and may keep it but not change it. `payload` is present if the frame is exactly one packet. */
  onFrame(frame: Uint8Array, origin: FrameOrigin, payload?: Uint8Array): void;
}

/** Silence is filled in once the next packet is this late. */
const STALL_MS = 100;
/** The most that one jump in timestamps fills in, beyond the silence that time has already filled. */
const MAX_GAP_MS = 500;
/** About -42 dBFS. */
const QUIET_PEAK = 256;

function isQuiet(audio: Uint8Array, { encoding }: AudioFormat): boolean {
  const samples = encoding === "pcm16" ? new Int16Array(Uint8Array.from(audio).buffer) : decodeG711(audio, encoding);
  return samples.every((sample) => Math.abs(sample) < QUIET_PEAK);
}

export class AudioReceiver {
  readonly #options: AudioReceiverOptions;
  readonly #decoder: PayloadDecoder;
  readonly #reorderer = new Reorderer((packet, afterLoss) => this.#play(packet, afterLoss));
  readonly #silentFrame: Buffer;
  #partFrame: Uint8Array | undefined;
  #nowMs = 0;
  /** The timestamp that the next packet should have, and when it should come. */
  #nextTimestamp: number | undefined;
  #dueMs = Infinity;
  /** Silence filled in since the last packet. */
  #filledMs = 0;
  /** Silence filled in for packets that then came after all. Quiet packets are skipped until it is made up. */
  #surplusMs = 0;
  #closed = false;

  constructor(options: AudioReceiverOptions) {
    this.#options = options;
    this.#decoder = createDecoder(options.codec, options.format);
    this.#silentFrame = silence(options.format, FRAME_MS);
  }

  push(packet: RtpAudio, nowMs: number): void {
    this.#nowMs = nowMs;
    this.#reorderer.push(packet, nowMs);
  }

  /** Call about every 20 ms, so that frames keep coming while the sender is silent. */
  tick(nowMs: number): void {
    this.#nowMs = nowMs;
    this.#reorderer.tick(nowMs);
    for (; nowMs - this.#dueMs >= STALL_MS; this.#dueMs += FRAME_MS) {
      this.#filledMs += FRAME_MS;
      this.#emit(this.#silentFrame, "silence");
    }
  }

  /** Frees the decoder. Idempotent. */
  close(): void {
    this.#closed = true;
    this.#decoder.close();
  }

  #play(packet: RtpAudio, afterLoss: boolean): void {
    if (this.#closed || packet.payload.length === 0) return;
    const { codec, format } = this.#options;
    const gapTicks = (packet.timestamp - (this.#nextTimestamp ?? packet.timestamp)) | 0;
    const unfilledMs = Math.max(0, Math.round(gapTicks / TICKS_PER_MS[codec])) - this.#filledMs - this.#surplusMs;
    this.#surplusMs = Math.max(0, -unfilledMs);
    if (unfilledMs > 0) this.#fill(Math.min(unfilledMs, MAX_GAP_MS), afterLoss && this.#filledMs === 0);
    this.#filledMs = 0;
    if (this.#closed) return;

    const decoded = this.#decoder.decode(packet.payload);
    const audio = decoded ?? this.#decoder.conceal();
    const lengthMs = audio.length / bytesPerMs(format);
    this.#nextTimestamp = packet.timestamp + lengthMs * TICKS_PER_MS[codec];
    this.#dueMs = this.#nowMs + lengthMs;
    if (this.#surplusMs >= lengthMs && isQuiet(audio, format)) this.#surplusMs -= lengthMs;
    else this.#emit(audio, decoded ? "received" : "concealed", decoded && packet.payload);
  }

  #fill(lengthMs: number, conceal: boolean): void {
    for (let bytes = Math.round(lengthMs) * bytesPerMs(this.#options.format); bytes > 0 && !this.#closed;) {
      const audio = (conceal ? this.#decoder.conceal() : this.#silentFrame).subarray(0, bytes);
      bytes -= audio.length;
      this.#emit(audio, conceal ? "concealed" : "silence");
    }
  }

  #emit(audio: Uint8Array, origin: FrameOrigin, payload?: Uint8Array): void {
    const frameBytes = this.#silentFrame.length;
    if (!this.#partFrame && audio.length === frameBytes) return this.#options.onFrame(audio, origin, payload);
    const bytes = this.#partFrame ? Buffer.concat([this.#partFrame, audio]) : audio;
    let offset = 0;
    for (; offset + frameBytes <= bytes.length && !this.#closed; offset += frameBytes) {
      this.#options.onFrame(bytes.subarray(offset, offset + frameBytes), origin);
    }
    this.#partFrame = offset < bytes.length ? bytes.subarray(offset) : undefined;
  }
}
