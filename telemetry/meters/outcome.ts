// How one leg met the end of one utterance.
import type { HeardSpeech } from "../../media/audio/player.ts";
import { LEG_ENDS, type TurnResult } from "../records.ts";
import { TAIL_MS, type Utterance } from "./caller.ts";
import type { SessionContext } from "./context.ts";
import type { LegMeter } from "./leg.ts";

/** A backend that goes on within this time had only paused between sentences. */
export const SENTENCE_PAUSE_MS = 600;

/** The leg's speech without its acknowledgements. */
export function repliesOf(leg: LegMeter, context: SessionContext): HeardSpeech[] {
  return leg.output.player.heard.filter(({ speechMs }) => speechMs >= context.settings.minReply);
}

/** If a reply was under way or queued at `timeMs`: when it falls silent, as far as is known. */
export function speakingUntil(replies: HeardSpeech[], timeMs: number): number | undefined {
  let last = replies.findLast(({ arrivedMs }) => arrivedMs < timeMs);
  if (!last) return undefined;
  for (const next of replies.slice(replies.indexOf(last) + 1)) {
    if (last.interrupted || next.startMs - last.endMs >= SENTENCE_PAUSE_MS) break;
    last = next;
  }
  return last.endMs > timeMs ? last.endMs : undefined;
}

/** `untilMs` is when the caller spoke again, left or had waited too long. */
export function outcomeOf(leg: LegMeter, utterance: Utterance, untilMs: number, context: SessionContext): TurnResult {
  if ((leg.caughtUpMs ?? Infinity) > utterance.endMs) return { outcome: "starting" };
  // A leg that was never sent the last speech has an older time here, or none.
  const writtenMs = Math.max(utterance.writtenMs[leg.index] ?? -Infinity, utterance.endMs);
  const replies = repliesOf(leg, context);
  if (speakingUntil(replies, writtenMs) !== undefined) return { outcome: "speaking" };

  const reply = replies.find(({ arrivedMs }) => arrivedMs >= writtenMs && arrivedMs <= untilMs);
  const stoppedMs = leg.closingMs ?? leg.ended?.atMs ?? Infinity;
  const waitedUntilMs = reply?.arrivedMs ?? Math.min(untilMs, stoppedMs);
  const cutShort = !reply && stoppedMs < untilMs && leg.ended && LEG_ENDS[leg.ended.end] === "router";
  // A stall matters while the backend listens for the turn's end, and when its reply is read. Voiding for one at any
  // time in between would hit long waits most often, and make a slow leg look fast.
  const lagged =
    context.laggedDuring(utterance.endMs, utterance.endMs + TAIL_MS) ||
    context.laggedDuring(waitedUntilMs, waitedUntilMs);
  if (cutShort || lagged) return { outcome: "spoiled" };
  if (leg.toolTimesMs.some((timeMs) => timeMs >= utterance.startMs && timeMs <= waitedUntilMs)) {
    return { outcome: "tool" };
  }
  if (reply) return { outcome: "answered", responseMs: Math.max(0, reply.startMs - writtenMs) };

  // The soonest that a reply could still be heard, which may be a sound that is too short to judge yet.
  const begun = leg.output.player.unfinished;
  const begunMs = begun && begun.arrivedMs >= writtenMs ? begun.startMs : Infinity;
  const soonestMs = Math.min(waitedUntilMs + context.settings.playerBuffer, begunMs);
  return { outcome: "censored", responseMs: Math.max(0, soonestMs - writtenMs) };
}
