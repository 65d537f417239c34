// The percentiles of each leg's replies and frames, for plotting primary beside shadow.
import { FRAME_FLAGS } from "../../telemetry/records.ts";
import { sampleCondition } from "../report/frame-groups.ts";
import { outcomeMet } from "../report/record-rows.ts";
import type { Scope } from "../report/scope.ts";
import { survivalLevels, type Waits } from "../report/survival.ts";
import { PERCENTILES } from "./measures.ts";

/** About half a million frames. */
const MOST_RUNS = 10_000;
const LEAST_SESSIONS = 50;

export interface Distribution {
  route: string;
  leg: string;
  metric: "response" | "frame";
  /** One for each of `PERCENTILES`. It stops short where turns that were cut short hide the rest. */
  valuesMs: number[];
}

type Group = Omit<Distribution, "valuesMs"> & { waits: Waits[] };

function waitsOf(metric: string, samples: string): string {
  return `SELECT route, leg, '${metric}' AS metric, arraySort(groupArray([ms, toFloat64(answered), toFloat64(cuts)])) AS waits
    FROM (
      SELECT route, leg, round(toFloat64(assumeNotNull(value)), 2 - toInt8(log10(greatest(1, toFloat64(assumeNotNull(value)))))) AS ms,
        countIf(NOT cut) AS answered, countIf(cut) AS cuts
      FROM (${samples}) WHERE value IS NOT NULL GROUP BY ALL
    ) GROUP BY ALL`;
}

/** Frames come from a random share of each leg's sessions when there are many. */
async function frameWaits(scope: Scope): Promise<Group[]> {
  const legs = await scope.ask<{ share: number }>(`
    SELECT greatest(${MOST_RUNS} / sum(runs), ${LEAST_SESSIONS} / uniq(session)) AS share
    FROM ${scope.where("frame_sums")} AND frame_count > 0 GROUP BY route, leg`);
  const share = Math.max(0, ...legs.map((leg) => leg.share));
  const frames = `SELECT route, leg, value, false AS cut
    FROM (SELECT route, leg, frame_ms, flags FROM ${scope.where("frame_runs")} AND direction = 'out' ${sampleCondition(share)})
    ARRAY JOIN frame_ms AS value, arrayResize(flags, length(frame_ms)) AS flag WHERE bitAnd(flag, ${FRAME_FLAGS.spoiled}) = 0`;
  return scope.ask<Group>(waitsOf("frame", frames));
}

export async function distributions(scope: Scope): Promise<Distribution[]> {
  const turns = `SELECT route, leg, response_ms AS value, outcome = 'censored' AS cut
    FROM ${scope.where("turns")} AND ${outcomeMet(scope)} IN ('answered', 'censored')`;
  const groups = await Promise.all([scope.ask<Group>(waitsOf("response", turns)), frameWaits(scope)]);
  const levels = PERCENTILES.map((percentile) => percentile / 100);
  return groups.flat().map(({ waits, ...group }) => ({ ...group, valuesMs: survivalLevels(waits, levels) }));
}
