// Tells a caller when the agent speaks. Audio that comes faster than it plays is waited out, as a person would have to.
import { type AudioFormat, FRAME_MS } from "../media/audio/format.ts";
import { SpeechDetector } from "../media/audio/speech.ts";

/** Less speech than this is an acknowledgement, not an answer. */
const MIN_ANSWER_MS = 300;

export class Ear {
  /** When the last speech received so far will have played. */
  quietAtMs = -Infinity;
  /** When the answer that was last expected began to play. */
  answerAtMs: number | undefined;

  readonly #detector = new SpeechDetector();
  #playedAtMs = -Infinity;
  /** How long the agent has spoken without a pause. */
  #spokenMs = 0;

  hear(audio: Uint8Array, format: AudioFormat, nowMs: number): void {
    const detector = this.#detector;
    this.#playedAtMs = Math.max(this.#playedAtMs, nowMs);
    detector.feed(audio, format);
    while (detector.next()) {
      this.#playedAtMs += FRAME_MS;
      if (!detector.speaking) this.#spokenMs = 0;
      if (!detector.speaking || !detector.voiced) continue;
      this.quietAtMs = this.#playedAtMs;
      this.#spokenMs += FRAME_MS;
      if (this.#spokenMs >= MIN_ANSWER_MS) this.answerAtMs ??= this.#playedAtMs - this.#spokenMs;
    }
  }

  expectAnswer(): void {
    this.answerAtMs = undefined;
    this.#spokenMs = 0;
  }

  /** The player drops what it has not played. */
  clear(nowMs: number): void {
    this.#playedAtMs = Math.min(this.#playedAtMs, nowMs);
    this.quietAtMs = Math.min(this.quietAtMs, nowMs);
  }
}
