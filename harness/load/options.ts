// The flags that the `load` subcommands share. It loads nothing heavy, so that --help stays quick.
import { type Command, InvalidArgumentError } from "commander";

/** Its other keys are the scenario's own. */
export interface ScenarioFlags extends Record<string, unknown> {
  header?: string[];
  threshold?: string[];
}

export interface OutputFlags {
  config?: string;
  data?: string;
  id?: string;
  store: boolean;
  json?: boolean;
  junit?: string;
}

export function wholeNumber(most: number): (text: string) => number {
  return (text) => {
    if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number from 1 to ${most}.`);
  };
}

/** The scenario, and the flags that lie over it. */
export function scenarioOptions(command: Command): Command {
  return command
    .argument("[scenario]", "a YAML file, or one of smoke, ramp, spike, daily, reconnect-storm, soak")
    .option("--url <url>", "the target; without a path, the protocol's usual path is used")
    .option("--protocol <name>", "the voice protocol, such as openai-realtime or twilio, or a dialect module's file")
    .option("--transport <name>", "websocket, or webrtc for the OpenAI protocols (default: websocket)")
    .option("--header <name:value...>", "headers to send with every connection")
    .option("--turns <n>", "hang up after so many turns", Number)
    .option("--session-length <time>", "hang up after this time")
    .option("--audio <file...>", "WAV files to speak instead of synthesised sentences")
    .option("--region <name...>", "simulated networks, such as us-east eu-west ap-south (default: none)")
    .option("--source <name...>", "values of x-client-source (default: load)")
    .option("--threshold <name=value...>", "such as onTime=99.9% or response.p95=900ms")
    .option("--seed <n>", "repeats arrivals, callers and networks (default: 1)", Number);
}

export function sizeOptions(command: Command): Command {
  return command
    .option("--sessions <n>", "callers at once, at the peak (default: 1)", Number)
    .option("--duration <time>", "how long to run (default: 10s)")
    .option("--ramp-up <time>", "spread the first callers over this time (default: 1s)");
}

export function workersOption(command: Command): Command {
  return command.option("--workers <n>", "threads (default: one a core, and per 50 sessions)", wholeNumber(256));
}

export function outputOptions(command: Command): Command {
  return command
    .option("-c, --config <file>", "keep results in this config's data folder (default: understudy.yaml, if there)")
    .option("--data <folder>", "keep results here instead (default: ./understudy-data)")
    .option("--id <name>", "the run's name; the same for all its shards (default: from the time)")
    .option("--no-store", "keep only the summary, not every frame")
    .option("--json", "print the result as JSON")
    .option("--junit <file>", "also write the checks as JUnit XML");
}
