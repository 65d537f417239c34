import fc from "fast-check";
import { expect, test } from "vitest";
import {
  MAX_TIMING_FRAMES,
  readTimingEvent,
  TIMING_PREFIX,
  writeTimingEvent,
} from "../../../media/dialects/timing-event.ts";

test("an event begins with the prefix and reads back, rounded", () => {
  const events = [{ kind: "handoff" as const, durationMs: 80, framesMissed: 0 }];
  const text = writeTimingEvent({ engine: "e1", firstFrame: 50, queueMs: [0.12345, 3], events });
  expect(text.startsWith(TIMING_PREFIX)).toBe(true);
  expect(readTimingEvent(Buffer.from(text))).toEqual({ engine: "e1", firstFrame: 50, queueMs: [0.12, 3], events });
});

test.each([
  ["a negative time", { firstFrame: 0, queueMs: [-1] }],
  ["too many frames", { firstFrame: 0, queueMs: Array(MAX_TIMING_FRAMES + 1).fill(1) }],
  ["a long engine name", { firstFrame: 0, engine: "e".repeat(65) }],
  ["an oversized message", { firstFrame: 0, padding: "x".repeat(20_000) }],
  ["no first frame", { queueMs: [1] }],
])("%s is refused", (_name, fields) => {
  expect(readTimingEvent(JSON.stringify({ type: "understudy.timing", ...fields }))).toBeUndefined();
});

test("rubbish after the prefix reads as absent", () => {
  const absent = (tail) => readTimingEvent(TIMING_PREFIX + tail) === undefined;
  expect(fc.check(fc.property(fc.oneof(fc.string(), fc.json()), absent), { seed: 1 }).failed).toBe(false);
});
