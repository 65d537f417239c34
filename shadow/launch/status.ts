// What the controller reports, as plain JSON, and its answer to the first question: are callers being harmed?
import type { HarmVerdict } from "../../analyzers/judge/harm.ts";
import type { Verdict, VerdictState } from "../../analyzers/judge/verdict.ts";
import type { Phase } from "./ramp-state.ts";

export interface LaunchStatus {
  id: string;
  started: string;
  phase: Phase;
  result: VerdictState;
  text: string;
  /** Counts from 1. */
  step: number;
  steps: number;
  waitingFor: string[];
  isolated: string[];
  shadowMinutes: number;
  budgetMinutes?: number;
}

export interface ShadowStatus {
  name: string;
  route: string;
  mode: "fixed" | "ramp";
  /** What the config or the launch asks for, whatever is killed. */
  percent: number;
  regions?: string[];
  /** A kill leaves it no session. */
  killed: boolean;
  holds: string[];
  launch?: LaunchStatus;
  /** On the present step or fixed share; once the share is 0, the last one reached. */
  verdict?: Verdict;
  harm?: HarmVerdict;
}

export interface CallersStatus {
  /** `harmed` by shadowing; `failing` whatever the cause; `unknown` when there is nothing to tell by. */
  state: "harmed" | "failing" | "unknown" | "ok";
  text: string;
}

export const RECENT_CALLS_MS = 60_000;
const FAILING_SHARE = 0.05;
/** Fewer sessions than this could not have shown harm. */
const LEAST_COMPARED = 10;

export function callersStatus(shadows: ShadowStatus[], recent: { calls: number; faults: string[] }): CallersStatus {
  const copied = shadows.filter(({ killed, harm }) => harm && !killed);
  const harmful = copied.find(({ harm }) => harm!.harmed);
  if (harmful) {
    const fix = `Stop it with \`understudy kill shadow=${harmful.name}\`.`;
    return { state: "harmed", text: `Callers ARE being harmed. ${harmful.harm!.reasons[0]!.text} ${fix}` };
  }
  const { calls, faults } = recent;
  if (faults.length > calls * FAILING_SHARE) {
    const count = `${faults.length} of the ${calls} calls that ended in the last minute failed`;
    const text = `Callers ARE being harmed: ${count} (${[...new Set(faults)].join(", ")}). Shadowing is not shown to be the cause.`;
    return { state: "failing", text };
  }
  if (copied.length === 0) return { state: "ok", text: "Callers are not being harmed: nothing is being copied." };
  const blind = copied.find(
    ({ harm }) => Math.max(harm!.pairs, Math.min(harm!.sessionsBefore, harm!.sessions)) < LEAST_COMPARED,
  );
  if (!blind) return { state: "ok", text: "No harm to callers is shown." };
  const why = `There are too few uncopied sessions to tell whether ${blind.name} slows production.`;
  return { state: "unknown", text: `No harm to callers is seen. ${why}` };
}
