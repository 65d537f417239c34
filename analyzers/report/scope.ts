// The part of the store that a report covers, as SQL that every question shares.
import { LOAD_ROUTE } from "../../telemetry/records.ts";
import type { Query, QueryParams } from "../../telemetry/store/query.ts";
import { columnOf } from "../../telemetry/store/schema.ts";
import type { ByKey } from "./report.ts";

export interface Filter {
  by: ByKey[];
  /** Wall-clock milliseconds. */
  since?: number;
  sessions?: string[];
  /** The id of a launch or of a load run. */
  run?: string;
}

/** A row of the primary counts in several cohorts: all sessions, and either each shadow's or the unsampled. */
export const COHORTS = { all: "all", unsampled: "unsampled", withShadow: "with " } as const;

/** What each answer is grouped by. `slice` holds the value of each `by` key. */
export interface Group {
  cohort: string;
  leg: string;
  slice: string[];
}

/** Each with the age in minutes at which it ends. */
const AGE_BANDS = { "0-1m": 1, "1-5m": 5, "5-15m": 15, "15-30m": 30, "30-60m": 60, "60m+": Infinity };

/** A leg that is still running is known by its `open` event. */
const LEGS = `SELECT session, leg FROM events WHERE kind = 'open'
  UNION ALL SELECT session, leg FROM legs
  UNION ALL SELECT session, arrayJoin(shadows) FROM sessions`;

/** A launch labels its steps `ID.STEP.ROUND`, and a load run's one step is its id. */
export const RUN_ID = "splitByChar('.', step)[1]";
export const STEPS = `(SELECT session, route, leg, step, at FROM events WHERE kind = 'open'
  UNION ALL SELECT session, route, leg, step, at FROM legs)`;

export class Scope {
  readonly filter: Filter;
  readonly #query: Query;
  readonly #params: QueryParams;

  /** Turns a column `shadows` into one row for each cohort, named `cohort`. */
  readonly perCohort: string = `ARRAY JOIN arrayConcat(['${COHORTS.all}'], multiIf(leg != 'primary', [],
    empty(shadows), ['${COHORTS.unsampled}'], arrayMap(name -> concat('${COHORTS.withShadow}', name), shadows))) AS cohort`;

  /** Adds the column `shadows` to rows that have a `session`. */
  readonly withShadows: string = `LEFT JOIN (
    SELECT session, arraySort(groupUniqArray(toString(leg))) AS shadows FROM (${LEGS}) WHERE leg != 'primary' GROUP BY session
  ) AS copied USING session`;

  constructor(query: Query, filter: Filter) {
    this.filter = filter;
    this.#query = query;
    this.#params = { since: Math.round(filter.since ?? 0), sessions: filter.sessions ?? [], run: filter.run ?? "" };
  }

  ask<Row>(sql: string, params?: QueryParams): Promise<Row[]> {
    return this.#query<Row>(sql, { ...this.#params, ...params });
  }

  /** Legs and sessions are written when they end, and count if that is within the period. */
  where(table: string): string {
    const time = table === "legs" || table === "sessions" ? "addMilliseconds(at, toInt64(duration_ms))" : "at";
    const conditions = [`${time} >= fromUnixTimestamp64Milli({since:Int64})`];
    if (table !== "drops") conditions.push(...this.#selection());
    return `${table} WHERE ${conditions.join(" AND ")}`;
  }

  /** Load runs have their own callers, so they count only when asked for. */
  #selection(): string[] {
    const { sessions, run } = this.filter;
    const chosen = [
      ...(sessions ? ["session IN {sessions:Array(String)}"] : []),
      ...(run === undefined ? [] : [`session IN (SELECT session FROM ${STEPS} WHERE ${RUN_ID} = {run:String})`]),
    ];
    return chosen.length > 0 ? chosen : [`route != '${LOAD_ROUTE}'`];
  }

  slice(ageMs = "age_ms"): string {
    const bands = Object.entries(AGE_BANDS).map(([name, minutes]) =>
      minutes === Infinity ? `'${name}'` : `${ageMs} < ${minutes * 60_000}, '${name}'`,
    );
    const values = this.filter.by.map((key) => (key === "age" ? `multiIf(${bands.join(", ")})` : columnOf(key)));
    return `CAST([${values.join(", ")}], 'Array(String)')`;
  }

  /** A FROM clause over rows that have a `session` and a `leg`, once for each `cohort` that they count in. */
  cohorts(rows: string): string {
    return `(SELECT * FROM (${rows}) AS records ${this.withShadows}) ${this.perCohort}`;
  }
}
