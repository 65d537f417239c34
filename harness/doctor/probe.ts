// Places one short call to a backend, to see whether it is reached, authenticates and speaks its dialect.
import { type ClientOptions, WebSocket } from "ws";
import { framesOf } from "../../load/utterances.ts";
import { FRAME_MS, silence } from "../../media/audio/format.ts";
import { synthesise } from "../../media/audio/synth.ts";
import { ClientCall } from "../../media/calls/client-call.ts";
import { systemClock as clock, type Timer } from "../../media/clock.ts";
import { DialectClient } from "../../media/dialects/client.ts";
import { audioMessage } from "../../media/dialects/common.ts";
import type { Dialect, Echo, ServerEvent, SessionSettings } from "../../media/dialects/dialect.ts";
import { MIB } from "../../media/units.ts";
import { CLOSE_CODE } from "../../media/websocket/frames.ts";
import type { Target } from "../../media/websocket/handshake.ts";

export interface Finding {
  /** The first of the three that failed. */
  failed?: "reach" | "authenticate" | "dialect";
  /** It may quote the backend. */
  text: string;
  /** The backend's own account of the session's settings. */
  echo?: Echo;
}

export interface Trial {
  target: Target;
  dialect: Dialect;
  settings: SessionSettings;
  timeoutMs: number;
  overWebRtc?: boolean;
}

const GREETING = "Hello, can you hear me?";
/** A backend that only listens has passed if it does so for this long. */
const LISTEN_MS = 1000;
const CLOSE_WAIT_MS = 1000;
/** Vendors refuse a key with an error message or a close reason as often as with a status. */
const ABOUT_CREDENTIALS = /api.?key|auth|credential|permission|forbidden|signature|(invalid|expired).token/i;

function refusal(status: number): Finding {
  const text = `it answered with HTTP status ${status}`;
  if (status === 401 || status === 403) return { failed: "authenticate", text };
  return {
    failed: "reach",
    text: status === 429 ? `${text}, so it is over its quota` : `${text}. Check the URL's path`,
  };
}

class Probe {
  readonly #trial: Trial;
  readonly #done: (finding: Finding) => void;
  readonly #socket: WebSocket | ClientCall;
  readonly #client: DialectClient;
  readonly #timers: Timer[];
  #awaited = "no answer to the handshake";
  #opened = false;
  #over = false;

  constructor(trial: Trial, done: (finding: Finding) => void) {
    const { dialect, timeoutMs, overWebRtc } = trial;
    this.#trial = trial;
    this.#done = done;
    this.#client = new DialectClient(dialect, clock, {
      send: (payload, binary) => this.#write(payload, binary),
      audio: () => dialect.reports.includes("ready") || this.#end({ text: "it sent audio" }),
      event: (event) => this.#heard(event),
    });
    this.#timers = [clock.after(timeoutMs, () => this.#fail(`${this.#awaited} within ${timeoutMs / 1000} s`))];
    this.#socket = overWebRtc ? this.#call() : this.#dial();
    if (overWebRtc) this.#client.send({ kind: "start", settings: trial.settings });
  }

  #call(): ClientCall {
    const { target, dialect } = this.#trial;
    return new ClientCall(dialect, target, {}, clock, {
      progress: (part) => {
        if (part === "signalling") this.#awaited = "it answered the offer, but UDP did not reach its media address";
        if (part === "sctp") this.#awaitSettings();
      },
      answered() {},
      message: (buffer) => this.#read(buffer, false),
      audio() {},
      roundTrip() {},
      ended: (ending) => {
        if (ending.how === "refused") this.#end(refusal(ending.status));
        else this.#fail(ending.how === "hung_up" ? "it hung up" : `the call failed (${ending.cause})`);
      },
    });
  }

  #dial(): WebSocket {
    const { origin, path, headers, secureContext } = this.#trial.target;
    const { "sec-websocket-protocol": offered, ...sent } = headers;
    const options = {
      headers: sent,
      secureContext,
      perMessageDeflate: false,
      closeTimeout: CLOSE_WAIT_MS,
      maxPayload: 24 * MIB,
    };
    return new WebSocket(origin.origin + path, offered?.toString().split(/, */), options as ClientOptions)
      .on("open", () => this.#start())
      .on("unexpected-response", (_request, { statusCode }) => this.#end(refusal(statusCode!)))
      .on("error", (error: NodeJS.ErrnoException) =>
        this.#fail(`the connection failed (${error.code ?? error.message})`),
      )
      .on("close", (code, reason) => this.#refused(`it closed the connection with ${code} ${reason}`.trim()))
      .on("message", (buffer: Buffer, binary) => this.#read(buffer, binary));
  }

  #write(payload: Buffer, binary: boolean): void {
    if (this.#socket instanceof WebSocket) this.#socket.send(payload, { binary });
    else this.#socket.send(payload);
  }

  #read(buffer: Buffer, binary: boolean): void {
    const known = this.#client.receive({ buffer, start: 0, end: buffer.length, text: !binary }, clock.now());
    if (!known) this.#fail(`it sent a message that is not ${this.#trial.dialect.name}`);
  }

  #start(): void {
    this.#awaitSettings();
    this.#client.send({ kind: "start", settings: this.#trial.settings });
  }

  #awaitSettings(): void {
    this.#opened = true;
    this.#awaited = `no ${this.#trial.dialect.name} answer to the session's settings`;
  }

  #heard(event: ServerEvent): void {
    const { dialect } = this.#trial;
    if (event.kind === "error")
      return this.#refused(`it sent the error ${event.code}${event.message && `: ${event.message}`}`);
    // A greeting that comes unasked says nothing of the settings.
    if (event.kind !== (dialect.speaksFirst === "server" ? "updated" : "ready")) return;
    if (dialect.reports.includes("ready"))
      this.#end({ text: "it accepted the session's settings", echo: event as Echo });
    else this.#speak();
  }

  /** Where a backend has no greeting, only a reply shows that it understands. */
  #speak(): void {
    const { formats, binary, reports } = this.#trial.dialect;
    const [format] = formats;
    const frames = framesOf(synthesise(GREETING, format), format);
    this.#awaited = "no audio in reply to a spoken sentence";
    const sendFrame = (): void =>
      this.#write(audioMessage(this.#client.encoder, frames.shift() ?? silence(format, FRAME_MS)), binary);
    this.#timers.push(clock.every(FRAME_MS, sendFrame));
    if (reports.includes("audio")) return;
    this.#timers.push(clock.after(LISTEN_MS, () => this.#end({ text: "it took audio; a listener can show no more" })));
  }

  #refused(text: string): void {
    this.#end({ failed: ABOUT_CREDENTIALS.test(text) ? "authenticate" : "dialect", text });
  }

  #fail(text: string): void {
    this.#end({ failed: this.#opened ? "dialect" : "reach", text });
  }

  #end(finding: Finding): void {
    if (this.#over) return;
    this.#over = true;
    for (const timer of this.#timers) timer.cancel();
    if (this.#opened) this.#client.send({ kind: "close" });
    this.#client.close();
    this.#socket.close(CLOSE_CODE.normal);
    this.#done(finding);
  }
}

export function probe(trial: Trial): Promise<Finding> {
  return new Promise((resolve) => new Probe(trial, resolve));
}
