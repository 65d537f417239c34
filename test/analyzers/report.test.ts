import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { judgeSettings } from "../../analyzers/judge/settings.ts";
import { buildReport } from "../../analyzers/report/build.ts";
import type { Cohort, Report } from "../../analyzers/report/report.ts";
import { requestOf } from "../../analyzers/report/request.ts";
import { survivalQuantiles } from "../../analyzers/report/survival.ts";
import { formatReport } from "../../analyzers/report/text.ts";
import { readEvidence, readOpens } from "../../analyzers/stored-evidence.ts";
import { FRAME_FLAGS } from "../../telemetry/records.ts";
import { Store } from "../../telemetry/store/store.ts";
import { batchOf, evidenceOf, frameRun, NOW, scoped, scratchFolder, sessionId } from "../support/stored.ts";

const { folder, remove } = scratchFolder();
const HOSTILE = "eu\u001b[2J'; --";
let store: Store;
let report: Report;

// Sessions 0 to 39 are copied to `next`, which replies 300 ms later. Sessions 40 to 49 are not, and are slow.
beforeAll(async () => {
  store = Store.open({ folder });
  const batch = batchOf((sink) => {
    for (let session = 0; session < 50; session++) {
      const copied = session < 40;
      const region = session % 2 === 0 ? "us" : HOSTILE;
      const at = NOW - (session < 10 ? 7_200_000 : 0);
      for (const leg of copied ? ["primary", "next"] : ["primary"]) {
        const shadow = leg === "next";
        const scope = scoped(session, { leg, region, step: shadow ? "s2" : "" }, at);
        const answered = { ...scope, speechMs: 900, outcome: "answered" } as const;
        sink.event({ ...scope, kind: "open", name: "", count: 1 });
        sink.turn({ ...answered, turn: 0, responseMs: !copied ? 2000 : shadow ? 700 : 400, yieldMs: 120 });
        sink.turn({ ...answered, turn: 1, responseMs: 1, outcome: "spoiled", yieldMs: 9000 });
        if (copied) {
          sink.turn({
            ...answered,
            turn: 2,
            ageMs: 400_000,
            responseMs: shadow ? 1500 : 400,
            ...(shadow && { outcome: "censored" }),
          });
          sink.turn({ ...answered, turn: 3, responseMs: 5000, outcome: "censored" });
          sink.event({ ...scope, kind: "tool_call", name: shadow ? "refund" : "lookup", count: 1 });
          sink.event({ ...scope, kind: shadow && session < 10 ? "stand_in" : "tool_result", name: "lookup", count: 1 });
        }
        const spoiled = { frame: 9999, late: 9999, flags: FRAME_FLAGS.spoiled };
        sink.frames(
          frameRun(scope, "out", [{ frame: 40.25, late: 0 }, { frame: 41, late: shadow ? 0.001 : 0 }, {}, spoiled]),
        );
        sink.frames(frameRun(scope, "in", [{ uplink: 3 }]));
        // Session 39 is still running.
        if (session === 39) continue;
        const ending = { end: session === 0 ? "shed" : "closed", teardownMs: session === 0 ? 8000 : 5 } as const;
        const setup = { setupParts: { connect: 10, ready: 20 }, setupMs: 30 };
        sink.leg({ ...scope, ...ending, ...setup, protocol: "raw", durationMs: 1000, framesIn: 1, framesOut: 4 });
        if (shadow) sink.evidence(evidenceOf(scope, 300));
      }
    }
    sink.evidence(evidenceOf(scoped(0, { leg: "next", step: "s1" }, NOW - 9_000_000), 0));
    sink.event({ ...scoped(11), kind: "handoff", name: "", count: 1, durationMs: 800 });
    sink.event({ ...scoped(11), kind: "handoff", name: "warmup", count: 1, durationMs: 700 });
    sink.event({ ...scoped(11), kind: "handoff", name: "frames_missed", count: 2 });
  });
  store.write({ ...batch, dropped: 7 });
  report = await buildReport(store.query);
});

afterAll(async () => {
  await store.close();
  remove();
});

const row = ({ rows }: Cohort, leg: string, metric: string) =>
  rows.find((each) => each.leg === leg && each.metric === metric);

