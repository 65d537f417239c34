// A route's `tap`: how copies of calls reach Understudy when production does not pass through it.
import { isIP } from "node:net";
import { z } from "zod";
import { duration } from "../../media/units.ts";
import { backend, backendUrl } from "../router/backend-settings.ts";

export const TAP_KINDS = ["library", "rtp", "sideband"] as const;
export type TapKind = (typeof TAP_KINDS)[number];

const port = z.int().min(1024).max(65_535);

const library = z.strictObject({
  token: z
    .string()
    .regex(/^[!-~]{16,}$/, "expected at least 16 characters and no spaces; make one with `openssl rand -hex 16`")
    .describe("What a voice server must present."),
});

const rtp = z.strictObject({
  host: z
    .string()
    .refine((text) => isIP(text) > 0, "expected an IP address of this machine")
    .default("127.0.0.1")
    .describe("The address on which streams are received."),
  ports: z
    .strictObject({ min: port, max: port })
    .refine(({ min, max }) => max - min >= 3, "expected a range of at least four ports")
    .prefault({ min: 20_000, max: 23_999 })
    .describe("Each stream gets an even port from this range."),
});

const sideband = z.strictObject({
  url: backendUrl.describe("Where production's Live sessions are, such as wss://api.openai.com/v1/live/sessions."),
  ...backend,
  webhookSecret: z
    .string()
    .regex(/^whsec_[A-Za-z\d+/]{22,}={0,2}$/, "expected the webhook's signing secret, which starts with whsec_")
    .optional()
    .describe("With it, signed webhooks at the route's path start taps."),
});

export const tapSettings = z
  .strictObject({
    library: library.optional().describe("A voice server sends each call's audio to the route's path."),
    rtp: rtp.optional().describe("A media server forks each call's RTP."),
    sideband: sideband.optional().describe("Understudy listens in on GPT-Live sessions."),
    maxCalls: z.int().min(1).default(500).describe("The most calls tapped at once, over all workers."),
    idleTimeout: duration.prefault("20s").describe("A call that sends no audio for this long is over."),
    pathDelay: duration
      .refine((ms) => ms <= 2000, "expected 2s at most")
      .prefault("0ms")
      .describe(
        "The round trip from the tap to production's backend that a candidate would add too. It is taken off production's replies.",
      ),
  })
  .refine(
    (given) => TAP_KINDS.filter((kind) => given[kind]).length === 1,
    "expected exactly one of library, rtp and sideband",
  );

export type TapSettings = z.output<typeof tapSettings>;
