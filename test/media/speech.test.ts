import { describe, expect, it } from "vitest";
import { PCM_16K, PCM_24K, PCMA, PCMU, silence } from "../../media/audio/format.ts";
import { decodeG711, encodeG711 } from "../../media/audio/g711.ts";
import { FrameLevels } from "../../media/audio/level.ts";
import { SpeechDetector } from "../../media/audio/speech.ts";
import { gain, hush, join, mix, noise, stretches, toBytes, tone } from "../support/sounds.ts";

const near = (expected, withinMs = 20) =>
  expected.map((edges) => edges.map((ms) => expect.closeTo(ms, -Math.log10(2 * withinMs))));
/** Noise whose level rises and falls five times a second, as that of speech does. */
const syllables = (durationMs, levelDb = -20) =>
  noise(durationMs, levelDb, { seed: 7 }).map((sample, index) => sample * (1 + 0.8 * Math.cos(index / 509)));

function levels(bytes, format, chunkBytes = bytes.length) {
  const meter = new FrameLevels();
  const found = [];
  for (let offset = 0; offset < bytes.length; offset += chunkBytes) {
    meter.feed(bytes.subarray(offset, offset + chunkBytes), format);
    while (meter.next()) found.push(meter.levelDb);
  }
  return found;
}

describe("G.711", () => {
  it("decodes the standard's extreme values, and silence to about zero", () => {
    expect([...decodeG711(Uint8Array.of(0x80, 0x00, 0xff), "pcmu")]).toEqual([32_124, -32_124, 0]);
    expect([...decodeG711(Uint8Array.of(0xaa, 0x2a, 0xd5), "pcma")]).toEqual([32_256, -32_256, 8]);
  });

  it.each(["pcmu", "pcma"] as const)("%s returns every sample within its step", (encoding) => {
    const samples = Int16Array.from({ length: 65_536 }, (_, index) => index - 32_768);
    const decoded = decodeG711(encodeG711(samples, encoding), encoding);
    expect(samples.filter((sample, at) => Math.abs(decoded[at] - sample) > 16 + Math.abs(sample) / 30)).toHaveLength(0);
  });
});

describe("frame levels", () => {
  it.each([PCM_16K, PCM_24K, PCMU, PCMA])("reads tones at their level in $encoding at $rate Hz", (format) => {
    for (let hz = 200; hz < 3900; hz += 100) {
      const found = levels(toBytes(tone(100, { hz, levelDb: -20, rate: format.rate }), format), format);
      expect(found).toHaveLength(5);
      for (const levelDb of found) expect(Math.abs(levelDb + 20)).toBeLessThan(1.5);
    }
  });

  it.each([1, 7, 256, 641, 4096])("gives the same levels for chunks of %i bytes", (chunkBytes) => {
    const bytes = toBytes(syllables(500));
    expect(levels(bytes, PCM_16K, chunkBytes)).toEqual(levels(bytes, PCM_16K));
  });

  it("follows a change of format in mid-frame", () => {
    const detector = new SpeechDetector();
    detector.push(silence(PCM_24K, 30), PCM_24K);
    expect(detector.push(toBytes(tone(200, { rate: 8000 }), PCMU), PCMU)).toBe(true);
    expect(detector.positionMs).toBe(220);
  });
});

describe("speech detection", () => {
  const find = (...sounds) => stretches(toBytes(join(...sounds)));

  it("finds speech from the very first frame, loud or quiet", () => {
    expect(find(syllables(1000), hush(500))).toEqual(near([[0, 1000]]));
    expect(find(syllables(1000, -50), hush(500))).toEqual(near([[0, 1000]]));
  });

  it.each([-10, -30, -42])("takes a long steady tone at %i dB for speech, each time", (levelDb) => {
    const sound = tone(6000, { levelDb });
    const edges = [
      [500, 6500],
      [7500, 13_500],
    ];
    expect(find(hush(500), sound, hush(1000), sound, hush(500))).toEqual(near(edges));
  });

  it("places an onset within its frame", () => {
    for (let atMs = 100; atMs < 120; atMs++)
      expect(Math.abs(find(hush(atMs), tone(400))[0][0] - atMs)).toBeLessThan(1.5);
  });

  it("ignores a DC offset, dither, hum and clicks", () => {
    const sound = join(hush(600), tone(500), hush(600), tone(10), hush(600)).map((sample) => sample + 3000);
    expect(find(sound)).toEqual(near([[600, 1100]]));
    expect(find(mix(sound, noise(3000, -85)))).toEqual(near([[600, 1100]]));
    expect(find(mix(sound, tone(3000, { hz: 50, levelDb: -50 })))).toEqual(near([[600, 1100]]));
  });

  it.each([false, true])("finds nothing in half a minute of noise (pink: %s)", (pink) => {
    expect(find(hush(500), noise(30_000, -40, { pink }))).toEqual([]);
  });

  it("follows a noise floor that steps up and down", () => {
    const [quiet, loud] = [noise(3000, -62), noise(3000, -38)];
    const speech = join(hush(2000), syllables(600), hush(400));
    const found = find(quiet, mix(loud, speech), mix(quiet, gain(speech, -22)));
    expect(found).toEqual(
      near(
        [
          [5000, 5600],
          [8000, 8600],
        ],
        61,
      ),
    );
  });

  it("takes a faint echo after loud speech for no speech", () => {
    expect(find(syllables(1000, -15), hush(600), syllables(1000, -50), hush(500))).toEqual(near([[0, 1000]]));
  });

  it("lets go of speech when noise sets in during it", () => {
    const [[, endMs]] = find(noise(1000, -60), syllables(600), noise(8000, -38));
    expect(endMs).toBeLessThan(1600 + 3000);
  });
});
