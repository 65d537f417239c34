// Reads the signed webhooks (the Standard Webhooks scheme) by which OpenAI announces a Live session.
import { createHmac, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { z } from "zod";
import { liveSessionId } from "./description.ts";

/** An older webhook may be a replay. */
const TOLERANCE_MS = 5 * 60_000;

export function isSigned(headers: IncomingHttpHeaders, body: Buffer, secret: string, now: number): boolean {
  const { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signatures = "" } = headers;
  if (!(Math.abs(now - 1000 * Number(timestamp)) <= TOLERANCE_MS)) return false;
  const key = Buffer.from(secret.slice("whsec_".length), "base64");
  const expected = createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest();
  return String(signatures)
    .split(" ")
    .map((signature) => Buffer.from(signature.replace(/^v1,/, ""), "base64"))
    .some((given) => given.length === expected.length && timingSafeEqual(given, expected));
}

/** A shadow's own session is a WebSocket one, so it cannot set off a tap of itself. */
export const announcement = z.object({
  type: z.enum(["live.transport.connected", "live.transport.incoming"]),
  data: z.object({
    session_id: liveSessionId,
    type: z.enum(["webrtc", "sip"]),
    sip_headers: z.array(z.object({ name: z.string(), value: z.string() })).default([]),
  }),
});
