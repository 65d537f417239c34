// Builds the request that each backend gets: nearly all of the caller's for the primary, an allow-list for a shadow.
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { TLSSocket } from "node:tls";
import type { Dialect } from "../../media/dialects/dialect.ts";
import type { Target } from "../../media/websocket/handshake.ts";
import { cookieOf, type CallerRequest } from "./request.ts";
import type { RelayedRoute, ShadowSettings } from "./settings.ts";
import { keepSignatureValid, signatureFor } from "./twilio-signature.ts";

export const SHADOW_HEADER = "x-understudy-shadow";

const HOP_BY_HOP = ["connection", "keep-alive", "proxy-connection", "proxy-authorization", "te", "upgrade"];

/** The headers that are meant for the far end, as a flat list of names and values in their own spelling and order. */
export function endToEndHeaders({ rawHeaders }: IncomingMessage, ...without: string[]): string[] {
  const dropped = [...HOP_BY_HOP, ...without];
  return rawHeaders.filter((_, index) => !dropped.includes(rawHeaders[index - (index % 2)]!.toLowerCase()));
}

/**
 * A path in the primary's URL is where new sessions go. Any other request names its own resource, such as a session
 * to attach to, and keeps its path.
 */
export function primaryTarget(route: RelayedRoute, message: IncomingMessage, isSession: boolean): Target {
  const origin = new URL(route.primary.url);
  const [, path, query] = /^([^?]*)\??(.*)$/s.exec(message.url ?? "/")!;
  const asked = new URLSearchParams(query);
  const added = new URLSearchParams([...origin.searchParams].filter(([name]) => !asked.has(name)));
  const search = [query, added.toString()].filter(Boolean).join("&");

  const { host, "x-forwarded-for": forwardedFor, ...sent } = message.headers;
  const headers: OutgoingHttpHeaders = {
    ...(host && { "x-forwarded-host": host }),
    "x-forwarded-proto": message.socket instanceof TLSSocket ? "https" : "http",
    ...sent,
    "x-forwarded-for": [forwardedFor, message.socket.remoteAddress].filter(Boolean).join(", "),
  };
  for (const name of [...HOP_BY_HOP, "sec-websocket-extensions"]) delete headers[name];
  const target = {
    origin,
    path: (isSession && origin.pathname !== "/" ? origin.pathname : path) + (search && `?${search}`),
  };
  const signed = isSession ? keepSignatureValid(message, target, route.primary.twilioAuthToken) : {};
  return { ...target, headers: { ...headers, ...signed, ...route.primary.headers } };
}

export function shadowUrl({ url }: ShadowSettings, site: string): string | undefined {
  return typeof url === "string" ? url : url[site];
}

export function shadowTarget(
  shadow: ShadowSettings,
  url: string,
  dialects: { from: Dialect; to: Dialect },
  request: CallerRequest,
): Target {
  const { forward } = shadow;
  const origin = new URL(url);
  const query = origin.searchParams;
  const { model } = shadow.session;
  // A server that speaks first has chosen its model by then, from the URL.
  const modelInUrl = dialects.to.speaksFirst === "server" && typeof model === "string";
  if (modelInUrl && !query.has("model")) query.set("model", model);
  for (const name of forward.query ?? (dialects.from === dialects.to ? ["model"] : [])) {
    const value = request.query.get(name);
    if (value !== null && !query.has(name)) query.set(name, value);
  }

  const offered = request.headers["sec-websocket-protocol"]?.split(/ *, */) ?? [];
  const cookies = forward.cookies.filter((name) => cookieOf(request, name) !== undefined);
  const allowed = [
    ...forward.headers.map((name) => [name, request.headers[name]]),
    ["cookie", cookies.map((name) => `${name}=${cookieOf(request, name)}`).join("; ")],
    ["sec-websocket-protocol", offered.filter((name) => forward.subprotocols.includes(name)).join(", ")],
  ];
  const path =
    (origin.pathname === "/" && !url.endsWith("/") ? dialects.to.defaultPath : origin.pathname) + origin.search;
  const signed = signatureFor({ origin, path }, shadow.twilioAuthToken);
  return {
    origin,
    path,
    headers: {
      ...Object.fromEntries(allowed.filter(([, value]) => value)),
      ...signed,
      ...shadow.headers,
      [SHADOW_HEADER]: "1",
    },
  };
}
