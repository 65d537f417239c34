// `understudy load soak`
import type { Command } from "commander";
import { outputOptions, scenarioOptions } from "../../load/options.ts";

const EXAMPLE = `
A scenario gives the target, its credentials, networks and thresholds. The soak brings its own arrivals and callers.
Exit code 1: something grew, state was lost, a close was unclean or a session failed. 3: the run cannot tell.

Examples:
  understudy load soak --url ws://127.0.0.1:9001 --protocol openai-live --pid 4242
  understudy load soak --url ws://127.0.0.1:9001 --protocol openai-live --duration 90m --speed 4 \\
    --metrics http://127.0.0.1:9001/metrics`;

export function define(command: Command): void {
  scenarioOptions(command)
    .description("find what grows over a long run, and what the growth follows")
    .option("--sessions <n>", "callers at once, at the peak (default: 20)", Number)
    .option("--duration <time>", "how long to run, on the callers' clock (default: 30m)")
    .option("--speed <n>", "send audio so many times as fast as real time, if the target keeps up (default: 1)", Number)
    .option("--pid <pid...>", "processes of the target on this machine, each watched with its descendants")
    .option("--metrics <url...>", "Prometheus endpoints of the target")
    .option("--gauge <name...>", "further gauges of those endpoints that must not grow")
    .option("--drain <time>", "how long the target gets to give memory back after the last call", "30s");
  // The soak's phases decide these.
  for (const option of command.options) option.hideHelp(["--turns", "--session-length"].includes(option.long!));
  outputOptions(command)
    .addHelpText("after", EXAMPLE)
    .action(async (scenario, flags) => (await import("../../load/soak.ts")).soak(scenario, flags));
}
