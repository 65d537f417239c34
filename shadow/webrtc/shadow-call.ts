// The WebRTC connection to a shadow, in the place of a WebSocket link and its writer.
import { ClientCall, type Ending } from "../../media/calls/client-call.ts";
import type { Clock } from "../../media/clock.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import type { LegEnd } from "../../telemetry/records.ts";
import { refusalEnd } from "../router/engine.ts";
import { FloodLimit } from "../router/read-budget.ts";
import type { ShadowLegOptions } from "../router/shadow-leg.ts";
import type { LinkHandler } from "../router/shadow-link.ts";
import type { ShadowWriter } from "../router/shadow-writer.ts";
import { whole } from "./primary.ts";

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
  readonly writer: Pick<ShadowWriter, "message" | "audio" | "close">;
  readonly #call: ClientCall;
  readonly #handler: LinkHandler;
  readonly #flood = new FloodLimit();
  #tickMs: number;

  constructor({ protocol, target, offer = {}, meter }: ShadowLegOptions, clock: Clock, handler: LinkHandler) {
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
    const call = (this.#call = new ClientCall(dialectOf(protocol), target, offer, clock, {
      progress: handler.progress,
      answered: (response) => (response.statusCode! < 300 ? handler.opened(response) : handler.refused?.(response)),
      message: (payload) => contained(payload.length, 1, () => handler.message(whole(payload), clock.now())),
      audio: (frame, format) =>
        contained(0, FRAMES_PER_PACKET, () => meter.received(frame, format, clock.now(), undefined)),
      roundTrip: handler.roundTrip,
      ended: (ending) =>
        ending.how === "refused"
          ? handler.ended(refusalEnd(ending.status), ending.status)
          : handler.ended(ENDS[ending.how], undefined),
    }));
    meter.hops = () => call.hops();
    this.writer = {
      message: (payload) => call.send(payload) || meter.dropped("undeliverable"),
      audio: (bytes, format) => call.sendAudio(bytes, format),
      close: () => call.close(),
    };
  }

  get queuedBytes(): number {
    return this.#call.queuedBytes;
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
