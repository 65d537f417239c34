// Holds a remote model's audio, which comes in chunks of any size and pace, and gives it out a frame at a time.
import { FRAME_MS, silence, type AudioFormat } from "../../media/audio/format.ts";
import { Framer, quietTest } from "../frames.ts";

/** Two minutes. Audio past this is dropped. */
const MAX_FRAMES = 6000;
/** A continuous model's audio may queue this far beyond one chunk before quiet frames are skipped. */
const SLACK_FRAMES = 2;

export class Playout {
  readonly #framer: Framer;
  readonly #isQuiet: ((frame: Buffer) => boolean) | undefined;
  readonly #frames: Buffer[] = [];
  #chunkFrames = 1;

  /** A turn-based model's replies come faster than real time and are played whole. */
  constructor(format: AudioFormat, continuous: boolean) {
    this.#framer = new Framer(silence(format, FRAME_MS).length);
    this.#isQuiet = continuous ? quietTest(format) : undefined;
  }

  /** Keeps `audio`. */
  push(audio: Buffer): void {
    if (this.#frames.length < MAX_FRAMES) this.#chunkFrames = this.#framer.cut(audio, this.#frames);
  }

  next(): Buffer | undefined {
    while (this.#frames.length > this.#chunkFrames + SLACK_FRAMES && this.#isQuiet?.(this.#frames[0]!)) {
      this.#frames.shift();
    }
    return this.#frames.shift();
  }

  clear(): void {
    this.#frames.length = 0;
  }
}
