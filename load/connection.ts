// A caller's connection, as the small interface that each transport implements.
import type { IncomingMessage } from "node:http";
import type { AudioFormat } from "../media/audio/format.ts";
import type { Clock } from "../media/clock.ts";
import type { ClientEvent, Dialect, Encoder } from "../media/dialects/dialect.ts";
import type { Random } from "../media/random.ts";
import type { Message } from "../media/websocket/assembler.ts";
import type { LegMeter } from "../telemetry/meters/session.ts";
import type { LegEnd } from "../telemetry/records.ts";
import type { Network } from "./network.ts";

export interface Failure {
  end: LegEnd;
  /** For people, and the same for failures of one kind. */
  cause: string;
  code?: number;
}

/** `dueMs` is when a thing was due to leave, so that the sender's own lag is not added to a simulated delay. */
export interface Connection {
  send(message: Buffer, dueMs: number, binary: boolean): void;
  /** `audio` does not change afterwards. */
  sendAudio(audio: Buffer, dueMs: number): void;
  /** Begins the closing handshake, after all that was sent. */
  close(): void;
  /** Stops reading and writing, but keeps the connection until `destroy`. */
  abandon(): void;
  /** Idempotent. With `reset`, the target sees an error rather than an end. */
  destroy(reset: boolean): void;
}

/** Hears nothing before the next turn of the event loop, or after `abandon` or `destroy`. */
export interface Listener {
  /** Told of the parts of setup, the engine and round trips. */
  readonly leg: LegMeter;
  opened(nowMs: number): void;
  /** One message, in a buffer that is reused once this returns. */
  received(message: Message, arrivedMs: number): void;
  /** Audio that came outside the messages. */
  heard(audio: Uint8Array, format: AudioFormat, arrivedMs: number): void;
  closed(code: number): void;
  fail(failure: Failure): void;
}

export interface Dialling {
  url: URL;
  headers: Record<string, string>;
  dialect: Dialect;
  /** The call's own, for a transport that carries audio in messages. */
  encoder: Encoder<ClientEvent>;
  /** Of the audio that the call sends. */
  format: AudioFormat;
  network: Network | undefined;
  clock: Clock;
  random: Random;
}

export type Connect = (listener: Listener, dialling: Dialling) => Connection;

const MAX_ENGINE_LENGTH = 64;

export function engineNamedIn({ headers }: IncomingMessage, leg: LegMeter): void {
  const engine = headers["x-engine-id"];
  if (typeof engine === "string") leg.engine(engine.slice(0, MAX_ENGINE_LENGTH), "header");
}

export function refusedWith(code: number | undefined): Failure {
  return { end: code === 429 ? "quota" : "refused", cause: `refused with HTTP status ${code}`, code };
}
