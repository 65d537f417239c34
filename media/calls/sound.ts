// A call's RTP as sound: frames heard from packets, and packets spoken from audio in any format.
import { FRAME_MS, PCM_24K, PCMA, PCMU, type AudioFormat } from "../audio/format.ts";
import { Recoder } from "../audio/recoder.ts";
import type { Clock, Timer } from "../clock.ts";
import { AudioReceiver, type FrameOrigin } from "../rtp/audio-receiver.ts";
import { AudioSender } from "../rtp/audio-sender.ts";
import type { Codec } from "../rtp/codec-names.ts";
import type { RtpAudio } from "../rtp/packet.ts";

/** What most backends take, so that most calls are never resampled. */
const FORMAT_OF: Record<Codec, AudioFormat> = { opus: PCM_24K, pcmu: PCMU, pcma: PCMA };

/** The packet that a frame came from. A frame that is passed on as it was heard goes out as that packet again. */
const SOURCES = new WeakMap<Uint8Array, { codec: Codec; payload: Uint8Array }>();

export type Hear = (frame: Uint8Array, format: AudioFormat, origin: FrameOrigin) => void;

/** Frames keep coming through loss and suppressed silence, from the first packet on. */
export class Hearing {
  readonly #receiver: AudioReceiver;
  readonly #timer: Timer;

  constructor(codec: Codec, clock: Clock, hear: Hear, keepsPackets = false) {
    const format = FORMAT_OF[codec];
    this.#receiver = new AudioReceiver({
      codec,
      format,
      onFrame(frame, origin, payload) {
        if (payload && keepsPackets) SOURCES.set(frame, { codec, payload });
        hear(frame, format, origin);
      },
    });
    // On a grid, so that all of a process's calls share one wake-up.
    const firstMs = Math.ceil(clock.now() / FRAME_MS) * FRAME_MS;
    this.#timer = clock.every(FRAME_MS, () => this.#receiver.tick(clock.now()), firstMs);
  }

  push(packet: RtpAudio, nowMs: number): void {
    this.#receiver.push(packet, nowMs);
  }

  close(): void {
    this.#timer.cancel();
    this.#receiver.close();
  }
}

export class Voice extends AudioSender {
  readonly #codec: Codec;
  readonly #recoder = new Recoder();

  constructor(codec: Codec, clock: Clock, send: (packet: RtpAudio) => void) {
    super({ codec, format: FORMAT_OF[codec], clock, send });
    this.#codec = codec;
  }

  /** False if too much is waiting already. */
  say(audio: Uint8Array, format: AudioFormat): boolean {
    const source = SOURCES.get(audio);
    const payload = source?.codec === this.#codec ? source.payload : undefined;
    return this.write(this.#recoder.convert(audio, format, FORMAT_OF[this.#codec]), payload);
  }

  override close(): void {
    super.close();
    this.#recoder.close();
  }
}
