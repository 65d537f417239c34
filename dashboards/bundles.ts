// What console/ and views/ are bundled into. They are compiled apart, since they see the types of a browser.
import { createRequire } from "node:module";
import type { Report } from "../analyzers/report/report.ts";

const require = createRequire(import.meta.url);

const served = (path: string, name: string, type: string) => ({
  path,
  type: `${type}; charset=utf-8`,
  file: (): string => require.resolve(`#dist/console/${name}`),
});

export const CONSOLE_FILES = [
  served("/", "index.html", "text/html"),
  served("/console.js", "console.js", "text/javascript"),
  served("/console.css", "console.css", "text/css"),
];

export const TALK_FILES = [
  served("/", "talk/index.html", "text/html"),
  served("/talk.js", "talk.js", "text/javascript"),
  served("/talk.css", "talk.css", "text/css"),
];

export async function htmlReport(report: Report): Promise<string> {
  const bundle: { formatHtml(report: Report): string } = await import(require.resolve("#dist/console/html-report.js"));
  return bundle.formatHtml(report);
}
