// Builds a report from the store.
import { sum } from "../figures.ts";
import { PRIMARY } from "../../telemetry/records.ts";
import type { Query } from "../../telemetry/store/query.ts";
import { findingsOf } from "../findings/findings.ts";
import { distributions } from "../survey/distributions.ts";
import { survey } from "../survey/survey.ts";
import type { JudgeOptions } from "../judge/judge.ts";
import { judgeSettings } from "../judge/settings.ts";
import { frameGroups, frameSample, type FrameGroup } from "./frame-groups.ts";
import { compareLegs, compareRows } from "./order.ts";
import { recordRows, sessionCounts, tallies, type Measured, type SessionCount, type Tally } from "./record-rows.ts";
import type { ByKey, Cohort, LegSummary, Report } from "./report.ts";
import { COHORTS, Scope, type Filter } from "./scope.ts";
import { judgeAll } from "./verdicts.ts";

export interface ReportOptions extends Partial<Filter> {
  /** The configured shadows. Each gets a verdict even without data. */
  shadows?: JudgeOptions[];
  /** The gates of any other shadow that has data. One that is not here either gets the default gates. */
  formerShadows?: JudgeOptions[];
  /** The wall-clock time, if a router is still writing to the store. */
  runningAt?: number;
  /** Reads every frame, however many there are. */
  exact?: boolean;
  plots?: boolean;
}

const NOT_JUDGED = "What is said is not judged: this compares timing and faults, not the quality of the answers.";

interface Figures {
  counts: SessionCount[];
  rows: Measured[];
  frames: FrameGroup[];
  tallies: Tally[];
}

function summarise(figures: Figures, { cohort, leg, sessions }: SessionCount): LegSummary {
  const own = (each: { cohort: string; leg: string }): boolean => each.cohort === cohort && each.leg === leg;
  const counted = figures.tallies.filter(own);
  const named = (kind: string): Record<string, number> =>
    Object.fromEntries(counted.flatMap((each) => (each.kind === kind ? [[each.name, each.count]] : [])));
  const frames = (field: "spoiled" | "audible" | "late"): number =>
    sum(figures.frames.filter(own).map((group) => group[field]));
  const standIns = sum(Object.values(named("stand_in")));
  const results = standIns + sum(Object.values(named("tool_result")));
  const missed = counted.filter(
    ({ kind, name }) => name === "frames_missed" && ["handoff", "compaction"].includes(kind),
  );
  const [packets, shortcuts] = [named("packets"), named("shortcut")];
  const losses = ["caller", "backend"].flatMap((peer) => {
    const [received, lost = 0] = [packets[`${peer}.received`], packets[`${peer}.lost`]];
    return received ? [[peer, lost / (received + lost)]] : [];
  });
  return {
    leg,
    sessions,
    turns: named("turn"),
    ends: named("end"),
    tools: named("tool_call"),
    errors: named("error"),
    drops: named("drop"),
    ...(losses.length > 0 && { packetLoss: Object.fromEntries(losses) }),
    ...(Object.keys(shortcuts).length > 0 && { shortcuts }),
    ...(leg !== PRIMARY && results > 0 && { standInShare: standIns / results }),
    ...(frames("audible") > 0 && { lateShare: frames("late") / frames("audible") }),
    ...(missed.length > 0 && { missedFrames: sum(missed.map(({ count }) => count)) }),
    spoiledFrames: frames("spoiled"),
  };
}

function cohortOf(figures: Figures, by: ByKey[], includes: (cohort: string, leg: string) => boolean): Cohort {
  const counts = figures.counts.filter(({ cohort, leg }) => includes(cohort, leg));
  const rows = figures.rows.flatMap(({ cohort, leg, metric, slice, ...values }) => {
    const labels = Object.fromEntries(by.map((key, index) => [key, slice[index]]));
    return includes(cohort, leg) ? [{ leg, metric, ...labels, ...values }] : [];
  });
  return {
    sessions: Math.max(0, ...counts.map(({ sessions }) => sessions)),
    legs: counts.map((count) => summarise(figures, count)).toSorted((a, b) => compareLegs(a.leg, b.leg)),
    rows: rows.toSorted((a, b) => compareRows(by, a, b)),
  };
}

export async function buildReport(query: Query, options: ReportOptions = {}): Promise<Report> {
  const { by = [], since, sessions, run, shadows = [], formerShadows = [], runningAt, exact, plots } = options;
  const scope = new Scope(query, { by, since, sessions, run });
  const counts = await sessionCounts(scope);
  const sample = exact ? undefined : await frameSample(scope, counts);
  const [frames, records, tallied, surveyed, drops] = await Promise.all([
    frameGroups(scope, sample),
    recordRows(scope),
    tallies(scope),
    survey(scope),
    scope.ask<{ reason: string; lost: number }>(
      `SELECT reason, sum(count) AS lost FROM ${scope.where("drops")} GROUP BY reason`,
    ),
  ]);
  const figures = { counts, frames, tallies: tallied, rows: [...records, ...frames.flatMap(({ rows }) => rows)] };

  const all = cohortOf(figures, by, (cohort) => cohort === COHORTS.all);
  const seen = all.legs.map(({ leg }) => leg).filter((leg) => leg !== PRIMARY);
  const unlisted = seen.filter((name) => !shadows.some(({ shadow }) => shadow === name));
  const gatesFor = (name: string): JudgeOptions =>
    formerShadows.find(({ shadow }) => shadow === name) ?? { shadow: name, settings: judgeSettings.parse(undefined) };
  const judges = [...shadows, ...unlisted.map(gatesFor)];
  return {
    sessions: all.sessions,
    by,
    ...(since !== undefined && { since: new Date(since).toISOString() }),
    ...(run !== undefined && { run }),
    findings: findingsOf(surveyed),
    ...(plots && { plots: { survey: surveyed, distributions: await distributions(scope) } }),
    verdicts: await judgeAll(query, scope, judges, runningAt),
    rows: all.rows,
    legs: all.legs,
    comparisons: seen.map((shadow) => ({
      shadow,
      ...cohortOf(figures, by, (cohort, leg) => leg === shadow || cohort === COHORTS.withShadow + shadow),
    })),
    unsampled: cohortOf(figures, by, (cohort) => cohort === COHORTS.unsampled),
    ...(sample !== undefined && { frameSample: sample }),
    droppedRecords: Object.fromEntries(drops.map(({ reason, lost }) => [reason, lost])),
    notes: [NOT_JUDGED],
  };
}
