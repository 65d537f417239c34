// A primary that is reached over its WebSocket, for a caller who came over WebRTC.
import { WebSocket, type ClientOptions } from "ws";
import { Bridge } from "../../media/calls/bridge.ts";
import type { Hop } from "../../media/calls/hop.ts";
import { causeOf, readReply, unframed } from "../../media/calls/http.ts";
import type { RtpAudio } from "../../media/rtp/packet.ts";
import { MIB } from "../../media/units.ts";
import { CLOSE_CODE } from "../../media/websocket/frames.ts";
import { primaryRefusalEnd } from "../router/engine.ts";
import { isTimingEvent } from "../router/timing.ts";
import { whole, type Primary, type PrimaryPort } from "./primary.ts";

/** About a minute of audio. */
const MAX_UNSENT_BYTES = 4 * MIB;
const PING_EVERY_MS = 1000;
const CLOSE_WAIT_MS = 2000;

export class WebSocketPrimary implements Primary {
  readonly #port: PrimaryPort;
  readonly #socket: WebSocket;
  readonly #bridge: Bridge;
  readonly #closed: Promise<unknown>;
  #ready = false;
  /** When the packet that is being decoded came; 0 for a frame that a timer filled in. */
  #readMs = 0;
  #pingedMs = -Infinity;
  #awaitsPong = false;

  /** `path` is the caller's own. */
  constructor(port: PrimaryPort, path: string, maxPayload: number) {
    const { ask, clock, dialect, observer, target } = port;
    const url = new URL(target.origin.origin + target.path);
    url.hash = "";
    const model = ask.session?.model;
    if (dialect.speaksFirst === "server" && typeof model === "string" && !url.searchParams.has("model"))
      url.searchParams.set("model", model);
    const options = { headers: unframed(target.headers), secureContext: target.secureContext };
    const socket = new WebSocket(url, { ...(options as ClientOptions), maxPayload, perMessageDeflate: false });
    const bridge = new Bridge(dialect, ask.session, clock, {
      toBackend: (message) => {
        const readMs = clock.now();
        this.#write(message);
        // A message would have the observer start shadows, before the primary has accepted the session.
        if (!this.#ready) observer.fromCaller(dialect.decodeClient(dialect.parse(message)!)[0]!, readMs);
        else if (observer.watching) observer.message("caller", whole(message), readMs, clock.now());
      },
      audioToBackend: (message, frame, format) => {
        this.#write(message);
        const [nowMs, readMs] = [clock.now(), this.#readMs];
        observer.audio("caller", frame, format, readMs || nowMs, readMs && nowMs - readMs);
      },
      toCaller: (text) => port.toCaller(text),
      ready: (callId) => {
        this.#ready = true;
        const line = port.accepted(callId, undefined, ...bridge.acceptance(path));
        if (line) bridge.connect(line);
      },
      refused: (reply, quota) => port.end(quota ? "quota" : "caller_fault", { code: reply.status, reply }),
      flooded: () => port.end("flooding", { reason: "the primary's audio is two minutes ahead" }),
    });
    [this.#port, this.#socket, this.#bridge] = [port, socket, bridge];
    this.#closed = new Promise((resolve) => socket.once("close", resolve));

    socket.once("upgrade", (response) => port.answered(response));
    socket.once("open", () => {
      port.progress("upgrade", clock.now());
      bridge.opened();
    });
    socket.once("unexpected-response", (_request, response) =>
      readReply(response).then(
        (reply) => port.end(primaryRefusalEnd(reply.status), { code: reply.status, reply }),
        (error: unknown) => port.unreachable(causeOf(error)),
      ),
    );
    socket.on("message", (message: Buffer) => {
      const readMs = clock.now();
      if (!port.takesTiming || !isTimingEvent(message, 0, message.length)) bridge.backendMessage(message);
      if (observer.watching) observer.message("primary", whole(message), readMs, clock.now());
    });
    socket.on("pong", () => {
      if (this.#awaitsPong) observer.roundTrip(clock.now() - this.#pingedMs);
      this.#awaitsPong = false;
    });
    socket.on("error", (error) => port.unreachable(causeOf(error)));
    socket.once("close", (code) => port.end(code === CLOSE_CODE.abnormal ? "abnormal_close" : "closed", { code }));
  }

  get connected(): boolean {
    return this.#ready;
  }

  audio(packet: RtpAudio, nowMs: number): void {
    this.#readMs = nowMs;
    this.#bridge.callerAudio(packet, nowMs);
    this.#readMs = 0;
  }

  message(data: string | Buffer): void {
    this.#bridge.callerMessage(data);
  }

  hops(): Hop[] {
    return [];
  }

  tick(nowMs: number): void {
    if (this.#socket.readyState !== WebSocket.OPEN || this.#awaitsPong || nowMs - this.#pingedMs < PING_EVERY_MS)
      return;
    [this.#pingedMs, this.#awaitsPong] = [this.#port.clock.now(), true];
    this.#socket.ping();
  }

  async close(): Promise<void> {
    this.#bridge.leave();
    this.#bridge.close();
    this.#socket.close(CLOSE_CODE.normal);
    const deadline = this.#port.clock.after(CLOSE_WAIT_MS, () => this.#socket.terminate());
    await this.#closed;
    deadline.cancel();
  }

  #write(message: Buffer): void {
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    if (this.#socket.bufferedAmount <= MAX_UNSENT_BYTES) this.#socket.send(message, { binary: false });
    else this.#port.end("not_reading", { reason: "the primary stopped reading" });
  }
}
