// `understudy load`
import type { Command } from "commander";
import { EXIT } from "../exit-codes.ts";

interface RunFlags extends Record<string, unknown> {
  header?: string[];
  json?: boolean;
}

const EXAMPLE = `
Exit code 1 means that a session failed, none was established, or no turn was answered.

Example:
  understudy load run --url ws://127.0.0.1:8080 --protocol openai-realtime --sessions 20 --duration 10s`;

async function run({ header = [], region: regions, source: sources, json, ...flags }: RunFlags): Promise<void> {
  const { headersFromFlags, loadSettingsFromFlags } = await import("../load-flags.ts");
  const settings = loadSettingsFromFlags({ ...flags, regions, sources, headers: headersFromFlags(header) });
  const { interruption } = await import("../interrupt.ts");
  const { runLoad } = await import("../../load/run.ts");
  const { formatSummary } = await import("../../load/summary-text.ts");
  const { faultOf } = await import("../../load/thresholds.ts");

  const summary = await runLoad(settings, { signal: interruption() });
  const fault = faultOf(summary);
  console.log(json ? JSON.stringify({ ...summary, fault }, undefined, 2) : formatSummary(summary));
  if (fault) console.error(`understudy: ${fault}`);
  process.exitCode = fault ? EXIT.failed : EXIT.good;
}

export function define(command: Command): void {
  command.description("call a voice backend or the router with simulated callers").addHelpText("after", EXAMPLE);
  command
    .command("run")
    .description("keep a number of callers talking, and sum up what they heard")
    .requiredOption("--url <url>", "the target; without a path, the protocol's usual path is used")
    .requiredOption("--protocol <name>", "the voice protocol, such as openai-realtime or openai-live")
    .option("--sessions <n>", "callers at once; one that hangs up is replaced (default: 1)", Number)
    .option("--duration <time>", "how long to run (default: 10s)")
    .option("--ramp-up <time>", "spread the first callers over this time (default: 1s)")
    .option("--turns <n>", "hang up after so many turns", Number)
    .option("--session-length <time>", "hang up after this time")
    .option("--audio <file...>", "WAV files to speak instead of synthesised sentences")
    .option("--header <name:value...>", "headers to send with every connection")
    .option("--region <name...>", "simulated networks, such as us-east eu-west ap-south (default: none)")
    .option("--source <name...>", "values of x-client-source (default: load)")
    .option("--seed <n>", "repeats what callers say, their pauses and the jitter (default: 1)", Number)
    .option("--json", "print the summary as JSON")
    .addHelpText("after", EXAMPLE)
    .action(run);
}
