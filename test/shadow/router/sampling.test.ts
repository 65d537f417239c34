import fc from "fast-check";
import { expect, test } from "vitest";
import { LabelValues } from "../../../shadow/router/label-values.ts";
import { bucketOf, inShare, rulesAllow } from "../../../shadow/router/sampling.ts";
import { shadowSettings } from "../../../shadow/router/settings.ts";

const sampled = (key, percent) => inShare("next", { percent, step: "" }, key, "");

// Computed with Python's hashlib. If these change, an upgrade moves users between buckets.
test.each([
  ["next", "user-1", 47.39496137218637],
  ["next", "user-2", 47.70887197550948],
  ["other", "user-1", 32.60652693943733],
  ["next", "üser", 45.64726989670689],
])("shadow %s puts %s at %d", (shadow, key, bucket) => expect(bucketOf(shadow, key)).toBe(bucket));

test("raising the share keeps those already in", () => {
  const percent = fc.double({ min: 0, max: 100, noNaN: true });
  const kept = (key, a, b) => !sampled(key, Math.min(a, b)) || sampled(key, Math.max(a, b));
  fc.assert(fc.property(fc.string(), percent, percent, kept), { seed: 1, numRuns: 1000 });
});

test.each([0, 1, 25, 100])("a share of %d samples that many in a hundred", (percent) => {
  const keys = Array.from({ length: 20_000 }, (_, index) => `user-${index}`);
  expect(keys.filter((key) => sampled(key, percent)).length / 200).toBeCloseTo(percent, 0);
});

test.each([
  [{ include: { consent: true } }, { consent: "TRUE" }, true],
  [{ include: { consent: true } }, { consent: "false" }, false],
  [{ include: { consent: true } }, { consent: "true, false" }, false],
  [{ include: { consent: true } }, {}, false],
  [{ exclude: { region: ["eu", "uk"] } }, { region: "us" }, true],
  [{ exclude: { region: ["eu", "uk"] } }, { region: "UK" }, false],
  [{ exclude: { region: ["eu", "uk"] } }, { region: "us, eu" }, false],
  [{ exclude: { region: ["eu", "uk"] } }, { region: " , " }, false],
  [{ exclude: { region: ["eu", "uk"] } }, {}, false],
])("the rules %j and the attributes %j give %s", (rules, attributes, allowed) => {
  expect(rulesAllow(shadowSettings.parse({ name: "next", url: "ws://127.0.0.1:1", ...rules }), attributes)).toBe(
    allowed,
  );
});

test("label values are bounded in length and number, and idle ones give up their place", () => {
  const values = new LabelValues(2);
  const given = ["a", "b", "c", "a", "x".repeat(65), "line\nbreak", undefined];
  expect(given.map((value) => values.bound(value, 0))).toEqual(["a", "b", "other", "a", "other", "other", ""]);
  expect(["a", "c", "b"].map((value) => values.bound(value, 3_600_000))).toEqual(["a", "c", "other"]);
});
