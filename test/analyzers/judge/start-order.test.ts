import { expect, test } from "vitest";
import { GRACE_MS, StartOrder } from "../../../analyzers/judge/start-order.ts";
import { BAND_MS } from "../../../telemetry/records.ts";
import { evidence, leg, SHADOW } from "../../support/simulated-evidence.ts";

const ended = (session: string, at: number, band = 0) => evidence({ session, at, band, shadow: leg() });
const goingOn = (session: string, at: number) =>
  evidence({ session, at, durationMs: BAND_MS, primary: leg({ end: undefined }), shadow: leg({ end: undefined }) });
const names = (records) => records.map(({ session, band }) => `${session}${band}`);

function opened(...records) {
  const order = new StartOrder();
  for (const record of records) order.open(record);
  return order;
}

test("a short session waits for a longer one that began before it, and each is admitted once", () => {
  const [a, b, c] = [ended("a", 0), ended("b", 10), ended("c", 20)];
  const order = opened(c, a, b);
  order.add(b);
  expect(order.admit(1000)).toEqual([]);
  expect(order.held(SHADOW)).toBe(1);
  order.add(a);
  expect(names(order.admit(2000))).toEqual(["a0", "b0"]);
  expect(order.admit(3000)).toEqual([]);
});

test("a lost session holds others up for a bounded time, and is still taken if it turns up", () => {
  const lost = ended("lost", 0);
  const order = opened(lost);
  order.add(ended("b", 10));
  expect(order.admit(BAND_MS + GRACE_MS - 1)).toEqual([]);
  expect(names(order.admit(BAND_MS + GRACE_MS))).toEqual(["b0"]);
  order.add(lost);
  expect(names(order.admit(2 * BAND_MS))).toEqual(["lost0"]);
});

test("later bands keep start order too, without holding up first bands", () => {
  const order = opened();
  for (const record of [goingOn("a", 0), goingOn("b", 10), ended("b", 10, 1), ended("c", 20)]) order.add(record);
  expect(names(order.admit(BAND_MS + 1000))).toEqual(["a0", "b0", "c0"]);
  order.add(ended("a", 0, 1));
  expect(names(order.admit(BAND_MS + 2000))).toEqual(["a1", "b1"]);
});

test("one leg does not wait for another", () => {
  const order = opened(evidence({ session: "a" }));
  order.add(ended("b", 10));
  expect(names(order.admit(1000))).toEqual(["b0"]);
});

test("stored records and openings may come in any order", () => {
  const records = [ended("b", 10), ended("a", 0, 1), goingOn("a", 0)];
  const order = opened();
  for (const record of records) order.add(record);
  for (const record of records) order.open(record);
  expect(names(order.admit(BAND_MS + 1000))).toEqual(["a0", "b0", "a1"]);
});
