// Test sounds as arrays of samples, and their edges as the speech detector finds them.
import { PCM_16K } from "../../media/audio/format.ts";
import { encodeG711 } from "../../media/audio/g711.ts";
import { SpeechDetector } from "../../media/audio/speech.ts";
import { normal, seeded } from "../../media/random.ts";

const amplitude = (levelDb) => 32_768 * 10 ** (levelDb / 20);
const samples = (durationMs, rate, sample) => hush(durationMs, rate).map((_, index) => sample(index));

export const hush = (durationMs, rate = 16_000) => new Float64Array(Math.round((durationMs * rate) / 1000));

export const tone = (durationMs, { hz = 440, levelDb = -15, rate = 16_000 } = {}) =>
  samples(durationMs, rate, (index) => Math.SQRT2 * amplitude(levelDb) * Math.sin((2 * Math.PI * hz * index) / rate));

export const levelOf = (sound) => 10 * Math.log10(sound.reduce((sum, x) => sum + x * x, 0) / sound.length / 2 ** 30);

export const gain = (sound, byDb) => sound.map((sample) => sample * 10 ** (byDb / 20));

export const mix = (sound, other) => sound.map((sample, index) => sample + (other[index] ?? 0));

/** Pink noise is a sum of one-pole low-pass filters two octaves apart, from 20 Hz up. */
export function noise(durationMs, levelDb, { pink = false, seed = 1, rate = 16_000 } = {}) {
  const random = seeded(seed);
  const poles = [20, 80, 320, 1280, 5120].map((hz) => ({ keep: Math.exp((-2 * Math.PI * hz) / rate), value: 0 }));
  const filter = (pole) => (pole.value = pole.keep * pole.value + Math.sqrt(1 - pole.keep ** 2) * normal(random));
  const sound = samples(durationMs, rate, () =>
    pink ? poles.reduce((sum, pole) => sum + filter(pole), 0) : normal(random),
  );
  return gain(sound, levelDb - levelOf(sound));
}

export function join(...sounds) {
  const joined = new Float64Array(sounds.reduce((length, sound) => length + sound.length, 0));
  sounds.reduce((offset, sound) => (joined.set(sound, offset), offset + sound.length), 0);
  return joined;
}

export function toBytes(sound, format = PCM_16K) {
  const pcm = new Int16Array(sound.map((sample) => Math.max(-32_768, Math.min(32_767, Math.round(sample)))));
  return format.encoding === "pcm16" ? Buffer.from(pcm.buffer) : encodeG711(pcm, format.encoding);
}

export const fromBytes = (bytes) => Float64Array.from(new Int16Array(Uint8Array.from(bytes).buffer));

/** Every stretch of speech, as `[startMs, endMs]`. */
export function stretches(bytes, format = PCM_16K, chunkBytes = bytes.length) {
  const detector = new SpeechDetector();
  const found = new Map<number, number>();
  for (let offset = 0; offset < bytes.length; offset += chunkBytes) {
    detector.feed(bytes.subarray(offset, offset + chunkBytes), format);
    while (detector.next()) if (detector.speaking) found.set(detector.startMs, detector.endMs);
  }
  return [...found];
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
