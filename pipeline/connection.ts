// One client's connection: a dialect's messages in and out, the start of its call, and every way of ending it.
import type { WebSocket } from "ws";
import { sameFormat } from "../media/audio/format.ts";
import type { Timer } from "../media/clock.ts";
import type { ClientEvent, Echo, Encoder, ServerEvent, SessionSettings } from "../media/dialects/dialect.ts";
import { layOver } from "../media/dialects/fields.ts";
import type { Arrival, Backend } from "./backend.ts";
import { Call } from "./call.ts";
import { Commands, type Refusal } from "./commands.ts";
import { Items } from "./items.ts";

export interface Wire extends Pick<WebSocket, "close" | "terminate" | "pause" | "resume" | "bufferedAmount"> {
  send(message: Buffer, options: { binary: boolean }): void;
}

/** A client that leaves this much unread is dropped: about a minute of audio. */
const MAX_UNSENT_BYTES = 4 << 20;
/** From the first step of closing to the end of the socket, whatever the client does. */
const CLOSE_DEADLINE_MS = 2000;

/** Each ending's reason in `session.closed`, and its WebSocket close code. */
const ENDINGS = {
  requested: { reason: "close_requested", code: 1000 },
  idle: { reason: "expired", code: 1000 },
  replaced: { reason: "connection_lost", code: 1000 },
  shutdown: { reason: "remote_hangup", code: 1001 },
  failed: { reason: "connection_lost", code: 1011 },
} as const;

export class Connection {
  readonly #backend: Backend;
  readonly #arrival: Arrival;
  readonly #wire: Wire;
  readonly #encoder: Encoder<ServerEvent>;
  /** Messages that wait while the call starts or has a backlog. The socket is paused meanwhile, which bounds them. */
  readonly #inbox: Buffer[] = [];
  readonly #items = new Items();
  #state: "new" | "starting" | "open" | "closing" | "closed" = "new";
  #echo: Echo;
  #call: Call | undefined;
  #commands: Commands | undefined;
  #heardAtMs: number;
  #timer: Timer;

  constructor(backend: Backend, arrival: Arrival, wire: Wire) {
    const { dialect, id } = arrival;
    this.#backend = backend;
    this.#arrival = arrival;
    this.#wire = wire;
    this.#encoder = dialect.serverEncoder();
    this.#echo = { settings: {}, inputFormat: dialect.formats[0], outputFormat: dialect.formats[0], sessionId: id };
    this.#heardAtMs = backend.clock.now();
    this.#timer = this.#watchIdleness();
    if (dialect.speaksFirst === "server") this.#start(undefined);
  }

  receive(message: Buffer): void {
    this.#heardAtMs = this.#backend.clock.now();
    if (!this.#mustWait() && this.#inbox.length === 0) return this.#handle(message);
    this.#inbox.push(message);
    this.#wire.pause();
  }

  /** Idempotent. Only a close that the client asked for waits for the audio that is on its way. */
  end(ending: keyof typeof ENDINGS, clientEventId?: string): void {
    if (this.#state === "closed" || (this.#state === "closing" && ending === "requested")) return;
    if (this.#state !== "closing") {
      this.#state = "closing";
      this.#timer.cancel();
      this.#timer = this.#backend.clock.after(CLOSE_DEADLINE_MS, () => this.#drop());
    }
    const conclude = (): void => {
      const { reason, code } = ENDINGS[ending];
      const seconds = (this.#call?.loop.positionMs ?? 0) / 1000;
      this.#send({ kind: "closed", reason, usage: { seconds }, clientEventId });
      this.#release();
      this.#wire.resume();
      this.#wire.close(code);
    };
    if (ending === "requested" && this.#call) this.#call.finish(conclude);
    else conclude();
  }

  /** The socket has closed. */
  gone(): void {
    this.#timer.cancel();
    this.#release();
  }

  #release(): void {
    this.#state = "closed";
    this.#inbox.length = 0;
    this.#call?.close();
    this.#arrival.seat.release();
  }

  #drop(): void {
    this.gone();
    this.#wire.terminate();
  }

  #watchIdleness(): Timer {
    const heardAtMs = this.#heardAtMs;
    return this.#backend.clock.at(heardAtMs + this.#backend.settings.idleTimeout, () => {
      if (this.#heardAtMs === heardAtMs) this.end("idle");
      else this.#timer = this.#watchIdleness();
    });
  }

