// Finds speech by its energy above an adaptive noise floor. Accuracy and limits: docs/measurement.md.
import { type AudioFormat, FRAME_MS } from "./format.ts";
import { FrameLevels } from "./level.ts";

/** A silence this long ends a stretch of speech. */
export const SPEECH_PAUSE_MS = 300;

/** Anything below is digital silence or dither, which says nothing about the noise that comes with speech. */
const SILENCE_DB = -70;
/** The floor rises no higher, so a sound well above this is speech however steady it is. */
const MAX_FLOOR_DB = -32;
/** A steady tone counts as speech from this level; hum is quieter. */
const MIN_TONE_DB = -46;
/** A frame this far above the floor is sound. One `CLEAR_DB` above it needs no neighbour to prove it. */
const MARGIN_DB = 4.5;
const CLEAR_DB = 10;
/** Breath and echo lie further than this below the peak of the speech that they follow. */
const SPEECH_RANGE_DB = 30;
/** A new sound is speech once its level has moved by `SWING_DB`; steady for `STEADY_FRAMES`, it is the new floor. */
const SWING_DB = 8;
const STEADY_FRAMES = 9;
const MIN_SPEECH_FRAMES = 3;
/** Speech dips to the floor at least once in this many frames. */
const DIP_FRAMES = 75;
const FLOOR_FALL = 0.15;
const FLOOR_RISE = 0.03;

/**
 * Either `push` each chunk, or `feed` it and call `next` until it returns false to see every frame.
 * Positions count milliseconds of audio from the start of the stream.
 */
export class SpeechDetector extends FrameLevels {
  /** True from about 60 ms into speech until `SPEECH_PAUSE_MS` after it. */
  speaking = false;
  /** The latest frame holds speech, or a sound that may yet prove to be speech. */
  voiced = false;
  /** The end of the latest frame. */
  positionMs = 0;
  /** The edges of the latest sound, which is speech if `speaking` is or becomes true. */
  startMs = 0;
  endMs = 0;

  #floorDb = SILENCE_DB;
  #wasAbove = false;
  /** The frames of a sound that has not yet proved to be speech, and the range of their levels. */
  #trialFrames = 0;
  #lowDb = Infinity;
  #peakDb = -Infinity;
  #dipFrames = 0;

  /** The latest frame is the first of a sound. */
  get began(): boolean {
    return this.#trialFrames === 1;
  }

  /** Returns `speaking` as it stands after the chunk. */
  push(bytes: Uint8Array, format: AudioFormat): boolean {
    this.feed(bytes, format);
    while (this.next());
    return this.speaking;
  }

  override next(): boolean {
    if (!super.next()) return false;
    this.positionMs += FRAME_MS;
    const overDb = this.levelDb - this.#floorDb;
    const above = overDb > MARGIN_DB;
    if (this.speaking) this.#follow(above && (this.#wasAbove || overDb > CLEAR_DB));
    else if (above) this.#try();
    else this.cut();
    this.#wasAbove = above;
    if (!above && this.levelDb > SILENCE_DB) this.#floorDb += overDb * (overDb < 0 ? FLOOR_FALL : FLOOR_RISE);
    return true;
  }

  /** Whether the end of the latest chunk, too short to be a frame yet, could be the start of a sound. */
  mayBegin(): boolean {
    return this.partialLevelDb() > this.#floorDb + MARGIN_DB;
  }

  /** Ends any speech at once, for a stream that stopped without trailing silence. */
  cut(): void {
    this.speaking = false;
    this.voiced = false;
    this.#trialFrames = 0;
  }

  #try(): void {
    const { levelDb } = this;
    this.voiced = true;
    this.endMs = this.positionMs;
    if (++this.#trialFrames === 1) {
      this.startMs = this.positionMs - FRAME_MS + this.riseMs(this.#floorDb + MARGIN_DB);
      this.#lowDb = Infinity;
      this.#peakDb = levelDb;
      return;
    }
    // The first frame may be mostly silence, so its low level is no sign of a swing.
    this.#lowDb = Math.min(this.#lowDb, levelDb);
    this.#peakDb = Math.max(this.#peakDb, levelDb);
    if (this.#trialFrames < MIN_SPEECH_FRAMES) return;
    if (this.#peakDb - this.#lowDb > SWING_DB || this.#lowDb > MAX_FLOOR_DB + MARGIN_DB || this.#isLoudTone()) {
      this.speaking = true;
      this.#dipFrames = 0;
      this.#lowDb = Infinity;
    } else if (this.#trialFrames === STEADY_FRAMES) {
      this.#floorDb = Math.min((this.#lowDb + this.#peakDb) / 2, MAX_FLOOR_DB);
      this.cut();
    }
  }

  #follow(sound: boolean): void {
    const { levelDb } = this;
    this.#peakDb = Math.max(this.#peakDb, levelDb);
    this.voiced = sound && levelDb > this.#peakDb - SPEECH_RANGE_DB;
    if (this.voiced) this.endMs = this.positionMs;
    else if (this.positionMs - this.endMs >= SPEECH_PAUSE_MS) this.cut();

    this.#lowDb = Math.min(this.#lowDb, levelDb);
    if (++this.#dipFrames < DIP_FRAMES) return;
    if (!this.#isLoudTone()) this.#floorDb = Math.max(this.#floorDb, Math.min(this.#lowDb, MAX_FLOOR_DB));
    this.#dipFrames = 0;
    this.#lowDb = Infinity;
  }

  #isLoudTone(): boolean {
    return this.levelDb > MIN_TONE_DB && this.isTone();
  }
}
