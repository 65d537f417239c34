// The caller's side of a session: where each message lies in the stream, how late it came, and when there was speech.
import { type AudioFormat, bytesPerMs } from "../../media/audio/format.ts";
import { SPEECH_PAUSE_MS, SpeechDetector } from "../../media/audio/speech.ts";
import { Uplink } from "./uplink.ts";

/** The audio of one message. */
export interface AudioSpan {
  positionMs: number;
  durationMs: number;
  /** Safe to drop while a shadow catches up: neither speech, nor its onset or tail. */
  quiet: boolean;
}

/** The caller's speech between two pauses. Times are arrivals. */
export interface Utterance {
  startMs: number;
  endMs: number;
  speechMs: number;
  /** The position of the span that holds its last speech, and when that was written to each leg. */
  lastSpanMs: number;
  writtenMs: number[];
}

/** Shorter sounds are clicks and knocks. */
const MIN_UTTERANCE_MS = 100;
/** A backend needs this much silence to hear that speech has ended. */
export const TAIL_MS = 500;
/** Only an upload far faster than real time holds more, and nobody can have answered the oldest of those. */
const MAX_UTTERANCES = 32;

export class CallerMeter {
  /** The latest message. */
  readonly span: AudioSpan = { positionMs: 0, durationMs: 0, quiet: false };
  uplinkMs = NaN;
  voiced = false;
  /** When the latest speech arrived. */
  spokeMs = -Infinity;
  /** Those that are not yet part of a recorded turn, oldest first. */
  readonly utterances: Utterance[] = [];
  /** The one that may still go on. */
  current: Utterance | undefined;

  readonly #detector = new SpeechDetector();
  readonly #uplink = new Uplink();
  /** When the audio so far would have finished playing, had the latest message begun to play on arrival. */
  #coveredMs = Infinity;
  #onsetMs = NaN;
  #tailEndMs = -Infinity;

  hear(bytes: Uint8Array, format: AudioFormat, arrivedMs: number): AudioSpan {
    const { span } = this;
    const detector = this.#detector;
    span.positionMs += span.durationMs;
    span.durationMs = bytes.length / bytesPerMs(format);
    this.uplinkMs = this.#uplink.measure(span.positionMs + span.durationMs, span.durationMs, arrivedMs);
    this.noticePause(arrivedMs);
    this.#coveredMs = arrivedMs + span.durationMs;

    const inTail = detector.positionMs < this.#tailEndMs;
    let voiced = detector.voiced && detector.partialMs > 0;
    detector.feed(bytes, format);
    while (detector.next()) {
      voiced ||= detector.voiced;
      if (detector.began) this.#onsetMs = arrivedMs;
      if (!detector.speaking) this.current = undefined;
      else if (detector.voiced) this.#extend(arrivedMs);
    }
    this.voiced = voiced;
    span.quiet = !voiced && !inTail && !detector.mayBegin();
    return span;
  }

  /** A caller who stops sending has stopped speaking, though no silence says so. */
  noticePause(nowMs: number): void {
    if (nowMs - this.#coveredMs < SPEECH_PAUSE_MS) return;
    this.#detector.cut();
    this.current = undefined;
  }

  /** Notes when a span reached a leg, if it may be the last speech of an utterance. */
  written(span: AudioSpan, legIndex: number, writtenMs: number): void {
    for (const utterance of this.utterances) {
      if (utterance.lastSpanMs === span.positionMs) utterance.writtenMs[legIndex] = writtenMs;
    }
  }

  #extend(arrivedMs: number): void {
    const { startMs, endMs } = this.#detector;
    this.#tailEndMs = endMs + TAIL_MS;
    if (endMs - startMs < MIN_UTTERANCE_MS) return;
    if (!this.current) {
      this.current = { startMs: this.#onsetMs, endMs: NaN, speechMs: NaN, lastSpanMs: NaN, writtenMs: [] };
      if (this.utterances.push(this.current) > MAX_UTTERANCES) this.utterances.shift();
    }
    this.current.endMs = arrivedMs;
    this.current.speechMs = endMs - startMs;
    this.current.lastSpanMs = this.span.positionMs;
    this.spokeMs = arrivedMs;
  }
}
