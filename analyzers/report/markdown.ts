// A report as GitHub-flavoured Markdown for a pull request: the verdicts first, and the tables folded away.
import { printable } from "../figures.ts";
import { outlineOf, type Section } from "./outline.ts";
import type { Report } from "./report.ts";

/** A word that Markdown or its host could read as markup, a link, a mention or an emoji. */
const ACTIVE_WORD = /\S*(?:[\\`*[\]<>|~&@#$]|\b_|_\b|:\S|www\.)\S*/g;

/** Labels come from outside. A backslash would stop markup but not a mention or a link, and a code span stops all. */
function text(words: string): string {
  return printable(words).replace(ACTIVE_WORD, (word) => `\`${word.replaceAll("`", "'").replace(/\\*\|/g, "\\|")}\``);
}

const row = (cells: string[]): string => `| ${cells.join(" | ")} |`;
const list = (items: string[]): string => items.map((item) => `- ${text(item)}`).join("\n");

function sectionBlocks({ title, table: { groups, rows }, facts }: Section): string[] {
  const heads = groups.flatMap((group) => group.heads.map((head) => text(`${group.title} ${head}`)));
  const table = [
    row(["milliseconds", ...heads]),
    row(["---", ...heads.map(() => "--:")]),
    ...rows.map(({ metric, slice, cells }) => row([text(`${metric} ${slice}`.trim()), ...cells.flat()])),
  ];
  return [
    `### ${text(title)}`,
    "<details><summary>Figures</summary>",
    rows.length > 0 ? table.join("\n") : "Nothing was measured.",
    list(facts.map((fact) => `${fact.title}: ${fact.texts.join("; ")}`)),
    "</details>",
  ];
}

export function formatMarkdown(report: Report): string {
  const { title, sections, findings, verdicts, notes } = outlineOf(report);
  const blocks = [
    `## Understudy: ${text(title)}`,
    ...verdicts.flatMap((verdict) => [`### ${text(verdict.title)}`, list(verdict.reasons)]),
    ...(findings.length > 0 ? ["### Findings", list(findings.map((finding) => finding.text))] : []),
    ...sections.flatMap(sectionBlocks),
    ...notes.map(text),
  ];
  return `${blocks.filter((block) => block !== "").join("\n\n")}\n`;
}
