// The router's plain HTTP: requests passed to the primary alone, and answers to a handshake.
import { STATUS_CODES, type IncomingMessage, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { pipeline } from "node:stream";
import { requestTo, type Target } from "../../media/websocket/handshake.ts";
import { endToEndHeaders } from "./targets.ts";

/** The router's own refusals. Each has the shape of an OpenAI error, which clients know how to show. */
export interface Refusal {
  status: number;
  code: string;
  message: string;
}

export const NO_ROUTE: Refusal = { status: 404, code: "no_route", message: "No route matches this path." };

export function primaryUnreachable(cause: string): Refusal {
  const status = cause === "ETIMEDOUT" ? 504 : 502;
  return { status, code: "primary_unreachable", message: `The voice backend could not be reached (${cause}).` };
}

function bodyOf({ code, message }: Refusal): string {
  return JSON.stringify({ error: { type: "understudy_error", code, message } });
}

function head(status: number | undefined, text: string | undefined, headers: string[]): Buffer {
  const lines = headers.map((part, index) => (index % 2 === 0 ? `${part}: ` : `${part}\r\n`));
  return Buffer.from(`HTTP/1.1 ${status} ${text}\r\n${lines.join("")}\r\n`, "latin1");
}

export function refuseRequest(response: ServerResponse, refusal: Refusal): void {
  response.writeHead(refusal.status, { "content-type": "application/json" }).end(bodyOf(refusal));
}

export function refuseUpgrade(socket: Socket, refusal: Refusal): void {
  const body = bodyOf(refusal);
  const length = String(Buffer.byteLength(body));
  const headers = ["Connection", "close", "Content-Type", "application/json", "Content-Length", length];
  socket.write(head(refusal.status, STATUS_CODES[refusal.status], [...headers, "Sec-WebSocket-Version", "13"]));
  socket.end(body, () => socket.destroy());
}

/** The primary's acceptance, as it came. */
export function acceptance({ statusCode, statusMessage, rawHeaders }: IncomingMessage): Buffer {
  return head(statusCode, statusMessage, rawHeaders);
}

/** Passes the primary's answer to a handshake that it refused. Closing the connection marks the body's end. */
export function passRefusal(refusal: IncomingMessage, socket: Socket): void {
  const headers = [...endToEndHeaders(refusal, "transfer-encoding"), "Connection", "close"];
  socket.write(head(refusal.statusCode, refusal.statusMessage, headers));
  pipeline(refusal, socket, () => socket.destroy());
}

export function passRequest(request: IncomingMessage, response: ServerResponse, target: Target): void {
  const upstream = requestTo(target, request.method);
  upstream.on("response", (answer) => {
    if (answer.statusCode! < 100) return void upstream.destroy(new Error("The status code is not valid."));
    // Node reads status texts that it refuses to write, so the usual text for the code is sent.
    response.writeHead(answer.statusCode!, endToEndHeaders(answer, "transfer-encoding"));
    pipeline(answer, response, () => upstream.destroy());
  });
  upstream.on("error", (error: NodeJS.ErrnoException) => {
    if (response.headersSent) response.destroy();
    else refuseRequest(response, primaryUnreachable(error.code ?? "ERR_CONNECTION"));
  });
  response.on("close", () => upstream.destroy());
  request.pipe(upstream);
}
