// One simulated call above the socket: the protocol's opening and closing, paced audio, tools, and measuring.
import { type AudioFormat, bytesPerMs, FRAME_MS } from "../media/audio/format.ts";
import type { Clock, Timer } from "../media/clock.ts";
import type { ClientEvent, Dialect, Encoder, ServerEvent, SessionSettings } from "../media/dialects/dialect.ts";
import type { Random } from "../media/random.ts";
import { meterServerEvent } from "../telemetry/meters/server-events.ts";
import type { LegMeter, SessionMeter } from "../telemetry/meters/session.ts";
import { type LegEnd, PRIMARY } from "../telemetry/records.ts";
import { Caller } from "./caller.ts";
import type { Repertoire } from "./utterances.ts";

const SESSION: SessionSettings = {
  instructions: "You answer the phone for a shop. Reply in one short sentence.",
  // A full-duplex backend takes tool results only in this mode.
  delegation: "server",
};
const TOOL_RESULT = '{"status":"ok"}';
const DELEGATION_RESULT = "That is done.";

const SETUP_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 5000;
/** How long a caller who has stopped sending waits for a full-duplex target's last frames. */
const DRAIN_MS = 1000;
/** A frame sent later than this could by itself cause a stall, so the figures around it are void. */
const STALL_MS = 20;
const FRAMES_PER_METER_TICK = 50;

export interface Failure {
  end: LegEnd;
  /** For people, and the same for failures of one kind. */
  cause: string;
  code?: number;
}

export interface CallOutcome {
  failure?: Failure;
  unansweredTurns: number;
  /** Frames that a full-duplex target never answered. Absent for a turn-based one, which owes no particular number. */
  lostFrames?: number;
}

/** The connection as a call sees it. */
export interface Wire {
  send(message: Buffer, dueMs: number): void;
  /** Begins the closing handshake, after all that was sent. */
  close(): void;
  destroy(): void;
}

export interface CallOptions {
  dialect: Dialect;
  repertoire: Repertoire;
  turns: number;
  clock: Clock;
  random: Random;
  meter: SessionMeter;
  /** How long after its deadline each frame was sent. */
  lag(lagMs: number): void;
  /** Called once, however the call ends. */
  ended(outcome: CallOutcome): void;
}

export class Call {
  readonly leg: LegMeter;

  readonly #options: CallOptions;
  readonly #encoder: Encoder<ClientEvent>;
  readonly #wire: Wire;
  #state: "connecting" | "starting" | "talking" | "draining" | "closing" | "ended" = "connecting";
  /** The frame clock while talking; otherwise the deadline of the present state. */
  #timer: Timer;
  #caller: Caller | undefined;
  #outputFormat: AudioFormat;
  #sentFrames = 0;
  #heardMs = 0;
  /** A tool's result has been sent, and the reply that uses it is still to be asked for. */
  #owesRespond = false;

  /** `connect` reports to the call no sooner than the next turn of the event loop. */
  constructor(options: CallOptions, connect: (call: Call) => Wire) {
    const { dialect, clock, meter, repertoire } = options;
    this.#options = options;
    this.#encoder = dialect.clientEncoder();
    this.#outputFormat = repertoire.format;
    this.leg = meter.leg(PRIMARY, { protocol: dialect.name, continuous: dialect.continuous, step: "" }, clock.now());
    const failure: Failure = { end: "setup_timeout", cause: `not ready within ${SETUP_TIMEOUT_MS / 1000} s` };
    this.#timer = clock.after(SETUP_TIMEOUT_MS, () => this.fail(failure));
    this.#wire = connect(this);
  }

