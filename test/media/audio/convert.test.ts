import fc from "fast-check";
import { expect, test } from "vitest";
import { convert, createConverter } from "../../../media/audio/convert.ts";
import { bytesPerMs, PCM_16K, PCM_24K, PCMA, PCMU } from "../../../media/audio/format.ts";

const FORMATS = [PCM_24K, PCM_16K, PCMU, PCMA, { encoding: "pcm16", rate: 48_000 } as const];
const PAIRS = FORMATS.flatMap((from) => FORMATS.map((to) => [from, to]));

const tone = (hertz, rate, ms) =>
  Int16Array.from({ length: (rate * ms) / 1000 }, (_, n) => 8000 * Math.sin((2 * Math.PI * hertz * n) / rate));
const bytesOf = (samples) => new Uint8Array(samples.buffer);
const samplesOf = (bytes) => new Int16Array(Uint8Array.from(bytes).buffer);
const rms = (values) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0) / values.length);

test.each(PAIRS)("a clip keeps its length, pitch and phase from %o to %o", (from, to) => {
  const original = tone(440, 24_000, 500);
  const converted = convert(convert(bytesOf(original), PCM_24K, from), from, to);
  expect(converted.length).toBe(500 * bytesPerMs(to));
  const error = samplesOf(convert(converted, to, PCM_24K)).map((sample, n) => sample - original[n]);
  expect(rms(error) / rms(original)).toBeLessThan(0.03);
});

test.each(PAIRS)("each frame of a stream gives one frame from %o to %o", (from, to) => {
  const converter = createConverter(from, to);
  const lengths = Array.from({ length: 50 }, () => converter.convert(new Uint8Array(20 * bytesPerMs(from))).length);
  converter.close();
  expect(new Set(lengths)).toEqual(new Set([20 * bytesPerMs(to)]));
});

test("a stream comes out the same however it is split", () => {
  const cuts = fc.array(fc.nat(6000), { maxLength: 8 });
  const property = fc.property(fc.constantFrom(...PAIRS), cuts, ([from, to], lengths) => {
    const input = convert(bytesOf(tone(700, 24_000, 700)), PCM_24K, from);
    const [whole, split] = [createConverter(from, to), createConverter(from, to)];
    let offset = 0;
    const parts = [...lengths, input.length].map((length) => split.convert(input.subarray(offset, (offset += length))));
    expect(Buffer.concat(parts).equals(whole.convert(input))).toBe(true);
    whole.close();
    split.close();
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a stream is delayed by 3 ms at most", () => {
  const click = new Int16Array(2400).fill(20_000, 1199, 1202);
  const converter = createConverter(PCM_24K, { encoding: "pcm16", rate: 8000 });
  const heard = samplesOf(converter.convert(bytesOf(click)));
  converter.close();
  expect(heard.indexOf(Math.max(...heard)) / 8 - 50).toBeLessThanOrEqual(3);
});

test("sound above the new rate's range is removed, not folded down", () => {
  const heard = convert(bytesOf(tone(6000, 24_000, 500)), PCM_24K, { encoding: "pcm16", rate: 8000 });
  expect(rms(samplesOf(heard))).toBeLessThan(80);
});

test("a closed converter refuses audio, and may be closed again", () => {
  const converter = createConverter(PCM_24K, PCMU);
  converter.close();
  converter.close();
  expect(() => converter.convert(new Uint8Array(2))).toThrow("closed");
});
