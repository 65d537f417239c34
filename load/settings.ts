// A scenario: the target, how callers arrive, who they are, and what counts as good. See docs/scenarios.md.
import { z } from "zod";
import { formOf, NO_FORM, TRANSPORTS } from "../media/calls/forms.ts";
import type { SessionSettings } from "../media/dialects/dialect.ts";
import { protocolSettings } from "../media/dialects/registry.ts";
import { duration, percent } from "../media/units.ts";
import { behaviour, ORDERLY } from "./behaviour.ts";
import { length, namesIn, NO_WEIGHT, positiveDuration, someWeight, weight } from "./draw.ts";
import { networkSettings, REGIONS } from "./network.ts";
import { thresholdSettings } from "./thresholds.ts";
import { headerSettings, tokenSettings } from "./token.ts";

/** For one process. More need shards. */
export const MAX_SESSIONS = 10_000;

const url = z.string().refine((text) => {
  const parsed = URL.parse(text);
  return (parsed?.protocol === "ws:" || parsed?.protocol === "wss:") && !parsed.hash && !parsed.username;
}, "expected a ws:// or wss:// URL, such as ws://127.0.0.1:8080, with any credentials in a header");

const count = (most: number) => {
  const hint = `expected a whole number from 1 to ${most}`;
  const error = ({ input }: { input?: unknown }) => (typeof input === "string" ? `${hint}, without quotes` : hint);
  return z.int({ error }).min(1, hint).max(most, hint);
};
const label = z.string().regex(/^[\w.-]{1,64}$/, "expected up to 64 letters, digits, dots, dashes or underscores");
const mix = z.union([z.array(label), z.record(label, weight).refine(someWeight, NO_WEIGHT)]);

const arrivals = z.strictObject({
  perSecond: z
    .number()
    .positive()
    .max(10_000)
    .optional()
    .describe("Calls a second at a load of 100%. By default, as many as keep `sessions` callers on the line."),
  curve: z
    .array(z.strictObject({ at: percent.describe("A share of the run's duration."), load: percent }))
    .min(1)
    .refine((points) => points.every(({ at }, index) => at >= (points[index - 1]?.at ?? 0)), "expected `at` to rise")
    .default([{ at: 0, load: 100 }])
    .describe("The load over the run, with straight lines between the points."),
});

const session = z.strictObject({
  instructions: z.string().default("You answer the phone for a shop. Reply in one short sentence."),
  model: z.string().optional(),
  voice: z.string().optional(),
  tools: z
    .array(
      z.strictObject({
        name: z.string(),
        description: z.string().optional(),
        parameters: z.record(z.string(), z.json()).optional(),
      }),
    )
    .optional(),
  native: z.record(z.string(), z.json()).optional().describe("The protocol's own settings, laid over the rest."),
});

export const loadSettings = z
  .strictObject({
    url: url.describe("The target, here or as --url. Without a path, the protocol's usual path is used."),
    protocol: protocolSettings.describe("The voice protocol, here or as --protocol, such as openai-realtime."),
    transport: z.enum(TRANSPORTS).default("websocket").describe("With `webrtc`, offers are posted to the same URL."),
    headers: headerSettings.default({}).describe("Sent with every connection."),
    token: tokenSettings.optional().describe("Fetches a token for each connection."),
    session: session.prefault({}).describe("The settings that each session starts with."),
    sessions: count(100 * MAX_SESSIONS)
      .default(1)
      .describe("Callers at once. Without `arrivals`, one that hangs up is replaced."),
    duration: positiveDuration.prefault("10s").describe("When it is over, every caller hangs up."),
    rampUp: duration.prefault("1s").describe("Without `arrivals`: the first callers arrive evenly over this time."),
    arrivals: arrivals.optional().describe("Callers arrive at random, however the target copes."),
    turns: count(100_000).optional().describe("A caller leaves after so many turns."),
    sessionLength: length.optional().describe("A caller leaves after this time, even in mid-turn."),
    callers: z
      .array(behaviour)
      .refine((kinds) => kinds.some((kind) => kind.weight > 0), NO_WEIGHT)
      .prefault([ORDERLY])
      .describe("The kinds of caller. By default all take turns in good order."),
    outages: z
      .array(z.strictObject({ at: percent, share: percent.default(100) }))
      .default([])
      .describe("At a share of the run's duration, a share of the callers lose their connections, and resume."),
    audio: z.array(z.string()).default([]).describe("WAV files to speak instead of synthesised sentences."),
    regions: mix.default([]).describe("Simulated networks: a list, or names with weights. By default there is none."),
    networks: z.record(label, networkSettings).default({}).describe("Further regions, or changes to the built-in."),
    sources: mix.default(["load"]).describe("Values of x-client-source: a list, or names with weights."),
    speed: z.number().min(1).max(100).default(1).describe("Runs the callers' clock so many times as fast."),
    seed: z.int("expected a whole number").default(1).describe("Repeats arrivals, callers and networks."),
    thresholds: thresholdSettings.prefault({}).describe("What the run must meet to pass."),
  })
  .superRefine(({ regions, networks, arrivals: open, sessionLength, transport, protocol, speed }, context) => {
    if (transport === "webrtc" && (typeof protocol !== "string" || !formOf(protocol) || speed > 1)) {
      const message = speed > 1 ? "RTP runs in real time. Use websocket, or a speed of 1" : `${NO_FORM}. Use websocket`;
      context.addIssue({ code: "custom", path: ["transport"], message });
    }
    const known = [...Object.keys(REGIONS), ...Object.keys(networks)];
    if (namesIn(regions).some((name) => !known.includes(name))) {
      const message = `expected names from ${known.join(", ")}. A scenario's \`networks\` can add more`;
      context.addIssue({ code: "custom", path: ["regions"], message });
    }
    if (open && !open.perSecond && !sessionLength) {
      const message = "the rate is not known. Add arrivals.perSecond, or a sessionLength from which it follows";
      context.addIssue({ code: "custom", path: ["arrivals"], message });
    }
  });

export type LoadSettings = z.output<typeof loadSettings>;

/** A full-duplex backend takes tool results only when it delegates to its own server. */
export const sessionOf = ({ session: own }: LoadSettings): SessionSettings => ({ delegation: "server", ...own });
