// `understudy load k6`
import type { Command } from "commander";
import { scenarioOptions, sizeOptions } from "../../load/options.ts";

const EXAMPLE = `
Example:
  understudy load k6 ramp --url ws://127.0.0.1:9001 --protocol openai-live --out k6
  k6 run --no-usage-report k6/scenario.js`;

export function define(command: Command): void {
  sizeOptions(scenarioOptions(command))
    .description("write a folder from which k6 plays a scenario")
    .requiredOption("--out <folder>", "where to write it; scripts that are already there are kept")
    .addHelpText("after", EXAMPLE)
    .action(async (scenario, flags) => (await import("../../load/k6.ts")).writeK6Folder(scenario, flags));
}
