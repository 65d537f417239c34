// Joins a WebRTC caller to a backend that speaks its dialect's WebSocket form. Events pass as they are; audio moves
// between RTP and messages; and it does what a WebRTC server does about replies that are still being played.
import { bytesPerMs, type AudioFormat } from "../audio/format.ts";
import { Recoder } from "../audio/recoder.ts";
import type { Clock, Timer } from "../clock.ts";
import type { ClientEvent, Dialect, Echo, Encoder, ServerEvent } from "../dialects/dialect.ts";
import { fieldsOf } from "../dialects/fields.ts";
import { mintId } from "../dialects/openai/wire.ts";
import type { JsonObject } from "../json.ts";
import type { RtpAudio } from "../rtp/packet.ts";
import { formOf, type Content } from "./forms.ts";
import type { Reply } from "./http.ts";
import type { Line } from "./line.ts";
import { Hearing, Voice } from "./sound.ts";

export interface BridgePort {
  /** A message of the caller's, or one that is sent for it. */
  toBackend(message: Buffer): void;
  /** The message holds this frame of the caller's audio. */
  audioToBackend(message: Buffer, frame: Uint8Array, format: AudioFormat): void;
  toCaller(text: string): void;
  /** The backend has begun the session. Call `connect` now, or hang up. */
  ready(sessionId: string | undefined): void;
  /** The backend has sent an error instead. */
  refused(reply: Reply, quota: boolean): void;
  /** The backend is minutes ahead of what the caller has heard. */
  flooded(): void;
}

/** A caller's message that is larger than this is not looked into. */
const SMALL_BYTES = 1024;

export class Bridge {
  readonly #dialect: Dialect;
  readonly #clock: Clock;
  readonly #port: BridgePort;
  readonly #encoder: Encoder<ClientEvent>;
  readonly #recoder = new Recoder();
  readonly #session: JsonObject | undefined;
  #echo: Echo | undefined;
  #greeting = "";
  #sound: { hearing: Hearing; voice: Voice } | undefined;
  /** The turn-based reply that is coming or being played. */
  #reply: { id: unknown; itemId?: string; writtenMs: number; playing: boolean; cleared: boolean } | undefined;
  #drained: Timer | undefined;
  #closed = false;

  /** `session` is the settings that came with the offer. */
  constructor(dialect: Dialect, session: JsonObject | undefined, clock: Clock, port: BridgePort) {
    this.#dialect = dialect;
    this.#session = session;
    this.#clock = clock;
    this.#port = port;
    this.#encoder = dialect.clientEncoder();
  }

