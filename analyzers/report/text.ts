// A report as text in 100 columns, with each shadow beside the primary.
import { printable } from "../figures.ts";
import { outlineOf, tableOf, type Section, type Table } from "./outline.ts";
import type { ByKey, Cohort, Report } from "./report.ts";

const WIDTH = 100;
const NAME_WIDTH = 20;
const CELL_WIDTH = 7;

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

function tableLines({ groups, rows }: Table): string[] {
  if (rows.length === 0) return ["Nothing was measured."];
  const titles = groups.map(({ title, heads }) => {
    const width = CELL_WIDTH * heads.length - 2;
    return [`  ${` ${printable(title)} `.slice(0, width).padStart(width, "-")}`];
  });
  const body = rows.flatMap(({ metric, slice, cells }, index) => {
    if (slice === "") return line(metric.replace(/^\w+\./, "  "), cells);
    return [...(metric === rows[index - 1]?.metric ? [] : [metric]), ...line(`  ${slice}`, cells)];
  });
  const heads = groups.map((group) => group.heads);
  return [...line("", titles), ...line("milliseconds", heads), ...body];
}

/** The figures of one cohort alone, as lines. */
export function formatTable(cohort: Cohort, by: ByKey[], metrics?: string[]): string[] {
  return tableLines(tableOf(cohort, by, metrics));
}

function factLines({ title, texts }: Section["facts"][number]): string[] {
  const together = texts.join("; ");
  const lines = together.length <= WIDTH - NAME_WIDTH ? [together] : texts;
  return lines.flatMap((text, index) => wrap((index === 0 ? title : "").padEnd(NAME_WIDTH), text));
}

const list = (title: string, items: string[]): string[] =>
  items.length === 0 ? [] : [...wrap("", title), ...items.flatMap((item) => wrap("  - ", item))];

/** `metrics` limits the tables to those named. */
export function formatReport(report: Report, metrics?: string[]): string {
  const { title, sections, findings, verdicts, notes } = outlineOf(report, metrics);
  const blocks = [
    wrap("", title),
    ...sections.flatMap((it) => [[...wrap("", it.title), ...tableLines(it.table)], it.facts.flatMap(factLines)]),
    list(
      "Findings",
      findings.map(({ text }) => text),
    ),
    ...verdicts.map((verdict) => list(verdict.title, verdict.reasons)),
    notes.flatMap((note) => wrap("", note)),
  ];
  return `${blocks.flatMap((block) => (block.length > 0 ? block.join("\n") : [])).join("\n\n")}\n`;
}
