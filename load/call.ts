// One connection of a simulated caller, above the socket: the protocol's opening and closing, paced audio, measuring.
import { type AudioFormat, bytesPerMs, FRAME_MS } from "../media/audio/format.ts";
import type { Timer } from "../media/clock.ts";
import { DialectClient } from "../media/dialects/client.ts";
import type { ClientEvent, Echo, ServerEvent } from "../media/dialects/dialect.ts";
import type { Message } from "../media/websocket/assembler.ts";
import { CLOSE_CODE } from "../media/websocket/frames.ts";
import { meterServerEvent } from "../telemetry/meters/server-events.ts";
import type { LegMeter, SessionMeter } from "../telemetry/meters/session.ts";
import { type LegEnd, PRIMARY } from "../telemetry/records.ts";
import type { Connect, Connection, Dialling, Failure, Listener } from "./connection.ts";
import type { Exit, Script } from "./script.ts";
import type { Tally } from "./tally.ts";

const SETUP_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 5000;
/** How long a caller who has stopped sending waits for a full-duplex target's last frames. */
const DRAIN_MS = 1000;
/** A full-duplex target that owes frames, and has sent none for this long, is open but dead. */
const SILENT_MS = 10_000;
const TICKS_PER_METER_TICK = 50;

export interface CallOptions {
  connect: Connect;
  dialling: Omit<Dialling, "encoder" | "format">;
  /** Audio travels as RTP, where loss keeps output frames from being paired with input frames. */
  overRtp: boolean;
  script: Script;
  meter: SessionMeter;
  tally: Tally;
  runId: string;
  /** How much faster than real time the clock runs. Deadlines and lag are in real time. */
  speed: number;
  leavesInSetup: boolean;
  ready(echo: Echo, nowMs: number): void;
  /** Called once, however the call ends. */
  ended(failure: Failure | undefined): void;
}

export class Call implements Listener {
  readonly leg: LegMeter;
  /** After a half-open exit it is the owner's to destroy. */
  readonly connection: Connection;

  readonly #options: CallOptions;
  readonly #dialling: Dialling;
  readonly #client: DialectClient;
  /** The target sends a frame for each that it gets, and all of them arrive. */
  readonly #paired: boolean;
  readonly #toolNames = new Map<string, string>();
  #state: "connecting" | "starting" | "talking" | "draining" | "closing" | "ended" = "connecting";
  /** The frame clock while talking; otherwise the deadline of the present state. */
  #timer: Timer | undefined;
  #ticks = 0;
  #sentMs = 0;
  #heardMs = 0;
  /** What `#sentMs` was when audio last came. */
  #sentWhenHeardMs = 0;

  constructor(options: CallOptions) {
    const { dialect, clock } = options.dialling;
    const protocol = dialect.name;
    const continuous = (this.#paired = dialect.continuous && !options.overRtp);
    this.#options = options;
    this.#client = new DialectClient(dialect, clock, {
      send: (payload, binary) => this.connection.send(payload, clock.now(), binary),
      audio: (bytes, format, atMs) => this.heard(bytes, format, atMs),
      event: (event, atMs) => this.#handle(event, atMs),
      timing: (event) => this.leg.timing(event),
    });
    this.#dialling = { ...options.dialling, encoder: this.#client.encoder, format: options.script.format };
    this.leg = options.meter.leg(PRIMARY, { protocol, continuous, step: options.runId }, clock.now());
    const failure: Failure = { end: "setup_timeout", cause: `not ready within ${SETUP_TIMEOUT_MS / 1000} s` };
    this.#setDeadline(SETUP_TIMEOUT_MS, () => this.fail(failure));
    this.connection = options.connect(this, this.#dialling);
  }

  get talking(): boolean {
    return this.#state === "talking";
  }

