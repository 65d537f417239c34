// Finds speech by its energy above an adaptive noise floor. Accuracy and limits: docs/measurement.md.
// A sound above the floor is first on trial: it proves to be speech, dies away, or stays steady and becomes the floor.
import { type AudioFormat, FRAME_MS } from "./format.ts";
import { FrameLevels } from "./level.ts";

/** A silence this long ends a stretch of speech. */
export const SPEECH_PAUSE_MS = 300;

/**
 * A hush is digital silence, which leaves the floor where it was, or an even hiss as faint as dither.
 * What follows one may be the background of a recording rather than its speech.
 */
const SILENCE_DB = -90;
const DITHER_DB = -66;
const MIN_FLOOR_DB = -80;
const MAX_FLOOR_DB = -32;
/** A sound this loud is speech however steady it is; so is a pure tone, if it is louder than hum. */
const LOUD_DB = -27;
const MIN_TONE_DB = -46;
/** A sound that never reaches this level is not speech. Loud speech raises the bar, which then sinks 1 dB a second. */
const FAINT_DB = -55;
const FAINT_FALL_DB = FRAME_MS / 1000;

/** How far above the floor sound begins: a multiple of the floor's mean deviation or its range, within limits. */
const MARGIN_DEVIATIONS = 3;
const MARGIN_OF_RANGE = 0.6;
const MIN_MARGIN_DB = 2;
const MIN_ONSET_MARGIN_DB = 4;
const MAX_MARGIN_DB = 5;
/** A frame this far above the floor needs no neighbour to prove it. */
const CLEAR_DB = 10;
/** Breath and echo lie further than this below the peak of the speech that they follow. */
const SPEECH_RANGE_DB = 30;

/** The change in level that proves a sound to be speech. A room's background alone can swing by 12 dB. */
const SWING_DB = 8;
const RISE_AFTER_HUSH_DB = 12;
const MIN_SPEECH_FRAMES = 3;
/** A steady sound is background after this many frames; after a hush, sooner if something louder follows. */
const STEADY_FRAMES = 25;
const LEAD_IN_FRAMES = 8;
/** Speech dips to the floor at least once in this many frames. */
const DIP_FRAMES = 75;
/** The share of the difference by which each quiet frame moves an estimate. */
const FAST = 0.2;
const SLOW = 0.04;

/**
 * Either `push` each chunk, or `feed` it and call `next` until it returns false to see every frame.
 * Positions count milliseconds of audio from the start of the stream.
 */
export class SpeechDetector extends FrameLevels {
  /** True from when a sound proves to be speech, 60 ms in at the soonest, until `SPEECH_PAUSE_MS` after it. */
  speaking = false;
  /** The latest frame holds speech, or a sound on trial. */
  voiced = false;
  /** The end of the latest frame. */
  positionMs = 0;
  /** The edges of the latest sound, which is speech if `speaking` is or becomes true. */
  startMs = 0;
  endMs = 0;

  #floorDb = MIN_FLOOR_DB;
  #marginDb = MAX_MARGIN_DB;
  #faintDb = FAINT_DB;
  #wasAbove = false;
  /** Speech is sinking into the noise, so it probably lasts a frame longer than it can be heard. */
  #fading = false;
  #afterHush = true;
  #trialFrames = 0;
  #dipFrames = 0;
  /** Of the levels in the sound. The sum and peak leave out its first frame, which may be mostly silence. */
  #sumDb = 0;
  #lowDb = Infinity;
  #peakDb = -Infinity;

  /** The latest frame is the first of a sound. */
  get began(): boolean {
    return this.#trialFrames === 1;
  }

