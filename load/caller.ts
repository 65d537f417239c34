// How a simulated caller takes turns: it speaks, listens to the answer, pauses, and speaks again or hangs up.
// It has no socket and reads no clock.
import { type AudioFormat, FRAME_MS } from "../media/audio/format.ts";
import { SpeechDetector } from "../media/audio/speech.ts";
import type { Random } from "../media/random.ts";
import type { Frame, Repertoire } from "./utterances.ts";

/** The range of the silence that a caller leaves before speaking. It outlasts the pause between two sentences. */
const PAUSE_MS = { min: 500, max: 900 };
/** Less speech than this is an acknowledgement, not an answer. */
const MIN_ANSWER_MS = 300;
/** After so long without an answer, the caller goes on. */
const PATIENCE_MS = 8000;

export class Caller {
  /** Turns that the caller gave up on. */
  unanswered = 0;

  readonly #repertoire: Repertoire;
  readonly #random: Random;
  readonly #detector = new SpeechDetector();
  #turnsLeft: number;
  #nextUtterance: number;
  /** What is left of the utterance in progress. */
  #saying: Iterator<Frame, undefined> | undefined;
  #pauseMs: number;
  /** Present while an answer is awaited. */
  #waitingSinceMs: number | undefined;
  /** When the audio received so far will have played, and when the last speech in it will have. */
  #playedAtMs: number;
  #quietAtMs: number;
  /** How long the agent has spoken without a pause. */
  #answerMs = 0;

  /** `turns` may be `Infinity`. */
  constructor(repertoire: Repertoire, turns: number, random: Random, nowMs: number) {
    this.#repertoire = repertoire;
    this.#random = random;
    this.#turnsLeft = turns;
    this.#nextUtterance = Math.floor(random() * repertoire.utterances.length);
    this.#pauseMs = this.#drawPause();
    this.#playedAtMs = this.#quietAtMs = nowMs;
  }

  /** The frame to send now. There is one every time, whatever the target does, until the caller hangs up. */
  speak(nowMs: number): Frame | undefined {
    if (!this.#saying && this.#isMyTurn(nowMs)) {
      if (this.#turnsLeft-- <= 0) return undefined;
      const { utterances } = this.#repertoire;
      this.#saying = utterances[this.#nextUtterance++ % utterances.length]!.values();
    }
    if (!this.#saying) return this.#repertoire.silence;
    const frame = this.#saying.next().value;
    if (frame) return frame;
    this.#saying = undefined;
    this.#pauseMs = this.#drawPause();
    this.expectAnswer(nowMs);
    return this.#repertoire.silence;
  }

  /** Audio that comes faster than it plays is waited out, as a person would have to. */
  hear(audio: Uint8Array, format: AudioFormat, nowMs: number): void {
    const detector = this.#detector;
    this.#playedAtMs = Math.max(this.#playedAtMs, nowMs);
    detector.feed(audio, format);
    while (detector.next()) {
      this.#playedAtMs += FRAME_MS;
      if (!detector.speaking) this.#answerMs = 0;
      if (!detector.speaking || !detector.voiced) continue;
      this.#quietAtMs = this.#playedAtMs;
      this.#answerMs += FRAME_MS;
      if (this.#answerMs >= MIN_ANSWER_MS) this.#waitingSinceMs = undefined;
    }
  }

  /** Starts the wait again, as after a tool's result, when the real answer is still to come. */
  expectAnswer(nowMs: number): void {
    this.#waitingSinceMs = nowMs;
    this.#answerMs = 0;
  }

  #isMyTurn(nowMs: number): boolean {
    if (this.#waitingSinceMs !== undefined) {
      if (nowMs - this.#waitingSinceMs < PATIENCE_MS) return false;
      this.#waitingSinceMs = undefined;
      this.unanswered++;
    }
    return nowMs >= this.#quietAtMs + this.#pauseMs;
  }

  #drawPause(): number {
    return PAUSE_MS.min + this.#random() * (PAUSE_MS.max - PAUSE_MS.min);
  }
}
