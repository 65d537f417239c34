// `understudy load capacity`
import type { Command } from "commander";
import { outputOptions, scenarioOptions, wholeNumber, workersOption } from "../../load/options.ts";

const EXAMPLE = `
A trial passes if no session fails, 99.9% of audible frames are on time, 95% of sessions have none late, and frames
and replies are not much slower than in the lightest trial. --threshold changes the shares.

Example:
  understudy load capacity --url ws://127.0.0.1:9001 --protocol openai-live --need 200`;

export function define(command: Command): void {
  const sessions = wholeNumber(10_000);
  workersOption(scenarioOptions(command))
    .description("find the most sessions at which frames stay on time, and what saturates first")
    .option("--from <n>", "sessions in the first trial, which should be light", sessions, 4)
    .option("--max <n>", "try no more sessions than this", sessions, 2000)
    .option("--need <n>", "exit with 1 if the capacity is lower", sessions, 1)
    .option("--trial <time>", "the length of a trial; the confirming one is twice as long", "20s")
    .option("--slower <time>", "how much the p95 of replies may grow", "500ms");
  outputOptions(command)
    .addHelpText("after", EXAMPLE)
    .action(async (scenario, flags) => (await import("../../load/capacity.ts")).searchCapacity(scenario, flags));
}
