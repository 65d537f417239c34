// One session on one axis of time: who spoke, how long each frame took, and what happened. Times are ages in ms.
import { FRAME_MS } from "../media/audio/format.ts";
import { InputError } from "../media/errors.ts";
import { PRIMARY, type EventRecord, type LegEnd, type TurnOutcome } from "../telemetry/records.ts";
import type { Query } from "../telemetry/store/query.ts";
import { compareLegs } from "./report/order.ts";
import { groupBy } from "./survey/measures.ts";
import { OPEN_FOR_MS } from "./survey/survey.ts";

export type Span = [fromMs: number, toMs: number];

export interface TimelineLeg {
  leg: string;
  engines: string[];
  /** As a player would sound it, so a reply that came faster than real time keeps its length. */
  speech: Span[];
  /** The slowest frame of each step that has one. */
  frames: [ageMs: number, frameMs: number][];
  /** The steps that hold a late frame. */
  late: number[];
  turns: { ageMs: number; speechMs: number; outcome: TurnOutcome; responseMs: number | null; yieldMs: number | null }[];
  events: { ageMs: number; kind: EventRecord["kind"]; name: string; count: number; durationMs: number | null }[];
  close?: { ageMs: number; end: LegEnd; code: number | null };
}

export interface Timeline {
  session: string;
  labels: { route: string; site: string; region: string; source: string; transport: string };
  at: number;
  lengthMs: number;
  /** It was heard from lately, so a leg without a close is still running. */
  recent: boolean;
  /** The part that is shown, in steps of `stepMs`: one frame, unless that would make too many. */
  shown: Span;
  stepMs: number;
  callerSpeech: Span[];
  legs: TimelineLeg[];
}

interface Step {
  leg: string;
  direction: "in" | "out";
  ageMs: number;
  frames: number;
  spoken: number;
  late: number;
  frameMs: number | null;
}

const MOST_STEPS = 1500;
const MOST_MARKS = 2000;
/** Audio that arrived this long before the part shown may still be playing in it. */
const LEAD_MS = 30_000;
const LEAST_PAUSE_MS = 120;
const OF_SESSION = "WHERE session = {session:String}";

/** `silencedMs` are the times at which the player dropped what it had queued. */
function speechOf(steps: Step[], silencedMs: number[]): Span[] {
  const spans: Span[] = [];
  let playedMs = 0;
  for (const { ageMs, frames, spoken } of steps) {
    const silenceMs = silencedMs.find((ms) => ms >= ageMs) ?? Infinity;
    const fromMs = Math.max(playedMs, ageMs);
    playedMs = Math.min(fromMs + frames * FRAME_MS, silenceMs);
    if (2 * spoken < frames || playedMs <= fromMs) continue;
    const last = spans.at(-1);
    if (last && fromMs - last[1] < LEAST_PAUSE_MS) last[1] = playedMs;
    else spans.push([fromMs, playedMs]);
  }
  return spans;
}

async function overview(query: Query, session: string) {
  const columns = "leg, engine, route, site, region, source, transport, toUnixTimestamp64Milli(at) AS time";
  const rows = await query<Timeline["labels"] & { leg: string; engine: string; at: number; untilAt: number }>(
    `SELECT * EXCEPT (time, age, length), min(time - age) AS at, max(time + length) AS untilAt FROM (
      SELECT ${columns}, toFloat64(age_ms) AS age, toFloat64(offset_ms[-1]) AS length FROM frame_runs ${OF_SESSION}
      UNION ALL SELECT ${columns}, age_ms, 0 FROM events ${OF_SESSION}
      UNION ALL SELECT ${columns}, 0, duration_ms FROM legs ${OF_SESSION}
    ) GROUP BY ALL ORDER BY untilAt`,
    { session },
  );
  if (rows.length === 0) throw new InputError("no_such_session", "no stored session has that id. It may have expired.");
  const { route, site, region, source, transport } = rows.at(-1)!;
  const at = Math.min(...rows.map((row) => row.at));
  return { rows, at, lengthMs: rows.at(-1)!.untilAt - at, labels: { route, site, region, source, transport } };
}

export async function timelineOf(query: Query, session: string, part?: Span): Promise<Timeline> {
  const { rows, ...whole } = await overview(query, session);
  const shown = part ?? [0, Math.max(1000, whole.lengthMs)];
  const stepMs = FRAME_MS * Math.ceil((shown[1] - shown[0]) / FRAME_MS / MOST_STEPS);
  const params = { session, stepMs, from: shown[0] - LEAD_MS, to: shown[1], at: whole.at };
  const inPart = `${OF_SESSION} AND age_ms BETWEEN {from:Float64} AND {to:Float64}`;
  const [steps, turns, events, closes] = await Promise.all([
    // A late row stands for a gap in the audio, so it is neither played nor speech.
    query<Step>(
      `SELECT leg, direction, intDiv(age_ms, {stepMs:UInt32}) * {stepMs:UInt32} AS ageMs,
        countIf(NOT (ifNull(late_ms, 0) > 0 AS gap)) AS frames, countIf(speech AND NOT gap) AS spoken,
        countIf(gap AND NOT spoiled) AS late, maxIf(frame_ms, NOT spoiled) AS frameMs
      FROM frames ${inPart} GROUP BY leg, direction, ageMs ORDER BY ageMs`,
      params,
    ),
    query<TimelineLeg["turns"][number] & { leg: string }>(
      `SELECT leg, age_ms AS ageMs, speech_ms AS speechMs, outcome, response_ms AS responseMs, yield_ms AS yieldMs
      FROM turns ${inPart} ORDER BY ageMs LIMIT ${MOST_MARKS}`,
      params,
    ),
    // The parts of a handoff or a delegation are left to the report.
    query<TimelineLeg["events"][number] & { leg: string }>(
      `SELECT leg, age_ms AS ageMs, kind, name, count, duration_ms AS durationMs
      FROM events ${inPart} AND kind NOT IN ('open', 'distance') AND (name = '' OR duration_ms IS NULL) ORDER BY kind = 'drop', ageMs LIMIT ${MOST_MARKS}`,
      params,
    ),
    query<NonNullable<TimelineLeg["close"]> & { leg: string }>(
      `SELECT leg, toUnixTimestamp64Milli(at) + duration_ms - {at:Float64} AS ageMs, end, code FROM legs ${OF_SESSION}`,
      params,
    ),
  ]);

  const legs = groupBy(rows, ({ leg }) => leg).map((served): TimelineLeg => {
    const { leg } = served[0];
    const own = (row: { leg: string }): boolean => row.leg === leg;
    const output = steps.filter((step) => own(step) && step.direction === "out");
    const yields = turns.flatMap((it) => (own(it) && it.yieldMs !== null ? it.ageMs - it.speechMs + it.yieldMs : []));
    return {
      leg,
      engines: [...new Set(served.flatMap(({ engine }) => engine || []))],
      speech: speechOf(output, yields),
      frames: output.flatMap(({ ageMs, frameMs }) => (frameMs === null || ageMs < shown[0] ? [] : [[ageMs, frameMs]])),
      late: output.flatMap(({ ageMs, late }) => (late > 0 ? ageMs : [])),
      turns: turns.filter(own),
      events: events.filter(own),
      close: closes.find(own),
    };
  });
  const heard = steps.filter(({ leg, direction }) => leg === PRIMARY && direction === "in");
  legs.sort((a, b) => compareLegs(a.leg, b.leg));
  const recent = whole.at + whole.lengthMs > Date.now() - OPEN_FOR_MS;
  return { session, ...whole, recent, shown, stepMs, callerSpeech: speechOf(heard, []), legs };
}
