// What the simulated engine says: a few sentences, synthesised once and cut into frames in every wire format.
import { convert } from "../../media/audio/convert.ts";
import { FRAME_MS, PCM_16K, PCM_24K, PCMA, PCMU, sameFormat, silence } from "../../media/audio/format.ts";
import type { AudioFormat } from "../../media/audio/format.ts";
import { synthesise } from "../../media/audio/synth.ts";

export interface Reply {
  text: string;
  frames: Buffer[];
}

const SENTENCES = ["I can help you with that.", "All right, that is done.", "Let me look that up for you."];

function framesOf(audio: Uint8Array, format: AudioFormat): Buffer[] {
  const quiet = silence(format, FRAME_MS);
  const padded = Buffer.concat([audio, quiet]);
  const length = Math.ceil(audio.length / quiet.length);
  return Array.from({ length }, (_, index) => padded.subarray(index * quiet.length, (index + 1) * quiet.length));
}

const spoken = SENTENCES.map((text) => ({ text, audio: synthesise(text, PCM_16K) }));
const prepared = [PCM_24K, PCM_16K, PCMU, PCMA].map((format) => ({
  format,
  replies: spoken.map(({ text, audio }) => ({ text, frames: framesOf(convert(audio, PCM_16K, format), format) })),
}));

export function repliesIn(format: AudioFormat): Reply[] {
  return prepared.find((each) => sameFormat(each.format, format))!.replies;
}
