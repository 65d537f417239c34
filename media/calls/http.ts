// Signalling's requests and replies, each held whole as plain data.
import { once } from "node:events";
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { InputError } from "../errors.ts";
import { MIB } from "../units.ts";
import { requestTo, type DialHandler, type Target } from "../websocket/handshake.ts";
import { jsonContent, type Content } from "./forms.ts";

export interface Reply extends Content {
  status: number;
  headers: OutgoingHttpHeaders;
}

export const MAX_BODY_BYTES = 2 * MIB;

/** Headers about one connection or one body, which do not hold for the next. */
const FRAMING = ["connection", "keep-alive", "transfer-encoding", "content-length", "content-type", "expect"];

const STATUS: Record<string, number> = {
  unknown_call: 404,
  ticket_in_use: 409,
  no_ticket: 409,
  instant_connect_off: 409,
  body_too_large: 413,
  webrtc_full: 503,
};

export function unframed(headers: OutgoingHttpHeaders): OutgoingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !FRAMING.includes(name.toLowerCase())));
}

export async function readContent(message: IncomingMessage): Promise<Content> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of message.iterator({ destroyOnReturn: false })) {
    if ((bytes += chunk.length) > MAX_BODY_BYTES) throw new InputError("body_too_large", "The body is over 2 MiB.");
    chunks.push(chunk);
  }
  return { type: message.headers["content-type"] ?? "text/plain", body: Buffer.concat(chunks) };
}

export async function readReply(response: IncomingMessage): Promise<Reply> {
  return { status: response.statusCode!, headers: unframed(response.headers), ...(await readContent(response)) };
}

export function sendReply(response: ServerResponse, { status, headers, type, body }: Reply): void {
  response.writeHead(status, { ...headers, "content-type": type, "content-length": body.length }).end(body);
}

/** In the shape of an OpenAI error, which clients know how to show. */
export function refusal({ code, message, status }: { code: string; message: string; status?: number }): Reply {
  const error = { type: "understudy_error", code, message };
  return { status: status ?? STATUS[code] ?? 400, headers: {}, ...jsonContent({ error }) };
}

export interface Posting {
  signal: AbortSignal;
  progress?: DialHandler["progress"];
  /** Called while the response still has its socket, which gives the backend's address. */
  answered?(response: IncomingMessage): void;
}

export async function post(target: Target, { type, body }: Content, posting: Posting): Promise<Reply> {
  const headers = { ...unframed(target.headers), "content-type": type, "content-length": body.length };
  const request = requestTo({ ...target, headers }, "POST");
  const abort = (): void => void request.destroy();
  posting.signal.addEventListener("abort", abort);
  request.once("socket", (socket) => {
    socket.once("connect", () => posting.progress?.("connect"));
    socket.once("secureConnect", () => posting.progress?.("tls"));
  });
  // An error after the response has begun fails the reading of its body too.
  request.on("error", abort);
  try {
    const [response] = await once(request.end(body), "response", { signal: posting.signal });
    posting.answered?.(response);
    return await readReply(response);
  } finally {
    posting.signal.removeEventListener("abort", abort);
    abort();
  }
}

/** A short code such as `ECONNREFUSED`, which holds no address. */
export function causeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? "ERR_CONNECTION";
}

/** Answers a browser's preflight as openly as a WebSocket is open to any page. False for any other request. */
export function allowPages({ method, headers }: IncomingMessage, response: ServerResponse): boolean {
  response.setHeader("access-control-allow-origin", "*");
  if (method !== "OPTIONS") return false;
  response.writeHead(204, { "access-control-allow-headers": headers["access-control-request-headers"] ?? "" }).end();
  return true;
}