  get #onsetDb(): number {
    return this.#floorDb + Math.max(this.#marginDb, MIN_ONSET_MARGIN_DB);
  }

  get #meanDb(): number {
    return this.#sumDb / (this.#trialFrames - 1);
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
    if (this.speaking) this.#follow();
    else if (this.levelDb > this.#onsetDb) this.#try();
    else if (this.#trialFrames >= MIN_SPEECH_FRAMES && this.#peakDb > Math.max(this.#floorDb + CLEAR_DB, this.#faintDb))
      this.#confirm();
    else this.#rest();
    return true;
  }

  /** Whether the end of the latest chunk, too short to be a frame yet, could be the start of a sound. */
  mayBegin(): boolean {
    return this.partialLevelDb() > this.#onsetDb;
  }

  /** Ends any speech at once, for a stream that stopped without trailing silence. */
  cut(): void {
    this.#faintDb = Math.max(FAINT_DB, this.speaking ? this.#peakDb - SPEECH_RANGE_DB : this.#faintDb - FAINT_FALL_DB);
    this.speaking = false;
    this.voiced = false;
    this.#afterHush = true;
    this.#trialFrames = 0;
  }

  #rest(): void {
    this.cut();
    this.#afterHush = this.levelDb < (this.#marginDb < MIN_ONSET_MARGIN_DB ? DITHER_DB : SILENCE_DB);
    this.#learnFloor();
  }

  #learnFloor(): void {
    if (this.levelDb <= SILENCE_DB) return;
    const overDb = this.levelDb - this.#floorDb;
    this.#setFloor(this.#floorDb + overDb * (overDb < -this.#marginDb ? FAST : SLOW));
    if (!this.speaking)
      this.#setMargin(this.#marginDb + (MARGIN_DEVIATIONS * Math.abs(overDb) - this.#marginDb) * SLOW);
  }

  #setFloor(floorDb: number): void {
    this.#floorDb = Math.min(Math.max(floorDb, MIN_FLOOR_DB), MAX_FLOOR_DB);
  }

  #setMargin(marginDb: number): void {
    this.#marginDb = Math.min(Math.max(marginDb, MIN_MARGIN_DB), MAX_MARGIN_DB);
  }

  #try(): void {
    const { levelDb } = this;
    const steadyFrames = this.#afterHush && levelDb > this.#meanDb + MAX_MARGIN_DB ? LEAD_IN_FRAMES : STEADY_FRAMES;
    if (this.#trialFrames >= steadyFrames) {
      this.#setFloor(this.#meanDb);
      this.#setMargin((this.#peakDb - this.#lowDb) * MARGIN_OF_RANGE);
      this.#rest();
      if (levelDb <= this.#onsetDb) return;
    }
    this.voiced = true;
    this.endMs = this.positionMs;
    if (++this.#trialFrames === 1) {
      const soundMs = FRAME_MS - this.riseMs(this.#onsetDb);
      this.startMs = this.positionMs - soundMs;
      this.#sumDb = 0;
      // Speech fades in, and a noise that is switched on does not: so judge only the part of the frame that it fills.
      this.#lowDb = soundMs < FRAME_MS / 4 ? Infinity : levelDb + 10 * Math.log10(FRAME_MS / soundMs);
      this.#peakDb = -Infinity;
      return;
    }
    this.#sumDb += levelDb;
    this.#lowDb = Math.min(this.#lowDb, levelDb);
    this.#peakDb = Math.max(this.#peakDb, levelDb);
    if (this.#trialFrames < MIN_SPEECH_FRAMES || this.#peakDb < this.#faintDb) return;
    const swung = this.#afterHush ? levelDb - this.#lowDb > RISE_AFTER_HUSH_DB : this.#peakDb - this.#lowDb > SWING_DB;
    if (swung || this.#peakDb > LOUD_DB || this.#isLoudTone()) this.#confirm();
  }

  /** The frame that proves a sound to be speech counts as voiced, even if it does so by falling silent. */
  #confirm(): void {
    this.speaking = true;
    this.#wasAbove = true;
    this.#fading = false;
    this.#dipFrames = 0;
    this.#lowDb = Infinity;
  }

  #follow(): void {
    const { levelDb } = this;
    const overDb = levelDb - this.#floorDb;
    const above = overDb > this.#marginDb;
    this.#peakDb = Math.max(this.#peakDb, levelDb);
    const heard = above && (this.#wasAbove || overDb > CLEAR_DB) && levelDb > this.#peakDb - SPEECH_RANGE_DB;
    this.voiced = heard || this.#fading;
    this.#fading = heard && overDb < CLEAR_DB && this.#peakDb - this.#floorDb < SPEECH_RANGE_DB;
    this.#wasAbove = above;
    if (this.voiced) this.endMs = this.positionMs;
    else if (this.positionMs - this.endMs >= SPEECH_PAUSE_MS) return this.#rest();
    if (overDb < -this.#marginDb) this.#learnFloor();

    this.#lowDb = Math.min(this.#lowDb, levelDb);
    if (++this.#dipFrames < DIP_FRAMES) return;
    if (this.#lowDb > this.#floorDb && !this.#isLoudTone()) this.#setFloor(this.#lowDb);
    this.#dipFrames = 0;
    this.#lowDb = Infinity;
  }

  #isLoudTone(): boolean {
    return this.levelDb > MIN_TONE_DB && this.isTone();
  }
}
