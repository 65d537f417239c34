// Plays scenarios for a command: on every core, with progress shown, records kept, and Ctrl-C ending the calls.
import { runOnCores } from "../../load/cores.ts";
import type { LoadSettings } from "../../load/settings.ts";
import type { LoadSummary } from "../../load/totals.ts";
import { prepareClips } from "../../load/utterances.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import { interruption } from "../interrupt.ts";
import type { RunOutput } from "./output.ts";
import { progressLine } from "./progress.ts";

export interface Player {
  signal: AbortSignal;
  run(settings: LoadSettings, output: RunOutput): Promise<LoadSummary>;
}

/** The speech is prepared once, for every run that follows. */
export function playScenario({ protocol, audio }: LoadSettings, workers: number | undefined): Player {
  const clips = prepareClips(dialectOf(protocol), audio);
  const signal = interruption();
  function run(settings: LoadSettings, { facts, write }: RunOutput): Promise<LoadSummary> {
    const { show, clear } = progressLine(settings.duration);
    const shard = facts.shard && { index: facts.shard.index - 1, count: facts.shard.count };
    // Times on a fast clock would mislead beside real ones.
    const kept = settings.speed === 1 ? write : undefined;
    const options = { clips, runId: facts.id, signal, workers, shard, write: kept, progress: show };
    return runOnCores(settings, options).finally(clear);
  }
  return { signal, run };
}
