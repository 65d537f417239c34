// The figures of a report that come from turns, legs and events.
import { LEG_ENDS } from "../../telemetry/records.ts";
import type { Row } from "./report.ts";
import type { Group, Scope } from "./scope.ts";
import { survivalQuantiles, type Waits } from "./survival.ts";

export type Measured = Group & Omit<Row, "leg">;

export interface Tally extends Omit<Group, "slice"> {
  /** `turn`, `end`, or the kind of an event. */
  kind: string;
  name: string;
  count: number;
}

const ROUTER_ENDS = Object.entries(LEG_ENDS).flatMap(([end, against]) => (against === "router" ? `'${end}'` : []));
/** Tool names and error codes come from backends, which may invent them without end. */
const MAX_NAMES = 50;
/** A backend's first four are parts of its leg's `setup` already. */
const HOP_FIGURES = ["signalling", "ice", "dtls", "sctp", "first_audio", "jitter", "round_trip"]
  .map((name) => `('${name}', ${name}_ms)`)
  .join(", ");

/** How a leg met a turn. A pause that several legs heard and none answered was probably no turn at all. */
export function outcomeMet(scope: Scope): string {
  return `if(outcome = 'censored' AND (session, turn) IN (
    SELECT session, turn FROM ${scope.where("turns")}
      AND (session, turn) IN (SELECT session, turn FROM ${scope.where("turns")} AND outcome = 'censored')
    GROUP BY session, turn HAVING count() > 1 AND min(outcome = 'censored')
  ), 'unanswered_by_all', toString(outcome))`;
}

function turns(scope: Scope): string {
  return `SELECT session, leg, ${scope.slice()} AS slice, response_ms, ${outcomeMet(scope)} AS met
    FROM ${scope.where("turns")}`;
}

export async function recordRows(scope: Scope): Promise<Measured[]> {
  const samples = [
    `SELECT session, leg, slice, 'response' AS metric, response_ms AS ms, met = 'censored' AS cut
      FROM (${turns(scope)}) WHERE met IN ('answered', 'censored')`,
    `SELECT session, leg, ${scope.slice()}, 'yield', yield_ms, 0
      FROM ${scope.where("turns")} AND outcome NOT IN ('spoiled', 'starting')`,
    `SELECT session, leg, ${scope.slice("0")}, 'setup', setup_ms, 0 FROM ${scope.where("legs")}`,
    `SELECT session, leg, ${scope.slice("0")}, concat('setup.', arrayJoin(mapKeys(setup_parts)) AS part), setup_parts[part], 0
      FROM ${scope.where("legs")}`,
    `SELECT session, leg, ${scope.slice("0")}, concat(peer, '_', (arrayJoin([${HOP_FIGURES}]) AS figure).1), figure.2, 0
      FROM ${scope.where("hops")} AND (peer = 'caller' OR figure.1 IN ('first_audio', 'jitter', 'round_trip'))`,
    `SELECT session, leg, ${scope.slice("duration_ms")}, 'teardown', teardown_ms, 0
      FROM ${scope.where("legs")} AND end NOT IN (${ROUTER_ENDS.join(", ")})`,
    `SELECT session, leg, ${scope.slice()}, if(name = '', toString(kind), concat(kind, '.', name)), duration_ms, 0
      FROM ${scope.where("events")} AND kind IN ('distance', 'delegation', 'handoff', 'compaction')`,
  ];
  const groups = await scope.ask<Measured & { censored: number; waits: Waits[] }>(`
    SELECT cohort, leg, slice, metric, sum(answered + cuts) AS count, sum(cuts) AS censored,
      arraySort(groupArray([length, toFloat64(answered), toFloat64(cuts)])) AS waits
    FROM (
      SELECT cohort, leg, slice, metric, round(assumeNotNull(ms), 1) AS length, countIf(NOT cut) AS answered, countIf(cut) AS cuts
      FROM ${scope.cohorts(samples.join(" UNION ALL "))} WHERE ms IS NOT NULL GROUP BY ALL
    ) GROUP BY ALL`);
  return groups.map(({ waits, censored, ...group }) => ({
    ...group,
    ...survivalQuantiles(waits),
    ...(group.metric === "response" && { censored }),
  }));
}

export function tallies(scope: Scope): Promise<Tally[]> {
  const things = [
    `SELECT session, leg, 'turn' AS kind, met AS name, 1 AS times FROM (${turns(scope)})`,
    `SELECT session, leg, 'end', toString(end), 1 FROM ${scope.where("legs")}`,
    `SELECT session, leg, toString(kind), toString(name), count FROM ${scope.where("events")} AND kind != 'open'`,
    `SELECT session, leg, 'shortcut', arrayJoin(shortcuts), 1 FROM ${scope.where("hops")} AND (peer = 'caller' OR leg != 'primary')`,
    `SELECT session, leg, 'packets', concat(peer, '.', (arrayJoin([('received', packets_received), ('lost', packets_lost)]) AS fate).1),
      toUInt32(greatest(0, ifNull(fate.2, 0))) FROM ${scope.where("hops")}`,
  ];
  return scope.ask<Tally>(`
    SELECT cohort, leg, kind, if(place <= ${MAX_NAMES}, given, 'other') AS name, sum(total) AS count FROM (
      SELECT cohort, leg, kind, name AS given, sum(times) AS total,
        row_number() OVER (PARTITION BY cohort, leg, kind ORDER BY sum(times) DESC, name) AS place
      FROM ${scope.cohorts(things.join(" UNION ALL "))} GROUP BY cohort, leg, kind, name
    ) GROUP BY ALL ORDER BY count DESC, name`);
}

export interface SessionCount extends Omit<Group, "slice"> {
  sessions: number;
}

/** The sessions that left any record in the period. A session always has a primary, even one that never opened. */
export function sessionCounts(scope: Scope): Promise<SessionCount[]> {
  const seen = ["frame_runs", "turns", "legs", "events"].map(
    (table) => `SELECT session, arrayJoin([toString(leg), 'primary']) AS name
      FROM (SELECT DISTINCT session, leg FROM ${scope.where(table)})`,
  );
  seen.push(`SELECT session, 'primary' FROM ${scope.where("sessions")}`);
  const legs = `SELECT DISTINCT session, name AS leg FROM (${seen.join(" UNION ALL ")})`;
  return scope.ask<SessionCount>(`SELECT cohort, leg, count() AS sessions FROM ${scope.cohorts(legs)} GROUP BY ALL`);
}
