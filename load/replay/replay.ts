// Replays calls to one target or two. Both legs of a call hear the same audio in one session, as a primary and its
// shadow do, so the report and the judge take the records as they are.
import { randomBytes } from "node:crypto";
import type { Dialect } from "../../media/dialects/dialect.ts";
import { SessionMeter, type LegMeter } from "../../telemetry/meters/session.ts";
import { meterSettings } from "../../telemetry/meters/settings.ts";
import { LEG_ENDS, LOAD_ROUTE, PRIMARY, type LegEnd, type RecordSink } from "../../telemetry/records.ts";
import { tee } from "../../telemetry/tee.ts";
import { Tally } from "../tally.ts";
import { summarise, type LoadSummary } from "../totals.ts";
import { playAll, type Pace } from "./arrivals.ts";
import { prepareBabble } from "./babble.ts";
import { play, type TargetLeg } from "./playback.ts";
import { readSteps, unreadable } from "./read.ts";
import type { Source } from "./sources.ts";

export const CANDIDATE = "candidate";

export interface Target {
  transport: string;
  /** What it is spoken to in, for a call that was recorded in this protocol. */
  dialectFor(protocol: string): Dialect;
  /** `ended` is called once, and not before this returns. */
  open(protocol: string, meter: LegMeter, ended: (end: LegEnd) => void): TargetLeg;
}

export interface ReplayOptions extends Pace {
  sources: Source[];
  targets: [Target] | [Target, Target];
  runId: string;
  sink: RecordSink;
}

export interface Replay {
  /** Of the targets' legs. */
  summary: LoadSummary;
  baseline: ReturnType<typeof baselineOf>;
  /** Calls that began late, for want of a place. */
  waited: number;
  /** What was wrong with each recording that could not be played to its end. */
  damaged: string[];
}

/** The recorded agent is measured too, but it is no target: the tally sees nothing of it. */
function candidateOnly(tally: Tally): Partial<RecordSink> {
  return {
    frames: (run) => run.labels.leg === CANDIDATE && tally.frames(run),
    turn: (record) => record.labels.leg === CANDIDATE && tally.turn(record),
    leg: (record) => record.labels.leg === CANDIDATE && tally.leg(record),
    event: (record) => record.labels.leg === CANDIDATE && tally.event(record),
  };
}

/** What the primary leg is, if the last target is compared with anything. */
export function baselineOf(sources: Source[], targetCount: number): "recorded" | "target" | undefined {
  if (targetCount > 1) return "target";
  return sources.every(({ hasAgent }) => hasAgent) ? "recorded" : undefined;
}

export async function runReplay(options: ReplayOptions): Promise<Replay> {
  const { sources, targets, runId: step, clock, signal } = options;
  const baseline = baselineOf(sources, targets.length);
  const recordedFirst = baseline === "recorded";
  const names = recordedFirst ? [CANDIDATE] : [PRIMARY, CANDIDATE];
  const tally = new Tally();
  const sink = tee(options.sink, recordedFirst ? candidateOnly(tally) : tally);
  const settings = meterSettings.parse({});
  const damaged = new Set<string>();
  if (sources.some(({ header }) => header.keep === "timing")) prepareBabble();

  async function playOne({ path, header }: Source): Promise<void> {
    const { protocol } = header;
    const { region, source } = header.labels;
    const session = new SessionMeter({
      session: randomBytes(8).toString("hex"),
      labels: { route: LOAD_ROUTE, site: "", region, source, transport: targets[0].transport, configHash: "" },
      callHash: "",
      at: Date.now(),
      nowMs: clock.now(),
      settings,
      sink,
    });
    // A recording does not say which of the agent's frames answered which of the caller's.
    const recorded = recordedFirst
      ? session.leg(PRIMARY, { protocol, continuous: false, step }, clock.now())
      : undefined;
    const legs = new Set<TargetLeg>();
    targets.forEach((target, index) => {
      const { name, continuous: fullDuplex } = target.dialectFor(protocol);
      const continuous = fullDuplex && target.transport === "websocket";
      const meter = session.leg(names[index]!, { protocol: name, continuous, step }, clock.now());
      const leg = target.open(protocol, meter, (end) => {
        legs.delete(leg);
        if (meter.setupMs !== undefined) tally.established(meter.setupMs);
        tally.ended(
          meter.output,
          LEG_ENDS[end] === "nobody" ? undefined : { cause: `${names[index]}: ${end}` },
          undefined,
        );
      });
      legs.add(leg);
    });
    const stage = { clock, session, recorded, legs, signal, tally };
    await play(stage, readSteps(path)).catch((error: unknown) => damaged.add(unreadable(path, error).message));
  }

  const waited = await playAll(sources, options, playOne);
  return { summary: summarise(tally.take()), baseline, waited, damaged: [...damaged] };
}
