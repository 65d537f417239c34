// `report` and `sql` as questions to a store, whether `serve` answers them or a command opens the store itself.
import { z } from "zod";
import { buildReport, type ReportOptions } from "../../analyzers/report/build.ts";
import { compareRuns } from "../../analyzers/report/compare.ts";
import { reportRequest, type ReportRequest } from "../../analyzers/report/request.ts";
import type { Report } from "../../analyzers/report/report.ts";
import { findRun, listRuns } from "../../analyzers/runs.ts";
import { InputError } from "../../media/errors.ts";
import { savedIsolations } from "../../shadow/launch/saved.ts";
import { hashCallId } from "../../telemetry/call-hash.ts";
import { SQL_FORMATS, type Query, type SqlFormat } from "../../telemetry/store/query.ts";
import type { Store } from "../../telemetry/store/store.ts";
import type { Config } from "../config/load.ts";
import { DataFolder } from "../data-folder.ts";
import { gatesOf, keptGates } from "../kept-gates.ts";
import type { AdminRoute } from "./server.ts";

/** A call that reconnected has several sessions. */
async function findSessions(query: Query, id: string, callKey: string | undefined): Promise<string[]> {
  const rows = await query<{ session: string }>(
    `SELECT session FROM sessions WHERE session = {id:String} OR (call_hash = {hash:String} AND call_hash != '')
    UNION DISTINCT SELECT session FROM events WHERE kind = 'open'
      AND (session = {id:String} OR (call_hash = {hash:String} AND call_hash != ''))
    UNION DISTINCT SELECT session FROM legs WHERE session = {id:String}`,
    { id, hash: callKey === undefined ? "" : hashCallId(callKey, id) },
  );
  if (rows.length > 0) return rows.map(({ session }) => session);
  throw new InputError(
    "no_such_session",
    "no stored session has that session id or call id. A call id is found if the route " +
      'reads one. To list sessions: understudy sql "SELECT session, at FROM sessions ORDER BY at DESC LIMIT 10"',
  );
}

/**
 * `running` says that a router still writes to the store, so sessions without evidence may yet give some. On a server,
 * another router always may.
 */
export async function reportOn(
  store: Store,
  config: Config,
  request: ReportRequest,
  running: boolean,
): Promise<Report> {
  const { sinceMs, session, compare, ...asked } = request;
  const now = Date.now();
  const callKey = new DataFolder(config.data).callKey();
  if (asked.run !== undefined) await findRun(store.query, asked.run);
  const options: ReportOptions = {
    ...asked,
    since: sinceMs === undefined ? undefined : Math.max(0, now - sinceMs),
    sessions: session === undefined ? undefined : await findSessions(store.query, session, callKey),
    runningAt: running || store.server ? now : undefined,
    shadows: gatesOf(config),
    formerShadows: keptGates(config.data),
  };
  const report = await (compare ? compareRuns(store.query, compare, options) : buildReport(store.query, options));
  for (const { shadow, step, reasons } of report.verdicts) {
    // Second, so that it is among the few reasons that are printed.
    reasons.splice(1, 0, ...(await savedIsolations(config.data, shadow, step)));
  }
  const { problem } = store.health();
  if (problem !== undefined) report.notes.push(`The latest records may be missing, since the store failed: ${problem}`);
  return report;
}

const sqlRequest = z.strictObject({
  sql: z.string(),
  format: z.enum(Object.keys(SQL_FORMATS) as SqlFormat[]).default("json"),
});

export function reportRoutes({ store, config }: { store: Store; config: () => Config }): AdminRoute[] {
  return [
    {
      method: "POST",
      path: "/api/report",
      readOnly: true,
      handle: ({ body }) => reportOn(store, config(), body(reportRequest), true),
    },
    { method: "POST", path: "/api/runs", readOnly: true, handle: async () => ({ runs: await listRuns(store.query) }) },
    {
      method: "POST",
      path: "/api/sql",
      readOnly: true,
      async handle({ body }) {
        const { sql, format } = body(sqlRequest);
        return { text: await store.userQuery(sql, format) };
      },
    },
  ];
}
