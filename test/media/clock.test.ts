import fc from "fast-check";
import { expect, test } from "vitest";
import { systemClock, VirtualClock } from "../../media/clock.ts";

test("deadlines run in time order, ties in the order they were set, and cancelled ones never", () => {
  const deadlines = fc.array(fc.record({ dueMs: fc.nat(50), cancelled: fc.boolean() }));
  fc.assert(
    fc.property(deadlines, (wanted) => {
      const clock = new VirtualClock();
      const ran = [];
      const timers = wanted.map((deadline) => clock.at(deadline.dueMs, () => ran.push(wanted.indexOf(deadline))));
      timers.forEach((timer, index) => wanted[index].cancelled && timer.cancel());
      clock.advance(50);
      const kept = wanted.filter((deadline) => !deadline.cancelled).sort((a, b) => a.dueMs - b.dueMs);
      expect(ran).toEqual(kept.map((deadline) => wanted.indexOf(deadline)));
    }),
    { seed: 1 },
  );
});

test("a period does not drift over an hour of uneven steps", () => {
  const clock = new VirtualClock();
  let ticks = 0;
  clock.every(20, () => ticks++);
  while (clock.now() < 3_600_000) clock.advance(Math.min(33, 3_600_000 - clock.now()));
  expect(ticks).toBe(180_000);
});

test("the system clock never runs a deadline early", async () => {
  const waits = await Promise.all(
    [0.3, 2.5, 7, 20].map(
      (delayMs) => new Promise((done) => systemClock.after(delayMs, (dueMs) => done(systemClock.now() - dueMs))),
    ),
  );
  expect(Math.min(...waits)).toBeGreaterThanOrEqual(0);
});
