// Settings of the `local` engine.
import { z } from "zod";
import { duration } from "../../media/units.ts";
import { httpUrl } from "../app/settings.ts";

const sphinxSettings = z.strictObject({
  models: z
    .string()
    .default("/usr/share/pocketsphinx/model/en-us")
    .describe("The folder with en-us/, en-us.lm.bin and cmudict-en-us.dict."),
  phrases: z
    .array(z.string().max(500))
    .max(200)
    .default([])
    .describe("Requests to listen for besides the built-in ones, such as 'order a (tea|coffee)'."),
  decoders: z
    .int()
    .min(1)
    .max(32)
    .default(2)
    .describe("How many callers an instance recognises at once. Each takes about 100 MB; further callers wait."),
});
export type SphinxSettings = z.output<typeof sphinxSettings>;

const transcriptionSettings = z.strictObject({
  url: httpUrl.describe("The base URL under which /audio/transcriptions is served, such as http://127.0.0.1:8000/v1."),
  model: z.string().min(1).default("whisper-1").describe("The model to ask for."),
  headers: z.record(z.string(), z.string()).default({}).describe("Sent with every request, such as authorization."),
  timeout: duration.prefault("10s").describe("After this long, the words count as not heard."),
});
export type TranscriptionSettings = z.output<typeof transcriptionSettings>;

const patienceSettings = z.strictObject({
  complete: duration.prefault("220ms").describe("After a whole request that a built-in tool understands."),
  extensible: duration
    .prefault("640ms")
    .describe("After a whole request that often goes on, such as one ending in 'twenty'."),
  unknown: duration.prefault("800ms").describe("After words that say nothing either way."),
  unfinished: duration
    .prefault("1500ms")
    .describe("After words that cannot end a request, such as 'what is two plus'."),
});
export type Patience = z.output<typeof patienceSettings>;

export const localSettings = z.strictObject({
  sphinx: sphinxSettings.prefault({}).describe("The default recogniser, PocketSphinx."),
  transcription: transcriptionSettings.optional().describe("An OpenAI-compatible endpoint to use as the recogniser."),
  patience: patienceSettings.prefault({}).describe("The silence that ends the caller's turn in full duplex."),
  contextTokens: z.int().min(100).default(8000).describe("The context limit, near which a call is compacted."),
});
export type LocalSettings = z.output<typeof localSettings>;
