// One forked RTP stream, as 20 ms frames with the times at which they passed the fork.
import { FRAME_MS, PCM_24K, PCMA, PCMU, type AudioFormat } from "../../media/audio/format.ts";
import { AudioReceiver, type FrameOrigin } from "../../media/rtp/audio-receiver.ts";
import { PAYLOAD_TYPES, TICKS_PER_MS, type Codec } from "../../media/rtp/codec-names.ts";
import { isRtcp, readRtp } from "../../media/rtp/packet.ts";
import { RtpSession } from "../../media/rtp/session.ts";

export interface StreamCounts {
  /** Packets of audio. */
  packets: number;
  lost: number;
  /** Packets of other payload types, such as DTMF and comfort noise. */
  notAudio: number;
  /** Datagrams that are neither RTP nor RTCP. */
  malformed: number;
}

export type FrameHandler = (frame: Uint8Array, format: AudioFormat, atMs: number, origin: FrameOrigin) => void;

const FORMATS: Record<Codec, AudioFormat> = { opus: PCM_24K, pcmu: PCMU, pcma: PCMA };
const NO_AUDIO = new Uint8Array();

export class RtpStream {
  readonly #codecs: Map<number, Codec>;
  readonly #onFrame: FrameHandler;
  readonly #counts = { packets: 0, lost: 0, notAudio: 0, malformed: 0 };
  #current: { codec: Codec; session: RtpSession; receiver: AudioReceiver } | undefined;
  /** The frames that one packet or tick has let out. */
  readonly #frames: { frame: Uint8Array; origin: FrameOrigin }[] = [];
  #lastFrameMs = -Infinity;
  #packetMs = -Infinity;

  constructor(opusPayloadType: number | undefined, onFrame: FrameHandler) {
    this.#codecs = new Map([
      [PAYLOAD_TYPES.pcmu, "pcmu"],
      [PAYLOAD_TYPES.pcma, "pcma"],
    ]);
    if (opusPayloadType !== undefined) this.#codecs.set(opusPayloadType, "opus");
    this.#onFrame = onFrame;
  }

  get counts(): StreamCounts {
    return { ...this.#counts, lost: this.#counts.lost + (this.#current?.session.statistics().packetsLost ?? 0) };
  }

  /** `datagram` is kept, so it must not be reused. */
  push(datagram: Buffer, nowMs: number): void {
    if (isRtcp(datagram)) return;
    const packet = readRtp(datagram);
    if (!packet) return void this.#counts.malformed++;
    const codec = packet.payload.length > 0 ? this.#codecs.get(packet.payloadType) : undefined;
    if (codec) {
      this.#counts.packets++;
      if (codec !== this.#current?.codec) this.#switchTo(codec);
    } else {
      this.#counts.notAudio++;
      // It still takes its place in the sequence, where its absence would read as loss.
      packet.payload = NO_AUDIO;
    }
    this.#current?.session.received(packet, nowMs);
    this.#current?.receiver.push(packet, nowMs);
    if (codec) this.#packetMs = nowMs;
    this.#handOver();
  }

  /** Call it every 20 ms. */
  tick(nowMs: number): void {
    this.#current?.receiver.tick(nowMs);
    this.#handOver();
  }

  close(): void {
    this.#current?.receiver.close();
  }

  #switchTo(codec: Codec): void {
    this.#counts.lost = this.counts.lost;
    this.close();
    const onFrame = (frame: Uint8Array, origin: FrameOrigin): void => void this.#frames.push({ frame, origin });
    const receiver = new AudioReceiver({ codec, format: FORMATS[codec], onFrame });
    this.#current = { codec, session: new RtpSession(0, TICKS_PER_MS[codec]), receiver };
  }

  /**
   * Frames that waited for a straggler, or stand for packets that never came, get the times that they would have had.
   * No frame is placed after the packet that let it out.
   */
  #handOver(): void {
    const frames = this.#frames;
    if (frames.length === 0) return;
    const format = FORMATS[this.#current!.codec];
    const byPacket = frames.at(-1)!.origin !== "silence";
    // Silence comes first if the packets so far were too short to fill a frame.
    if (!byPacket && this.#lastFrameMs === -Infinity) this.#lastFrameMs = this.#packetMs - FRAME_MS;
    frames.forEach(({ frame, origin }, index) => {
      const atMs = byPacket ? this.#packetMs - (frames.length - 1 - index) * FRAME_MS : this.#lastFrameMs + FRAME_MS;
      this.#lastFrameMs = Math.max(this.#lastFrameMs, atMs);
      this.#onFrame(frame, format, this.#lastFrameMs, origin);
    });
    frames.length = 0;
  }
}
