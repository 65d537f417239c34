// `understudy dashboards`
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import { InputError, messageOf } from "../../media/errors.ts";

export function define(command: Command): void {
  command
    .description("write Grafana dashboards, Prometheus rules and a Compose file that loads them")
    .requiredOption("--out <dir>", "the folder to write to; files of the same names are replaced")
    .option("--target <host:port...>", "the admin addresses for Prometheus to scrape", ["127.0.0.1:9464"])
    .option("--runbook <url>", "where alerts link to for docs/runbook.md", "docs/runbook.md")
    .addHelpText("after", "\nExample:\n  understudy dashboards --out monitoring")
    .action(async ({ out, target, runbook }: { out: string; target: string[]; runbook: string }) => {
      const { monitoringFiles } = await import("../../dashboards/grafana/files.ts");
      for (const [name, text] of Object.entries(monitoringFiles({ targets: target, runbook }))) {
        const file = join(out, name);
        try {
          mkdirSync(dirname(file), { recursive: true });
          writeFileSync(file, text);
        } catch (cause) {
          throw new InputError("write_failed", `cannot write ${file}: ${messageOf(cause)}`, { cause });
        }
        console.log(file);
      }
    });
}
