// SciPy's collection of WAV files. The expected samples are those that scipy.io.wavfile reads, averaged over channels.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { readSteps } from "../../load/replay/read.ts";
import { findSources } from "../../load/replay/sources.ts";
import { prepareClips } from "../../load/utterances.ts";
import { PCM_24K } from "../../media/audio/format.ts";
import { readWav, readWavSides } from "../../media/audio/wav.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { dataPath } from "../support/data.ts";
import { scratchFolder } from "../support/recorded.ts";

/** The number of samples, then samples 1 to 4. */
const READABLE = {
  "1234Hz-le-1ch-10S-20bit-extra": [10, -32768, 16384, -16384, 8192],
  "44100Hz-2ch-32bit-float-be": [441, 1642, 3278, 4901, 6505],
  "44100Hz-2ch-32bit-float-le": [441, 1642, 3278, 4901, 6505],
  "44100Hz-be-1ch-4bytes": [4410, 3226, 6533, 9544, 12494],
  "44100Hz-le-1ch-4bytes-rf64": [4410, 3226, 6533, 9544, 12494],
  "44100Hz-le-1ch-4bytes": [4410, 3226, 6533, 9544, 12494],
  "48000Hz-2ch-64bit-float-le-wavex": [480, 1509, 3013, 4507, 5986],
  "8000Hz-be-3ch-5S-24bit": [5, -10923, 0, 10923, 21845],
  "8000Hz-le-2ch-1byteu": [800, 15616, 22912, 16128, 0],
  "8000Hz-le-3ch-5S-24bit-rf64": [5, -10923, 0, 10923, 21845],
  "8000Hz-le-3ch-5S-24bit": [5, -10923, 0, 10923, 21845],
  "8000Hz-le-3ch-5S-36bit": [5, -10923, 0, 10923, 21845],
  "8000Hz-le-3ch-5S-45bit": [5, -10923, 0, 10923, 21845],
  "8000Hz-le-3ch-5S-53bit": [5, -10923, 0, 10923, 21845],
  "8000Hz-le-3ch-5S-64bit": [5, -10923, 0, 10923, 21845],
  "8000Hz-le-4ch-9S-12bit": [9, 19772, -4, 3392, 0],
  "8000Hz-le-5ch-9S-5bit": [9, 17613, 4096, 8192, 6144],
  // SciPy does not read this one: Python's audioop decoded it.
  "8000Hz-le-1ch-1byte-ulaw": [9, 20860, 29052, 20860, 0],
};

const DAMAGED = {
  "44100Hz-le-1ch-4bytes-early-eof": "cut short, with 944 of the 17640 bytes",
  "44100Hz-le-1ch-4bytes-early-eof-no-data": "header is cut short",
  "44100Hz-le-1ch-4bytes-incomplete-chunk": "header is cut short",
  "8000Hz-le-3ch-5S-24bit-inconsistent": "header is inconsistent",
};

const pathOf = (name) => dataPath("wav-formats-scipy", `test-${name}.wav`);

test("every file in the collection is covered", () => {
  const files = readdirSync(dataPath("wav-formats-scipy")).flatMap((file) => /^test-(.+)\.wav$/.exec(file)?.[1] ?? []);
  expect(files.sort()).toEqual(Object.keys({ ...READABLE, ...DAMAGED }).sort());
});

test.each(Object.entries(READABLE))("%s is read", (name, [length, ...expected]) => {
  const rate = Number.parseInt(name);
  const samples = new Int16Array(Uint8Array.from(readWav(pathOf(name), { encoding: "pcm16", rate })).buffer);
  expect(samples).toHaveLength(length);
  expected.forEach((sample, index) => expect(Math.abs(samples[index + 1] - sample)).toBeLessThanOrEqual(1));
  expect(Math.abs(readWav(pathOf(name), PCM_24K).length / 2 - (length * 24_000) / rate)).toBeLessThanOrEqual(1);
});

test.each(Object.entries(DAMAGED))("%s is refused with its cause", (name, cause) => {
  expect(() => readWav(pathOf(name), PCM_24K)).toThrow(cause);
});

/** The others are too short to be a turn. */
const TONES = ["44100Hz-be-1ch-4bytes", "44100Hz-le-1ch-4bytes-rf64", "44100Hz-le-1ch-4bytes", "8000Hz-le-2ch-1byteu"];

test.each(Object.keys({ ...READABLE, ...DAMAGED }))("callers speak %s, or say why they cannot", (name) => {
  const turns = () => prepareClips(DIALECTS["openai-live"], [pathOf(name)]).turns;
  if (TONES.includes(name)) expect(turns()).toEqual([readWav(pathOf(name), PCM_24K)]);
  else expect(turns).toThrow(DAMAGED[name] ?? /Found no speech in .*, which lasts \d+ ms/);
});

test.each(Object.keys({ ...READABLE, ...DAMAGED }))(
  "a replay plays %s as it is, or says why it cannot",
  async (name) => {
    const search = {
      paths: [pathOf(name)],
      ids: undefined,
      dialect: DIALECTS["openai-live"],
      scratch: scratchFolder(),
    };
    const { sources, skipped } = await findSources({ ...search, callerChannel: "left" });
    expect(skipped).toEqual(DAMAGED[name] ? [expect.stringContaining(DAMAGED[name])] : []);
    if (DAMAGED[name]) return;
    const steps = [];
    for await (const batch of readSteps(sources[0].path)) steps.push(...batch);
    const played = Buffer.concat(steps.flatMap(({ from, audio }) => (from === "caller" ? audio : [])));
    const [left] = readWavSides(pathOf(name), PCM_24K);
    // It follows a second of silence.
    expect(played.subarray(48_000, 48_000 + left.length).equals(left)).toBe(true);
  },
);
