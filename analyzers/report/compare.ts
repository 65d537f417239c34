// Sets two launches or load runs side by side. What each one tested stands as a leg, named by the run's id.
import type { Query } from "../../telemetry/store/query.ts";
import { differences, unranked } from "../findings/findings.ts";
import { findRun } from "../runs.ts";
import type { Survey } from "../survey/measures.ts";
import { buildReport, type ReportOptions } from "./build.ts";
import { compareRows } from "./order.ts";
import type { Report } from "./report.ts";

const UNPAIRED =
  "The two runs had different callers, so a difference may come from them. Neither is judged by the other.";

async function sideOf(query: Query, id: string, options: ReportOptions) {
  const run = await findRun(query, id);
  const report = await buildReport(query, { ...options, run: id, plots: true });
  const own = <Item extends { leg: string }>(items: Item[]): Item[] =>
    items.flatMap((item) => (item.leg === run.leg ? [{ ...item, leg: id }] : []));
  const { survey, distributions } = report.plots!;
  return {
    report,
    legs: own(report.legs),
    rows: own(report.rows),
    findings: report.findings.flatMap((it) =>
      it.place.leg === run.leg ? { ...it, text: `In ${id}: ${it.text}` } : [],
    ),
    distributions: own(distributions),
    surveyed: <Part extends Exclude<keyof Survey, "pairs">>(part: Part) => own<Survey[Part][number]>(survey[part]),
  };
}

export async function compareRuns(query: Query, ids: [string, string], options: ReportOptions): Promise<Report> {
  const sides = [await sideOf(query, ids[0], options), await sideOf(query, ids[1], options)] as const;
  const both = <Item>(part: (side: (typeof sides)[number]) => Item[]): Item[] => sides.flatMap(part);
  const surveyed = <Part extends Exclude<keyof Survey, "pairs">>(part: Part) => both((side) => side.surveyed(part));
  const { by, since, droppedRecords, notes } = sides[0].report;
  const legs = both((side) => side.legs);
  const [before, after] = sides.map((side) => side.surveyed("legs")[0]);
  const samples = both(({ report }) => (report.frameSample === undefined ? [] : [report.frameSample]));
  const survey: Survey = {
    legs: surveyed("legs"),
    pairs: [],
    engines: surveyed("engines"),
    regionsBySite: surveyed("regionsBySite"),
    regionsByEngine: surveyed("regionsByEngine"),
    byLoad: surveyed("byLoad"),
    byAge: surveyed("byAge"),
  };
  return {
    sessions: legs.reduce((sum, { sessions }) => sum + sessions, 0),
    by,
    since,
    compared: ids,
    findings: [
      ...(before && after ? unranked(differences(after, before, [ids[1], ids[0]])) : []),
      ...both((side) => side.findings),
    ],
    ...(options.plots && { plots: { survey, distributions: both((side) => side.distributions) } }),
    verdicts: both(({ report }) => report.verdicts),
    rows: both((side) => side.rows).toSorted((a, b) => compareRows(by, a, b)),
    legs,
    comparisons: [],
    unsampled: { sessions: 0, legs: [], rows: [] },
    ...(samples.length > 0 && { frameSample: Math.min(...samples) }),
    droppedRecords,
    notes: [UNPAIRED, ...notes],
  };
}
