// Turns one speaker's transcript deltas, which may split words, into whole words and then a context entry.
import type { EngineEvent } from "../engine.ts";
import type { Speaker } from "../turns/transcript.ts";

/** A speaker who never pauses still gets an entry this often. */
const MAX_ENTRY_CHARS = 2000;

export class Words {
  /** The current message, or the last one once it has ended. */
  latest = "";
  readonly #speaker: Speaker;
  readonly #emit: (event: EngineEvent) => void;
  #text = "";
  #emittedChars = 0;
  #startMs = 0;
  #hadDeltas = false;

  constructor(speaker: Speaker, emit: (event: EngineEvent) => void) {
    this.#speaker = speaker;
    this.#emit = emit;
  }

  /** A `final` transcript repeats its deltas, so it counts only where there were none. */
  add(text: string, final: boolean, atMs: number): void {
    const repeated = final && this.#hadDeltas;
    this.#hadDeltas = !final;
    if (repeated) return;
    if (this.#text === "") this.#startMs = atMs;
    this.#text += text;
    this.latest = this.#text.trim();
    if (final || this.#text.length > MAX_ENTRY_CHARS) this.end(atMs);
    else this.#emitUpTo(this.#text.lastIndexOf(" "), atMs);
  }

  end(atMs: number): void {
    if (this.#text === "") return;
    this.#emitUpTo(this.#text.length, atMs);
    this.#text = "";
    this.#emittedChars = 0;
    this.#emit({ type: "entry", entry: { role: this.#speaker, text: this.latest } });
  }

  #emitUpTo(chars: number, endMs: number): void {
    if (chars <= this.#emittedChars) return;
    const text = this.#text.slice(this.#emittedChars, chars).trim();
    if (text)
      this.#emit({ type: "transcript", fragment: { speaker: this.#speaker, text, startMs: this.#startMs, endMs } });
    this.#emittedChars = chars;
    this.#startMs = endMs;
  }
}
