// `understudy doctor`
import type { Command } from "commander";

const EXAMPLE = `
It opens one short session at each backend, production's included. Exit code 1 means that one failed.

Example:
  understudy doctor --header "authorization: Bearer $OPENAI_API_KEY" --session first-message.json`;

export function define(command: Command): void {
  command
    .description("try a config against its backends, and show what the guard keeps from each shadow")
    .option("-c, --config <file>", "the config, in YAML or JSON", "understudy.yaml")
    .option("--route <name>", "one route, rather than all")
    .option("--header <name:value...>", "headers that a caller would send")
    .option("--path <path>", "the path and query that a caller would ask for")
    .option("--session <file>", "a caller's first message, or a list of messages, in JSON or YAML")
    .option("--timeout <time>", "how long each backend may take", "10s")
    .option("--json", "print JSON")
    .addHelpText("after", EXAMPLE)
    .action(async (flags) => (await import("../doctor/run.ts")).runDoctor(flags));
}
