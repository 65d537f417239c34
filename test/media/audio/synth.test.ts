import { expect, test } from "vitest";
import { PCM_16K, PCM_24K } from "../../../media/audio/format.ts";
import { synthesise } from "../../../media/audio/synth.ts";

const peak = (bytes) => Math.max(...new Int16Array(Uint8Array.from(bytes).buffer).map(Math.abs));

test("speech begins and ends with sound, at the rate asked for", () => {
  const speech = synthesise("Where is my order?", PCM_24K);
  expect(speech.length / 48).toBeGreaterThan(700);
  expect(speech.length / 48).toBeLessThan(2000);
  expect(peak(speech.subarray(0, 96))).toBeGreaterThan(200);
  expect(peak(speech.subarray(-96))).toBeGreaterThan(200);
  expect(speech.length / synthesise("Where is my order?", PCM_16K).length).toBeCloseTo(1.5, 2);
});

test("text that looks like an option is spoken", () => {
  expect(synthesise("--help", PCM_16K).length).toBeGreaterThan(3200);
});

test.each(["", " ", "..."])("%j gives no sound", (text) => {
  expect(synthesise(text, PCM_24K)).toHaveLength(0);
});

test("overlong text is refused", () => {
  expect(() => synthesise("word ".repeat(300), PCM_24K)).toThrow("Split the text");
});
