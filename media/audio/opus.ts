// Mono Opus, through libopus compiled to WebAssembly. The package's native build corrupts audio across threads.
import { createRequire } from "node:module";

interface WasmCoder {
  ctl(request: number, value: number): number;
  drop(): void;
}

const wasm = createRequire(import.meta.url)("@evan/opus/wasm/index.js") as {
  Decoder: new (options: object) => WasmCoder & { decode(packet: Uint8Array): Uint8Array };
  Encoder: new (options: object) => WasmCoder & { encode(pcm: Uint8Array): Uint8Array };
};

/** The sample rates that libopus reads and writes without a resampler. */
export const OPUS_RATES = [8000, 12_000, 16_000, 24_000, 48_000];

const SET_BITRATE = 4002;
const SET_COMPLEXITY = 4010;
const BITS_PER_SECOND = 32_000;
const COMPLEXITY = 3;
/** Keeps a packet's mode and frame length, and says that it holds one frame. */
const ONE_FRAME_MASK = 0xfc;

export class OpusDecoder {
  readonly #decoder;
  /** A header without a frame, which libopus takes for a lost one. Until a packet is seen: 20 ms of wideband speech. */
  readonly #lostPacket = Uint8Array.of(0x48);

  constructor(rate: number) {
    this.#decoder = new wasm.Decoder({ channels: 1, sample_rate: rate });
  }

  /** 16-bit PCM, or nothing for a packet that is not Opus. */
  decode(packet: Uint8Array): Uint8Array | undefined {
    if (packet.length === 0) return undefined;
    try {
      const pcm = this.#decoder.decode(packet);
      this.#lostPacket[0] = packet[0]! & ONE_FRAME_MASK;
      return pcm;
    } catch {
      return undefined;
    }
  }

  /** A guess at one lost frame. */
  conceal(): Uint8Array {
    return this.#decoder.decode(this.#lostPacket);
  }

  close(): void {
    this.#decoder.drop();
  }
}

export class OpusEncoder {
  readonly #encoder;

  constructor(rate: number) {
    this.#encoder = new wasm.Encoder({ channels: 1, sample_rate: rate, application: "voip" });
    this.#encoder.ctl(SET_BITRATE, BITS_PER_SECOND);
    this.#encoder.ctl(SET_COMPLEXITY, COMPLEXITY);
  }

  /** Takes exactly one frame of 16-bit PCM. */
  encode(frame: Uint8Array): Uint8Array {
    return this.#encoder.encode(frame);
  }

  close(): void {
    this.#encoder.drop();
  }
}
