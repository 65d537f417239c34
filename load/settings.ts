// What a load run does: its target, how many callers there are, and how they behave.
import { validateHeaderName, validateHeaderValue } from "node:http";
import { z } from "zod";
import { protocolSettings } from "../media/dialects/registry.ts";
import { duration } from "../media/units.ts";
import { REGIONS } from "./network.ts";

const MAX_SESSIONS = 10_000;

const url = z.string().refine((text) => {
  const parsed = URL.canParse(text) ? new URL(text) : undefined;
  return (parsed?.protocol === "ws:" || parsed?.protocol === "wss:") && !parsed.hash;
}, "expected a ws:// or wss:// URL, such as ws://127.0.0.1:8080");

const headers = z.record(z.string().toLowerCase(), z.string()).superRefine((given, context) => {
  for (const [name, value] of Object.entries(given)) {
    try {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    } catch {
      context.addIssue({ code: "custom", message: "expected a header's name and one line of plain text" });
    }
  }
});

const count = (most: number) => {
  const hint = `expected a whole number from 1 to ${most}`;
  return z.int(hint).min(1, hint).max(most, hint);
};
const length = duration.pipe(z.number().positive("expected a duration above 0"));
const region = z.enum(Object.keys(REGIONS) as (keyof typeof REGIONS)[]);
const source = z.string().regex(/^[\w.-]{1,64}$/, "expected up to 64 letters, digits, dots, dashes or underscores");

export const loadSettings = z.strictObject({
  url: url.describe("The target. Without a path, the protocol's usual path is used."),
  protocol: protocolSettings,
  headers: headers.default({}).describe("Sent with every connection."),
  sessions: count(MAX_SESSIONS).default(1).describe("Callers at once. One that hangs up is replaced."),
  duration: length.prefault("10s").describe("When it is over, every caller hangs up."),
  rampUp: duration.prefault("1s").describe("The first callers arrive evenly over this time, or half of the run."),
  turns: count(100_000).optional().describe("A caller hangs up after so many turns."),
  sessionLength: length.optional().describe("A caller hangs up after this time, even in mid-turn."),
  audio: z.array(z.string()).default([]).describe("WAV files to speak instead of synthesised sentences."),
  regions: z.array(region).default([]).describe("Simulated networks, shared out evenly. By default there is none."),
  sources: z.array(source).min(1).default(["load"]).describe("Values of x-client-source, shared out evenly."),
  seed: z.int("expected a whole number").default(1).describe("Repeats what callers say, their pauses and the jitter."),
});

export type LoadSettings = z.output<typeof loadSettings>;
