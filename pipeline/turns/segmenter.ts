// Makes turns out of two speakers' overlapping words. It keeps two views: the open turns, worked out afresh from
// the latest evidence, and the committed ones, which it hands over once and never changes. It reads no clock.
import { z } from "zod";
import { duration } from "../../media/units.ts";
import { acknowledgementIn } from "./acknowledgement.ts";
import type { Fragment, Speaker, Turn } from "./transcript.ts";

export const turnSettings = z.strictObject({
  pause: duration
    .prefault("800ms")
    .describe("A speaker who goes on within this time keeps the turn, whatever the other said meanwhile."),
  idle: duration.prefault("2s").describe("A turn that nobody follows is committed after this much silence."),
  lag: duration.prefault("200ms").describe("How long after it is spoken a word may take to arrive."),
});
export type TurnSettings = z.output<typeof turnSettings>;

/** A turn is committed at this length whatever follows, which bounds memory when someone never stops. */
const MAX_TURN_CHARS = 4000;
const MAX_OPEN_RUNS = 64;

/** One speaker's words with no pause between them. */
type Run = Fragment;

interface Draft {
  turn: Turn;
  runs: Run[];
}

function joined(first: Fragment, second: Fragment): Fragment {
  return { ...first, text: `${first.text} ${second.text}`, endMs: Math.max(first.endMs, second.endMs) };
}

export class Segmenter {
  readonly #settings: TurnSettings;
  readonly #commit: (turn: Turn) => void;
  /** In order of their start. */
  #runs: Run[] = [];
  readonly #partials = new Map<Speaker, Fragment>();
  /** The latest fragments that end a question, which the asker may have talked on from. */
  #questions: Fragment[] = [];
  #lastCommitted: Turn | undefined;

  constructor(settings: TurnSettings, commit: (turn: Turn) => void) {
    this.#settings = settings;
    this.#commit = commit;
  }

  add(fragment: Fragment): void {
    this.#partials.delete(fragment.speaker);
    if (fragment.text.trimEnd().endsWith("?")) this.#questions = [...this.#questions, fragment].slice(-MAX_OPEN_RUNS);
    this.#runs = this.#with(this.#runs, fragment);
  }

  /** Replaces the guess at what a speaker is saying now. Empty text withdraws it. */
  guess(fragment: Fragment): void {
    if (fragment.text.trim()) this.#partials.set(fragment.speaker, fragment);
    else this.#partials.delete(fragment.speaker);
  }

  /** The turns after the last committed one, as they look now. Any of them may yet change or go. */
  view(): Turn[] {
    return this.#drafts(this.#withPartials()).map(({ turn }) => turn);
  }

  /** Commits the turns that later words can no longer change. */
  advance(nowMs: number): void {
    const heardMs = nowMs - this.#settings.lag;
    for (const [speaker, { endMs }] of this.#partials) {
      if (heardMs - endMs > this.#settings.idle) this.#partials.delete(speaker);
    }
    for (;;) {
      const [first, next] = this.#drafts(this.#runs);
      if (!first || !this.#settled(first.turn, next?.turn, heardMs)) break;
      this.#take(first);
    }
    if (this.#drafts(this.#runs).length === 0) {
      this.#runs = this.#runs.filter(({ endMs }) => heardMs - endMs < this.#settings.idle).slice(-MAX_OPEN_RUNS);
    }
  }

  /** Commits everything, at the end of a call. */
  flush(): void {
    for (const draft of this.#drafts(this.#runs)) this.#take(draft);
    this.#runs = [];
    this.#partials.clear();
  }

  #settled(turn: Turn, next: Turn | undefined, heardMs: number): boolean {
    if (turn.text.length >= MAX_TURN_CHARS || this.#runs.length > MAX_OPEN_RUNS) return true;
    // Words in progress may belong to this turn, or come before it.
    const followedMs = next?.startMs ?? Infinity;
    for (const { speaker, startMs } of this.#partials.values()) {
      if (speaker === turn.speaker ? startMs < followedMs : startMs < turn.startMs) return false;
    }
    // An assent is a turn only if the other speaker does not go on, and that takes the longer wait to know.
    const sure = next && !acknowledgementIn(next.text);
    return heardMs - turn.endMs >= (sure ? this.#settings.pause : this.#settings.idle);
  }

  #take({ turn, runs }: Draft): void {
    // The acknowledgements that were left out of this turn go with it.
    const spoken = new Set(this.#drafts(this.#runs).flatMap((draft) => draft.runs));
    this.#runs = this.#runs.filter((run) => !runs.includes(run) && (spoken.has(run) || run.startMs > turn.endMs));
    this.#lastCommitted = Object.freeze({ ...turn });
    this.#commit(this.#lastCommitted);
  }

  #withPartials(): Run[] {
    return [...this.#partials.values()].reduce((runs, partial) => this.#with(runs, partial), this.#runs);
  }

  #with(runs: Run[], fragment: Fragment): Run[] {
    const words = { ...fragment, text: fragment.text.trim() };
    if (!words.text) return runs;
    const at = runs.findLastIndex(({ speaker }) => speaker === words.speaker);
    const last = runs[at];
    if (last && words.startMs - last.endMs < this.#settings.pause) return runs.with(at, joined(last, words));
    return [...runs, words].sort((a, b) => a.startMs - b.startMs);
  }

  #drafts(runs: Run[]): Draft[] {
    const drafts: Draft[] = [];
    for (const run of runs) {
      const last = drafts.at(-1);
      if (last?.turn.speaker === run.speaker) {
        last.turn = joined(last.turn, run);
        last.runs.push(run);
      } else if (this.#takesFloor(run, last?.turn ?? this.#lastCommitted, runs)) {
        drafts.push({ turn: run, runs: [run] });
      }
    }
    return drafts;
  }

  #followsQuestion(run: Run): boolean {
    return this.#questions.some(
      ({ speaker, endMs }) => speaker !== run.speaker && Math.abs(run.startMs - endMs) < this.#settings.pause,
    );
  }

  #takesFloor(run: Run, before: Turn | undefined, runs: Run[]): boolean {
    const kind = acknowledgementIn(run.text);
    if (!kind || (kind === "assent" && this.#followsQuestion(run))) return true;
    if (!before || before.speaker === run.speaker) return kind === "assent";
    const talkedOver = before.endMs > run.endMs + this.#settings.pause;
    if (talkedOver) return false;
    if (before.text.endsWith("?")) return true;
    const resumed = runs.some(
      ({ speaker, startMs }) =>
        speaker === before.speaker && startMs > run.startMs && startMs - run.endMs < this.#settings.idle,
    );
    return kind === "assent" && !resumed;
  }
}
