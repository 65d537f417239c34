// Finds the dialect that a config's `protocol` stands for: a built-in one, a described one, or the user's own module.
import { z } from "zod";
import type { Dialect } from "./dialect.ts";
import { geminiLive } from "./gemini/live.ts";
import { loadDialect } from "./module.ts";
import { live } from "./openai/live.ts";
import { realtime } from "./openai/realtime.ts";
import { pipecat, pipecatSettings } from "./pipecat/pipecat.ts";
import { raw } from "./raw/raw.ts";
import { rawSettings } from "./raw/settings.ts";
import { twilio, twilioFork } from "./twilio.ts";

export const DIALECTS = {
  "openai-live": live,
  "openai-realtime": realtime,
  "gemini-live": geminiLive,
  twilio,
  "twilio-fork": twilioFork,
  pipecat: pipecat(pipecatSettings.parse({})),
  raw: raw(rawSettings.parse({ input: { encoding: "pcm16", rate: 16_000 } })),
} satisfies Record<string, Dialect>;

export type DialectName = keyof typeof DIALECTS;

const described = z
  .strictObject({
    raw: rawSettings.describe("An in-house protocol."),
    pipecat: pipecatSettings.describe("Pipecat, with a bot's own sample rates."),
    moduleFile: z.string().min(1).describe("A JavaScript module whose default export is a dialect."),
  })
  .partial()
  .refine((given) => Object.keys(given).length === 1, "expected exactly one of raw, pipecat and moduleFile");

export const protocolSettings = z
  .union([z.enum(Object.keys(DIALECTS) as DialectName[]), described])
  .describe("A voice protocol: its name, its description, or a module of your own.");

/** Plain data, so it can cross to other processes and threads. */
export type Protocol = z.output<typeof protocolSettings>;

const built = new Map<string, Dialect>();

/** Equal settings give the very same dialect. Throws an InputError for a module that is no dialect. */
export function dialectOf(protocol: Protocol): Dialect {
  if (typeof protocol === "string") return DIALECTS[protocol];
  const key = JSON.stringify(protocol);
  const dialect =
    built.get(key) ??
    (protocol.raw
      ? raw(protocol.raw)
      : protocol.pipecat
        ? pipecat(protocol.pipecat)
        : loadDialect(protocol.moduleFile!));
  built.set(key, dialect);
  return dialect;
}
