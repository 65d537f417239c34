// A simulated player: when would a listener hear the speech in a backend's output, and where would it stall?
import { type AudioFormat, bytesPerMs } from "./format.ts";
import { SPEECH_PAUSE_MS, SpeechDetector } from "./speech.ts";

/** A stretch of speech. Times are those at which it is heard, so they may lie in the future. */
export interface HeardSpeech {
  /** When its first sound reached the player. */
  arrivedMs: number;
  startMs: number;
  endMs: number;
  /** How much of it arrived, whether or not all was played. */
  speechMs: number;
  interrupted: boolean;
}

/** Silence that has kept arriving for this long is filler, which the player skips to get back to its usual buffer. */
const FILLER_MS = 500;
/** Filler that arrives in a bunch is still queued up to this length, since the next bunch will be as long in coming. */
const BUNCH_MS = 200;
/** A reply follows the caller's last sound by at least this. */
const REACTION_MS = 100;
/** Beyond this many stretches the last one grows instead, so a flood takes no memory. */
const MAX_HEARD = 32;

/** Call `feed` with each message, then `next` until it returns false. */
export class Player {
  /** Oldest first. */
  readonly heard: HeardSpeech[] = [];
  /** If the latest frame resumed speech after a stall: the length of the gap that the listener heard. Else 0. */
  stallMs = 0;

  readonly #bufferMs: number;
  readonly #detector = new SpeechDetector();
  /** When the queue runs dry. */
  #dryMs = -Infinity;
  /** Added to a position in the stream, gives the time at which it is heard. */
  #originMs = NaN;
  #arrivedMs = -Infinity;
  #durationMs = NaN;
  #quietSinceMs = Infinity;
  #owedMs = 0;
  #onsetMs = NaN;
  #onsetArrivedMs = NaN;
  #current: HeardSpeech | undefined;
  #replyOver = true;
  /** The backend says when its replies end, or fills the time between them: any other gap in speech is a stall. */
  #marksPauses = false;

  constructor(bufferMs: number) {
    this.#bufferMs = bufferMs;
  }

  /** The latest frame can be heard. */
  get audible(): boolean {
    return this.#detector.voiced;
  }

  /** The queue ran dry in mid-speech, and the speech has not gone on yet. */
  get stalled(): boolean {
    return this.#owedMs > 0;
  }

  /** The stretch of speech that more audio could still lengthen. */
  get unfinished(): HeardSpeech | undefined {
    return this.#replyOver ? undefined : this.#current;
  }

  /**
   * `callerSpokeMs` is when the caller's latest speech arrived: it tells a new reply from a stalled one.
   * Returns whether the message set the schedule afresh, rather than following on from the last.
   */
  feed(bytes: Uint8Array, format: AudioFormat, arrivedMs: number, callerSpokeMs: number): boolean {
    const detector = this.#detector;
    const startMs = this.#schedule(arrivedMs, callerSpokeMs);
    const rescheduled = startMs !== this.#dryMs;
    this.#arrivedMs = arrivedMs;
    this.#durationMs = bytes.length / bytesPerMs(format);
    this.#dryMs = startMs + this.#durationMs;
    detector.feed(bytes, format);
    this.#originMs = startMs - detector.positionMs - detector.partialMs;
    return rescheduled;
  }

  next(): boolean {
    const detector = this.#detector;
    if (!detector.next()) return false;
    this.stallMs = 0;
    if (detector.began) {
      this.#onsetMs = this.#originMs + detector.startMs;
      this.#onsetArrivedMs = this.#arrivedMs;
    }
    if (detector.voiced) this.#quietSinceMs = this.#arrivedMs;
    if (!detector.speaking) {
      this.#current = undefined;
      this.#owedMs = 0;
    } else if (detector.voiced) {
      const speech = (this.#current ??= this.#begin());
      speech.endMs = this.#originMs + detector.endMs;
      speech.speechMs = Math.max(speech.speechMs, detector.endMs - detector.startMs);
      // A gap is a stall only once speech goes on after it.
      this.stallMs = this.#owedMs;
      this.#owedMs = 0;
    }
    return true;
  }

  replyDone(): void {
    this.#replyOver = true;
    this.#marksPauses = true;
  }

  /** Throws away what has not been heard yet. */
  clear(nowMs: number): void {
    while (this.heard.length > 0 && this.heard.at(-1)!.startMs >= nowMs) this.heard.pop();
    const last = this.heard.at(-1);
    if (last) {
      last.endMs = Math.min(last.endMs, nowMs);
      last.interrupted = true;
    }
    this.#dryMs = Math.min(this.#dryMs, nowMs);
    this.#replyOver = true;
  }

  /** True during speech and its short pauses, and while more of it waits in the queue. */
  isSpeaking(nowMs: number): boolean {
    const last = this.heard.at(-1);
    return last !== undefined && nowMs < last.endMs + (this.unfinished ? SPEECH_PAUSE_MS : 0);
  }

  forget(beforeMs: number): void {
    while (this.heard[0] && this.heard[0] !== this.unfinished && this.heard[0].endMs < beforeMs) this.heard.shift();
  }

  /** When a message that arrives now begins to play. */
  #schedule(arrivedMs: number, callerSpokeMs: number): number {
    const detector = this.#detector;
    const dryMs = this.#dryMs;
    const freshMs = arrivedMs + this.#bufferMs;
    if (this.#replyOver) return this.#beginReply(arrivedMs);
    if (arrivedMs > dryMs) {
      const answersCaller = callerSpokeMs > dryMs && callerSpokeMs < arrivedMs - REACTION_MS;
      const midSound = detector.speaking || detector.voiced;
      if (!this.#marksPauses && (answersCaller || !midSound)) return this.#beginReply(arrivedMs);
      if (detector.speaking) this.#owedMs += freshMs - dryMs;
      return freshMs;
    }
    if (detector.speaking || detector.voiced || arrivedMs - this.#quietSinceMs < FILLER_MS) return dryMs;

    this.#marksPauses = true;
    const bunched = arrivedMs - this.#arrivedMs < this.#durationMs / 2;
    const startMs = bunched ? Math.min(dryMs, freshMs + BUNCH_MS) : freshMs;
    return Math.max(startMs, this.heard.at(-1)?.endMs ?? startMs);
  }

  #beginReply(arrivedMs: number): number {
    this.#detector.cut();
    this.#detector.realign();
    this.#current = undefined;
    this.#replyOver = false;
    this.#owedMs = 0;
    this.#quietSinceMs = arrivedMs;
    return Math.max(this.#dryMs, arrivedMs + this.#bufferMs);
  }

  #begin(): HeardSpeech {
    if (this.heard.length < MAX_HEARD) {
      const startMs = this.#onsetMs;
      this.heard.push({ arrivedMs: this.#onsetArrivedMs, startMs, endMs: startMs, speechMs: 0, interrupted: false });
    }
    return this.heard.at(-1)!;
  }
}
