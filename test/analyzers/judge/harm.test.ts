import { expect, test } from "vitest";
import { HarmWatch } from "../../../analyzers/judge/harm.ts";
import { judgeSettings } from "../../../analyzers/judge/settings.ts";
import { answered, evidence, leg, SHADOW, watchPrimary } from "../../support/simulated-evidence.ts";

const settings = judgeSettings.parse({});
const comparisons = ({ reasons }) => [...new Set(reasons.map(({ comparedWith }) => comparedWith))];

test("an unharmed, noisy primary raises no alarm, however short the time before", () => {
  for (const sessionsBefore of [0, 3, 30, 500]) {
    for (const seed of [1, 2, 3])
      expect(watchPrimary(seed, () => 0, sessionsBefore)).toMatchObject({ harmed: false, sessions: 2000 });
  }
});

test("harm to every session shows against the time before", () => {
  const verdict = watchPrimary(1, () => 400, 500);
  expect(comparisons(verdict)).toEqual(["before"]);
  expect(verdict.reasons[0]!.text).toContain("Before shadowing it was");
});

test("harm that begins late is found without having to outweigh the calm before it", () => {
  const verdict = watchPrimary(1, (_, count) => (count > 1800 ? 400 : 0), 500);
  expect(verdict.reasons[0]!.text).toContain("the latest");
});

test("harm to sampled sessions shows against unsampled ones", () => {
  expect(comparisons(watchPrimary(1, (sampled) => (sampled ? 400 : 0), 0))).toEqual(["unsampled"]);
});

test("a shared quota that starts refusing callers is named", () => {
  const watch = new HarmWatch({
    shadow: SHADOW,
    settings,
    before: Array.from({ length: 200 }, () => evidence({ shadows: [] })),
  });
  for (let session = 0; session < 60; session++) {
    watch.add(evidence({ primary: leg(session % 3 === 0 ? { end: "quota", setupMs: undefined, turns: [] } : {}) }));
  }
  expect(watch.verdict().reasons).toMatchObject([{ gate: "quota", comparedWith: "before" }]);
});

test("sampling only a slow region is not harm", () => {
  const watch = new HarmWatch({ shadow: SHADOW, settings });
  for (let session = 0; session < 200; session++) {
    watch.add(evidence({ primary: leg({ turns: [answered(1500)] }) }, { region: "ap-south" }));
    watch.add(evidence({ shadows: [] }, { region: "us-east" }));
  }
  expect(watch.verdict()).toMatchObject({ harmed: false, pairs: 0 });
});

test("a shadow's records and later bands are not counted", () => {
  const watch = new HarmWatch({ shadow: SHADOW, settings });
  watch.add(evidence({ shadow: leg() }));
  watch.add(evidence({ band: 1 }));
  expect(watch.verdict().sessions).toBe(0);
});
