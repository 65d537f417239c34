// Cuts a stream of audio into frames, and tells which of them can be skipped unheard.
import type { AudioFormat } from "../media/audio/format.ts";
import { FrameLevels } from "../media/audio/level.ts";

const QUIET_DB = -45;

export class Framer {
  readonly #frameBytes: number;
  #partial: Buffer | undefined;

  constructor(frameBytes: number) {
    this.#frameBytes = frameBytes;
  }

  /** Appends the frames that `bytes` completes, as views of it, and returns their number. */
  cut(bytes: Buffer, frames: Buffer[]): number {
    const size = this.#frameBytes;
    const audio = this.#partial ? Buffer.concat([this.#partial, bytes]) : bytes;
    const count = Math.floor(audio.length / size);
    for (let index = 0; index < count; index++) frames.push(audio.subarray(index * size, (index + 1) * size));
    this.#partial = audio.length > count * size ? audio.subarray(count * size) : undefined;
    return count;
  }
}

export function quietTest(format: AudioFormat): (frame: Buffer) => boolean {
  const levels = new FrameLevels();
  return (frame) => {
    levels.feed(frame, format);
    return levels.next() && levels.levelDb < QUIET_DB;
  };
}
