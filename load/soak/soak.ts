// Runs a soak: long calls and rounds of phases side by side, with the target watched before, throughout and after.
import { gaugeGrowth, type GaugeGrowth, type Reading } from "../../analyzers/growth/gauges.ts";
import {
  latencyGrowth,
  type LatencyGrowth,
  type LatencyHistory,
  type Medians,
} from "../../analyzers/growth/latency.ts";
import { systemClock, type Clock } from "../../media/clock.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import { InputError } from "../../media/errors.ts";
import { tee } from "../../telemetry/tee.ts";
import { runLoad, type LoadOptions } from "../run.ts";
import type { LoadSettings } from "../settings.ts";
import { addTotals, noTotals, summarise, type LoadSummary, type Totals } from "../totals.ts";
import { prepareRepertoire } from "../utterances.ts";
import { Counters, type Closes } from "./counters.ts";
import { longCallsOf, MIN_DURATION_MS, MIN_SESSIONS, phaseOf, PHASES, ROUNDS, type Phase } from "./phases.ts";
import type { Probe } from "./probe.ts";
import { Readings } from "./readings.ts";
import { checkingResumes } from "./resume-check.ts";

const READINGS = 400;
const MIN_READING_GAP_MS = 100;
/** A median of fewer values is left out. */
const MIN_VALUES = 3;
const REPORTED = /^(queue|inference|encode|delegation)/;

export interface SoakOptions extends Pick<
  LoadOptions,
  "sink" | "runId" | "signal" | "repertoire" | "clock" | "connect"
> {
  probes: Probe[];
  /** Gauges that some probe must give. */
  needed?: string[];
  /** How long the target gets, after the last call, to give memory back. */
  drainMs: number;
  phaseBegins?(round: number, phase: Phase["name"]): void;
}

export interface Soak {
  /** Those that were completed, the warm-up included. */
  rounds: number;
  gauges: GaugeGrowth[];
  latency: LatencyHistory & { growth: LatencyGrowth[] };
  closes: Closes;
  /** By probe: why it could not be read at the end. */
  lostProbes: Record<string, string>;
  readings: Reading[];
}

/** On the callers' clock. What the target reports of itself is in real time. */
function mediansAt(speed: number): (totals: Totals) => Medians {
  return (totals) => {
    const spreads = Object.entries(summarise(totals).times).filter(([, it]) => it!.count >= MIN_VALUES);
    return Object.fromEntries(spreads.map(([name, it]) => [name, it!.p50Ms * (REPORTED.test(name) ? speed : 1)]));
  };
}

/** Resolves early if the signal is aborted. */
function pause(clock: Clock, delayMs: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      timer.cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = clock.after(signal?.aborted ? 0 : delayMs, wake);
    signal?.addEventListener("abort", wake);
  });
}

function refuseIfTooSmall({ duration, sessions }: LoadSettings): void {
  if (duration < MIN_DURATION_MS) {
    const fix = "Give a longer --duration; --speed makes it pass sooner.";
    throw new InputError("soak_too_short", `A soak needs ${MIN_DURATION_MS / 1000}s or more for its phases. ${fix}`);
  }
  if (sessions < MIN_SESSIONS) {
    throw new InputError(
      "soak_too_small",
      `A soak needs long calls beside short ones. Give --sessions ${MIN_SESSIONS} or more.`,
    );
  }
}

export async function runSoak(
  settings: LoadSettings,
  options: SoakOptions,
): Promise<{ summary: LoadSummary; soak: Soak }> {
  refuseIfTooSmall(settings);
  const { probes, runId, phaseBegins, clock = systemClock, connect } = options;
  const counters = new Counters();
  const readings = new Readings(probes, counters, clock);
  const before = await readings.first(options.needed ?? []);
  const repertoire = options.repertoire ?? prepareRepertoire(dialectOf(settings.protocol), settings.audio);
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, ...(options.signal ? [options.signal] : [])]);
  const shared: LoadOptions = {
    sink: tee(options.sink, counters),
    runId,
    signal,
    repertoire,
    clock,
    connect,
    script: (_, person) => checkingResumes(person()),
  };

  const all = noTotals();
  const [old, young] = [[], []] as [Totals[], Totals[]];
  const byPhase = new Map(PHASES.map(({ name }) => [name, noTotals()]));
  let index = 0;
  const round = (): number => Math.floor(index / PHASES.length);
  const phase = (): Phase => PHASES[index % PHASES.length]!;

  const take = ({ totals }: { totals: Totals }): void => {
    for (const sum of [all, (old[round()] ??= noTotals()), byPhase.get(phase().name)!]) addTotals(sum, totals);
  };
  // They end early only if the target serves nobody.
  const longCalls = runLoad(longCallsOf(settings), { ...shared, sampling: { everyMs: 1000, take } }).finally(() =>
    over.abort(),
  );
  const gapMs = Math.max(MIN_READING_GAP_MS, settings.duration / settings.speed / READINGS);
  const watching = (async () => {
    for (; !signal.aborted; await pause(clock, gapMs, signal)) await readings.take(round(), index);
  })();

  async function runPhases(): Promise<void> {
    while (round() < ROUNDS && !signal.aborted) {
      phaseBegins?.(round(), phase().name);
      const load = phaseOf(settings, phase(), index);
      if (phase().load) {
        const { totals } = await runLoad(load, shared);
        addTotals(all, totals);
        if (phase().name === "talk") young[round()] = totals;
      } else {
        await pause(clock, load.duration / settings.speed, signal);
      }
      if (signal.aborted) return;
      void readings.take(round(), index++);
    }
  }
  await Promise.all([runPhases().finally(() => over.abort()), longCalls, watching]);

  const rounds = round();
  if (probes.length > 0 && rounds > 0) await pause(clock, options.drainMs, options.signal);
  const drained = await readings.gauges();
  const mediansOf = mediansAt(settings.speed);
  const history = {
    old: old.slice(0, rounds).map(mediansOf),
    young: young.slice(0, rounds).map(mediansOf),
    busy: mediansOf(byPhase.get("talk")!),
    idle: mediansOf(byPhase.get("rest")!),
  };
  const soak: Soak = {
    rounds,
    gauges: gaugeGrowth(readings.all, rounds, { before, drained }),
    latency: { ...history, growth: latencyGrowth(history, settings.speed) },
    closes: counters.closes,
    lostProbes: Object.fromEntries(readings.problems),
    readings: readings.all,
  };
  return { summary: summarise(all), soak };
}
