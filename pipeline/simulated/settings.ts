// The cost model of the simulated engine. None of this time is spent computing: frames and replies are held back.
import { z } from "zod";
import { duration } from "../../media/units.ts";

export const simulatedSettings = z.strictObject({
  model: z.string().default("simulated-1").describe("The model name in the config that engines report."),
  stepTime: duration.prefault("4ms").describe("How long one frame takes."),
  batchCapacity: z.int().min(1).max(10_000).default(32).describe("Frames that an instance computes at once."),
  prefillPerToken: duration.prefault("0.05ms").describe("How long a token of context takes to load."),
  contextLimit: z.int().min(100).default(128_000).describe("The size of the context, in tokens."),
  startTime: duration.prefault("0ms").describe("How long a new instance takes to load."),
  replyDelay: duration.prefault("300ms").describe("Full duplex: from the end of the caller's speech to the reply."),
  thinkTime: duration.prefault("400ms").describe("Turn-based: from the end of a turn's silence to the reply."),
  helperTime: duration.prefault("20ms").describe("How long the helper service takes. Every reply waits for it."),
  helperWorkers: z.int().min(1).max(10_000).default(64).describe("Requests that the helper service serves at once."),
});
export type SimulatedSettings = z.output<typeof simulatedSettings>;
