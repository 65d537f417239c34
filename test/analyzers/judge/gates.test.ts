import { describe, expect, test } from "vitest";
import { Judge } from "../../../analyzers/judge/judge.ts";
import { judgeSettings } from "../../../analyzers/judge/settings.ts";
import type { LegEvidence, TurnResult } from "../../../telemetry/records.ts";
import { answered, censored, evidence, leg, newJudge, SHADOW } from "../../support/simulated-evidence.ts";

type Leg = Partial<LegEvidence>;

function judged(count: number, shadow: Leg, primary: Leg = {}, judge = newJudge()) {
  for (let session = 0; session < count; session++) judge.add(evidence({ shadow: leg(shadow), primary: leg(primary) }));
  return judge.verdict();
}

const failedGates = (verdict) => verdict.gates.filter(({ state }) => state === "fail").map(({ gate }) => gate);
const neverReady = { setupMs: undefined, audibleFrames: 0, turns: [] };

describe("one turn", () => {
  const none = undefined;
  test.each<[string, TurnResult, TurnResult, (number | undefined)[]]>([
    ["within 100 ms", answered(700), answered(600), [0, 0, 0]],
    ["somewhat slower", answered(900), answered(600), [1, 0, 0]],
    ["much slower", answered(1200), answered(600), [1, 1, 0]],
    ["much faster", answered(600), answered(1200), [0, -1, 0]],
    ["censored long after the primary's reply", censored(3000), answered(600), [1, 1, 1]],
    ["censored too soon for the tail to tell", censored(900), answered(600), [1, none, 1]],
    ["censored too soon to tell at all", censored(650), answered(600), [none, none, none]],
    ["answered by the candidate alone", answered(600), censored(3000), [0, -1, -1]],
    ["answered by neither", censored(3000), censored(3000), [none, none, none]],
    ["spoken over", { outcome: "speaking" }, answered(600), [none, none, none]],
    ["held up by the primary's tool", answered(600), { outcome: "tool" }, [none, none, none]],
    ["spoiled by the router", { outcome: "spoiled", responseMs: 5000 }, answered(600), [none, none, none]],
  ])("%s", (_, ours, theirs, scores) => {
    const { gates } = judged(1, { turns: [ours] }, { turns: [theirs] });
    expect(gates.slice(0, 3).map(({ gate, estimate }) => [gate, estimate])).toEqual([
      ["response", scores[0]],
      ["responseTail", scores[1]],
      ["unanswered", scores[2]],
    ]);
  });
});

test("a primary that is never heard, as in a one-way fork, lets no candidate pass or advance", () => {
  const mute = { audibleFrames: 0, turns: [censored(3000)] };
  const verdict = judged(2000, { turns: [answered(2000)] }, mute);
  expect(verdict).toMatchObject({ state: "undecided", mayAdvance: false });
  expect(verdict.reasons[0].text).toMatch(/no sound in 100% of sessions.*twilio-fork/);

  const judge = newJudge();
  judged(20, { turns: [answered(600)] }, mute, judge);
  expect(judged(2000, { turns: [answered(600)] }, { turns: [answered(600)] }, judge).state).toBe("pass");
});

describe("faults", () => {
  test.each<[string, Leg]>([
    ["lateFrames", { lateFrames: 400 }],
    ["errors", { errors: 2 }],
    ["failedSetups", { ...neverReady, end: "unreachable" }],
    ["abnormalCloses", { end: "abnormal_close" }],
    ["abnormalCloses", { end: "not_reading" }],
    ["abnormalCloses", { end: "flooding" }],
    ["abnormalCloses", { end: "rubbish" }],
  ])("%s alone fails on %o, and not when the primary does the same", (gate, fault) => {
    expect(failedGates(judged(60, fault))).toEqual([gate]);
    expect(judged(60, fault, fault).state).toBe("undecided");
  });

  test("a primary's failed setup counts although it cut the candidate's short", () => {
    const { gates } = judged(1, { ...neverReady, end: "caller_left" }, { ...neverReady, end: "refused" });
    expect(gates.find(({ gate }) => gate === "failedSetups")).toMatchObject({ estimate: -1 });
  });

  test.each(["shed", "killed", "shutdown", "router_fault"] as const)("a leg that ended as %s is left out", (end) => {
    const verdict = judged(100, { end, turns: [answered(5000)] });
    expect(verdict).toMatchObject({ state: "undecided", sessions: 0, leftOut: 100, mayAdvance: false });
    expect(verdict.reasons.at(-1)!.text).toContain("router ended a leg: 100 sessions");
  });

  test("quota refusals are named, and hold a launch without failing it", () => {
    const judge = newJudge();
    expect(judged(600, {}, {}, judge).state).toBe("pass");
    const verdict = judged(100, { ...neverReady, end: "quota" }, {}, judge);
    expect(verdict).toMatchObject({ state: "undecided", quotaHold: true, mayAdvance: false });
    expect(verdict.reasons[0]).toMatchObject({
      gate: "quota",
      text: expect.stringContaining("refusing sessions for quota"),
    });
  });
});

