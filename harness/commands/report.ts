// `understudy report`: each shadow beside the primary, and the judge's verdict.
import type { Command } from "commander";
import { BY_KEYS, type Report } from "../../analyzers/report/report.ts";
import type { ReportFlags } from "../../analyzers/report/request.ts";
import { adminOptions, type AdminOptions } from "../admin/client.ts";
import { askStore } from "../ask-store.ts";
import { EXIT } from "../exit-codes.ts";

/** With no shadow to judge there is no data, and that is never a pass. */
function exitCodeOf({ verdicts }: Report): number {
  if (verdicts.some(({ state }) => state === "fail")) return EXIT.failed;
  return verdicts.length > 0 && verdicts.every(({ state }) => state === "pass") ? EXIT.good : EXIT.undecided;
}

export function define(command: Command): void {
  adminOptions(command)
    .description("Compare each shadow with the primary, while serve runs or after it")
    .option("--by <labels>", `break figures down by any of ${BY_KEYS.join(", ")}`, (more, given?: string) =>
      given ? `${given},${more}` : more,
    )
    .option("--since <duration>", "only the last 30m, 1h, 7d and so on")
    .option("--session <id>", "one call, by its session id or the application's own call id")
    .option("--exact", "read every frame, even when there are many millions")
    .option("--gate", "exit with 0 if every shadow passes, 1 if one fails, and 3 otherwise")
    .option("--json", "print JSON")
    .addHelpText("after", "\nExample:\n  understudy report --by region,engine --since 1h")
    .action(async (options: AdminOptions & ReportFlags & { gate?: boolean; json?: boolean }) => {
      const { requestOf } = await import("../../analyzers/report/request.ts");
      const { formatReport } = await import("../../analyzers/report/text.ts");
      const request = requestOf(options);
      const report = await askStore(options, { path: "/api/report", body: request }, async (store) => {
        const { loadConfig } = await import("../config/load.ts");
        const { reportOn } = await import("../admin/report.ts");
        return reportOn(store, loadConfig(options.config, { secrets: false }), request, false);
      });
      process.stdout.write(options.json ? `${JSON.stringify(report, null, 2)}\n` : formatReport(report));
      if (options.gate) process.exitCode = exitCodeOf(report);
    });
}