  opened(nowMs: number): void {
    this.#state = "starting";
    if (!this.#options.overRtp) this.leg.setupPart("upgrade", nowMs);
    if (this.#dialling.dialect.speaksFirst === "client") this.#start();
    if (!this.#options.leavesInSetup) return;
    this.#options.tally.act("left_during_setup");
    this.leave("clean");
  }

  received(message: Message, arrivedMs: number): void {
    if (this.#client.receive(message, arrivedMs)) return;
    this.fail({ end: "rubbish", cause: `sent a message that is not ${this.#dialling.dialect.name}` });
  }

  closed(code: number): void {
    if (this.#state === "closing" && code !== CLOSE_CODE.abnormal) this.#end("closed", code);
    else if (this.#state === "closing") this.fail({ end: "abnormal_close", cause: "cut off while closing", code });
    else this.fail({ end: "abnormal_close", cause: `ended by the target with close code ${code}`, code });
  }

  fail(failure: Failure): void {
    this.#end(failure.end, failure.code, failure);
  }

  /** False if the dialect has no message for the event. */
  send(event: ClientEvent): boolean {
    if (event.kind !== "tool_result") return this.#client.send(event);
    const name = this.#toolNames.get(event.callId) ?? "";
    this.#toolNames.delete(event.callId);
    this.leg.toolAnswered(name, false, this.#dialling.clock.now());
    return this.#client.send({ ...event, name });
  }

  /** A clean exit is as polite as the state allows. Idempotent. */
  leave(how: Exit): void {
    if (how !== "clean" || this.#state === "connecting" || this.#state === "starting") {
      return this.#end("caller_left", undefined, undefined, how);
    }
    if (this.#state !== "talking") return;
    if (!this.#missingFrames()) return this.#close();
    this.#state = "draining";
    this.#setDeadline(DRAIN_MS, () => this.#close());
  }

  readonly #tick = (dueMs: number): void => {
    const { script, meter, tally, speed } = this.#options;
    const audio = script.speak(dueMs);
    if (this.#state !== "talking") return;
    const nowMs = this.#dialling.clock.now();
    if (tally.lagged((nowMs - dueMs) / speed)) meter.lagged(dueMs - FRAME_MS, nowMs);
    if (audio) {
      this.#sentMs += audio.length / bytesPerMs(script.format);
      this.leg.sent(meter.callerAudio(audio, script.format, dueMs), dueMs, undefined);
      this.connection.sendAudio(audio, dueMs);
    }
    if (++this.#ticks % TICKS_PER_METER_TICK !== 0) return;
    meter.tick(dueMs);
    if (this.#missingFrames() && this.#sentMs - this.#sentWhenHeardMs > SILENT_MS * speed) {
      this.fail({ end: "abnormal_close", cause: `stayed open, but sent no audio for ${SILENT_MS / 1000} s` });
    }
  };

  heard(audio: Uint8Array, format: AudioFormat, arrivedMs: number): void {
    this.leg.received(audio, format, arrivedMs, undefined);
    this.#heardMs += audio.length / bytesPerMs(format);
    this.#sentWhenHeardMs = this.#sentMs;
    if (this.#state === "talking") this.#options.script.hear(audio, format, arrivedMs);
    else if (this.#state === "draining" && !this.#missingFrames()) this.#close();
  }

  #handle(event: ServerEvent, nowMs: number): void {
    if (isExpiry(event)) return this.#expire();
    meterServerEvent(this.leg, event, nowMs);
    if (event.kind === "tool_call") this.#toolNames.set(event.callId, event.name);
    if (this.#state === "talking") this.#options.script.event(event, nowMs);
    switch (event.kind) {
      case "ready":
      case "updated":
        if (this.#state === "starting") this.#begin(event, nowMs);
        return;
      case "error":
        if (this.#state !== "starting") return;
        return this.fail({ end: event.quota ? "quota" : "refused", cause: `refused with the error ${event.code}` });
      case "closed":
        if (this.#state === "closing") return this.connection.close();
        return this.fail({ end: "abnormal_close", cause: `ended by the target with the reason ${event.reason}` });
    }
  }

  #start(): void {
    const { settings, format } = this.#options.script;
    this.send({ kind: "start", settings: { inputFormat: format, outputFormat: format, ...settings } });
  }

  #begin(echo: Echo, nowMs: number): void {
    const { dialect, clock, network } = this.#dialling;
    if (dialect.speaksFirst === "server") this.#start();
    this.leg.setupPart("ready", nowMs);
    this.leg.caughtUp(nowMs);
    this.#state = "talking";
    this.#timer?.cancel();
    this.#timer = clock.every(FRAME_MS / (1 + (network?.driftPpm ?? 0) / 1e6), this.#tick);
    if (!dialect.reports.includes("audio")) this.#options.tally.act("one_way");
    this.#options.tally.established(this.leg.setupMs!);
    this.#options.ready(echo, nowMs);
  }

  #missingFrames(): number | undefined {
    if (!this.#paired) return undefined;
    return Math.max(0, Math.round((this.#sentMs - this.#heardMs) / FRAME_MS));
  }

  #expire(): void {
    this.#options.tally.act("expired");
    this.#beginClosing();
    this.connection.close();
  }

  #close(): void {
    this.#beginClosing();
    this.send({ kind: "close" });
    if (!this.#dialling.dialect.reports.includes("closed")) this.connection.close();
  }

  #beginClosing(): void {
    if (this.#state === "closing") return;
    this.#state = "closing";
    this.leg.closing(this.#dialling.clock.now());
    const failure: Failure = { end: "abnormal_close", cause: `not closed within ${CLOSE_TIMEOUT_MS / 1000} s` };
    this.#setDeadline(CLOSE_TIMEOUT_MS, () => this.fail(failure));
  }

  #setDeadline(realMs: number, run: () => void): void {
    this.#timer?.cancel();
    this.#timer = this.#dialling.clock.after(realMs * this.#options.speed, run);
  }

  #end(end: LegEnd, code: number | undefined, failure?: Failure, how: Exit = "clean"): void {
    if (this.#state === "ended") return;
    this.#state = "ended";
    this.#timer?.cancel();
    this.#client.close();
    if (how === "halfOpen") this.connection.abandon();
    else this.connection.destroy(how === "reset");
    const { meter, tally, ended } = this.#options;
    const nowMs = this.#dialling.clock.now();
    this.leg.end(end, code, nowMs);
    meter.end(nowMs);
    // A caller who vanishes has not waited for the frames on their way.
    tally.ended(this.leg.output, failure, how === "clean" ? this.#missingFrames() : undefined);
    ended(failure);
  }
}

/** A vendor's limit on a session's length is no fault of the target's. */
function isExpiry(event: ServerEvent): boolean {
  return event.kind === "closed"
    ? event.reason === "expired"
    : event.kind === "error" && event.code === "session_expired";
}
