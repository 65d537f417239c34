// How each engine's symptoms went over the period.
import { SUM_WINDOW_MS } from "../../telemetry/store/schema.ts";
import type { Scope } from "../report/scope.ts";
import { SYMPTOMS, TREND_POINTS, type Symptom } from "./measures.ts";
import { sums, UNIT_MEANS } from "./sums.ts";

/** Each symptom has a mean for each of `places`, which count from 0 to under `TREND_POINTS` on one axis of time. */
export type Trend = { route: string; leg: string; engine: string; places: number[] } & Record<
  Symptom,
  (number | null)[]
>;

export function trends(scope: Scope): Promise<Trend[]> {
  const times = `toUnixTimestamp64Milli(at)) FROM ${scope.where("frame_sums")}`;
  const symptoms = SYMPTOMS.map((symptom, index) => `arrayMap(it -> it.${index + 2}, points) AS ${symptom}`);
  return scope.ask<Trend>(`
    WITH (SELECT min(${times}) AS first, (SELECT max(${times}) + ${SUM_WINDOW_MS} AS last
    SELECT route, leg, engine, arrayMap(it -> it.1, points) AS places, ${symptoms.join(", ")} FROM (
      SELECT route, leg, engine, arraySort(groupArray((place, ${SYMPTOMS.map((it) => `round(${it}, 4)`).join(", ")}))) AS points FROM (
        SELECT route, leg, engine, intDiv((window - first) * ${TREND_POINTS}, last - first) AS place, ${UNIT_MEANS}
        FROM ${sums(scope)} WHERE window >= first AND window < last GROUP BY route, leg, engine, place
      ) GROUP BY route, leg, engine
    )`);
}
