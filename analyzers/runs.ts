// The launches and load runs that the store holds.
import { InputError } from "../media/errors.ts";
import type { Query } from "../telemetry/store/query.ts";
import { RUN_ID, STEPS } from "./report/scope.ts";

export interface Run {
  id: string;
  route: string;
  /** What was under test: a launch's shadow, or a load run's target. */
  leg: string;
  at: number;
  sessions: number;
}

/** Newest first. */
export function listRuns(query: Query): Promise<Run[]> {
  return query<Run>(`
    SELECT ${RUN_ID} AS id, any(route) AS route, argMax(leg, leg != 'primary') AS leg,
      toUnixTimestamp64Milli(min(at)) AS at, uniqExact(session) AS sessions
    FROM ${STEPS} WHERE step != '' GROUP BY id ORDER BY 4 DESC SETTINGS prefer_column_name_to_alias = 1`);
}

const MOST_NAMED = 5;

export async function findRun(query: Query, id: string): Promise<Run> {
  const runs = await listRuns(query);
  const run = runs.find((each) => each.id === id);
  if (run) return run;
  const latest = runs.slice(0, MOST_NAMED).map((each) => each.id);
  const known =
    latest.length > 0 ? `The latest are ${latest.join(", ")}; \`report --runs\` lists all.` : "It holds none yet.";
  throw new InputError("no_such_run", `the store has no launch or load run "${id}". ${known}`);
}
