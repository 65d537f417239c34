// Breaks a period down by leg, engine, region, load and age. It reads sums, never single frames.
import { PRIMARY } from "../../telemetry/records.ts";
import { compareLegs } from "../report/order.ts";
import { COHORTS, type Scope } from "../report/scope.ts";
import type { Cell, Point, Survey } from "./measures.ts";
import { readStats, statsOf, sums, UNIT_MEANS, type WithRawStats } from "./sums.ts";

/** The busiest are kept. It is over the number of engines that a router tells apart. */
const MOST_CELLS = 1200;
/** A leg that a crash left without an end stops counting as open after this much silence. */
export const OPEN_FOR_MS = 120_000;
/** Frames that are younger than this are the first of their session. */
const FIRST_RUN_MS = 1000;
const FIRST_AGE_BAND_S = 5;
/** Each band of load is about 19% wider than the last. */
const LOAD_BANDS_PER_DOUBLING = 4;

/** Aggregates a leg's `sums` into whether it is still running. */
export function isOpen(scope: Scope): string {
  return `max(window) > toUnixTimestamp64Milli(now64()) - ${OPEN_FOR_MS} AND (session, leg) NOT IN (
    SELECT session, leg FROM ${scope.where("legs")} AND at + toIntervalMillisecond(duration_ms) > now64() - toIntervalMillisecond(${2 * OPEN_FOR_MS}))`;
}

async function cells(scope: Scope): Promise<(Cell & { split: string })[]> {
  const rows = await scope.ask<WithRawStats<Cell & { split: string }>>(`
    SELECT route, leg, place.1 AS split, place.2 AS site, place.3 AS region, place.4 AS engine,
      uniqExact(id) AS sessions, uniqExactIf(id, running) AS open, ${statsOf()}
    FROM (
      SELECT session, cityHash64(session) AS id, route, leg, toString(any(site)) AS s, toString(any(region)) AS r,
        toString(engine) AS e, ${isOpen(scope)} AS running, ${UNIT_MEANS}
      FROM ${sums(scope)} GROUP BY session, route, leg, engine
    ) AS units ${scope.withShadows}
    ARRAY JOIN arrayConcat(
      [('leg', '', '', ''), ('engine', '', '', e), ('site', s, r, ''), ('cross', '', r, e)],
      if(leg = '${PRIMARY}', arrayMap(name -> (concat('${COHORTS.withShadow}', name), '', '', ''), shadows), [])
    ) AS place
    GROUP BY route, leg, place ORDER BY sessions DESC LIMIT ${MOST_CELLS} BY route, leg, split
    SETTINGS prefer_column_name_to_alias = 1`);
  return rows.map(readStats);
}

/**
 * The unit is one window of time, and its load is the number of sessions that were open as it began. One long session
 * fills many windows, so a band counts for no more of them than it has sessions.
 */
async function byLoad(scope: Scope): Promise<Point[]> {
  const rows = await scope.ask<WithRawStats<Point>>(`
    SELECT route, leg, round(avg(load)) AS x, ${statsOf("uniqMerge(heard)")}
    FROM (
      SELECT route, leg, uniqState(session) AS heard,
        greatest(1, finalizeAggregation(heard) - uniqIf(session, age < ${FIRST_RUN_MS})) AS load, ${UNIT_MEANS} FROM ${sums(scope)} GROUP BY route, leg, window
    ) GROUP BY route, leg, round(${LOAD_BANDS_PER_DOUBLING} * log2(load)) ORDER BY x`);
  return rows.map(readStats);
}

/** Each band of age is twice as long as the last. */
async function byAge(scope: Scope): Promise<Survey["byAge"]> {
  const rows = await scope.ask<WithRawStats<Survey["byAge"][number]>>(`
    SELECT route, leg, x, reach, ${statsOf()}
    FROM (
      SELECT route, leg, greatest(1, 2 * roundToExp2(intDiv(age, ${1000 * FIRST_AGE_BAND_S}))) * ${FIRST_AGE_BAND_S} AS x,
        max(x) OVER (PARTITION BY cityHash64(session, leg) AS id) AS reach, ${UNIT_MEANS}
      FROM ${sums(scope)} GROUP BY id, route, leg, x
    ) GROUP BY route, leg, x, reach ORDER BY x`);
  return rows.map(readStats);
}

export async function survey(scope: Scope): Promise<Survey> {
  const [all, load, age] = await Promise.all([cells(scope), byLoad(scope), byAge(scope)]);
  all.sort((a, b) => a.route.localeCompare(b.route) || compareLegs(a.leg, b.leg));
  const splitBy = (name: string): Cell[] => all.flatMap(({ split, ...cell }) => (split === name ? [cell] : []));
  const legs = splitBy("leg");
  return {
    legs,
    pairs: legs.flatMap((shadow) => splitBy(COHORTS.withShadow + shadow.leg).map((primary) => ({ shadow, primary }))),
    engines: splitBy("engine"),
    regionsBySite: splitBy("site"),
    regionsByEngine: splitBy("cross"),
    byLoad: load,
    byAge: age,
  };
}
