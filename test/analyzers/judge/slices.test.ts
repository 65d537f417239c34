import { describe, expect, test } from "vitest";
import {
  answered,
  evidence,
  launch,
  leg,
  newJudge,
  sessions,
  shift,
  slowSessions,
  slowWhere,
  type Traffic,
} from "../../support/simulated-evidence.ts";

const SEEDS = [1, 2, 3, 4, 5, 6, 7, 8];
const slow = { turns: [answered(1000)] };

describe("a sick engine", () => {
  test.each([
    [20, 400],
    [20, 2000],
    [4, 2000],
    [2, 400],
  ])("among %i that is %i ms slow is the only thing named, within 25 of its sessions", (engines, extraMs) => {
    for (const seed of SEEDS) {
      const next = sessions(seed, { engines, ...slowWhere(({ engine }) => engine === "e2", extraMs) });
      let own = 0;
      const { judge, confinedTo } = launch(() => {
        const record = next();
        if (record.labels.engine === "e2") own++;
        return record;
      }, 2000);
      expect(confinedTo).toEqual([{ engine: "e2", byAddress: false }]);
      expect(new Set(judge.verdict().reasons.map(({ engine }) => engine))).toEqual(new Set(["e2"]));
      expect(own).toBeLessThanOrEqual(25);
    }
  });

  test("several are all named when the evidence is read at the end", () => {
    const sick = ["e1", "e2", "e3"];
    const next = sessions(1, { engines: 40, ...slowWhere(({ engine }) => sick.includes(engine), 2000) });
    expect(
      launch(next, 3000, [])
        .confinedTo.map(({ engine }) => engine)
        .sort(),
    ).toEqual(sick);
  });

  test("that is known only by its address is marked so", () => {
    const judge = newJudge();
    for (let session = 0; session < 30; session++) {
      judge.add(evidence({ shadow: leg({ engine: "127.0.0.2:9002", engineOrigin: "address", ...slow }) }));
      judge.add(evidence({ shadow: leg() }));
    }
    const { confinedTo, reasons } = judge.verdict();
    expect(confinedTo).toEqual([{ engine: "127.0.0.2:9002", byAddress: true }]);
    expect(reasons[0]!.text).toContain("load balancer");
  });

  test("holds up a pass while it is only suspected", () => {
    const { judge, state } = launch(sessions(1), 1000);
    expect(state).toBe("pass");
    for (let session = 0; session < 12; session++) judge.add(evidence({ shadow: leg({ engine: "new", ...slow }) }));
    expect(judge.verdict()).toMatchObject({ state: "undecided", mayAdvance: false });
    expect(judge.verdict().reasons[0]).toMatchObject({ engine: "new", moreSessions: 5 });
  });
});

describe("a wider fault", () => {
  test.each<[string, Partial<Traffic>]>([
    ["every one of 20 engines", shift(400)],
    ["both of 2 engines", { ...shift(400), engines: 2 }],
    ["the only engine", { ...shift(400), engines: 1 }],
    ["a few sessions anywhere", slowSessions(0.05)],
  ])("in %s is not put down to an engine", (_, scenario) => {
    for (const seed of SEEDS)
      expect(launch(sessions(seed, scenario), 3000)).toMatchObject({ state: "fail", confinedTo: [] });
  });

  test("in one region names the region", () => {
    const { judge, confinedTo } = launch(
      sessions(
        1,
        slowWhere(({ region }) => region === "eu-west", 400),
      ),
      500,
    );
    expect(confinedTo).toEqual([]);
    expect(judge.verdict().reasons).toMatchObject([{ gate: "response", region: "eu-west" }]);
  });

  test("in one source names the source", () => {
    const judge = newJudge();
    for (let session = 0; session < 30; session++) {
      judge.add(evidence({ shadow: leg(slow) }, { source: "phone" }));
      judge.add(evidence({ shadow: leg() }, { source: "web" }));
    }
    expect(judge.verdict().reasons).toMatchObject([{ source: "phone" }]);
  });

  test("that comes with age names the band, and no session counts twice", () => {
    const judge = newJudge();
    for (let session = 0; session < 30; session++) {
      for (const band of [0, 1, 2]) judge.add(evidence({ band, shadow: leg(band === 2 ? slow : {}) }));
    }
    const verdict = judge.verdict();
    expect(verdict).toMatchObject({ state: "fail", sessions: 30, reasons: [{ band: 2 }] });
    expect(verdict.reasons[0]!.text).toContain("From 10 to 15 minutes");
    expect(verdict.gates[0]).toMatchObject({ sessions: 30, estimate: 0 });
  });
});

describe("a fault that begins after 2,000 good sessions", () => {
  const afterCalm = (scenario: Partial<Traffic>, most: number) =>
    launch(
      sessions(2, { engines: 4, ...scenario }),
      most,
      ["fail"],
      launch(sessions(1, { engines: 4 }), 2000, []).judge,
    );

  test("on one engine is found without having to outweigh them", () => {
    const { judge, confinedTo } = afterCalm(
      slowWhere(({ engine }) => engine === "e2", 400),
      200,
    );
    expect(confinedTo).toMatchObject([{ engine: "e2" }]);
    expect(judge.verdict().reasons[0]!.text).toMatch(/^On engine e2, .* the latest \d+ sessions/);
  });

  test.each([400, 2000])("of %i ms on every engine is not put down to one", (extraMs) => {
    expect(afterCalm(shift(extraMs), 50)).toMatchObject({ state: "fail", confinedTo: [] });
  });
});

test("engines past the limit count overall and get no slice", () => {
  const judge = newJudge();
  for (let session = 0; session < 2000; session++) judge.add(evidence({ shadow: leg({ engine: `e${session}` }) }));
  expect(judge.verdict()).toMatchObject({ state: "pass", sessions: 2000, engines: 512 });
});
