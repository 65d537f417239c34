// What a report says, in order, as words and table cells. Text, Markdown and HTML only lay it out.
import { milliseconds, named, percent, plural } from "../figures.ts";
import type { Finding } from "../findings/findings.ts";
import type { VerdictState } from "../judge/verdict.ts";
import { groupBy } from "../survey/measures.ts";
import { LEVELS, type ByKey, type Cohort, type LegSummary, type Report, type Row } from "./report.ts";

export interface Table {
  /** A group of columns for each leg, and one for the change between two. */
  groups: { title: string; heads: string[] }[];
  /** `slice` holds the values of the `by` keys, and `cells` a list for each group. */
  rows: { metric: string; slice: string; cells: string[][] }[];
}

export interface Section {
  title: string;
  table: Table;
  /** Each has a text for each leg. */
  facts: { title: string; texts: string[] }[];
}

export interface Outline {
  title: string;
  sections: Section[];
  findings: Pick<Finding, "bad" | "text">[];
  verdicts: { title: string; state: VerdictState; reasons: string[] }[];
  notes: string[];
}

const MOST_REASONS = 3;
const MOST_FINDINGS = 12;
const LEVEL_KEYS = Object.keys(LEVELS) as (keyof typeof LEVELS)[];
const CHANGES = ["p50Ms", "p95Ms"] as const;

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const levelName = (level: string): string => level.slice(0, -2);

function cellsOf(row: Row | undefined): string[] {
  if (!row) return ["-", ...LEVEL_KEYS.map(() => "-")];
  const quantiles = LEVEL_KEYS.map((level) =>
    row[level] === undefined ? `>${milliseconds(row.atLeastMs!)}` : milliseconds(row[level]),
  );
  return [row.count < 100_000 ? String(row.count) : compact.format(row.count), ...quantiles];
}

function changesOf(first: Row | undefined, second: Row | undefined): string[] {
  return CHANGES.map((level) => {
    const [before, after] = [first?.[level], second?.[level]];
    if (before === undefined || after === undefined) return "";
    return `${after > before ? "+" : ""}${milliseconds(after - before)}`;
  });
}

/** `metrics` limits the table to those named. */
export function tableOf({ legs, rows }: Cohort, by: ByKey[], metrics?: string[]): Table {
  const paired = legs.length > 1;
  const shown = rows.filter(({ metric }) => metrics?.includes(metric) ?? !(by.length > 0 && metric.includes(".")));
  const slices = groupBy(shown, (row) => JSON.stringify([row.metric, ...by.map((key) => row[key])]));
  return {
    groups: [
      ...legs.map(({ leg }) => ({ title: leg, heads: ["count", ...LEVEL_KEYS.map(levelName)] })),
      ...(paired ? [{ title: "change", heads: CHANGES.map(levelName) }] : []),
    ],
    rows: slices.map((slice) => {
      const sides = legs.map(({ leg }) => slice.find((row) => row.leg === leg));
      return {
        metric: slice[0].metric,
        slice: by.map((key) => named(slice[0][key])).join(" "),
        cells: [...sides.map(cellsOf), ...(paired ? [changesOf(sides[0], sides[1])] : [])],
      };
    }),
  };
}

function listed(counts: Record<string, number>): string {
  const parts = Object.entries(counts).map(([name, count]) => `${count} ${name || "(unnamed)"}`);
  return parts.join(", ");
}

const FACTS: Record<string, (leg: LegSummary) => string> = {
  turns: ({ turns }) => listed(turns),
  "late frames": ({ lateShare }) => (lateShare === undefined ? "" : percent(lateShare)),
  "missed frames": ({ missedFrames }) => (missedFrames === undefined ? "" : `${missedFrames} in handoffs`),
  "packets lost": ({ packetLoss = {} }) =>
    Object.entries(packetLoss)
      .map(([peer, share]) => `${percent(share)} from the ${peer}`)
      .join(", "),
  shortcuts: ({ shortcuts = {} }) => listed(shortcuts),
  ends: ({ ends }) => listed(ends),
  "tool calls": ({ tools, standInShare }) =>
    listed(tools) + (standInShare === undefined ? "" : ` (${percent(standInShare)} of results were stand-ins)`),
  errors: ({ errors }) => listed(errors),
  "not copied": ({ drops }) => listed(drops),
  spoiled: ({ spoiledFrames }) => (spoiledFrames === 0 ? "" : `${plural(spoiledFrames, "frame")}, left out`),
};

function factsOf({ legs }: Cohort): Section["facts"] {
  return Object.entries(FACTS).flatMap(([title, describe]) => {
    if (legs.every((leg) => describe(leg) === "")) return [];
    return { title, texts: legs.map((leg) => `${legs.length > 1 ? `${leg.leg}: ` : ""}${describe(leg) || "none"}`) };
  });
}

const andMore = (all: unknown[], most: number): string[] =>
  all.length > most ? [`and ${all.length - most} more, which --json lists`] : [];

function verdictOf({
  shadow,
  state,
  step,
  sessions,
  reasons,
}: Report["verdicts"][number]): Outline["verdicts"][number] {
  const basis = `${plural(sessions, "session")} judged${step ? ` in step ${step}` : ""}`;
  return {
    title: `Verdict on ${shadow}: ${state.toUpperCase()} (${basis})`,
    state,
    reasons: [...reasons.slice(0, MOST_REASONS).map(({ text }) => text), ...andMore(reasons, MOST_REASONS)],
  };
}

function notesOf(report: Report): string[] {
  const notes = [...report.notes];
  const rows = [...report.rows, ...report.comparisons.flatMap((comparison) => comparison.rows)];
  if (rows.some(({ atLeastMs }) => atLeastMs !== undefined)) {
    notes.push("A figure after > is a lower bound: the caller spoke again or left before those replies came.");
  }
  if (report.frameSample !== undefined) {
    notes.push(`Frame figures come from ${percent(report.frameSample)} of the sessions. --exact reads them all.`);
  }
  const dropped = listed(report.droppedRecords);
  if (dropped !== "") notes.push(`Records that were lost on the way to the store: ${dropped}.`);
  return notes;
}

function cohortsOf(report: Report): [title: string, cohort: Cohort][] {
  const { compared, comparisons, unsampled, legs } = report;
  if (compared)
    return [[legs.map(({ leg, sessions }) => `${leg} (${plural(sessions, "session")})`).join(" beside "), report]];
  const cohorts = comparisons.map((each): [string, Cohort] => [
    `${each.shadow} beside the primary, on the same ${plural(each.sessions, "session")}`,
    each,
  ]);
  const alone = `The primary alone, on ${plural(unsampled.sessions, "session")} with no shadow`;
  return unsampled.sessions > 0 ? [...cohorts, [alone, unsampled]] : cohorts;
}

/** `metrics` limits the tables to those named. */
export function outlineOf(report: Report, metrics?: string[]): Outline {
  const { by, since, run, findings } = report;
  const period = `${run ? ` of run ${run}` : ""}${since ? ` since ${since.slice(0, 19)}Z` : ""}`;
  return {
    title: `${plural(report.sessions, "session")}${period}${by.length > 0 ? `, by ${by.join(" and ")}` : ""}`,
    sections: cohortsOf(report).map(([title, cohort]) => ({
      title,
      table: tableOf(cohort, by, metrics),
      facts: factsOf(cohort),
    })),
    findings: [
      ...findings.slice(0, MOST_FINDINGS),
      ...andMore(findings, MOST_FINDINGS).map((text) => ({ bad: false, text })),
    ],
    verdicts: report.verdicts.map(verdictOf),
    notes: notesOf(report),
  };
}
