import { expect, test } from "vitest";
import { Path } from "../../load/network.ts";
import { VirtualClock } from "../../media/clock.ts";
import { seeded } from "../../media/random.ts";

function carry(network, gapMs, seed = 1) {
  const clock = new VirtualClock();
  const arrivals = [];
  const link = new Path(network, clock, seeded(seed)).link((n) =>
    arrivals.push({ n, delayMs: clock.now() - n * gapMs }),
  );
  for (let n = 0; n < 2000; n++) {
    link.send(n, clock.now());
    clock.advance(gapMs);
  }
  return { clock, link, arrivals };
}

test("the delay is half the round trip plus the jitter", () => {
  const delays = carry({ roundTripMs: 70, jitterMs: 3 }, 20).arrivals.map(({ delayMs }) => delayMs);
  expect(Math.min(...delays)).toBeCloseTo(35, 1);
  expect(delays.reduce((a, b) => a + b) / delays.length).toBeCloseTo(38, 0);
});

test("order is kept when jitter is far longer than the gap between messages", () => {
  const { clock, arrivals } = carry({ roundTripMs: 10, jitterMs: 50 }, 1);
  clock.advance(10_000);
  expect(arrivals.map(({ n }) => n)).toEqual([...Array(2000).keys()]);
});

test("a seed repeats the delays", () => {
  const network = { roundTripMs: 70, jitterMs: 3 };
  expect(carry(network, 20, 7).arrivals).toEqual(carry(network, 20, 7).arrivals);
  expect(carry(network, 20, 7).arrivals).not.toEqual(carry(network, 20, 8).arrivals);
});

test("nothing arrives after the link is closed", () => {
  const { clock, link, arrivals } = carry({ roundTripMs: 210, jitterMs: 0 }, 20);
  link.close();
  clock.advance(1000);
  expect(arrivals).toHaveLength(1995);
});

test("loss comes in bursts, and is a stall rather than a gap", () => {
  const { clock, arrivals } = carry({ roundTripMs: 20, jitterMs: 0, loss: { share: 0.1, burst: 4 } }, 20);
  clock.advance(1000);
  expect(arrivals.map(({ n }) => n)).toEqual([...Array(2000).keys()]);
  const lost = arrivals.slice(0, 1900).map(({ delayMs }) => delayMs === 230);
  const bursts = lost.filter((is, n) => is && !lost[n - 1]).length;
  const count = lost.filter(Boolean).length;
  expect(count / 1900).toBeCloseTo(0.1, 1);
  expect(count / bursts).toBeCloseTo(4, -0.3);
  expect(arrivals[lost.findIndex((is, n) => !is && lost[n - 1])].delayMs).toBe(210);
});

test("a stall holds both directions for its length", () => {
  const clock = new VirtualClock();
  const path = new Path({ roundTripMs: 0, jitterMs: 0, stalls: { every: 5000, for: 1000 } }, clock, seeded(1));
  const waits = [[], []];
  const links = waits.map((list) => path.link((sentMs) => list.push(clock.now() - sentMs)));
  clock.every(20, (nowMs) => links.forEach((link) => link.send(nowMs, nowMs)));
  clock.advance(600_000);
  expect(waits[0]).toEqual(waits[1]);
  expect(Math.max(...waits[0])).toBeCloseTo(1000, -1);
  expect(waits[0].filter((ms) => ms > 0).length / waits[0].length).toBeCloseTo(1 / 6, 1);
});
