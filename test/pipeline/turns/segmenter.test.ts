import fc from "fast-check";
import { expect, test } from "vitest";
import { Segmenter, turnSettings } from "../../../pipeline/turns/segmenter.ts";
import type { Fragment, Speaker, Turn } from "../../../pipeline/turns/transcript.ts";

/** One word every 300 ms. */
function says(speaker: Speaker, startMs: number, text: string): Fragment[] {
  return text
    .split(" ")
    .map((word, n) => ({ speaker, text: word, startMs: startMs + 300 * n, endMs: startMs + 300 * (n + 1) }));
}

function start() {
  const log: Turn[] = [];
  return { log, segmenter: new Segmenter(turnSettings.parse({}), (turn) => log.push(turn)) };
}

function turnsOf(...speech: Fragment[][]) {
  const { log, segmenter } = start();
  for (const fragment of speech.flat().sort((a, b) => a.endMs - b.endMs)) {
    segmenter.advance(fragment.endMs);
    segmenter.add(fragment);
  }
  segmenter.advance(Infinity);
  return log.map(({ speaker, text }) => `${speaker}: ${text}`);
}

const STORY = "it began on monday and got worse over the week";

test.each<Speaker>(["user", "assistant"])("an acknowledgement of the %s is no message", (speaker) => {
  const other = speaker === "user" ? "assistant" : "user";
  expect(turnsOf(says(speaker, 0, STORY), says(other, 900, "Mm-hm."))).toEqual([`${speaker}: ${STORY}`]);
  expect(turnsOf(says(speaker, 0, "it began"), says(other, 900, "Okay."), says(speaker, 1600, "on monday"))).toEqual([
    `${speaker}: it began on monday`,
  ]);
});

test("an interjection is a message, and the answer under it stays whole", () => {
  expect(turnsOf(says("assistant", 0, STORY), says("user", 600, "no on tuesday"))).toEqual([
    `assistant: ${STORY}`,
    "user: no on tuesday",
  ]);
});

test("a short answer to a question is a message", () => {
  expect(
    turnsOf(says("assistant", 0, "Ready now?"), says("user", 900, "Mm-hm."), says("assistant", 1600, "Here it is.")),
  ).toEqual(["assistant: Ready now?", "user: Mm-hm.", "assistant: Here it is."]);
});

test("a yes is kept even when the asker talks on without a pause", () => {
  const asked = "Any fever? And how long have you had the cough";
  expect(turnsOf(says("assistant", 0, asked), says("user", 700, "Yes."))).toEqual([
    `assistant: ${asked}`,
    "user: Yes.",
  ]);
});

test("the newest message changes in text, time and speaker before it is committed", () => {
  const { log, segmenter } = start();
  says("assistant", 0, "it began").forEach((word) => segmenter.add(word));
  segmenter.guess({ speaker: "user", text: "oak age", startMs: 700, endMs: 900 });
  expect(segmenter.view().at(-1)).toEqual({ speaker: "user", text: "oak age", startMs: 700, endMs: 900 });
  segmenter.add({ speaker: "user", text: "okay", startMs: 750, endMs: 1000 });
  expect(segmenter.view().at(-1)).toEqual({ speaker: "user", text: "okay", startMs: 750, endMs: 1000 });
  segmenter.add({ speaker: "assistant", text: "monday", startMs: 1500, endMs: 1800 });
  expect(segmenter.view()).toEqual([{ speaker: "assistant", text: "it began monday", startMs: 0, endMs: 1800 }]);
  expect(log).toEqual([]);
});

test("words that are recognised late still come before the speech that followed them", () => {
  const { log, segmenter } = start();
  segmenter.guess({ speaker: "user", text: "a long", startMs: 0, endMs: 6000 });
  says("assistant", 1000, "go on then").forEach((word) => segmenter.add(word));
  segmenter.advance(6000);
  segmenter.add({ speaker: "user", text: "a long story", startMs: 0, endMs: 6500 });
  segmenter.flush();
  expect(log.map(({ text }) => text)).toEqual(["a long story", "go on then"]);
});

test("someone who never stops is committed in bounded pieces", () => {
  const turns = turnsOf(says("user", 0, "on and ".repeat(3000).trim()));
  expect(Math.max(...turns.map((turn) => turn.length))).toBeLessThan(4100);
  expect(turns.join(" ").match(/and/g)).toHaveLength(3000);
});

test("every word that says something is committed once, in its speaker's order", () => {
  const step = fc.record({
    speaker: fc.constantFrom<Speaker>("user", "assistant"),
    gapMs: fc.nat(2500),
    hum: fc.boolean(),
  });
  const property = fc.property(fc.array(step, { maxLength: 60 }), (steps) => {
    let atMs = 0;
    const words = steps.flatMap(({ speaker, gapMs, hum }, n) => says(speaker, (atMs += gapMs), hum ? "mm" : `w${n}`));
    const turns = turnsOf(words);
    for (const speaker of ["user", "assistant"]) {
      const said = words.filter((word) => word.speaker === speaker && word.text !== "mm").map(({ text }) => text);
      expect(
        turns
          .filter((turn) => turn.startsWith(speaker))
          .join(" ")
          .match(/w\d+/g) ?? [],
      ).toEqual(said);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
