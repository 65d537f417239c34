import fc from "fast-check";
import { expect, test } from "vitest";
import { PCM_16K, silence } from "../../media/audio/format.ts";
import { JitterBuffer } from "../../pipeline/jitter.ts";

const QUIET = silence(PCM_16K, 20);

/** A loud frame that holds its own number. */
function loud(number: number) {
  const frame = Buffer.from(Int16Array.from({ length: 320 }, (_, index) => (index % 2 ? 9000 : -9000)).buffer);
  frame.writeInt32LE(number);
  return frame;
}

/** Plays `[atMs, bytes]` arrivals until `untilMs`, and returns what was played when. */
function run(arrivals, untilMs: number, flowing = (_atMs: number) => true) {
  const buffer = new JitterBuffer(PCM_16K, false, 0);
  const played: { atMs: number; number?: number }[] = [];
  for (let next = 0, atMs = 0; atMs <= untilMs;) {
    while (arrivals[next]?.[0] <= atMs) buffer.push(arrivals[next++][1], atMs, flowing(atMs));
    for (let frame; (frame = buffer.next(atMs, flowing(atMs)));) {
      played.push({ atMs, number: frame.equals(QUIET) ? undefined : frame.readInt32LE() });
    }
    atMs = Math.min(arrivals[next]?.[0] ?? Infinity, buffer.dueMs(flowing(atMs)) ?? Infinity);
  }
  return played;
}

const range = (length: number) => Array.from({ length }, (_, index) => index);
const longestGap = (played) => Math.max(...played.slice(1).map(({ atMs }, index) => atMs - played[index].atMs));

test.each([0.999, 1.001])(
  "a sender whose clock runs at %d is followed for ten minutes, with nothing concealed",
  (rate) => {
    const frame = loud(1);
    const arrivals = range(30_000).map((index) => [(20 * index) / rate, frame]);
    expect(run(arrivals, arrivals.at(-1)![0] as number).map(({ atMs }) => atMs)).toEqual(
      arrivals.map(([atMs]) => atMs),
    );
  },
);

test("late frames are concealed, then all heard, and the delay is caught up in the next quiet", () => {
  const late = (index) => (index >= 10 && index < 16 ? 320 : 20 * index);
  const arrivals = range(40).map((index) => [late(index), index >= 20 && index < 30 ? QUIET : loud(index)]);
  const played = run(arrivals, 780);
  expect(longestGap(played)).toBeLessThan(61);
  expect([...new Set(played.flatMap(({ number }) => number ?? []))]).toEqual([...range(20), ...range(40).slice(30)]);
  expect(played).toHaveLength(40);
  expect(played.at(-1)).toEqual({ atMs: 780, number: 39 });
});

test("lost frames are concealed while the agent speaks, and the counts meet again once it stops", () => {
  const arrivals = range(100)
    .filter((index) => index < 10 || index >= 15)
    .map((index) => [20 * index, index < 50 ? loud(index) : QUIET]);
  const played = run(arrivals, 1980, (atMs) => atMs < 1000);
  expect(longestGap(played.filter(({ atMs }) => atMs < 1000))).toBeLessThan(61);
  expect(played.slice(9, 14).map(({ number }) => number)).toEqual([9, 9, 9, undefined, 15]);
  expect(played).toHaveLength(arrivals.length);
});

test("with no input the output stops: at once if the agent is silent, else after 200 ms of audio", () => {
  expect(run([[0, loud(0)]], 5000, () => false)).toHaveLength(1);
  expect(run([[0, loud(0)]], 5000)).toHaveLength(11);
});

test("a steady stream in chunks of any size is played whole, with nothing concealed", () => {
  const audio = Buffer.concat(range(100).map(loud));
  const property = fc.property(fc.integer({ min: 33, max: 12_000 }), (size) => {
    const starts = range(Math.ceil(audio.length / size)).map((index) => index * size);
    const arrivals = starts.map((start) => [start / 32, audio.subarray(start, start + size)]);
    expect(run(arrivals, starts.at(-1)! / 32).map(({ number }) => number)).toEqual(range(100));
  });
  fc.assert(property, { seed: 1 });
});

test("an upload is played at no more than five times real time after its first two seconds", () => {
  const played = run([[0, Buffer.concat(Array(1000).fill(QUIET))]], 1000, () => false);
  expect(played.length).toBeCloseTo(350, -1);
});
