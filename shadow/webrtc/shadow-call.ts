// The WebRTC connection to a shadow, in the place of a WebSocket link and its writer.
import type { AudioFormat } from "../../media/audio/format.ts";
import { ClientCall, type Ending } from "../../media/calls/client-call.ts";
import type { Hop } from "../../media/calls/hop.ts";
import type { Clock } from "../../media/clock.ts";
import type { Dialect } from "../../media/dialects/dialect.ts";
import type { OfferOptions } from "../../media/webrtc/outgoing-peer.ts";
import type { Target } from "../../media/websocket/handshake.ts";
import type { LegEnd } from "../../telemetry/records.ts";
import { refusalEnd } from "../router/engine.ts";
import { FloodLimit } from "../router/read-budget.ts";
import type { LinkHandler } from "../router/shadow-link.ts";
import { whole } from "./primary.ts";

export interface CallHandler extends LinkHandler {
  audio(frame: Uint8Array, format: AudioFormat, readMs: number): void;
  dropped(cause: string): void;
}

/** Decoding a packet costs about as much as reading this many WebSocket frames. */
const FRAMES_PER_PACKET = 10;

const ENDS: Record<Exclude<Ending["how"], "refused">, LegEnd> = {
  hung_up: "closed",
  lost: "abnormal_close",
  unreachable: "unreachable",
  bad_answer: "rubbish",
  not_reading: "shed",
};

export class ShadowCall {
  /** It takes the guard's opening at once, since that may have to go with the offer. */
  readonly isOpen = true;
  readonly #call: ClientCall;
  readonly #handler: CallHandler;
  readonly #flood = new FloodLimit();
  #tickMs: number;

  constructor(dialect: Dialect, target: Target, options: OfferOptions, clock: Clock, handler: CallHandler) {
    const contained = (bytes: number, frames: number, run: () => void): void => {
      try {
        if (this.#flood.spend(bytes, frames)) run();
        else handler.ended("flooding", undefined);
      } catch (error) {
        handler.failed(error);
      }
    };
    this.#handler = handler;
    this.#tickMs = clock.now();
    this.#call = new ClientCall(dialect, target, options, clock, {
      progress: handler.progress,
      answered: (response) => (response.statusCode! < 300 ? handler.opened(response) : handler.refused?.(response)),
      message: (payload) => contained(payload.length, 1, () => handler.message(whole(payload), clock.now())),
      audio: (frame, format) => contained(0, FRAMES_PER_PACKET, () => handler.audio(frame, format, clock.now())),
      roundTrip: handler.roundTrip,
      ended: (ending) =>
        ending.how === "refused"
          ? handler.ended(refusalEnd(ending.status), ending.status)
          : handler.ended(ENDS[ending.how], undefined),
    });
  }

  get queuedBytes(): number {
    return this.#call.queuedBytes;
  }

  hops(): Hop[] {
    return this.#call.hops();
  }

  message(payload: Buffer): void {
    if (!this.#call.send(payload)) this.#handler.dropped("undeliverable");
  }

  audio(bytes: Uint8Array, format: AudioFormat): void {
    this.#call.sendAudio(bytes, format);
  }

  tick(nowMs: number): void {
    this.#flood.refill(nowMs - this.#tickMs);
    this.#tickMs = nowMs;
  }

  /** WebRTC has no closing handshake to wait for. */
  close(): void {
    this.#handler.ended("closed", undefined);
  }

  destroy(): void {
    this.#call.close();
  }
}
