// Stands in for the speech of a timing-only recording: synthesised sound with no pauses of its own.
import { bytesPerMs, FRAME_MS, PCM_24K, silence } from "../../media/audio/format.ts";
import { FrameLevels } from "../../media/audio/level.ts";
import { synthesise } from "../../media/audio/synth.ts";

const WORDS = "I really wonder when my new loan will arrive, or whether I will owe any more money.";
const AUDIBLE_DB = -35;
const QUIET = silence(PCM_24K, FRAME_MS);

let voiced: Uint8Array[] | undefined;

/** Blocks the first time, while it synthesises. */
export function prepareBabble(): Uint8Array[] {
  if (voiced) return voiced;
  const audio = synthesise(WORDS, PCM_24K);
  const levels = new FrameLevels();
  const frameBytes = FRAME_MS * bytesPerMs(PCM_24K);
  voiced = [];
  levels.feed(audio, PCM_24K);
  for (let at = 0; levels.next(); at += frameBytes) {
    if (levels.levelDb > AUDIBLE_DB) voiced.push(audio.subarray(at, at + frameBytes));
  }
  return voiced;
}

/** One speaker's voice: it turns digits for speech and silence into frames of 24 kHz PCM. */
export function babbler(): (speech: string) => Buffer {
  let spoken = 0;
  return (speech) => {
    const frames = prepareBabble();
    return Buffer.concat(Array.from(speech, (digit) => (digit === "1" ? frames[spoken++ % frames.length]! : QUIET)));
  };
}
