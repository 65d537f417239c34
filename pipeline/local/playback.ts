// What the engine has to say, in order. It hands out a frame when one is ready and never waits for synthesis.
// Words enter the transcript as they are played, so a reply that is cut short is recorded as far as it was heard.
import { bytesPerMs, FRAME_MS, silence, type AudioFormat } from "../../media/audio/format.ts";
import type { EngineEvent } from "../engine.ts";

export type Synthesise = (text: string, done: (audio: Uint8Array) => void) => void;

/** An `aside` keeps the exchange going and is no part of the context. A `notice` answers no request. */
export type SpeechKind = "reply" | "aside" | "notice";

interface Sentence {
  words: string[];
  requested?: boolean;
  /** Whole frames. */
  audio?: Buffer;
}

export interface Speech {
  kind: SpeechKind;
  sentences: Sentence[];
  said: string[];
}

const SENTENCE = /\S.{0,200}?(?:[.!?](?=\s)|$)|\S.{0,200}(?=\s)|\S.{0,200}/g;
const SENTENCE_GAP_MS = 200;
const MAX_SPEECH_CHARS = 8000;
const MAX_QUEUED = 32;
/** Speech that was paused starts again this much earlier. */
const REWIND_MS = 300;

export class Playback {
  readonly #format: AudioFormat;
  readonly #synthesise: Synthesise;
  readonly #emit: (event: EngineEvent) => void;
  #queue: Speech[] = [];
  /** The place in the first sentence of the first speech. */
  #playedMs = 0;
  #wordsPlayed = 0;
  #wordStartMs: number | undefined;

  constructor(format: AudioFormat, synthesise: Synthesise, emit: (event: EngineEvent) => void) {
    this.#format = format;
    this.#synthesise = synthesise;
    this.#emit = emit;
  }

  get idle(): boolean {
    return this.#queue.length === 0;
  }

  get current(): SpeechKind | undefined {
    return this.#queue[0]?.kind;
  }

  /** The words not yet said, for a successor. */
  remaining(): { kind: SpeechKind; text: string }[] {
    return this.#queue.map(({ kind, sentences }, index) => {
      const words = sentences.flatMap((sentence) => sentence.words);
      return { kind, text: words.slice(index === 0 ? this.#wordsPlayed : 0).join(" ") };
    });
  }

  /** Begins to synthesise something that may never be played. */
  prepare(text: string, kind: SpeechKind): Speech {
    const sentences = text.slice(0, MAX_SPEECH_CHARS).replace(/\s+/g, " ").trim().match(SENTENCE) ?? [];
    const speech = { kind, sentences: sentences.map((sentence) => ({ words: sentence.split(" ") })), said: [] };
    this.#request(speech, 0);
    return speech;
  }

  play(speech: Speech): void {
    if (this.#queue.length < MAX_QUEUED) this.#queue.push(speech);
  }

  say(text: string, kind: SpeechKind): void {
    if (this.#queue.length < MAX_QUEUED) this.play(this.prepare(text, kind));
  }

  rewind(): void {
    this.#playedMs = Math.max(0, this.#playedMs - REWIND_MS);
    this.#wordStartMs = undefined;
  }

  /** Drops all but the notices that the caller has heard nothing of. */
  drop(): void {
    const [first] = this.#queue;
    if (!first) return;
    if (first.kind !== "notice" || first.said.length > 0) this.#finish(first, true);
    this.#queue = this.#queue.filter(({ kind }) => kind === "notice");
    this.#toStartOfSentence();
  }

  next(atMs: number): Buffer | undefined {
    const speech = this.#queue[0];
    if (!speech) return undefined;
    const sentence = speech.sentences[0];
    if (!sentence) return void this.#finish(speech, false);
    const { audio } = sentence;
    if (!audio) return undefined;
    this.#request(speech, 1);

    const byteRate = bytesPerMs(this.#format);
    const frame = audio.subarray(this.#playedMs * byteRate, (this.#playedMs + FRAME_MS) * byteRate);
    this.#playedMs += FRAME_MS;
    const share = (this.#playedMs * byteRate) / audio.length;
    this.#transcribe(speech, sentence, share, atMs);
    if (share >= 1) {
      speech.sentences.shift();
      this.#toStartOfSentence();
    }
    return frame;
  }

  /** The synthesiser gives no word times, so each word takes its share of the sentence's letters. */
  #transcribe(speech: Speech, { words }: Sentence, share: number, atMs: number): void {
    this.#wordStartMs ??= atMs;
    const lettersIn = (count: number): number => words.slice(0, count).reduce((sum, word) => sum + word.length + 1, 0);
    while (this.#wordsPlayed < words.length && lettersIn(this.#wordsPlayed + 1) <= share * lettersIn(words.length)) {
      const text = words[this.#wordsPlayed++]!;
      const endMs = atMs + FRAME_MS;
      speech.said.push(text);
      this.#emit({ type: "transcript", fragment: { speaker: "assistant", text, startMs: this.#wordStartMs, endMs } });
      this.#wordStartMs = endMs;
    }
  }

  #toStartOfSentence(): void {
    this.#playedMs = this.#wordsPlayed = 0;
    this.#wordStartMs = undefined;
  }

  #finish({ kind, said }: Speech, interrupted: boolean): void {
    this.#queue.shift();
    if (kind === "aside") return;
    if (said.length > 0) this.#emit({ type: "entry", entry: { role: "assistant", text: said.join(" ") } });
    this.#emit({ type: "reply_ended", interrupted });
  }

  #request({ sentences }: Speech, index: number): void {
    const sentence = sentences[index];
    if (!sentence || sentence.requested) return;
    sentence.requested = true;
    const gapMs = index < sentences.length - 1 ? SENTENCE_GAP_MS : 0;
    this.#synthesise(sentence.words.join(" "), (audio) => {
      const frames = Math.max(1, Math.ceil((audio.length / bytesPerMs(this.#format) + gapMs) / FRAME_MS));
      sentence.audio = silence(this.#format, frames * FRAME_MS);
      sentence.audio.set(audio);
    });
  }
}
