// The settings of the meters.
import { z } from "zod";
import { duration } from "../../media/units.ts";

export const meterSettings = z.strictObject({
  playerBuffer: duration
    .pipe(z.number().max(2000, "expected at most 2s"))
    .prefault("60ms")
    .describe("How long the simulated player holds audio before it starts to play. It is part of every reply time."),
  minReply: duration
    .pipe(z.number().max(1000, "expected at most 1s"))
    .prefault("300ms")
    .describe("Speech shorter than this is an acknowledgement, not a reply."),
  unansweredAfter: duration
    .pipe(z.number().max(30_000, "expected at most 30s"))
    .prefault("2s")
    .describe("A pause that no leg answers is a turn only if it lasts this long."),
});

export type MeterSettings = z.output<typeof meterSettings>;
