// The opening handshake (RFC 6455 section 4): checking a client's, and making one toward a backend.
import { createHash, randomBytes } from "node:crypto";
import { request as httpRequest, type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import { request as httpsRequest } from "node:https";
import type { LookupFunction, Socket } from "node:net";
import type { SecureContext } from "node:tls";

const ACCEPT_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

/** Why this is not a WebSocket handshake, if it is not. */
export function handshakeFault({ method, headers }: IncomingMessage): string | undefined {
  if (method !== "GET") return "A WebSocket handshake must use GET.";
  if (headers.upgrade?.toLowerCase() !== "websocket") return "Only an upgrade to websocket is supported.";
  if (headers["sec-websocket-version"] !== "13") return "Sec-WebSocket-Version must be 13.";
  if (!/^[+/\dA-Za-z]{22}==$/.test(headers["sec-websocket-key"] ?? "")) {
    return "Sec-WebSocket-Key must be 16 bytes in base64.";
  }
  return undefined;
}

export interface Target {
  /** Gives the scheme, host and port. */
  origin: URL;
  /** The path and query, sent as they are. */
  path: string;
  headers: OutgoingHttpHeaders;
  secureContext?: SecureContext | undefined;
  lookup?: LookupFunction;
}

/** An HTTP request to a `ws:` or `wss:` origin, on a connection of its own. */
export function requestTo({ origin, ...options }: Target, method: string | undefined): ClientRequest {
  const secure = origin.protocol === "wss:";
  const url = new URL(`${secure ? "https" : "http"}://${origin.host}`);
  return (secure ? httpsRequest : httpRequest)(url, { ...options, method, agent: false });
}

export interface DialHandler {
  progress(part: "connect" | "tls"): void;
  opened(response: IncomingMessage, socket: Socket, head: Buffer): void;
  /** The handler reads the response, or cancels the dial. */
  refused(response: IncomingMessage): void;
  /** `cause` is a code such as `ECONNREFUSED`, and holds no address. */
  failed(cause: string): void;
}

export interface Dial {
  /** The handler hears nothing after this. An opened socket is not affected. */
  cancel(): void;
}

/** Compression is never offered. A relay passes its caller's `key`, so that the reply is valid for that caller. */
export function dial(target: Target, handler: DialHandler, key: string = randomBytes(16).toString("base64")): Dial {
  const upgrade = { connection: "Upgrade", upgrade: "websocket", "sec-websocket-version": "13" };
  const request = requestTo({ ...target, headers: { ...target.headers, ...upgrade, "sec-websocket-key": key } }, "GET");
  let state: "waiting" | "settled" | "opened" = "waiting";
  const fail = (cause: string): void => {
    if (state !== "waiting") return;
    state = "settled";
    handler.failed(cause);
  };

  request.once("socket", (socket) => {
    socket.once("connect", () => handler.progress("connect"));
    socket.once("secureConnect", () => handler.progress("tls"));
  });
  request.on("error", (error: NodeJS.ErrnoException) => fail(error.code ?? "ERR_CONNECTION"));
  request.once("response", (response) => {
    state = "settled";
    handler.refused(response);
  });
  request.once("upgrade", (response, socket, head) => {
    const accept = createHash("sha1").update(`${key}${ACCEPT_GUID}`).digest("base64");
    if (response.headers["sec-websocket-accept"] !== accept || response.headers["sec-websocket-extensions"]) {
      socket.destroy();
      return fail("ERR_BAD_HANDSHAKE");
    }
    state = "opened";
    handler.opened(response, socket, head);
  });
  request.end();

  return {
    cancel: () => {
      if (state === "opened") return;
      state = "settled";
      request.destroy();
    },
  };
}
