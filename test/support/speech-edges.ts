// Speech with known edges, the conditions under which the detector must find them, and its errors there.
import { readdirSync, readFileSync } from "node:fs";
import { convert } from "../../media/audio/convert.ts";
import { PCM_16K, PCMA, PCMU } from "../../media/audio/format.ts";
import { synthesise } from "../../media/audio/synth.ts";
import { dataPath } from "./data.ts";
import { fromBytes, gain, hush, join, levelOf, mix, noise, stretches, toBytes } from "./sounds.ts";

const WAV_HEADER_BYTES = 44;
const PAD_MS = 1000;

/** Five clips of read speech, with the edges that CMU Sphinx labelled. */
export function readSpeech() {
  const names = readdirSync(dataPath("speech-librivox")).filter((name) => name.endsWith(".lab"));
  return names.map((name) => {
    const path = dataPath("speech-librivox", name);
    const lines = readFileSync(path, "utf8").trim().split("\n");
    const [startMs, endMs] = lines.map((line) => 1000 * Number.parseFloat(line));
    return { sound: fromBytes(readFileSync(path.replace(/lab$/, "wav")).subarray(WAV_HEADER_BYTES)), startMs, endMs };
  });
}

/** The synthesiser trims its output, so the edges are those of the audio. */
export function synthesisedSpeech() {
  return [
    "Where is the nearest pharmacy?",
    "Hold on, let me check my calendar.",
    "Seven tickets, please.",
    "My parcel never arrived.",
    "Is breakfast included in the price?",
    "Yes, that works for me.",
    "Thank you very much, goodbye.",
  ].map((text) => {
    const sound = fromBytes(synthesise(text, PCM_16K));
    return { sound: join(hush(310), sound, hush(400)), startMs: 310, endMs: 310 + sound.length / 16 };
  });
}

const noisy = (pink) => (sound, speechDb, seed) => mix(sound, noise(sound.length / 16, speechDb - 15, { pink, seed }));
const pad = (sound) => join(hush(PAD_MS), sound, hush(PAD_MS));

export const CONDITIONS = {
  clean: {},
  "white noise, 15 dB SNR": { change: noisy(false) },
  "pink noise, 15 dB SNR": { change: noisy(true) },
  "padded with digital silence": { change: pad, shiftMs: PAD_MS },
  "white noise, then padded": { change: (...clip) => pad(noisy(false)(...clip)), shiftMs: PAD_MS },
  "20 dB quieter": { change: (sound) => gain(sound, -20) },
  "30 dB quieter": { change: (sound) => gain(sound, -30) },
  "G.711 µ-law": { format: PCMU },
  "G.711 A-law, padded": { change: pad, shiftMs: PAD_MS, format: PCMA },
};

/** Detected less labelled, for each clip at four alignments to the frames. Speech that is missed is infinitely wrong. */
export function edgeErrors(clips, { change = (sound) => sound, shiftMs = 0, format = PCM_16K }: any) {
  const errors = clips.flatMap(({ sound, startMs, endMs }, clip) =>
    [0, 5, 10, 15].map((cutMs) => {
      const speech = sound.subarray(16 * startMs, 16 * endMs);
      const changed = change(sound, levelOf(speech), 100 * clip + cutMs).subarray(16 * cutMs);
      const found = stretches(convert(toBytes(changed), PCM_16K, format), format);
      const errorMs = (foundMs = Infinity, labelMs) => foundMs - (labelMs + shiftMs - cutMs);
      return [errorMs(found[0]?.[0], startMs), errorMs(found.at(-1)?.[1], endMs)];
    }),
  );
  return { startsMs: errors.map(([start]) => start), endsMs: errors.map(([, end]) => end) };
}
