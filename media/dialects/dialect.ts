// What every voice protocol provides: wire messages to neutral events and back.
// Decoders copy by allow-list, so an event holds nothing but the fields named in events.ts.
import type { Converter } from "../audio/convert.ts";
import type { AudioFormat } from "../audio/format.ts";
import type { JsonObject } from "../json.ts";
import type { ClientEvent, ServerEvent, SessionSettings } from "./events.ts";

export type * from "./events.ts";

/** `in` is toward the backend, `out` is from it. */
export type Direction = "in" | "out";

/** Writes one side of one connection, and keeps the ids and modes that this takes. */
export interface Encoder<Event> {
  /** No message if the dialect cannot say it; several if it takes several. */
  encode(event: Event): JsonObject[];
  /** The room that `writeAudio` now needs for so many bytes of audio. Exact, where the size can be known ahead. */
  audioMessageBytes(audioBytes: number, format?: AudioFormat): number;
  /** Writes a whole audio message at `offset` and returns where it ends. A turn-based server starts a reply first. */
  writeAudio(audio: Buffer, target: Buffer, offset: number, format?: AudioFormat): number;
  /** Frees a codec, which the garbage collector cannot. */
  close?(): void;
}

/** What some protocols' backends cannot send. Without `ready` and `updated`, settings apply as soon as they are sent. */
export type Report = Extract<ServerEvent["kind"], "ready" | "updated" | "audio" | "error" | "closed">;

export interface Dialect {
  readonly name: string;
  /** Full duplex: the backend sends audio all the time, and its input is its clock. */
  readonly continuous: boolean;
  readonly defaultPath: string;
  /** A `client` sends `start` and waits for `ready`. A `server` sends `ready` unasked, and `start` is an update. */
  readonly speaksFirst: "client" | "server";
  /** Whether messages travel in binary WebSocket frames. */
  readonly binary: boolean;
  /** Only audio does; all else travels in text frames. */
  readonly textControl?: boolean;
  readonly reports: readonly Report[];
  /** The formats in which it can carry the caller's audio, the default first. */
  readonly formats: readonly [AudioFormat, ...AudioFormat[]];
  /** The backend's audio, unless a session or a message says otherwise. */
  readonly outputFormat: AudioFormat;
  /** Each audio message names its format, and `writeAudio` takes any PCM format. */
  readonly labelsAudio?: boolean;
  /** `writeAudio` must be given 20 ms at a time. */
  readonly framed?: boolean;
  /** Whether instructions, voice and formats stay as `start` set them. */
  readonly fixedAtStart: boolean;
  /** What its decoders keep from a shadow, in words. */
  readonly withholds: string;

  /** False for a connection that joins or forks another session, or is no conversation. Takes both parts undecoded. */
  shadowable(path: string, query: string | URLSearchParams): boolean;

  /**
   * The audio of an unmasked message, if the whole message is exactly an audio message; otherwise use `parse`.
   * The format is the session's. The result is a view of scratch memory that all dialects share, valid until the next call.
   */
  readAudio(direction: Direction, payload: Buffer, start: number, end: number): Buffer | undefined;
  /** For compressed audio: turns one connection's packets, as `readAudio` and the decoders give them, into PCM. */
  decompressor?(direction: Direction): Converter | undefined;

  /** Absent if the bytes are no message of this protocol. */
  parse(payload: Buffer): JsonObject | undefined;
  serialize(message: JsonObject): Buffer;

  /** Both decoders are pure, never throw, and return at least one event. Events survive `structuredClone`. */
  decodeClient(message: JsonObject): ClientEvent[];
  decodeServer(message: JsonObject): ServerEvent[];

  clientEncoder(): Encoder<ClientEvent>;
  serverEncoder(): Encoder<ServerEvent>;

  /** Makes another dialect's settings valid here. What has no counterpart is left out of the result. */
  adopt(foreign: SessionSettings): SessionSettings;
}
