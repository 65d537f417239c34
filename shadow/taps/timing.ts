// What each tap does to time: how far behind the call its copy runs, how wrong a comparison may still be, and which
// gates that leaves nothing to decide.
import type { JudgeSettings } from "../../analyzers/judge/settings.ts";
import { TAP_KINDS, type TapKind, type TapSettings } from "./settings.ts";

/**
 * `delayMs` covers the tap's own batching or waiting, and 150 ms of jitter on the way here.
 * `errorMs` bounds the error in the difference between the two legs' `response`.
 */
export const TAP_TIMING: Record<TapKind, { delayMs: number; errorMs: number }> = {
  library: { delayMs: 250, errorMs: 10 },
  rtp: { delayMs: 150, errorMs: 30 },
  sideband: { delayMs: 350, errorMs: 200 },
};

export function kindOf(tap: TapSettings): TapKind {
  return TAP_KINDS.find((kind) => tap[kind])!;
}

/** The comparisons with production that cannot be made behind this tap, each with its cause. */
export function gatesHiddenBy(tap: TapSettings, gates: JudgeSettings["gates"]): Record<string, string> {
  const kind = kindOf(tap);
  const { errorMs } = TAP_TIMING[kind];
  const tooFine = (["response", "responseTail", "unanswered"] as const).filter((gate) => gates[gate].by <= errorMs);
  const cause = `the ${kind} tap's timing error of ${errorMs} ms is no less than this gate's \`by\``;
  return {
    ...Object.fromEntries(tooFine.map((gate) => [gate, cause])),
    ...(kind !== "library" && { lateFrames: `the ${kind} tap does not show when production's frames were late` }),
  };
}
