// What a WebRTC session needs of its primary, whichever transport reaches it.
import type { IncomingMessage } from "node:http";
import type { Ask, Taken } from "../../media/calls/desk.ts";
import type { Hop } from "../../media/calls/hop.ts";
import type { Reply } from "../../media/calls/http.ts";
import type { Clock } from "../../media/clock.ts";
import type { Dialect } from "../../media/dialects/dialect.ts";
import type { Codec } from "../../media/rtp/codec-names.ts";
import type { RtpAudio } from "../../media/rtp/packet.ts";
import type { Message } from "../../media/websocket/assembler.ts";
import type { Target } from "../../media/websocket/handshake.ts";
import type { LegEnd } from "../../telemetry/records.ts";
import type { Observer } from "../router/observer.ts";

export interface PrimaryPort {
  readonly clock: Clock;
  readonly dialect: Dialect;
  readonly observer: Observer;
  readonly ask: Ask;
  /** With the path of the dialect's WebSocket. */
  readonly target: Target;
  /** The timing events were asked for by the router, so they do not reach the caller. */
  readonly takesTiming: boolean;
  /** A shadow may be reached over WebRTC, and then gets the caller's own packets. */
  readonly keepsPackets: boolean;
  progress(part: string, endedMs: number): void;
  answered(response: IncomingMessage): void;
  /** The primary has a session, so the caller is answered. Absent if that failed, which has ended the call. */
  accepted(
    callId: string | undefined,
    codec: Codec | undefined,
    ...reply: Parameters<Taken["reply"]>
  ): Taken["line"] | undefined;
  toCaller(data: string | Buffer): void;
  /** Ends the call. `reply` is for a caller who still waits for one. */
  end(end: LegEnd, details?: { code?: number; reply?: Reply; reason?: string }): void;
  unreachable(cause: string): void;
}

export interface Primary {
  /** Audio can reach it. */
  readonly connected: boolean;
  audio(packet: RtpAudio, nowMs: number): void;
  message(data: string | Buffer): void;
  hops(): Hop[];
  tick(nowMs: number): void;
  /** Resolves when nothing is left open. */
  close(): Promise<unknown>;
}

export const whole = (buffer: Buffer): Message => ({ buffer, start: 0, end: buffer.length, text: true });