describe("figures", () => {
  test("the primary is compared on the sessions of its shadow, with the rest apart", () => {
    const [comparison] = report.comparisons;
    expect([report.sessions, comparison!.sessions, report.unsampled.sessions]).toEqual([50, 40, 10]);
    expect(row(comparison!, "primary", "response")).toMatchObject({ count: 80, p50Ms: 400, p99Ms: 400 });
    expect(row(report.unsampled, "primary", "response")).toMatchObject({ count: 10, p50Ms: 2000 });
    expect(row(report, "primary", "response")).toMatchObject({ count: 90, p50Ms: 400, p95Ms: 2000 });
    expect([report, comparison!, report.unsampled].map((each) => row(each, "primary", "uplink")!.count)).toEqual([
      50, 40, 10,
    ]);
  });

  test("turns that were cut short hide the quantiles above them, and do not lower them", () => {
    const expected = { leg: "next", metric: "response", count: 80, censored: 40, p50Ms: 700, atLeastMs: 1500 };
    expect(row(report, "next", "response")).toEqual(expected);
    expect(report.legs[1]!.turns).toEqual({ answered: 40, censored: 40, spoiled: 40, unanswered_by_all: 40 });
  });

  test("spoiled and absent values are left out", () => {
    expect(row(report, "next", "frame")).toMatchObject({ count: 80, p50Ms: 40.25, p99Ms: 41 });
    expect(row(report, "next", "yield")).toMatchObject({ count: 40, p99Ms: 120 });
    expect(row(report, "next", "teardown")).toMatchObject({ count: 38, p99Ms: 5 });
    expect(row(report, "next", "queue")).toBeUndefined();
    expect(report.legs.map(({ spoiledFrames, lateShare }) => [spoiledFrames, lateShare])).toEqual([
      [50, 0],
      [40, 0.5],
    ]);
  });

  test("tools, stand-ins, ends, parts and drops are counted", () => {
    expect(report.legs[0]).toMatchObject({ leg: "primary", tools: { lookup: 40 }, missedFrames: 2 });
    expect(report.legs[1]).toMatchObject({ tools: { refund: 40 }, standInShare: 0.25, ends: { closed: 38, shed: 1 } });
    expect(["setup.ready", "handoff", "handoff.warmup"].map((metric) => row(report, "primary", metric)!.p99Ms)).toEqual(
      [20, 800, 700],
    );
    expect(report.droppedRecords).toEqual({ batch_full: 7 });
  });

  test("a breakdown has one row for each leg, metric and value", async () => {
    const { rows } = await buildReport(store.query, { by: ["region", "age", "configHash"] });
    const found = rows.filter(({ leg, metric }) => leg === "next" && metric === "response");
    expect(found.map(({ region, age, configHash, count }) => [region, age, configHash, count])).toEqual([
      [HOSTILE, "0-1m", "c1", 20],
      [HOSTILE, "5-15m", "c1", 20],
      ["us", "0-1m", "c1", 20],
      ["us", "5-15m", "c1", 20],
    ]);
  });

  test("a period or a session narrows everything", async () => {
    const recent = await buildReport(store.query, { since: NOW - 3_600_000 });
    expect([recent.sessions, row(recent, "next", "frame")!.count, recent.verdicts[0]!.sessions]).toEqual([40, 60, 29]);
    const single = await buildReport(store.query, { sessions: [sessionId(45)] });
    expect([single.sessions, single.comparisons, row(single, "primary", "response")!.count]).toEqual([1, [], 1]);
  });
});

describe("verdicts", () => {
  test("the latest step is judged", () => {
    expect(report.verdicts).toMatchObject([{ shadow: "next", state: "fail", step: "s2", sessions: 39 }]);
  });

  test("a configured shadow without data is undecided", async () => {
    const shadows = [{ shadow: "idle", settings: judgeSettings.parse(undefined) }];
    const empty = await buildReport(store.query, { shadows, since: NOW + 3_600_000 });
    expect(empty).toMatchObject({ sessions: 0, rows: [], verdicts: [{ shadow: "idle", state: "undecided" }] });
    expect(formatReport(empty)).toContain("UNDECIDED");
  });

  test("evidence and opens come back as they were written, however many pages they fill", async () => {
    const written = Array.from({ length: 4100 }, (_, index) =>
      evidenceOf(scoped(1000 + index, { leg: "many", step: "a" }, 5 + (index >> 9)), 0),
    );
    store.write(batchOf((sink) => written.forEach((record) => sink.evidence(record))));
    expect(await readEvidence(store.query, { shadow: "many", step: "a" })).toEqual(written);
    expect(await readEvidence(store.query, { shadow: "many", step: "b" })).toEqual([]);
    const opens = await readOpens(store.query, { shadow: "next", step: "s2", since: NOW });
    expect(opens).toHaveLength(30);
    expect(opens[0]).toEqual({
      ...scoped(10, { leg: "next", region: "us", step: "s2" }),
      kind: "open",
      name: "",
      count: 1,
    });
  });
});

describe("text", () => {
  test("legs stand side by side in 100 columns, and labels stay text", async () => {
    const sliced = formatReport(await buildReport(store.query, { by: ["region", "engine", "source", "site"] }));
    const plain = formatReport(report);
    expect(plain).toMatch(/^response +80 +400 +400 +400 +80 +700 +>1500 +>1500 +\+300$/m);
    expect(plain).toContain("What is said is not judged");
    expect(plain).toContain("25% of results were stand-ins");
    expect(sliced).not.toContain("\u001b");
    expect(Math.max(...(plain + sliced).split("\n").map((line) => line.length))).toBeLessThanOrEqual(100);
  });
});

test("Kaplan-Meier matches the remission times of the 6-MP trial (Freireich and others, 1963), whose median is 23", () => {
  const relapsed = [6, 6, 6, 7, 10, 13, 16, 22, 23];
  const censored = [6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35];
  const at = (weeks: number[], week: number) => weeks.filter((each) => each === week).length;
  const weeks = [...new Set([...relapsed, ...censored])].sort((a, b) => a - b);
  const quantiles = survivalQuantiles(weeks.map((week) => [week, at(relapsed, week), at(censored, week)]));
  expect(quantiles).toEqual({ p50Ms: 23, atLeastMs: 35 });
});

test("flags are checked, and an error names the fix", () => {
  expect(requestOf({ by: "leg, region,config_hash,region", since: "1h" })).toMatchObject({
    by: ["region", "configHash"],
    sinceMs: 3_600_000,
  });
  expect(() => requestOf({ by: "regoin" })).toThrow(/no label "regoin".*region/);
  expect(() => requestOf({ since: "5" })).toThrow(/such as 30m/);
});
