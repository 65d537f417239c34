// Plays one recorded call to its targets at the call's own timing, whatever they do, and measures them as one session.
import { FRAME_MS, type AudioFormat } from "../../media/audio/format.ts";
import type { Clock } from "../../media/clock.ts";
import type { ClientEvent, ServerEvent } from "../../media/dialects/dialect.ts";
import { meterServerEvent } from "../../telemetry/meters/server-events.ts";
import type { AudioSpan, LegMeter, SessionMeter } from "../../telemetry/meters/session.ts";
import { LEG_ENDS, type LegEnd } from "../../telemetry/records.ts";
import type { Tally } from "../tally.ts";
import type { Step } from "./read.ts";

/** A connection to a target, behind the read-only guard. */
export interface TargetLeg {
  callerAudio(bytes: Uint8Array, format: AudioFormat, span: AudioSpan, nowMs: number): void;
  fromCaller(event: ClientEvent, nowMs: number): void;
  /** The guard takes settings and the results of tools from what the recorded agent did. */
  fromPrimary(event: ServerEvent, nowMs: number): void;
  tick(nowMs: number): void;
  /** Begins to close. */
  finish(): void;
}

export interface Stage {
  clock: Clock;
  session: SessionMeter;
  /** Measures the recorded agent, when that is what a target is compared with. */
  recorded: LegMeter | undefined;
  /** Those that are still open. */
  legs: ReadonlySet<TargetLeg>;
  tally: Tally;
  signal: AbortSignal;
}

const TICK_MS = 250;
const TICKS_PER_METER_TICK = 4;

function hearAgent(recorded: LegMeter, event: ServerEvent, nowMs: number): void {
  meterServerEvent(recorded, event, nowMs);
  if (event.kind !== "ready") return;
  recorded.setupPart("ready", nowMs);
  recorded.caughtUp(nowMs);
}

function act({ clock, session, recorded, legs, tally }: Stage, step: Step, dueMs: number): void {
  if (step.kind === "end") {
    // Where the recorder stopped early, the call itself did nothing wrong.
    const failed = Object.hasOwn(LEG_ENDS, step.end) && LEG_ENDS[step.end as LegEnd] === "backend";
    if (failed) recorded?.end(step.end as LegEnd, undefined, dueMs);
  } else if (step.kind === "caller") {
    for (const leg of legs) leg.fromCaller(step.event, dueMs);
  } else if (step.kind === "agent") {
    if (recorded) hearAgent(recorded, step.event, dueMs);
    for (const leg of legs) leg.fromPrimary(step.event, dueMs);
  } else if (step.from === "agent") {
    recorded?.received(step.audio, step.format, dueMs, undefined);
  } else {
    const nowMs = clock.now();
    if (tally.lagged(nowMs - dueMs)) session.lagged(dueMs - FRAME_MS, nowMs);
    const span = session.callerAudio(step.audio, step.format, dueMs);
    recorded?.sent(span, dueMs, undefined);
    for (const leg of legs) leg.callerAudio(step.audio, step.format, span, dueMs);
  }
}

/** Resolves when every leg has ended. If the recording is damaged, it closes them first and then rejects. */
export async function play(stage: Stage, batches: AsyncGenerator<Step[]>): Promise<void> {
  const { clock, session, recorded, legs, signal } = stage;
  const startMs = clock.now();
  const until = (dueMs: number): Promise<unknown> => new Promise((resolve) => clock.at(dueMs, resolve));
  const wanted = (): boolean => legs.size > 0 && !signal.aborted;
  let ticks = 0;
  const ticker = clock.every(TICK_MS, () => {
    for (const leg of legs) leg.tick(clock.now());
    if (++ticks % TICKS_PER_METER_TICK === 0) session.tick(clock.now());
  });
  try {
    // The stream behind `batches` reads ahead, so the next is at hand when this one has been played.
    for await (const steps of batches) {
      for (const step of steps) {
        const dueMs = startMs + step.t;
        while (wanted() && clock.now() < dueMs) await until(Math.min(dueMs, clock.now() + TICK_MS));
        if (!wanted()) return;
        act(stage, step, dueMs);
      }
    }
  } finally {
    recorded?.end("closed", undefined, clock.now());
    for (const leg of legs) leg.finish();
    while (legs.size > 0) await until(clock.now() + FRAME_MS);
    ticker.cancel();
    session.end(clock.now());
  }
}
