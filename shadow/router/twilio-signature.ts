// Twilio signs the URL that it dials, so a backend that checks the signature against its own URL would refuse a call
// that came through the router.
import { createHmac, timingSafeEqual } from "node:crypto";
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { Target } from "../../media/websocket/handshake.ts";

const SIGNATURE_HEADER = "x-twilio-signature";

type Place = Pick<Target, "origin" | "path">;

const sign = (url: string, token: string): string => createHmac("sha1", token).update(url).digest("base64");

/** Twilio dials only `wss`, so that is what a backend expects to find signed. */
export function signatureFor({ origin, path }: Place, token: string | undefined): OutgoingHttpHeaders {
  return token === undefined ? {} : { [SIGNATURE_HEADER]: sign(`wss://${origin.host}${path}`, token) };
}

/** The URL in the TwiML may differ from the request in its port and its last slash. */
function isSignedBy({ headers, url = "/" }: IncomingMessage, token: string): boolean {
  const given = Buffer.from(String(headers[SIGNATURE_HEADER]));
  const bareHost = headers.host?.replace(/:\d+$/, "");
  const barePath = url.replace(/\/$/, "");
  return [headers.host, bareHost, `${bareHost}:443`]
    .flatMap((host) => [barePath, `${barePath}/`].map((path) => Buffer.from(sign(`wss://${host}${path}`, token))))
    .some((expected) => expected.length === given.length && timingSafeEqual(expected, given));
}

/**
 * With the token, a valid signature is replaced by one for the primary's URL; any other is left for the primary to
 * refuse. Without it, a `ws` primary, which Twilio could not have dialled, is told the host that Twilio did dial.
 */
export function keepSignatureValid(caller: IncomingMessage, primary: Place, token?: string): OutgoingHttpHeaders {
  const { host, [SIGNATURE_HEADER]: signature } = caller.headers;
  if (signature === undefined || host === undefined) return {};
  if (token === undefined) return primary.origin.protocol === "ws:" ? { host } : {};
  return isSignedBy(caller, token) ? signatureFor(primary, token) : {};
}
