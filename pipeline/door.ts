// Takes WebSocket upgrades: chooses the dialect and the engine, restores a call that reconnects, and keeps the list
// of open connections.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { STATUS_CODES, type IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { WebSocketServer, type WebSocket } from "ws";
import { AVOID_HEADER, readAvoided } from "../media/dialects/avoid-header.ts";
import type { Dialect } from "../media/dialects/dialect.ts";
import { DIALECTS } from "../media/dialects/registry.ts";
import { TIMING_HEADER } from "../media/dialects/timing-event.ts";
import { messageOf } from "../media/errors.ts";
import type { Arrival, Backend } from "./backend.ts";
import { Connection, type Wire } from "./connection.ts";
import type { FaultSet } from "./faults.ts";

export const SERVED = [DIALECTS["openai-live"], DIALECTS["openai-realtime"]];
/** Realtime allows 15 MiB in one append. */
const MAX_MESSAGE_BYTES = 21 << 20;
const SESSION_ID = /^sess_[\da-f]{32}$/;

interface TurnedAway {
  status: number;
  code: string;
  message: string;
  engine?: string;
}

function refuse(socket: Duplex, { status, code, message, engine }: TurnedAway): void {
  const body = JSON.stringify({ error: { code, message } });
  const named = engine ? `x-engine-id: ${engine}\r\n` : "";
  const headers = `${named}connection: close\r\ncontent-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}`;
  socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status] ?? "Refused"}\r\n${headers}\r\n\r\n${body}`, () =>
    socket.destroy(),
  );
}

export class Door {
  readonly #backend: Backend;
  readonly #faults: FaultSet;
  readonly #sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_MESSAGE_BYTES });
  readonly #engineOf = new WeakMap<IncomingMessage, string>();
  readonly #connections = new Map<string, Connection>();

  constructor(backend: Backend, faults: FaultSet) {
    this.#backend = backend;
    this.#faults = faults;
    this.#sockets.on("headers", (headers, request) => headers.push(`x-engine-id: ${this.#engineOf.get(request)}`));
  }

  async admit(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    socket.on("error", () => socket.destroy());
    const [path = ""] = (request.url ?? "").split("?");
    // Whatever comes before, such as /v1 or /openai/v1, is the client's base URL.
    const dialect = SERVED.find(({ defaultPath }) => path.endsWith(defaultPath.replace("/v1", "")));
    if (!dialect) {
      const paths = SERVED.map(({ defaultPath, name }) => `${defaultPath} for ${name}`).join(", or ");
      return refuse(socket, { status: 404, code: "unknown_path", message: `Connect to ${paths}.` });
    }
    const arrival = await this.arrive(request, dialect);
    if (!("seat" in arrival)) return refuse(socket, arrival);
    if (socket.destroyed) return arrival.seat.release();
    socket.once("close", arrival.seat.release);
    this.#engineOf.set(request, arrival.seat.instance.name);
    this.#sockets.handleUpgrade(request, socket, head, (ws) => this.#attach(ws, arrival));
  }

  /** Whoever gets an arrival connects it, or releases its seat. */
  async arrive(request: IncomingMessage, dialect: Dialect): Promise<Arrival | TurnedAway> {
    const header = (name: string): string | undefined => request.headers[name]?.toString();
    const [, query] = (request.url ?? "").split("?");
    const shadow = header("x-understudy-shadow") !== undefined;
    const resumed = header("x-understudy-resume") ?? new URLSearchParams(query).get("resume") ?? undefined;
    // A shadow that resumed a call would end it, and read what was said in it.
    const id = resumed === undefined || shadow ? `sess_${randomBytes(16).toString("hex")}` : resumed;
    const saved = id === resumed ? await this.#restore(id) : undefined;
    if (id === resumed && !saved) {
      return { status: 404, code: "unknown_session", message: "Nothing is saved for this session. Start a new one." };
    }

    const { pool } = this.#backend;
    // A refusal would count against the candidate, so an avoided engine is better than none.
    const seat = pool.place(shadow ? readAvoided(header(AVOID_HEADER)) : []) ?? pool.place();
    if (!seat) return { status: 503, code: "no_engine", message: "No engine has room. Try again, or raise pool.max." };
    const region = header("x-client-region") ?? "";
    const status = this.#faults.refusalStatus(seat.instance.name, region);
    if (status !== undefined) {
      seat.release();
      return { status, code: "injected_fault", message: "Refused by an injected fault.", engine: seat.instance.name };
    }
    const labels = { region, source: header("x-client-source") ?? "", shadow, timing: header(TIMING_HEADER) === "1" };
    return { id, dialect, seat, saved, ...labels };
  }

  /** Starts a call on a wire of any kind, whose owner reports its messages and its end. */
  connect(wire: Wire, arrival: Arrival): Pick<Connection, "receive" | "gone"> {
    const { id } = arrival;
    this.#connections.get(id)?.end("replaced");
    const connection = new Connection(this.#backend, arrival, wire);
    this.#connections.set(id, connection);
    return {
      receive: (message) => {
        try {
          connection.receive(message);
        } catch (error) {
          this.#backend.log.error({ reason: messageOf(error) }, "a message could not be handled");
          connection.end("failed");
        }
      },
      gone: () => {
        connection.gone();
        if (this.#connections.get(id) === connection) this.#connections.delete(id);
      },
    };
  }

  /** Resolves once every connection has ended, which each does within its deadline. */
  async close(): Promise<void> {
    const closed = once(this.#sockets, "close");
    this.#sockets.close();
    for (const connection of this.#connections.values()) connection.end("shutdown");
    await closed;
  }

  /** The old connection may still look open. Ending it saves its latest state. */
  async #restore(id: string): Promise<Arrival["saved"]> {
    if (!SESSION_ID.test(id)) return undefined;
    this.#connections.get(id)?.end("replaced");
    const saved = await this.#backend.app.load(id);
    return saved && this.#faults.forgetsCalls() ? { state: null, memory: { facts: {}, announcements: [] } } : saved;
  }

  #attach(ws: WebSocket, arrival: Arrival): void {
    const { clock } = this.#backend;
    const [openedMs, close] = [clock.now(), ws.close.bind(ws)];
    ws.close = (...given) => (this.#faults.racesWithClose(clock.now() - openedMs) ? ws.terminate() : close(...given));
    const { receive, gone } = this.connect(ws, arrival);
    ws.on("message", receive).on("close", gone);
    ws.on("error", (error) => this.#backend.log.debug({ reason: error.message }, "a client broke the protocol"));
  }
}
