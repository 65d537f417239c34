// A report as text in 100 columns, with each shadow beside the primary.
import { LEVELS, type ByKey, type Cohort, type LegSummary, type Report, type Row } from "./report.ts";

const WIDTH = 100;
const NAME_WIDTH = 20;
const CELL_WIDTH = 7;
const MOST_REASONS = 3;
const LEVEL_KEYS = Object.keys(LEVELS) as (keyof typeof LEVELS)[];
const CHANGES = ["p50Ms", "p95Ms"] as const;

/** Labels and tool names come from outside, and must not steer the terminal. */
const printable = (text: string): string => text.replace(/[\p{Cc}\p{Cf}]/gu, "?");

const plural = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function percent(share: number): string {
  return share > 0 && share < 0.0001 ? "<0.01%" : `${Number((100 * share).toFixed(2))}%`;
}

function milliseconds(ms: number): string {
  const size = Math.abs(ms);
  if (size >= 10_000) return `${Math.round(ms / 1000)}s`;
  return size === 0 ? "0" : ms.toFixed(size < 1 ? 2 : size < 100 ? 1 : 0);
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

function wrap(lead: string, text: string): string[] {
  const words = printable(text).match(
    new RegExp(`\\S.{0,${WIDTH - lead.length - 1}}(?=\\s|$)|\\S{1,${WIDTH - lead.length}}`, "g"),
  );
  return (words ?? []).map((line, index) => (index === 0 ? lead : " ".repeat(lead.length)) + line);
}

/** A name too long for its column gets a line of its own. */
function line(name: string, groups: string[][]): string[] {
  const cells = groups.map((group) => group.map((cell) => cell.padStart(CELL_WIDTH)).join("")).join("  ");
  const label = printable(name).slice(0, WIDTH);
  const lines =
    label.length > NAME_WIDTH ? [label, " ".repeat(NAME_WIDTH) + cells] : [label.padEnd(NAME_WIDTH) + cells];
  return lines.map((each) => each.trimEnd()).filter((each) => each !== "");
}

function cellsOf(row: Row | undefined): string[] {
  if (!row) return ["-", ...LEVEL_KEYS.map(() => "-")];
  const quantiles = LEVEL_KEYS.map((level) =>
    row[level] === undefined ? `>${milliseconds(row.atLeastMs!)}` : milliseconds(row[level]),
  );
  return [row.count < 100_000 ? String(row.count) : compact.format(row.count), ...quantiles];
}

function changesOf(primary: Row | undefined, shadow: Row | undefined): string[] {
  return CHANGES.map((level) => {
    const [before, after] = [primary?.[level], shadow?.[level]];
    if (before === undefined || after === undefined) return "";
    return `${after > before ? "+" : ""}${milliseconds(after - before)}`;
  });
}

/** The figures of one cohort alone, as lines. */
export function formatTable({ legs, rows }: Cohort, by: ByKey[], metrics?: string[]): string[] {
  const paired = legs.length > 1;
  const heads = legs.map(() => ["count", ...LEVEL_KEYS.map((level) => level.slice(0, -2))]);
  const titleWidth = CELL_WIDTH * (1 + LEVEL_KEYS.length) - 2;
  const titles = legs.map(({ leg }) => [`  ${` ${printable(leg)} `.slice(0, titleWidth).padStart(titleWidth, "-")}`]);
  if (paired) {
    titles.push([`  ${" change ".padStart(CELL_WIDTH * CHANGES.length - 2, "-")}`]);
    heads.push(CHANGES.map((level) => level.slice(0, -2)));
  }

  const slices = new Map<string, Row[]>();
  for (const row of rows) {
    const shown = metrics?.includes(row.metric) ?? !(by.length > 0 && row.metric.includes("."));
    const key = JSON.stringify([row.metric, ...by.map((name) => row[name])]);
    if (shown) slices.set(key, [...(slices.get(key) ?? []), row]);
  }
  if (slices.size === 0) return ["Nothing was measured."];

  const lines = [...line("", titles), ...line("milliseconds", heads)];
  let heading: string | undefined;
  for (const slice of slices.values()) {
    const first = slice[0]!;
    const sides = legs.map(({ leg }) => slice.find((row) => row.leg === leg));
    if (by.length > 0 && first.metric !== heading) lines.push((heading = first.metric));
    const name =
      by.length > 0 ? `  ${by.map((key) => first[key] || "(none)").join(" ")}` : first.metric.replace(/^\w+\./, "  ");
    lines.push(...line(name, [...sides.map(cellsOf), ...(paired ? [changesOf(sides[0], sides[1])] : [])]));
  }
  return lines;
}

function listed(counts: Record<string, number>): string {
  const parts = Object.entries(counts).map(([name, count]) => `${count} ${name || "(unnamed)"}`);
  return parts.join(", ");
}

const FACTS: Record<string, (leg: LegSummary) => string> = {
  turns: ({ turns }) => listed(turns),
  "late frames": ({ lateShare }) => (lateShare === undefined ? "" : percent(lateShare)),
  "missed frames": ({ missedFrames }) => (missedFrames === undefined ? "" : `${missedFrames} in handoffs`),
  ends: ({ ends }) => listed(ends),
  "tool calls": ({ tools, standInShare }) =>
    listed(tools) + (standInShare === undefined ? "" : ` (${percent(standInShare)} of results were stand-ins)`),
  errors: ({ errors }) => listed(errors),
  "not copied": ({ drops }) => listed(drops),
  spoiled: ({ spoiledFrames }) => (spoiledFrames === 0 ? "" : `${plural(spoiledFrames, "frame")}, left out`),
};

function facts({ legs }: Cohort): string[] {
  return Object.entries(FACTS).flatMap(([title, describe]) => {
    if (legs.every((leg) => describe(leg) === "")) return [];
    const parts = legs.map((leg) => `${legs.length > 1 ? `${leg.leg}: ` : ""}${describe(leg) || "none"}`);
    const together = parts.join("; ");
    const texts = together.length <= WIDTH - NAME_WIDTH ? [together] : parts;
    return texts.flatMap((text, index) => wrap((index === 0 ? title : "").padEnd(NAME_WIDTH), text));
  });
}

function verdictLines({ shadow, state, step, sessions, reasons }: Report["verdicts"][number]): string[] {
  const basis = `${plural(sessions, "session")} judged${step ? ` in step ${step}` : ""}`;
  const more =
    reasons.length > MOST_REASONS ? [`    and ${reasons.length - MOST_REASONS} more, which --json lists`] : [];
  return [
    ...wrap("", `Verdict on ${shadow}: ${state.toUpperCase()} (${basis})`),
    ...reasons.slice(0, MOST_REASONS).flatMap(({ text }) => wrap("  - ", text)),
    ...more,
  ];
}

function notes(report: Report): string[] {
  const lines = [...report.notes];
  const rows = [...report.rows, ...report.comparisons.flatMap((comparison) => comparison.rows)];
  if (rows.some(({ atLeastMs }) => atLeastMs !== undefined)) {
    lines.push("A figure after > is a lower bound: the caller spoke again or left before those replies came.");
  }
  if (report.frameSample !== undefined) {
    lines.push(`Frame figures come from ${percent(report.frameSample)} of the sessions. --exact reads them all.`);
  }
  const dropped = listed(report.droppedRecords);
  if (dropped !== "") lines.push(`Records that were lost on the way to the store: ${dropped}.`);
  return lines.flatMap((text) => wrap("", text));
}

/** `metrics` limits the tables to those named. */
export function formatReport(report: Report, metrics?: string[]): string {
  const { by, comparisons, unsampled, since } = report;
  const section = (title: string, cohort: Cohort): string[][] => [
    [...wrap("", title), ...formatTable(cohort, by, metrics)],
    facts(cohort),
  ];
  const period = since ? ` since ${since.slice(0, 19)}Z` : "";
  const blocks = [
    [`${plural(report.sessions, "session")}${period}${by.length > 0 ? `, by ${by.join(" and ")}` : ""}`],
    ...comparisons.flatMap((each) =>
      section(`${each.shadow} beside the primary, on the same ${plural(each.sessions, "session")}`, each),
    ),
    ...(unsampled.sessions > 0
      ? section(`The primary alone, on ${plural(unsampled.sessions, "session")} with no shadow`, unsampled)
      : []),
    ...report.verdicts.map(verdictLines),
    notes(report),
  ];
  return `${blocks.flatMap((block) => (block.length > 0 ? block.join("\n") : [])).join("\n\n")}\n`;
}
