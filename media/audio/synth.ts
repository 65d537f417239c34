// Text to speech with flite's `rms` voice.
import { InputError } from "../errors.ts";
import { convert } from "./convert.ts";
import { PCM_16K, type AudioFormat } from "./format.ts";
import { runFlite } from "./synth-host.ts";

/** About a minute of speech. */
const MAX_CHARACTERS = 1000;
const WAV_HEADER_BYTES = 44;
/** The voice's pauses are faint noise, well below this amplitude (-40 dBFS). */
const AUDIBLE = 330;

/**
 * Speaks English text, with no silence before or after it. Text with nothing to say gives no bytes.
 * It blocks for 25 to 35 ms a second of speech, and 100 ms more the first time:
 * call it at start-up or in a thread, never on a media loop.
 */
export function synthesise(text: string, format: AudioFormat): Uint8Array {
  if (text.length > MAX_CHARACTERS) {
    const message = `Cannot speak ${text.length} characters at once. Split the text into parts of ${MAX_CHARACTERS} or fewer.`;
    throw new InputError("text_too_long", message);
  }
  const pcm = runFlite(["-voice", "rms", "-t", text]).subarray(WAV_HEADER_BYTES);
  const silentAt = (offset: number): boolean => Math.abs(pcm.readInt16LE(offset)) < AUDIBLE;
  let start = 0;
  let end = pcm.length;
  while (start < end && silentAt(start)) start += 2;
  while (end > start && silentAt(end - 2)) end -= 2;
  return convert(pcm.subarray(start, end), PCM_16K, format);
}
