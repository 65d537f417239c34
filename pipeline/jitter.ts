// Cuts the caller's audio into frames and decides when each is played to the engine.
//
// A frame is played the moment it is whole. The input is therefore the clock: drift is followed for free, and no
// session waits for a tick of arbitrary phase. Only while the agent's voice must flow does a late frame get concealed.
// That stretches the input; the late frames then queue, and quiet ones are skipped until the queue is gone. So output
// frame n goes out when input frame n arrives or is overdue, and the two counts always meet again.
import { FRAME_MS, silence, type AudioFormat } from "../media/audio/format.ts";
import { Framer, quietTest } from "./frames.ts";

/** How long past its place a frame is waited for. A player's usual 60 ms of buffer covers it. */
const PATIENCE_MS = 40;
/** The sender's clock may run this much slow, per frame, without a frame ever seeming late: 0.5%. */
const DRIFT_MS = 0.1;
/** The most that the input is stretched by. After that the output waits for the input. */
const MAX_STRETCH_FRAMES = 10;
/** The first concealed frames repeat the last real one, so that a gap in a word is not heard as a pause. */
const REPEATED_FRAMES = 2;
/** On a line that is never quiet, one frame in this many is skipped to catch up. */
const FORCED_SKIP_EVERY = 25;
/** The longest message that a live stream is taken to send. */
const MAX_CHUNK_FRAMES = 25;
/** Audio that comes faster than real time is played this many frames at once, then one each `FASTEST_MS`. */
const BURST_FRAMES = 100;
const FASTEST_MS = 4;

export class JitterBuffer {
  readonly #freeRunning: boolean;
  readonly #silence: Buffer;
  readonly #isQuiet: (frame: Buffer) => boolean;
  readonly #framer: Framer;
  readonly #frames: Buffer[] = [];
  #last: Buffer;
  #arrived = 0;
  #played = 0;
  #concealedInARow = 0;
  /** When frame 0 would have arrived, at the pace of the promptest recent frames. */
  #originMs: number;
  /** The earliest time for the next frame, by the limit on speed. */
  #allowedMs = -Infinity;

  /** When `freeRunning`, as for a turn-based call, missing input counts as silence that was sent, without limit. */
  constructor(format: AudioFormat, freeRunning: boolean, nowMs: number) {
    this.#freeRunning = freeRunning;
    this.#silence = this.#last = silence(format, FRAME_MS);
    this.#isQuiet = quietTest(format);
    this.#framer = new Framer(this.#silence.length);
    this.#originMs = nowMs;
  }

  /** Frames have arrived that the limit on speed still holds back. */
  get backlogged(): boolean {
    return this.#played < this.#arrived;
  }

  /** Takes any number of bytes, and keeps them. `flowing` says that the agent's voice must not stop. */
  push(bytes: Buffer, nowMs: number, flowing: boolean): void {
    const count = this.#framer.cut(bytes, this.#frames);
    if (count === 0) return;

    // The next message is expected when this one's audio runs out, unless it is an upload and no stream.
    const impliedMs = nowMs - (this.#arrived + Math.max(0, count - MAX_CHUNK_FRAMES)) * FRAME_MS;
    const resumed = !flowing && impliedMs > this.#originMs + PATIENCE_MS;
    this.#originMs = resumed ? impliedMs : Math.min(impliedMs, this.#originMs + DRIFT_MS * count);
    this.#arrived += count;
  }

  /** When `next` will have a frame even if nothing more arrives. */
  dueMs(flowing: boolean): number | undefined {
    if (this.backlogged) return this.#allowedMs;
    const stretchedFully = this.#played - this.#arrived >= MAX_STRETCH_FRAMES && this.#frames.length === 0;
    if (!this.#freeRunning && (!flowing || stretchedFully)) return undefined;
    return this.#originMs + this.#played * FRAME_MS + PATIENCE_MS;
  }

  /** The frame to play now, if any. Call until there is none. */
  next(nowMs: number, flowing: boolean): Buffer | undefined {
    if ((this.dueMs(flowing) ?? Infinity) > nowMs) return undefined;
    this.#allowedMs = Math.max(this.#allowedMs, nowMs - BURST_FRAMES * FASTEST_MS) + FASTEST_MS;
    this.#catchUp();
    this.#played++;
    const frame = this.#frames.shift();
    if (!frame) return this.#conceal();
    this.#concealedInARow = 0;
    return (this.#last = frame);
  }

  #catchUp(): void {
    const needed = Math.max(1, this.#arrived - this.#played);
    while (this.#frames.length > needed && this.#isQuiet(this.#frames[0]!)) this.#frames.shift();
    if (this.#frames.length > needed && this.#played % FORCED_SKIP_EVERY === 0) this.#frames.shift();
  }

  #conceal(): Buffer {
    if (this.#freeRunning) this.#arrived++;
    return this.#concealedInARow++ < REPEATED_FRAMES ? this.#last : this.#silence;
  }
}
