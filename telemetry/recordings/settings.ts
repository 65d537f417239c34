// The part of the `recording` section that says what is kept on disk, and for how long.
import { z } from "zod";
import { duration } from "../../media/units.ts";

export const keepingSettings = z.strictObject({
  keep: z
    .enum(["timing", "audio"])
    .default("timing")
    .describe("`timing` keeps who spoke when, and no content. `audio` also keeps the sound, settings, text and tools."),
  retention: duration
    .refine((ms) => ms > 0, "expected a duration above 0, such as 7d")
    .prefault("7d")
    .describe("How long a recording is kept, from the start of its call."),
  maxMiB: z.number().positive().default(10_240).describe("Beyond this size in all, the oldest recordings are erased."),
});

export type KeepingSettings = z.output<typeof keepingSettings>;
