// The settings of a WebRTC endpoint.
import { isIP } from "node:net";
import { z } from "zod";
import { address, duration } from "../units.ts";

export const webrtcSettings = z.strictObject({
  listen: address
    .refine(({ host }) => isIP(host) !== 0, "expected an IP address and a port, such as 0.0.0.0:40000")
    .prefault("127.0.0.1:0")
    .describe("The UDP address for media. Each further worker takes the next port; port 0 takes any free ones."),
  publicAddress: z
    .string()
    .refine((text) => isIP(text) !== 0, "expected an IP address without a port, such as 203.0.113.7")
    .optional()
    .describe(
      "The IP address that callers send media to, if NAT hides the one in `listen`. Ports must map one to one.",
    ),
  stun: address.optional().describe("A STUN server to ask for the public address, once at start. By default, none."),
  warp: z.boolean().default(true).describe("Use DTLS 1.3, SPED and SNAP with the peers that have them."),
  instantConnect: z.boolean().default(true).describe("Issue tickets, with which a call's first UDP packet starts it."),
  ticketLifetime: duration
    .pipe(z.number().max(3_600_000, "expected at most 1h"))
    .prefault("5m")
    .describe("How long a ticket stays valid."),
  setupTimeout: duration.prefault("15s").describe("How long ICE and DTLS may take."),
  idleTimeout: duration.prefault("30s").describe("How long a peer may send nothing at all before it counts as gone."),
  maxConnections: z.int().min(1).default(2000).describe("The most incoming connections that one worker holds."),
});

export type WebRtcSettings = z.output<typeof webrtcSettings>;

export type Timeouts = Pick<WebRtcSettings, "setupTimeout" | "idleTimeout">;

export const DEFAULT_TIMEOUTS: Timeouts = webrtcSettings.parse({});
