// How a config describes an in-house protocol.
import { z } from "zod";
import { OPUS_RATES } from "../../audio/opus.ts";
import type { JsonObject } from "../../json.ts";
import { sampleRate } from "../sample-rate.ts";

const message = z.record(z.string(), z.unknown()).transform((fields) => fields as JsonObject);
const pattern = message.refine(
  (fields) => Object.keys(fields).length > 0,
  "expected at least one field, such as { type: ready }",
);

const audio = z
  .strictObject({
    encoding: z.enum(["pcm16", "pcmu", "pcma", "opus"]).describe("Mono. `opus` is one bare packet a message."),
    rate: sampleRate
      .optional()
      .describe("Hertz. Needed for pcm16. G.711 is 8000; Opus is decoded at 24000 by default."),
    path: z
      .string()
      .regex(/^[^.]+(\.[^.]+)*$/, "expected keys joined by dots, such as media.payload")
      .optional()
      .describe("Where a JSON message holds the audio, in base64. Without it, audio is the whole of a binary frame."),
    fields: message.default({}).describe("The fixed fields that mark a JSON audio message, such as { type: audio }."),
  })
  .superRefine(({ encoding, rate, path, fields }, context) => {
    const complain = (key: string, text: string): void =>
      context.addIssue({ code: "custom", path: [key], message: text });
    const rates = encoding === "opus" ? OPUS_RATES : [8000];
    if (encoding === "pcm16" && rate === undefined) complain("rate", "pcm16 needs a rate, such as 16000");
    if (encoding !== "pcm16" && rate !== undefined && !rates.includes(rate)) {
      complain("rate", `${encoding} takes ${rates.join(", ")}. Use that, or leave the rate out`);
    }
    if (path === undefined && Object.keys(fields).length > 0)
      complain("fields", "binary audio has no fields. Add `path`, or remove these");
  });

export const rawSettings = z
  .strictObject({
    input: audio.describe("The caller's audio."),
    output: audio.optional().describe("The backend's audio. By default it is like the caller's."),
    continuous: z.boolean().default(false).describe("The backend sends audio all the time, as much as it is sent."),
    start: message.optional().describe("What a client sends first. A shadow gets this one, never the caller's."),
    stop: message.optional().describe("What a client sends last."),
    ready: pattern.optional().describe("The fields of the message after which the backend takes audio."),
    replyDone: pattern.optional().describe("The fields of the message that ends a reply."),
    interrupt: pattern.optional().describe("The fields of the message that tells the client to stop playing."),
    error: pattern.optional().describe("The fields of a message that reports an error."),
  })
  .refine(({ input, output = input }) => (input.path === undefined) === (output.path === undefined), {
    path: ["output"],
    error: "audio is binary both ways or JSON both ways. Give both a `path` or neither, or write a dialect module",
  });

export type RawSettings = z.output<typeof rawSettings>;
export type RawAudio = RawSettings["input"];
