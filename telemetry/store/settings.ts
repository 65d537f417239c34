// The `store` section of the config.
import { z } from "zod";
import { duration } from "../../media/units.ts";

const keptFor = duration.refine((ms) => ms > 0, "expected a duration above 0, such as 7d");

export const storeSettings = z
  .strictObject({
    retention: keptFor.prefault("30d").describe("How long turns, legs, sessions, events and evidence are kept."),
    frameRetention: keptFor
      .prefault("7d")
      .describe("How long frames are kept, and never longer than `retention`. They take nearly all of the space."),
  })
  .prefault({});

export type StoreSettings = z.output<typeof storeSettings>;
