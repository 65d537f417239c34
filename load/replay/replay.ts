// Replays calls to one target or two. Both legs of a call hear the same audio in one session, as a primary and its
// shadow do, so the report and the judge take the records as they are.
import { randomBytes } from "node:crypto";
import type { Dialect } from "../../media/dialects/dialect.ts";
import { SessionMeter, type LegMeter } from "../../telemetry/meters/session.ts";
import { meterSettings } from "../../telemetry/meters/settings.ts";
import { LEG_ENDS, LOAD_ROUTE, PRIMARY, type LegEnd, type RecordSink } from "../../telemetry/records.ts";
import { Tally } from "../tally.ts";
import { summarise, type LoadSummary } from "../totals.ts";
import { playAll, type Pace } from "./arrivals.ts";
import { prepareBabble } from "./babble.ts";
import { play, type TargetLeg } from "./playback.ts";
import { readSteps, unreadable } from "./read.ts";
import type { Source } from "./sources.ts";

export const CANDIDATE = "candidate";

export interface Target {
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
  /** What the primary leg was, if the last target was compared with anything. */
  baseline: "recorded" | "target" | undefined;
  /** Calls that began late, for want of a place. */
  waited: number;
  /** What was wrong with each recording that could not be played to its end. */
  damaged: string[];
}

/** The recorded agent is measured too, but it is no target: the tally sees nothing of it. */
function tee(sink: RecordSink, tally: Tally, untallied: string | undefined): RecordSink {
  const both =
    <Kind extends "frames" | "turn" | "leg" | "event">(kind: Kind): RecordSink[Kind] =>
    (record: Parameters<RecordSink[Kind]>[0]) => {
      sink[kind](record as never);
      if (record.labels.leg !== untallied) tally[kind](record as never);
    };
  return {
    frames: both("frames"),
    turn: both("turn"),
    leg: both("leg"),
    event: both("event"),
    session: (record) => sink.session(record),
    evidence: (record) => sink.evidence(record),
  };
}

export async function runReplay(options: ReplayOptions): Promise<Replay> {
  const { sources, targets, runId: step, clock, signal } = options;
  const recordedFirst = targets.length === 1 && sources.every(({ hasAgent }) => hasAgent);
  const names = recordedFirst ? [CANDIDATE] : [PRIMARY, CANDIDATE];
  const tally = new Tally(undefined);
  const sink = tee(options.sink, tally, recordedFirst ? PRIMARY : undefined);
  const settings = meterSettings.parse({});
  const damaged = new Set<string>();
  if (sources.some(({ header }) => header.keep === "timing")) prepareBabble();

  async function playOne({ path, header }: Source): Promise<void> {
    const { protocol } = header;
    const { region, source } = header.labels;
    const session = new SessionMeter({
      session: randomBytes(8).toString("hex"),
      labels: { route: LOAD_ROUTE, site: "", region, source, transport: "websocket", configHash: "" },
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
      const { name, continuous } = target.dialectFor(protocol);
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
    const stage = { clock, session, recorded, legs, signal, lagged: (lagMs: number) => tally.lagged(lagMs) };
    await play(stage, readSteps(path)).catch((error: unknown) => damaged.add(unreadable(path, error).message));
  }

  const waited = await playAll(sources, options, playOne);
  const baseline = recordedFirst ? "recorded" : targets[1] && "target";
  return { summary: summarise(tally.take()), baseline, waited, damaged: [...damaged] };
}
