// All that a launch must remember across a restart, as plain JSON.
import { z } from "zod";
import type { VerdictState } from "../../analyzers/judge/verdict.ts";

const UNDER_WAY = ["running", "paused", "awaiting_approval", "killed"] as const;
const ENDED = ["passed", "rolled_back", "aborted", "timed_out", "out_of_budget"] as const;

export const rampState = z.object({
  id: z.string(),
  startedAt: z.number(),
  phase: z.enum([...UNDER_WAY, ...ENDED]),
  /** Why it is in this phase. */
  text: z.string(),
  /** Counts from 0. */
  step: z.int().min(0),
  /** Goes up whenever evidence starts afresh. */
  round: z.int(),
  /** Time spent running in this round. Time paused, or with `serve` down, is not in it. */
  ranMs: z.number(),
  /** The summed length of the launch's shadow legs. */
  spentMs: z.number(),
  /** Whether a hold has been announced. */
  held: z.boolean(),
  /** The candidate's pool, as far as it has been seen. */
  engines: z.array(z.string()),
  isolated: z.array(z.object({ engine: z.string(), text: z.string() })),
});

export type RampState = z.output<typeof rampState>;
export type Phase = RampState["phase"];

export function newRampState(startedAt: number): RampState {
  const id = Math.floor(startedAt).toString(36);
  const counts = { step: 0, round: 0, ranMs: 0, spentMs: 0 };
  return { id, startedAt, phase: "running", text: "", ...counts, held: false, engines: [], isolated: [] };
}

export function isUnderWay(phase: Phase): boolean {
  return UNDER_WAY.some((it) => it === phase);
}

/** What a pipeline that waits on the launch should conclude. Running out of time or money shows nothing. */
export function resultOf(phase: Phase): VerdictState {
  if (phase === "passed") return "pass";
  return phase === "rolled_back" || phase === "aborted" || phase === "killed" ? "fail" : "undecided";
}
