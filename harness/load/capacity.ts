// Runs the trials of a capacity search against a real target, and presents the result.
import { setTimeout as sleep } from "node:timers/promises";
import { describePoint, formatCurve } from "../../load/capacity-text.ts";
import { capacityCheck, findCapacity } from "../../load/capacity.ts";
import { positiveDuration } from "../../load/draw.ts";
import { recordOf } from "../../load/run-record.ts";
import { type LoadSummary, noTotals, summarise } from "../../load/totals.ts";
import { InputError } from "../../media/errors.ts";
import type { OutputFlags, ScenarioFlags } from "./options.ts";
import { RunOutput } from "./output.ts";
import { playScenario } from "./play.ts";
import { loadScenario, scenarioName } from "./scenario.ts";

type Flags = ScenarioFlags &
  OutputFlags & { from: number; max: number; need: number; trial: string; slower: string; workers?: number };

/** The share of a trial over which its callers arrive. */
const RAMP_SHARE = 0.2;
const MAX_REST_MS = 30_000;

function durationFlag(name: string, text: string): number {
  const { data, error } = positiveDuration.safeParse(text);
  if (error) throw new InputError("bad_flag", `--${name}: ${error.issues[0]!.message}`);
  return data;
}

/** Work that an overloaded target still has queued must not count against the next trial. */
function restMs({ times }: LoadSummary): number {
  return Math.min(MAX_REST_MS, Math.max(...["frame", "response", "delegation"].map((name) => times[name]?.maxMs ?? 0)));
}

export async function searchCapacity(scenario: string | undefined, flags: Flags): Promise<void> {
  const { from, max, need } = flags;
  const [trialMs, slowerMs] = [durationFlag("trial", flags.trial), durationFlag("slower", flags.slower)];
  if (need > max) throw new InputError("bad_flag", "--need is above --max, so it could never be met. Raise --max.");
  const settings = { ...loadScenario(scenario, flags), arrivals: undefined, outages: [], speed: 1 };
  const { run: play, signal } = playScenario(settings, flags.workers);
  const output = new RunOutput(flags, { kind: "capacity", scenario: scenarioName(scenario) });
  let last: LoadSummary | undefined;

  async function run(sessions: number, confirming: boolean): Promise<LoadSummary | undefined> {
    if (last) await Promise.allSettled([sleep(restMs(last), undefined, { signal })]);
    const [duration, seed] = confirming ? [2 * trialMs, settings.seed + 1] : [trialMs, settings.seed];
    last = await play({ ...settings, sessions, duration, seed, rampUp: RAMP_SHARE * trialMs }, output);
    return signal.aborted ? undefined : last;
  }

  const { thresholds } = settings;
  const { capacity, summary } = await findCapacity({
    from,
    max,
    slowerMs,
    thresholds,
    run,
    tried: (point) => console.error(describePoint(point)),
  });
  const record = recordOf(output.facts, settings, summary ?? summarise(noTotals()), [capacityCheck(capacity, need)]);
  await output.finish(Object.assign(record, { capacity }), formatCurve(capacity));
}