describe("missing data", () => {
  test("no sessions are no pass", () => {
    expect(newJudge().verdict()).toMatchObject({
      state: "undecided",
      mayAdvance: false,
      reasons: [{ gate: "evidence" }],
    });
  });

  test("sessions without turns or audio are no pass", () => {
    const silent = { turns: [], audibleFrames: 0 };
    const verdict = judged(1000, silent, silent);
    expect(verdict).toMatchObject({ state: "undecided", mayAdvance: false });
    expect(verdict.reasons.map(({ gate }) => gate)).toEqual(["response", "responseTail", "unanswered", "lateFrames"]);
  });

  test("gates that are declared inapplicable are listed and not waited for", () => {
    const cause = "raw carries no audio";
    const inapplicable = { response: cause, unanswered: cause, lateFrames: cause };
    const judge = new Judge({ shadow: SHADOW, settings: judgeSettings.parse(undefined), inapplicable });
    expect(judged(5, { turns: [] }, {}, judge).mayAdvance).toBe(false);
    expect(judged(5, { turns: [] }, {}, judge).mayAdvance).toBe(true);
    const verdict = judged(600, { turns: [] }, {}, judge);
    expect(verdict.state).toBe("pass");
    expect(verdict.gates).toContainEqual(
      expect.objectContaining({ gate: "responseTail", state: "inapplicable", text: `Not judged: ${cause}.` }),
    );
  });

  test("a judge with every gate off never passes", () => {
    const gates = Object.fromEntries(
      Object.keys(judgeSettings.parse({}).gates).map((name) => [name, { enabled: false }]),
    );
    expect(judged(600, {}, {}, newJudge({ gates }))).toMatchObject({ state: "undecided", mayAdvance: false });
  });

  test("records of another shadow or of the primary alone are ignored", () => {
    const judge = newJudge();
    judge.add(evidence({ shadow: leg() }, { leg: "other" }));
    judge.add(evidence());
    expect(judge.verdict().sessions).toBe(0);
  });

  test("a candidate that talks over a third of turns cannot pass on the rest; tools on both legs can", () => {
    const turns = (first: TurnResult) => ({ turns: [first, answered(600), answered(600)] });
    const talkative = judged(1000, turns({ outcome: "speaking" }), turns(answered(600)));
    expect(talkative).toMatchObject({ state: "undecided", mayAdvance: false });
    expect(talkative.reasons[0]!.text).toContain("33.3% of turns could not be compared");
    expect(judged(1000, turns({ outcome: "tool" }), turns({ outcome: "tool" })).state).toBe("pass");
  });

  test("when the router's lag has spoiled most turns, that is named as what is lacking", () => {
    const spoiled = { turns: [{ outcome: "spoiled" as const }] };
    expect(judged(50, spoiled, spoiled).reasons[0]!.text).toContain("The router lagged during 50 turns");
  });
});

describe("settings", () => {
  test("a wider margin lets a slower candidate through, on fewer sessions", () => {
    const names = ["responseTail", "unanswered", "lateFrames", "failedSetups", "errors", "abnormalCloses", "quota"];
    const gates = { response: { by: "400ms" }, ...Object.fromEntries(names.map((name) => [name, { margin: "10%" }])) };
    expect(judged(60, { turns: [answered(900)] }, {}, newJudge({ gates })).state).toBe("pass");
  });

  test("absolute limits fail a candidate that is no worse than the primary", () => {
    const limits = [
      { metric: "response", over: "1s", max: 5 },
      { metric: "response", over: "2s", max: 5 },
      { metric: "lateFrames", max: 2 },
    ];
    const poor = { turns: [answered(1500)], lateFrames: 100 };
    expect(failedGates(judged(30, poor, poor, newJudge({ limits })))).toEqual([
      "responseOver1000ms",
      "lateFramesLimit",
    ]);
  });

  test.each([
    [{ gates: { errors: { margin: 0 } } }, "above 0"],
    [{ gates: { response: { by: 100 } } }, "with its unit"],
    [{ gates: { latency: {} } }, "latency"],
    [{ limits: [{ metric: "response", max: 5 }] }, "with its unit"],
    [{ falsePass: 50 }, "at most 20%"],
  ])("%j is refused", (settings, hint) => {
    expect(judgeSettings.safeParse(settings).error!.message).toContain(hint);
  });
});
