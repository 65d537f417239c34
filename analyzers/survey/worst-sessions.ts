// The sessions behind one cell of a survey, worst first.
import type { LegEnd } from "../../telemetry/records.ts";
import type { Scope } from "../report/scope.ts";
import { PLACE_KEYS, type Measure, type Place } from "./measures.ts";
import { sums, UNIT_MEANS } from "./sums.ts";
import { isOpen } from "./survey.ts";

const MOST_SESSIONS = 50;

export type ListedSession = Required<Place> &
  Record<Measure, number | null> & { session: string; at: number; open: boolean; end: LegEnd | "" };

export function worstSessions(scope: Scope, place: Place, measure: Measure): Promise<ListedSession[]> {
  const conditions = PLACE_KEYS.flatMap((key) => (place[key] === undefined ? [] : `${key} = {${key}:String}`));
  const sql = `
    SELECT * FROM (
      SELECT session, ${PLACE_KEYS.join(", ")}, min(window) AS at, (${isOpen(scope)})::Bool AS open, ${UNIT_MEANS}
      FROM ${sums(scope)} WHERE ${["true", ...conditions].join(" AND ")} GROUP BY session, ${PLACE_KEYS.join(", ")}
      ORDER BY ${measure} DESC NULLS LAST, at DESC LIMIT ${MOST_SESSIONS}
    ) AS worst LEFT ANY JOIN (SELECT session, leg, end FROM ${scope.where("legs")}) AS ended USING (session, leg)
    ORDER BY ${measure} DESC NULLS LAST, at DESC`;
  return scope.ask<ListedSession>(sql, place);
}