  #mustWait(): boolean {
    return this.#state === "starting" || (this.#state === "open" && this.#call!.loop.backlogged);
  }

  #readInbox(): void {
    while (this.#inbox.length > 0 && !this.#mustWait()) this.#handle(this.#inbox.shift()!);
    if (this.#inbox.length === 0) this.#wire.resume();
  }

  #handle(message: Buffer): void {
    const { dialect } = this.#arrival;
    const audio = dialect.readAudio("in", message, 0, message.length);
    if (audio && this.#state === "open") return this.#call!.loop.hear(Buffer.from(audio));
    const parsed = dialect.parse(message);
    if (!parsed) return this.#refuse({ code: "invalid_json", message: "A message must be one JSON object." });
    for (const event of dialect.decodeClient(parsed)) {
      const refusal = this.#act(event);
      if (refusal) this.#refuse(refusal, event.eventId);
    }
  }

  #act(event: ClientEvent): Refusal | void {
    if (event.kind === "close") return this.end("requested", event.eventId);
    if (this.#state === "new") {
      if (event.kind !== "start") return { code: "session_not_started", message: "Send session.start first." };
      return this.#adopt(event.settings) ?? this.#start(event.eventId);
    }
    if (this.#state !== "open") {
      // Audio that was already on its way is no mistake.
      return event.kind === "audio" ? undefined : { code: "session_closing", message: "The session is closing." };
    }
    if (event.kind === "start") return { code: "session_already_started", message: "Send session.start only once." };
    if (event.kind === "audio") return this.#call!.loop.hear(Buffer.from(event.audio));
    if (event.kind !== "update") return this.#commands!.run(event);
    const { inputFormat: _input, outputFormat: _output, instructions: _fixed, ...changeable } = event.settings;
    const refusal = this.#adopt(this.#arrival.dialect.fixedAtStart ? changeable : event.settings);
    if (refusal) return refusal;
    this.#call!.update(this.#echo);
    this.#call!.sendInOrder({ kind: "updated", ...this.#echo, clientEventId: event.eventId });
  }

  #adopt(changes: SessionSettings): Refusal | undefined {
    const { formats } = this.#arrival.dialect;
    const { inputFormat = this.#echo.inputFormat, outputFormat = this.#echo.outputFormat } = changes;
    if (![inputFormat, outputFormat].every((format) => formats.some((known) => sameFormat(known, format)))) {
      const known = formats.map(({ encoding, rate }) => `${encoding} at ${rate} Hz`).join(", ");
      return { code: "unsupported_audio_format", message: `Use one of these formats: ${known}.` };
    }
    const native = layOver(this.#echo.settings.native ?? {}, changes.native);
    this.#echo = { ...this.#echo, inputFormat, outputFormat, settings: { ...this.#echo.settings, ...changes, native } };
    return undefined;
  }

  #start(clientEventId: string | undefined): void {
    this.#state = "starting";
    this.#call = new Call(this.#backend, this.#arrival, this.#echo, {
      send: (event) => this.#send(event),
      sendAudio: (frame) => {
        const message = Buffer.allocUnsafe(this.#encoder.audioMessageBytes(frame.length));
        this.#encoder.writeAudio(frame, message, 0);
        this.#write(message);
        this.#items.sentFrame();
      },
      sendTiming: (text) => this.#write(Buffer.from(text)),
      ready: () => {
        if (this.#state !== "starting") return;
        this.#state = "open";
        this.#send({ kind: "ready", ...this.#echo, clientEventId });
        this.#readInbox();
      },
      drained: () => this.#readInbox(),
      spoke: () => this.#commands!.settleTyped(),
      lost: () => {
        this.#refuse({ code: "engine_unavailable", message: "No engine can serve this session." });
        this.end("failed");
      },
    });
    this.#commands = new Commands(this.#call, this.#items, !this.#arrival.dialect.continuous);
  }

  #refuse(refusal: Refusal, clientEventId?: string): void {
    this.#send({ kind: "error", ...refusal, quota: false, clientEventId });
  }

  #send(event: ServerEvent): void {
    for (const message of this.#encoder.encode(event)) {
      this.#items.sent(message);
      this.#write(this.#arrival.dialect.serialize(message));
    }
  }

  #write(message: Buffer): void {
    if (this.#state === "closed") return;
    if (this.#wire.bufferedAmount > MAX_UNSENT_BYTES) return this.#drop();
    this.#wire.send(message, { binary: this.#arrival.dialect.binary });
  }
}
