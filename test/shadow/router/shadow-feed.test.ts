import { expect, test } from "vitest";
import { PCM_24K } from "../../../media/audio/format.ts";
import { VirtualClock } from "../../../media/clock.ts";
import { ShadowFeed } from "../../../shadow/router/shadow-feed.ts";

/** In a script, a letter is a frame of speech, a dot one of silence, and a space 20 ms in which nothing is sent. */
function fed(continuous) {
  const clock = new VirtualClock();
  const got = { script: "", timesMs: [], filledMs: 0, caughtUpMs: undefined };
  const feed = new ShadowFeed(continuous, clock, {
    audio(bytes) {
      got.script += String.fromCharCode(bytes[0]);
      got.timesMs.push(clock.now());
    },
    message: (payload) => (got.script += payload),
    silence: (ms) => (got.filledMs += ms),
    droppedSilence() {},
    caughtUp: () => (got.caughtUpMs = clock.now()),
  });
  const reused = Buffer.alloc(1);
  const play = (script, stepMs = 20) => {
    for (const frame of script) {
      reused.write(frame);
      const span = { positionMs: 0, durationMs: 20, quiet: frame === "." };
      if (frame !== " ") feed.audio(reused, { from: PCM_24K, to: PCM_24K }, span, clock.now());
      clock.advance(stepMs);
    }
  };
  return { feed, got, play };
}

test("a continuous shadow gets its backlog in real time, less the silence, until it has caught up", () => {
  const { feed, got, play } = fed(true);
  play("..abc");
  feed.open();
  play("de.....f..");
  expect(got.script).toMatch(/^abcde\.{1,2}f\.\.$/);
  expect(got.timesMs.slice(0, 5)).toEqual([100, 120, 140, 160, 180]);
  expect(got.caughtUpMs).toBe(200);
  expect(got.timesMs.at(-3)).toBe(240);
});

test("a turn-based shadow gets its backlog at once, with its pauses and messages in place, and is never filled", () => {
  const { feed, got, play } = fed(false);
  play("..ab..");
  feed.message(Buffer.from("!"));
  play("c");
  feed.open();
  play(" ".repeat(100));
  expect(got).toMatchObject({ script: "ab..!c", caughtUpMs: 140, filledMs: 0 });
});

test("jitter is not filled, but a caller who stops sending is, without drift over an hour", () => {
  const { feed, got, play } = fed(true);
  feed.open();
  play("ab    cd");
  expect(got.filledMs).toBe(0);
  play(" ".repeat(180_000));
  expect(got.filledMs).toBe(3_600_020);
});

test("silence made up during a network stall is taken back from the caller's next silence", () => {
  const { feed, got, play } = fed(true);
  feed.open();
  play(`ab${" ".repeat(25)}`);
  play("c".repeat(25), 0);
  play(".".repeat(50));
  const fedMs = got.script.length * 20 + got.filledMs;
  expect(got.script).toContain("c".repeat(25));
  expect(Math.abs(fedMs - (2 + 25 + 50) * 20)).toBeLessThanOrEqual(40);
});
