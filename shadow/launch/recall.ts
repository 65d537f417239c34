// Reads back from the store what an earlier run of `serve` saw, in bounded amounts.
import { BASELINE_SESSIONS } from "../../analyzers/judge/harm.ts";
import { readEvidence } from "../../analyzers/stored-evidence.ts";
import { PRIMARY, type EvidenceRecord } from "../../telemetry/records.ts";
import { Lane } from "../../telemetry/store/lane.ts";
import type { Query } from "../../telemetry/store/query.ts";
import type { Candidate } from "./candidate.ts";
import { LOOK_BACK_MS, type History, type Traffic } from "./traffic.ts";

/** Far more than any gate needs. */
const MOST_RECORDS = 50_000;

/** The store refuses a long queue of queries, which a router with many routes would send at its start. */
export function oneAtATime(query: Query): Query {
  const lane = new Lane();
  return (sql, params) => lane.run(() => query(sql, params));
}

/** Gives `traffic`, and those of `candidates` that are on the route, what was stored before `until`. */
export async function recallRoute(
  query: Query,
  route: string,
  until: number,
  traffic: Traffic,
  candidates: Candidate[],
): Promise<void> {
  const primary = recallHistory(query, route, until).then((it) => (traffic.recall(route, it), it.evidence));
  const own = candidates.filter(({ config }) => config.route === route);
  await Promise.all([primary, ...own.map((it) => it.recall(query, until, primary))]);
}

/** The latest sessions of a route that began before `until`. */
export async function recallHistory(query: Query, route: string, until: number): Promise<History> {
  const since = Math.round(until - LOOK_BACK_MS);
  const rows = await query<{ session: string; atMs: number; durationMs: number; region: string; site: string }>(
    `SELECT session, toUnixTimestamp64Milli(at) AS atMs, duration_ms AS durationMs, region, site FROM sessions
     WHERE route = {route:String} AND atMs >= {since:Int64} AND atMs < {until:Int64}
     ORDER BY at DESC LIMIT ${BASELINE_SESSIONS}`,
    { route, since, until: Math.round(until) },
  );
  if (rows.length === 0) return { sessions: [], evidence: [] };
  const ids = rows.map(({ session }) => session);
  const evidence = await readEvidence(query, { shadow: PRIMARY, since, sessions: ids });
  return {
    sessions: rows.toReversed().map(({ session, atMs, durationMs, region, site }) => ({
      session,
      at: atMs,
      durationMs,
      labels: { region, site },
    })),
    evidence: evidence.filter(({ band }) => band === 0),
  };
}

/** A shadow's latest records under one step label, from sessions that began before `until`. */
export async function recallStep(query: Query, shadow: string, step: string, until: number): Promise<EvidenceRecord[]> {
  const [oldest] = await query<{ since: number }>(
    `SELECT toUnixTimestamp64Milli(at) AS since FROM evidence WHERE leg = {shadow:String} AND step = {step:String}
     ORDER BY at DESC LIMIT 1 OFFSET ${MOST_RECORDS}`,
    { shadow, step },
  );
  const records = await readEvidence(query, { shadow, step, since: oldest?.since });
  return records.filter(({ at }) => at < until);
}
