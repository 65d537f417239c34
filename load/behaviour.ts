// The settings of one kind of caller. The defaults marked PriMock57 are those of the patients in 45 of its acted
// consultations (Babylon Health; Papadopoulos Korfiatis, Moramarco, Sarac and Savkov; CC BY 4.0). The rest are assumed.
import { z } from "zod";
import { percent } from "../media/units.ts";
import { length, NO_WEIGHT, someWeight, weight } from "./draw.ts";

const leaving = z.enum(["clean", "midReply", "reset", "halfOpen", "duringSetup"]);
export type Leaving = z.output<typeof leaving>;

export const behaviour = z.strictObject({
  weight: weight.default(1).describe("How common this kind of caller is, beside the others."),
  gap: length.prefault({ median: "600ms", p95: "1830ms" }).describe("From an answer to the next turn (PriMock57)."),
  hesitate: percent.default(14).describe("The share of turns with a pause in mid-sentence (PriMock57)."),
  hesitateFor: length.prefault({ median: "490ms", p95: "4800ms" }).describe("The length of that pause (PriMock57)."),
  acknowledge: percent.default(13).describe("The share of answers during which it says okay (PriMock57)."),
  bargeIn: percent.default(11).describe("The share of answers that it talks over (PriMock57)."),
  interruptAfter: length
    .prefault({ median: "600ms", p95: "1200ms" })
    .describe("How far into an answer it acknowledges, barges in or leaves."),
  mute: percent.default(2).describe("The share of turns before which it mutes."),
  muteFor: length.prefault({ median: "5s", p95: "30s" }),
  fallSilent: percent.default(3).describe("The share of turns before which it says nothing for a while."),
  silentFor: length.prefault({ median: "8s", p95: "45s" }),
  reconnect: percent.default(0).describe("The share of turns before which it loses its connection, and resumes."),
  reconnectAfter: length.prefault({ median: "500ms", p95: "2s" }),
  toolTime: length.prefault({ median: "150ms", p95: "800ms" }).describe("How long its tools take."),
  toolResult: z.string().default('{"status":"ok"}').describe("What every tool returns."),
  leave: z
    .partialRecord(leaving, weight)
    .refine(someWeight, NO_WEIGHT)
    .prefault({ clean: 80, midReply: 10, reset: 5, halfOpen: 3, duringSetup: 2 })
    .describe("The ways in which it leaves, with their weights."),
});
export type Behaviour = z.output<typeof behaviour>;

/** Takes turns in good order, so that every turn is measured. Its gap outlasts the pause between two sentences. */
export const ORDERLY: z.input<typeof behaviour> = {
  gap: { median: "700ms", p95: "850ms" },
  hesitate: 0,
  acknowledge: 0,
  bargeIn: 0,
  mute: 0,
  fallSilent: 0,
  toolTime: "20ms",
  leave: { clean: 1 },
};
