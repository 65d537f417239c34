// The SQL that every question of a survey starts from: turns, distances and summed frames as one list of counts and sums.
import { SUM_WINDOW_MS } from "../../telemetry/store/schema.ts";
import { outcomeMet } from "../report/record-rows.ts";
import type { Scope } from "../report/scope.ts";
import { MEASURES, type Measure, type Stat, type Stats } from "./measures.ts";

const each = (column: (measure: Measure) => string): string => MEASURES.map(column).join(", ");
const SHARED = "session, route, leg, site, region, engine, age_ms::UInt32 AS age";

/** The rows of a table in which each is one value of `measure`. */
function singles(measure: Measure, column: string, rows: string): string {
  const counted = each((it) => (it === measure ? `1, toFloat32(assumeNotNull(${column}))` : "0, toFloat32(0)"));
  return `SELECT ${SHARED}, intDiv(toUnixTimestamp64Milli(at), ${SUM_WINDOW_MS}) * ${SUM_WINDOW_MS}, ${counted}
    FROM ${rows} AND ${column} IS NOT NULL`;
}

/** A turn that was cut short counts at its lower bound. Leaving it out would make a slow leg look fast. */
export function sums(scope: Scope): string {
  const ofFrames = each((it) =>
    it === "response" || it === "distance" ? `0 AS ${it}_count, toFloat32(0) AS ${it}_sum` : `${it}_count, ${it}_sum`,
  );
  const turns = `${scope.where("turns")} AND ${outcomeMet(scope)} IN ('answered', 'censored')`;
  return `(
    SELECT ${SHARED}, toUnixTimestamp64Milli(at) AS window, ${ofFrames} FROM ${scope.where("frame_sums")}
    UNION ALL ${singles("response", "response_ms", turns)}
    UNION ALL ${singles("distance", "duration_ms", `${scope.where("events")} AND kind = 'distance'`)}
  )`;
}

/** Aggregates `sums` into a unit's mean of each measure, which is NULL if it has none. */
export const UNIT_MEANS = each((it) => `sum(${it}_sum) / nullIf(sum(${it}_count), 0) AS ${it}`);

/** Aggregates units into the column `stats`, for `readStats`. No more than `independent` of them are counted. */
export function statsOf(independent: string = "count()"): string {
  return `[${each((it) => `[toFloat64(least(count(${it}), ${independent})), avg(${it}), varPop(${it})]`)}] AS stats`;
}

export type WithRawStats<Row> = Omit<Row, "stats"> & { stats: Stat[] };

export function readStats<Row extends { stats: Stat[] }>(row: Row): Omit<Row, "stats"> & { stats: Stats } {
  const measured = MEASURES.flatMap((measure, index) =>
    row.stats[index]![0] > 0 ? [[measure, row.stats[index]]] : [],
  );
  return { ...row, stats: Object.fromEntries(measured) };
}
