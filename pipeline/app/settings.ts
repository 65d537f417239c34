// Settings of the application server and of delegation.
import { z } from "zod";
import { duration } from "../../media/units.ts";
import { turnSettings } from "../turns/segmenter.ts";

export const httpUrl = z.url({ protocol: /^https?$/, error: "expected an http:// or https:// URL" });

const endpointSettings = z.strictObject({
  urls: z
    .array(httpUrl)
    .min(1)
    .describe("Base URLs of workers that serve /chat/completions, such as http://127.0.0.1:8000/v1."),
  model: z.string().min(1).describe("The model to ask for."),
  headers: z.record(z.string(), z.string()).default({}).describe("Sent with every request, such as authorization."),
  stallTimeout: duration
    .prefault("10s")
    .describe("A worker that sends nothing for this long is given up for the next."),
});
export type EndpointSettings = z.output<typeof endpointSettings>;

const delegationSettings = z.strictObject({
  endpoint: endpointSettings.optional().describe("An OpenAI-compatible endpoint. Without one, the built-in responder."),
  warm: z.boolean().default(true).describe("Prefill the model's session and warm the tools when a call starts."),
  effort: z.string().min(1).optional().describe("Sent as reasoning_effort. A session may set its own."),
  maxOutputTokens: z.int().positive().default(512).describe("The most for one round. A session may lower it."),
  maxToolRounds: z.int().min(0).default(4).describe("After this many rounds of tool calls the model must answer."),
  tools: z.array(z.string()).optional().describe("The names of the server's tools to offer. All of them by default."),
  toolSchemas: z
    .enum(["full", "compact"])
    .default("full")
    .describe("`compact` leaves out the descriptions of parameters, for a shorter prompt."),
  maxContextChars: z
    .int()
    .min(1000)
    .default(32_000)
    .describe("Past this much conversation, the older half is dropped from the prompt."),
  timeout: duration.prefault("30s").describe("A delegation or a summary that takes longer fails."),
});
export type DelegationSettings = z.output<typeof delegationSettings>;

export const appSettings = z.strictObject({
  module: z.string().optional().describe("A JavaScript module whose default export adds tools, policy and a sink."),
  stateDir: z
    .string()
    .optional()
    .describe("Keep calls' saved state, which holds what was said, in this folder. By default it stays in memory."),
  keepState: duration.prefault("10m").describe("How long after its last save a call can be resumed."),
  hangTimeout: duration.prefault("15s").describe("A server that answers no ping for this long is restarted."),
  delegation: delegationSettings.prefault({}).describe("The stronger model and its tools."),
  turns: turnSettings.prefault({}).describe("How the transcript is cut into turns."),
});
export type AppSettings = z.output<typeof appSettings>;
