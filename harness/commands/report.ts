// `understudy report`: each shadow beside the primary, and the judge's verdict.
import { writeFile } from "node:fs/promises";
import { Option, type Command } from "commander";
import { plural, printable } from "../../analyzers/figures.ts";
import { formatMarkdown } from "../../analyzers/report/markdown.ts";
import { BY_KEYS, type Report } from "../../analyzers/report/report.ts";
import type { ReportFlags } from "../../analyzers/report/request.ts";
import { formatReport } from "../../analyzers/report/text.ts";
import { htmlReport } from "../../dashboards/bundles.ts";
import { InputError, messageOf } from "../../media/errors.ts";
import { LOAD_ROUTE } from "../../telemetry/records.ts";
import { adminOptions, type AdminOptions } from "../admin/client.ts";
import { askStore } from "../ask-store.ts";
import { EXIT } from "../exit-codes.ts";

type Options = AdminOptions &
  ReportFlags & { runs?: boolean; gate?: boolean; markdown?: boolean; json?: boolean; junit?: string };

/** With no shadow to judge there is no data, and that is never a pass. */
function exitCodeOf({ verdicts }: Report): number {
  if (verdicts.some(({ state }) => state === "fail")) return EXIT.failed;
  return verdicts.length > 0 && verdicts.every(({ state }) => state === "pass") ? EXIT.good : EXIT.undecided;
}

async function printRuns(options: Options): Promise<void> {
  const { runs } = await askStore(options, { path: "/api/runs", body: {} }, async (store) => {
    const { listRuns } = await import("../../analyzers/runs.ts");
    return { runs: await listRuns(store.query) };
  });
  const lines = runs.map(({ id, at, route, leg, sessions }) => {
    const what = route === LOAD_ROUTE ? "load run" : `launch of ${leg}`;
    return printable(`${id}  ${new Date(at).toISOString().slice(0, 19)}Z  ${what}, ${plural(sessions, "session")}`);
  });
  console.log(options.json ? JSON.stringify({ runs }) : lines.join("\n") || "No launch or load run is stored.");
}

/** A load run has a summary of its own. Anything more is a question for the store. */
async function printedLoadRun(options: Options): Promise<boolean> {
  const { run, by, since, session, html, markdown, admin, junit } = options;
  const { reportLoadRun } = await import("../load/report.ts");
  if (run && !(by ?? since ?? session ?? html ?? markdown ?? admin) && reportLoadRun(run, options)) return true;
  if (junit === undefined) return false;
  throw new InputError("bad_flag", "--junit needs --run with the id of a load run, and no breakdown.");
}

async function writeHtml(file: string, report: Report): Promise<void> {
  await writeFile(file, await htmlReport(report)).catch((cause) => {
    throw new InputError("cannot_write", `cannot write the report: ${messageOf(cause)}. Give --html another file.`);
  });
}

export function define(command: Command): void {
  adminOptions(command)
    .description("compare each shadow with the primary, while serve runs or after it")
    .option("--by <labels>", `break figures down by any of ${BY_KEYS.join(", ")}`, (more, given?: string) =>
      given ? `${given},${more}` : more,
    )
    .option("--since <duration>", "only the last 30m, 1h, 7d and so on")
    .option("--session <id>", "one call, by its session id or the application's own call id")
    .option("--run <id>", "one launch or load run; alone, it prints a load run's summary, with its shards merged")
    .option("--junit <file>", "also write a load run's checks as JUnit XML")
    .addOption(
      new Option("--compare <ids...>", "two launches or load runs, side by side").conflicts(["run", "session"]),
    )
    .option("--runs", "list the launches and load runs that are stored")
    .option("--exact", "read every frame, even when there are many millions")
    .option("--gate", "exit with 0 if every shadow passes, 1 if one fails, and 3 otherwise")
    .option("--html <file>", "also write one self-contained page with plots")
    .addOption(new Option("--markdown", "print Markdown, for a pull request").conflicts("json"))
    .option("--json", "print JSON")
    .addHelpText("after", "\nExample:\n  understudy report --by region,engine --since 1h --html launch.html")
    .action(async (options: Options) => {
      if (options.runs) return printRuns(options);
      if (await printedLoadRun(options)) return;
      const { requestOf } = await import("../../analyzers/report/request.ts");
      const request = requestOf(options);
      const report = await askStore(options, { path: "/api/report", body: request }, async (store) => {
        const { loadConfig } = await import("../config/load.ts");
        const { reportOn } = await import("../admin/report.ts");
        return reportOn(store, loadConfig(options.config, { secrets: false }), request, false);
      });
      if (options.html !== undefined) await writeHtml(options.html, report);
      const format = options.markdown ? formatMarkdown : formatReport;
      process.stdout.write(options.json ? `${JSON.stringify(report, null, 2)}\n` : format(report));
      if (options.gate) process.exitCode = exitCodeOf(report);
    });
}