  opened(nowMs: number): void {
    this.#state = "starting";
    this.leg.setupPart("upgrade", nowMs);
    if (this.#options.dialect.speaksFirst === "client") this.#start();
  }

  received(payload: Buffer, arrivedMs: number): void {
    const { dialect } = this.#options;
    const audio = dialect.readAudio("out", payload, 0, payload.length);
    if (audio) return this.#hear(audio, arrivedMs);
    const message = dialect.parse(payload);
    if (!message) return this.fail({ end: "rubbish", cause: `sent a message that is not ${dialect.name}` });
    for (const event of dialect.decodeServer(message)) if (this.#state !== "ended") this.#handle(event, arrivedMs);
  }

  closed(code: number): void {
    if (this.#state === "closing" && code !== 1006) this.#end("closed", code);
    else this.fail({ end: "abnormal_close", cause: `ended by the target with close code ${code}`, code });
  }

  fail(failure: Failure): void {
    this.#end(failure.end, failure.code, failure);
  }

  /** Leaves as politely as the state allows. Idempotent. */
  hangUp(): void {
    if (this.#state === "connecting" || this.#state === "starting") return this.#end("caller_left", undefined);
    if (this.#state !== "talking") return;
    if (!this.#missingFrames()) return this.#close();
    this.#state = "draining";
    this.#setDeadline(DRAIN_MS, () => this.#close());
  }

  readonly #sendFrame = (dueMs: number): void => {
    const { clock, meter, repertoire, lag } = this.#options;
    const frame = this.#caller!.speak(dueMs);
    if (!frame) return this.hangUp();
    const nowMs = clock.now();
    lag(nowMs - dueMs);
    if (nowMs - dueMs > STALL_MS) meter.lagged(dueMs - FRAME_MS, nowMs);
    this.leg.sent(meter.callerAudio(frame.audio, repertoire.format, dueMs), dueMs, undefined);
    if (++this.#sentFrames % FRAMES_PER_METER_TICK === 0) meter.tick(dueMs);
    this.#wire.send(frame.message, dueMs);
  };

  #hear(audio: Uint8Array, arrivedMs: number): void {
    this.leg.received(audio, this.#outputFormat, arrivedMs, undefined);
    this.#caller?.hear(audio, this.#outputFormat, arrivedMs);
    this.#heardMs += audio.length / bytesPerMs(this.#outputFormat);
    if (this.#state === "draining" && !this.#missingFrames()) this.#close();
  }

  #handle(event: ServerEvent, nowMs: number): void {
    meterServerEvent(this.leg, event, nowMs);
    switch (event.kind) {
      case "ready":
      case "updated":
        this.#outputFormat = event.outputFormat;
        if (this.#state === "starting") this.#begin(nowMs);
        return;
      case "audio":
        return this.#hear(event.audio, nowMs);
      case "tool_call":
        this.#answer({ kind: "tool_result", callId: event.callId, output: TOOL_RESULT }, nowMs);
        this.leg.toolAnswered(event.name, false, nowMs);
        this.#owesRespond = true;
        return;
      case "delegation": {
        const { target, delegationId } = event;
        if (target !== "client") return;
        return this.#answer({ kind: "context", channel: "commentary", text: DELEGATION_RESULT, delegationId }, nowMs);
      }
      case "reply_done":
      case "delegate_done":
        // A request is refused while the reply that called the tool is still running.
        if (this.#owesRespond) this.#answer({ kind: "respond" }, nowMs);
        this.#owesRespond = false;
        return;
      case "error":
        if (this.#state !== "starting") return;
        return this.fail({ end: event.quota ? "quota" : "refused", cause: `refused with the error ${event.code}` });
      case "closed":
        if (this.#state !== "closing" && event.reason !== "expired") {
          return this.fail({ end: "abnormal_close", cause: `ended by the target with the reason ${event.reason}` });
        }
        this.#beginClosing();
        return this.#wire.close();
    }
  }

  #start(): void {
    const { format } = this.#options.repertoire;
    this.#send({ kind: "start", settings: { ...SESSION, inputFormat: format, outputFormat: format } });
  }

  #begin(nowMs: number): void {
    const { dialect, repertoire, turns, random, clock } = this.#options;
    if (dialect.speaksFirst === "server") this.#start();
    this.leg.setupPart("ready", nowMs);
    this.leg.caughtUp(nowMs);
    this.#state = "talking";
    this.#caller = new Caller(repertoire, turns, random, nowMs);
    this.#timer.cancel();
    this.#timer = clock.every(FRAME_MS, this.#sendFrame);
  }

  #answer(event: ClientEvent, nowMs: number): void {
    if (this.#state !== "talking") return;
    this.#send(event);
    this.#caller!.expectAnswer(nowMs);
  }

  /** False if the dialect has no message for the event. */
  #send(event: ClientEvent): boolean {
    const { dialect, clock } = this.#options;
    const messages = this.#encoder.encode(event);
    for (const message of messages) this.#wire.send(dialect.serialize(message), clock.now());
    return messages.length > 0;
  }

  #missingFrames(): number | undefined {
    if (!this.#options.dialect.continuous) return undefined;
    return Math.max(0, this.#sentFrames - Math.round(this.#heardMs / FRAME_MS));
  }

  #close(): void {
    this.#beginClosing();
    if (!this.#send({ kind: "close" })) this.#wire.close();
  }

  #beginClosing(): void {
    if (this.#state === "closing") return;
    this.#state = "closing";
    this.leg.closing(this.#options.clock.now());
    const failure: Failure = { end: "abnormal_close", cause: `not closed within ${CLOSE_TIMEOUT_MS / 1000} s` };
    this.#setDeadline(CLOSE_TIMEOUT_MS, () => this.fail(failure));
  }

  #setDeadline(delayMs: number, run: () => void): void {
    this.#timer.cancel();
    this.#timer = this.#options.clock.after(delayMs, run);
  }

  #end(end: LegEnd, code: number | undefined, failure?: Failure): void {
    if (this.#state === "ended") return;
    this.#state = "ended";
    this.#timer.cancel();
    this.#wire.destroy();
    const { clock, meter, ended } = this.#options;
    this.leg.end(end, code, clock.now());
    meter.end(clock.now());
    ended({ failure, unansweredTurns: this.#caller?.unanswered ?? 0, lostFrames: this.#missingFrames() });
  }
}
