// Answers WebRTC offers. A bridge makes each call look like a WebSocket, so the rest of the pipeline knows no difference.
import type { IncomingMessage, ServerResponse } from "node:http";
import { isIP } from "node:net";
import { Bridge } from "../media/calls/bridge.ts";
import { Desk, readAsk, type Ask, type Shortcuts } from "../media/calls/desk.ts";
import { formOf } from "../media/calls/forms.ts";
import { allowPages, readContent, refusal, sendReply, type Reply } from "../media/calls/http.ts";
import type { Line } from "../media/calls/line.ts";
import type { Dialect } from "../media/dialects/dialect.ts";
import { InputError, messageOf } from "../media/errors.ts";
import { LOOPBACK, MIB } from "../media/units.ts";
import type { Arrival, Backend } from "./backend.ts";
import type { Wire } from "./connection.ts";
import type { Door } from "./door.ts";

/** A data channel cannot be paused, so a caller who sends this much while the call has a backlog is dropped. */
const MAX_PAUSED_BYTES = 4 * MIB;
const NO_SESSION = refusal({ status: 503, code: "no_session", message: "The session did not start. Try again." });

export class WebRtcDoor {
  readonly #backend: Backend;
  readonly #door: Door;
  readonly #desk: Desk;

  static async open(backend: Backend, door: Door): Promise<WebRtcDoor> {
    const kills = (): unknown => backend.features.kills;
    const { webrtc, listen } = backend.settings;
    const follows = webrtc.listen.port === 0 && LOOPBACK.test(webrtc.listen.host) && isIP(listen.host);
    const settings = follows ? { ...webrtc, listen: { host: listen.host, port: 0 } } : webrtc;
    return new WebRtcDoor(backend, door, await Desk.open(settings, { kills }));
  }

  private constructor(backend: Backend, door: Door, desk: Desk) {
    this.#backend = backend;
    this.#door = door;
    this.#desk = desk;
  }

  async handle(dialect: Dialect, request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (allowPages(request, response)) return;
    try {
      sendReply(response, await this.#answer(dialect, request, response));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      sendReply(response, refusal(error));
    }
  }

  close(): Promise<void> {
    return this.#desk.close();
  }

  async #answer(dialect: Dialect, request: IncomingMessage, response: ServerResponse): Promise<Reply> {
    const form = formOf(dialect.name)!;
    const [path, query] = request.url!.split("?") as [string, string?];
    const ask = readAsk(await form.read(await readContent(request)), new URLSearchParams(query));
    const { "x-client-region": region, "x-client-source": source } = request.headers as Record<string, string>;
    const allows = (feature: Shortcuts): boolean => this.#backend.features.allows(feature, { region, source });
    if (ask.kind === "ticket") return this.#desk.ticket(ask, allows);
    if (ask.kind === "restart") return this.#desk.restart(ask, (sdp) => form.write(sdp, undefined));

    const arrival = await this.#door.arrive(request, dialect);
    const engine = "seat" in arrival ? arrival.seat.instance.name : arrival.engine;
    if (engine) response.setHeader("x-engine-id", engine);
    return "seat" in arrival ? this.#start(arrival, ask, path, allows("warp")) : refusal(arrival);
  }

  #start(arrival: Arrival, ask: Ask, path: string, warp: boolean): Promise<Reply> {
    const { clock, log } = this.#backend;
    return new Promise((resolve, reject) => {
      let line: Line | undefined;
      let pausedBytes: number | undefined;
      const end = (): void => {
        resolve(NO_SESSION);
        bridge.close();
        line?.peer.close();
        // The connection may not have been made yet.
        queueMicrotask(() => caller.gone());
      };
      const receive = (message: Buffer): void => {
        if (pausedBytes !== undefined && (pausedBytes += message.length) > MAX_PAUSED_BYTES) end();
        else caller.receive(message);
      };
      const ready = (): void => {
        const taken = this.#desk.take(ask, warp);
        line = taken.line;
        bridge.connect(line);
        resolve(taken.reply(...bridge.acceptance(path)));
        queueMicrotask(() =>
          taken.line.listen({
            audio: (packet, nowMs) => bridge.callerAudio(packet, nowMs),
            message: (data) => bridge.callerMessage(data),
            closed: end,
          }),
        );
      };
      const bridge = new Bridge(arrival.dialect, ask.session, clock, {
        // The greeting, and so the settings that answer it, may come while the connection is being made.
        toBackend: (message) => queueMicrotask(() => receive(message)),
        audioToBackend: receive,
        toCaller: (text) => void line?.peer.send(text),
        ready() {
          try {
            ready();
          } catch (error) {
            log.debug({ reason: messageOf(error) }, "an offer was not answered");
            reject(error);
            end();
          }
        },
        refused(reply) {
          resolve(reply);
          end();
        },
        flooded: end,
      });
      const wire: Wire = {
        send: (message) => bridge.backendMessage(message),
        close: end,
        terminate: end,
        pause: () => void (pausedBytes ??= 0),
        resume: () => void (pausedBytes = undefined),
        get bufferedAmount() {
          // The channel itself takes no more than the connection's limit, so that would never be passed.
          return 2 * (line?.peer.backlogBytes ?? 0);
        },
      };
      const caller = this.#door.connect(wire, arrival);
      bridge.opened();
    });
  }
}
