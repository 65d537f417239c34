// Decides which of the caller's pauses are turns, once every leg has had its chance to answer, and records them.
import type { TurnResult } from "../records.ts";
import type { CallerMeter, Utterance } from "./caller.ts";
import type { SessionContext } from "./context.ts";
import type { LegMeter } from "./leg.ts";
import { outcomeOf, repliesOf, SENTENCE_PAUSE_MS, speakingUntil } from "./outcome.ts";

/** A reply that began just before the caller spoke again needs this long, beyond its least length, to show itself. */
const SETTLE_MS = 500;
const MAX_WAIT_MS = 30_000;
/** How long ago a sound may have begun that has yet to prove to be the caller's speech, and then some. */
const MEMORY_MS = 2000;

/** Each leg's own result, for the legs that were open when the caller stopped. The primary comes first. */
export type Turn = Map<LegMeter, TurnResult>;

/** While either leg of a pair is starting, the turn counts for neither. */
export function paired(own: TurnResult, others: TurnResult[]): TurnResult {
  return others.some(({ outcome }) => outcome === "starting") ? { outcome: "starting" } : own;
}

export class TurnMeter {
  readonly #context: SessionContext;
  readonly #caller: CallerMeter;
  readonly #legs: LegMeter[];
  #count = 0;
  /** The turn so far, when its earlier pauses went unanswered. */
  #begun: { speechMs: number; yieldsMs: (number | undefined)[] } | undefined;

  constructor(context: SessionContext, caller: CallerMeter, legs: LegMeter[]) {
    this.#context = context;
    this.#caller = caller;
    this.#legs = legs;
  }

  /** Whether a turn that ended by `timeMs` has yet to be recorded. */
  pendingBy(timeMs: number): boolean {
    return (this.#caller.utterances[0]?.endMs ?? Infinity) <= timeMs;
  }

  /** Records and returns the turns whose outcome can no longer change: all of them, if the session is over. */
  settle(nowMs: number, over: boolean): Turn[] {
    const { utterances } = this.#caller;
    const { minReply, unansweredAfter } = this.#context.settings;
    const turns: Turn[] = [];
    for (let utterance = utterances[0]; utterance && utterance !== this.#caller.current; utterance = utterances[0]) {
      const { endMs } = utterance;
      const untilMs = Math.min(utterances[1]?.startMs ?? nowMs, endMs + MAX_WAIT_MS);
      const turn: Turn = new Map();
      for (const leg of this.#legs) {
        if ((leg.ended?.atMs ?? Infinity) >= endMs) turn.set(leg, outcomeOf(leg, utterance, untilMs, this.#context));
      }
      const answered = [...turn].map(
        ([leg, { outcome }]) => outcome !== "speaking" && this.#replied(leg, endMs, untilMs),
      );
      const allAnswered = answered.includes(true) && [...turn.keys()].every((leg, at) => answered[at] || leg.ended);
      if (!over && !allAnswered && nowMs < untilMs + minReply + SETTLE_MS) break;

      utterances.shift();
      this.#begun ??= { speechMs: 0, yieldsMs: this.#legs.map((leg) => this.#yieldMs(leg, utterance, nowMs)) };
      this.#begun.speechMs += utterance.speechMs;
      if (!answered.includes(true) && untilMs - endMs < unansweredAfter) continue;
      this.#record(turn, endMs);
      turns.push(turn);
    }
    const neededFromMs = (utterances[0]?.startMs ?? nowMs - MEMORY_MS) - SENTENCE_PAUSE_MS;
    for (const leg of this.#legs) leg.output.player.forget(neededFromMs);
    return turns;
  }

  #replied(leg: LegMeter, fromMs: number, untilMs: number): boolean {
    return repliesOf(leg, this.#context).some(({ arrivedMs }) => arrivedMs >= fromMs && arrivedMs <= untilMs);
  }

  #yieldMs(leg: LegMeter, { startMs }: Utterance, nowMs: number): number | undefined {
    const silentMs = speakingUntil(repliesOf(leg, this.#context), startMs);
    if (silentMs === undefined || silentMs > (leg.ended?.atMs ?? nowMs)) return undefined;
    const known = silentMs !== leg.output.player.unfinished?.endMs && !this.#context.laggedDuring(startMs, silentMs);
    return known && (leg.caughtUpMs ?? Infinity) <= startMs ? silentMs - startMs : undefined;
  }

  #record(turn: Turn, endMs: number): void {
    const { speechMs, yieldsMs } = this.#begun!;
    const shared = { turn: this.#count++, ...this.#context.stamp(endMs), speechMs };
    for (const [leg, own] of turn) {
      const others = [...turn].filter(([other]) => leg.index === 0 || other.index === 0).map(([, result]) => result);
      this.#context.sink.turn({ ...leg.scope, ...shared, ...paired(own, others), yieldMs: yieldsMs[leg.index] });
    }
    this.#begun = undefined;
  }
}
