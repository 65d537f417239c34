// Reads a user's WAV file as audio in a wanted format, or says what is wrong with the file.
import { readFileSync, statSync } from "node:fs";
// oxlint-disable-next-line import/default -- Node loads the CommonJS build, which the linter does not look at.
import wavefile from "wavefile";
import { InputError, messageOf } from "../errors.ts";
import { convert } from "./convert.ts";
import { PCM_16K, type AudioFormat } from "./format.ts";

const MAX_FILE_MIB = 128;
const MAX_MINUTES = 30;
const RATE_RANGE = { min: 1000, max: 384_000 };
const TAG = { integer: 1, float: 3, alaw: 6, mulaw: 7, extensible: 0xfffe };
/** The data size in RF64, and from a recorder that wrote to a pipe. */
const SIZE_UNKNOWN = 0xffff_ffff;

/** The fields of `wavefile` that are used here. Its own types leave them blank. */
interface Wave {
  container: string;
  fmt: Record<"audioFormat" | "numChannels" | "sampleRate" | "blockAlign" | "bitsPerSample", number> & {
    subformat: number[];
  };
  /** Despite its name, this is the low word. */
  ds64: { dataSizeHigh: number };
  data: { chunkSize: number; samples: Uint8Array };
}

/** Channels are averaged. */
export function readWav(path: string, format: AudioFormat): Uint8Array {
  return readTracks(path, format, false)[0]!;
}

/** Left and right of a stereo file. Any other gives one track, as `readWav` does. */
export function readWavSides(path: string, format: AudioFormat): Uint8Array[] {
  return readTracks(path, format, true);
}

function readTracks(path: string, format: AudioFormat, splitStereo: boolean): Uint8Array[] {
  try {
    const file = statSync(path);
    if (!file.isFile()) throw new Error("it is not a file");
    if (file.size > MAX_FILE_MIB * 2 ** 20) throw new Error(`it is over the limit of ${MAX_FILE_MIB} MiB`);
    const wave = parse(readFileSync(path));
    const { numChannels, sampleRate: rate } = wave.fmt;
    const tracks =
      splitStereo && numChannels === 2 ? [mixDown(wave, 0, 1), mixDown(wave, 1, 1)] : [mixDown(wave, 0, numChannels)];
    return tracks.map(({ buffer }) => convert(new Uint8Array(buffer), { encoding: "pcm16", rate }, format));
  } catch (error) {
    const fix = `Give a WAV file of up to ${MAX_MINUTES} minutes, such as \`ffmpeg -i INPUT -ac 1 -ar 24000 out.wav\` makes.`;
    throw new InputError("bad_wav", `Cannot read ${path}: ${messageOf(error)}. ${fix}`, { cause: error });
  }
}

function parse(bytes: Buffer): Wave {
  if (!/^(RIF[FX]|RF64)....WAVE/s.test(bytes.toString("latin1", 0, 12))) throw new Error("it has no WAV header");
  try {
    return new wavefile.WaveFile(bytes) as unknown as Wave;
  } catch (cause) {
    throw new Error(`its header is cut short or damaged (${messageOf(cause)})`, { cause });
  }
}

function soundOf({ container, data, ds64 }: Wave): Uint8Array {
  if (container !== "RF64" && data.chunkSize === SIZE_UNKNOWN) return data.samples;
  const size = data.chunkSize === SIZE_UNKNOWN ? ds64.dataSizeHigh : data.chunkSize;
  if (data.samples.length < size) {
    throw new Error(
      `it is cut short, with ${data.samples.length} of the ${size} bytes of sound that its header declares`,
    );
  }
  return data.samples.subarray(0, size);
}

/** Reads the nth sample on a 16-bit scale. `getSamples` in `wavefile` takes floats in an extensible file for integers. */
function sampleReader({ container, fmt }: Wave, sound: Uint8Array): (index: number) => number {
  const tag = fmt.audioFormat === TAG.extensible ? fmt.subformat[0] : fmt.audioFormat;
  const width = fmt.blockAlign / fmt.numChannels;
  const littleEndian = container !== "RIFX";
  const view = new DataView(sound.buffer, sound.byteOffset, sound.length);
  if (tag === TAG.alaw || tag === TAG.mulaw) {
    const pcm = convert(sound, { encoding: tag === TAG.alaw ? "pcma" : "pcmu", rate: PCM_16K.rate }, PCM_16K);
    const samples = new Int16Array(pcm.buffer, pcm.byteOffset, sound.length);
    return (index) => samples[index]!;
  }
  if (tag === TAG.float && width === 4) return (index) => view.getFloat32(4 * index, littleEndian) * 32_768;
  if (tag === TAG.float && width === 8) return (index) => view.getFloat64(8 * index, littleEndian) * 32_768;
  if (tag !== TAG.integer) throw new Error(`its encoding (format tag ${tag}) is not PCM, float, A-law or µ-law`);
  if (width === 1) return (index) => (sound[index]! - 128) * 256;
  // Samples are left-justified, so the top two bytes are right at any bit depth.
  return (index) => view.getInt16(width * index + (littleEndian ? width - 2 : 0), littleEndian);
}

/** Averages `count` channels, from the `first`. */
function mixDown(wave: Wave, first: number, count: number): Int16Array {
  const { numChannels, sampleRate, blockAlign, bitsPerSample } = wave.fmt;
  const sound = soundOf(wave);
  const read = sampleReader(wave, sound);
  if (!Number.isInteger(blockAlign / numChannels) || 8 * blockAlign < numChannels * bitsPerSample) {
    throw new Error(
      `its header is inconsistent: ${numChannels} channels of ${bitsPerSample} bits in ${blockAlign} bytes`,
    );
  }
  if (sampleRate < RATE_RANGE.min || sampleRate > RATE_RANGE.max) {
    throw new Error(`its sample rate of ${sampleRate} Hz is outside ${RATE_RANGE.min} to ${RATE_RANGE.max} Hz`);
  }
  const mono = new Int16Array(sound.length / blockAlign);
  if (mono.length === 0) throw new Error("it holds no samples");
  if (mono.length > sampleRate * 60 * MAX_MINUTES) throw new Error("it is too long");
  for (let index = 0; index < mono.length; index++) {
    let sum = 0;
    for (let channel = first; channel < first + count; channel++) sum += read(index * numChannels + channel);
    mono[index] = Math.max(-32_768, Math.min(32_767, Math.round(sum / count)));
  }
  return mono;
}
