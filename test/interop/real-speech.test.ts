import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { PCM_16K, PCM_24K } from "../../media/audio/format.ts";
import { dataPath } from "../support/data.ts";
import { metered, track } from "../support/metered.ts";
import { median, mix, noise, stretches } from "../support/sounds.ts";
import { CONDITIONS, edgeErrors, readSpeech } from "../support/speech-edges.ts";

const clips = readSpeech();

it.each(Object.entries(CONDITIONS))("finds the edges of read speech at the median: %s", (_name, condition: any) => {
  const { startsMs, endsMs } = edgeErrors(clips, condition);
  expect(median(startsMs.map(Math.abs))).toBeLessThanOrEqual(60);
  // Three of the five clips end in a fricative, most of which lies above the telephone band.
  expect(median(endsMs.map(Math.abs))).toBeLessThanOrEqual(condition.format ? 80 : 60);
});

it.each([PCM_16K, PCM_24K])("takes the faint noises before a recorded question for no speech at $rate Hz", (format) => {
  const bytes = readFileSync(dataPath("realtime-event-logs", `marcelo_${format.rate / 1000}khz.pcm`));
  const found = stretches(bytes, format);
  // Model-labelled from the levels: the voice rises out of the background at 1.7 s and is gone by 3.94 s.
  expect(found).toHaveLength(1);
  expect(Math.abs(found[0][0] - 1700)).toBeLessThanOrEqual(60);
  expect(Math.abs(found[0][1] - 3940)).toBeLessThanOrEqual(60);
});

it.each([
  ["turn-based", false],
  ["continuous", true],
])("recovers a planted difference in reply time within 20 ms, with a %s shadow", (_name, continuous) => {
  const PLANTED_MS = 137;
  const TURN_MS = 18_000;
  const call = metered();
  const [primary, shadow] = [call.leg("primary"), call.leg("next", { continuous })];
  const lengthMs = TURN_MS * clips.length;
  const questions = track(lengthMs, ...clips.map(({ sound }, turn) => [turn * TURN_MS + 1000, sound]));
  call.says(mix(questions, noise(lengthMs, -45, { pink: true })));
  const replies = clips.map(({ endMs }, turn) => [turn * TURN_MS + 1300 + endMs, clips.at(turn - 1).sound]);
  for (const [atMs, sound] of replies) primary.replies(sound, atMs);
  const delayed = replies.map(([atMs, sound]) => [atMs + PLANTED_MS, sound]);
  if (continuous) shadow.plays(track(lengthMs, ...delayed), (positionMs) => positionMs);
  else for (const [atMs, sound] of delayed) shadow.replies(sound, atMs);
  call.run(lengthMs);

  const errorsMs = call
    .turns("next")
    .map(({ responseMs, turn }) => responseMs - call.turns("primary")[turn].responseMs - PLANTED_MS);
  expect(call.records.turn.map(({ outcome }) => outcome)).toEqual(Array.from({ length: 10 }, () => "answered"));
  expect(median(errorsMs.map(Math.abs))).toBeLessThanOrEqual(20);
});