  /** The backend takes messages from now on. */
  opened(): void {
    if (this.#dialect.speaksFirst === "client") this.#configure(this.#session ?? {});
  }

  connect(line: Line): void {
    const { codec } = line.peer;
    this.#sound = {
      hearing: new Hearing(codec, this.#clock, (frame, format) => this.#append(frame, format)),
      voice: new Voice(codec, this.#clock, (packet) => line.sendAudio(packet)),
    };
    this.#port.toCaller(this.#greeting);
  }

  /** What a WebRTC server would have said about this session, but for the description. `path` is the request's. */
  acceptance(path: string): [Omit<Reply, "type" | "body">, (sdp: string) => Content] {
    const form = formOf(this.#dialect.name)!;
    const id = this.#echo!.sessionId;
    const headers = form.suffix && id ? { location: `${path}/${encodeURIComponent(id)}` } : {};
    return [
      { status: 201, headers: { ...headers, "access-control-expose-headers": "location" } },
      (sdp) => form.write(sdp, { id }),
    ];
  }

  callerAudio(packet: RtpAudio, nowMs: number): void {
    this.#sound?.hearing.push(packet, nowMs);
  }

  callerMessage(data: string | Buffer): void {
    const message = Buffer.from(data);
    const isSmall = !this.#dialect.continuous && message.length <= SMALL_BYTES;
    if (isSmall && this.#dialect.parse(message)?.type === "output_audio_buffer.clear") this.#clear();
    else this.#port.toBackend(message);
  }

  backendMessage(message: Buffer): void {
    if (this.#closed) return;
    const audio = this.#dialect.readAudio("out", message, 0, message.length);
    if (audio) return this.#play(audio);
    const parsed = this.#dialect.parse(message);
    const events = parsed ? this.#dialect.decodeServer(parsed) : [];
    if (events[0]?.kind === "audio") return this.#play(events[0].audio);
    if (!this.#echo) return this.#begin(events[0], message);
    this.#port.toCaller(message.toString());
    for (const event of events) this.#follow(event, parsed!);
  }

  /** Says the caller's goodbye for it, in a dialect that has one. */
  leave(): void {
    if (this.#echo) this.#send({ kind: "close" });
  }

  /** Idempotent. */
  close(): void {
    this.#closed = true;
    this.#drained?.cancel();
    this.#sound?.hearing.close();
    this.#sound?.voice.close();
    this.#sound = undefined;
    this.#recoder.close();
  }

  #configure(session: JsonObject): void {
    this.#port.toBackend(this.#dialect.serialize(formOf(this.#dialect.name)!.opening(session)));
  }

  #send(event: ClientEvent): void {
    for (const message of this.#encoder.encode(event)) this.#port.toBackend(this.#dialect.serialize(message));
  }

  #begin(event: ServerEvent | undefined, body: Buffer): void {
    if (event?.kind === "error") {
      this.#port.refused({ status: event.quota ? 429 : 400, headers: {}, type: "application/json", body }, event.quota);
    } else if (event?.kind === "ready") {
      this.#echo = event;
      this.#greeting = body.toString();
      this.#port.ready(event.sessionId);
      if (this.#dialect.speaksFirst === "server" && this.#session) this.#configure(this.#session);
    }
  }

  #append(heard: Uint8Array, from: AudioFormat): void {
    const format = this.#echo!.inputFormat;
    const frame = Buffer.from(this.#recoder.convert(heard, from, format));
    const message = Buffer.allocUnsafe(this.#encoder.audioMessageBytes(frame.length));
    this.#encoder.writeAudio(frame, message, 0);
    this.#port.audioToBackend(message, frame, format);
  }

  #play(audio: Uint8Array): void {
    const reply = this.#reply;
    if (!this.#sound || reply?.cleared) return;
    const format = this.#echo!.outputFormat;
    if (!this.#sound.voice.say(audio, format)) return this.#port.flooded();
    if (!reply) return;
    reply.writtenMs += audio.length / bytesPerMs(format);
    if (!reply.playing) this.#announce("started");
  }

  #follow(event: ServerEvent, message: JsonObject): void {
    const reply = this.#reply;
    if (event.kind === "updated") {
      this.#echo = event;
    } else if (event.kind === "reply_started") {
      const playing = reply?.playing ?? false;
      this.#reply = { id: fieldsOf(message.response).id, writtenMs: 0, playing, cleared: false };
    } else if (event.kind === "reply_audio_item" && reply) {
      reply.itemId = event.itemId;
    } else if (event.kind === "reply_done" && reply?.playing && this.#sound) {
      this.#drained?.cancel();
      this.#drained = this.#clock.after(this.#sound.voice.queuedMs, () => this.#announce("stopped"));
    } else if (event.kind === "speech_started") {
      const input = fieldsOf(fieldsOf(this.#echo!.settings.native?.audio).input);
      if (fieldsOf(input.turn_detection).interrupt_response !== false) this.#clear();
    }
  }

  /** Stops the reply, and tells the backend how much of it was heard. */
  #clear(): void {
    const [reply, voice] = [this.#reply, this.#sound?.voice];
    if (!reply?.playing || !voice) return;
    const { itemId, writtenMs } = reply;
    if (itemId && voice.queuedMs > 0)
      this.#send({ kind: "truncate", itemId, audioEndMs: Math.max(0, writtenMs - voice.queuedMs) });
    voice.clear();
    reply.cleared = true;
    this.#drained?.cancel();
    this.#announce("cleared");
  }

  #announce(what: "started" | "stopped" | "cleared"): void {
    this.#reply!.playing = what === "started";
    const event = { type: `output_audio_buffer.${what}`, event_id: mintId("event"), response_id: this.#reply!.id };
    this.#port.toCaller(JSON.stringify(event));
  }
}
