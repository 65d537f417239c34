// `understudy load run`
import { type Command, InvalidArgumentError } from "commander";
import type { RunFacts } from "../../../load/run-record.ts";
import { InputError } from "../../../media/errors.ts";
import { type OutputFlags, outputOptions, type ScenarioFlags, scenarioOptions } from "../../load/options.ts";
import { sizeOptions, workersOption } from "../../load/options.ts";

type Flags = ScenarioFlags & OutputFlags & { workers?: number; shard?: RunFacts["shard"] };

const MAX_SHARDS = 1000;
const EXAMPLE = `
Exit code 1: a session failed, no turn was answered, or a threshold was missed. 3: the run is void.

Examples:
  understudy load run --url ws://127.0.0.1:8080 --protocol openai-realtime --sessions 20 --duration 10s
  understudy load run spike --url ws://127.0.0.1:9001 --protocol openai-live --sessions 200 --junit load.xml`;

function shardOf(text: string): RunFacts["shard"] {
  const [, index = 0, count = 0] = /^(\d+)\/(\d+)$/.exec(text)?.map(Number) ?? [];
  if (index >= 1 && index <= count && count <= MAX_SHARDS) return { index, count };
  throw new InvalidArgumentError(`Expected I/N, such as 2/4, with I from 1 to N, and N up to ${MAX_SHARDS}.`);
}

async function run(scenario: string | undefined, flags: Flags): Promise<void> {
  const { loadScenario, scenarioName } = await import("../../load/scenario.ts");
  const { playScenario } = await import("../../load/play.ts");
  const { RunOutput } = await import("../../load/output.ts");
  const { recordOf } = await import("../../../load/run-record.ts");
  const { formatSummary } = await import("../../../load/summary-text.ts");
  const { checksOf, CUT_SHORT } = await import("../../../load/thresholds.ts");

  const { shard } = flags;
  if (shard && flags.id === undefined) {
    throw new InputError("bad_flag", "--shard needs --id, the same for every shard, so that they can be merged.");
  }
  const settings = loadScenario(scenario, flags);
  const play = playScenario(settings, flags.workers);
  const output = new RunOutput(flags, { kind: "run", scenario: scenarioName(scenario), shard });
  const summary = await play.run(settings, output);
  const checks = [...checksOf(summary, settings.thresholds), ...(play.signal.aborted ? [CUT_SHORT] : [])];
  await output.finish(recordOf(output.facts, settings, summary, checks), formatSummary(summary));
}

export function define(command: Command): void {
  workersOption(sizeOptions(scenarioOptions(command)))
    .description("play a scenario, and sum up what the callers heard")
    .option("--shard <i/n>", "play one of n equal parts; `understudy report --run ID` merges them", shardOf);
  outputOptions(command).addHelpText("after", EXAMPLE).action(run);
}
