// Reads evidence and the starts of legs back from the store, as the records that the meters wrote.
import type { EventRecord, EvidenceRecord, LegLabels } from "../telemetry/records.ts";
import { LABELS } from "../telemetry/store/frame-rows.ts";
import type { Query, QueryParams } from "../telemetry/store/query.ts";
import { columnOf } from "../telemetry/store/schema.ts";

export interface Selection {
  /** A shadow's name, or `primary` for the records of the primary alone. */
  shadow: string;
  step?: string;
  /** Wall-clock milliseconds. Evidence is dated by the start of its session. */
  since?: number;
  sessions?: string[];
}

/** Small enough that parsing one does not hold up a kill, which the same loop serves. */
const PAGE_ROWS = 2000;

const SCOPED = `session, toUnixTimestamp64Milli(at) AS atMs,
  map(${LABELS.map((label) => `'${label}', toString(${columnOf(label)})`).join(", ")}) AS labels`;

interface Scoped {
  session: string;
  atMs: number;
  labels: LegLabels;
}

async function readPages<Row>(query: Query, select: string, order: string, selection: Selection): Promise<Row[]> {
  const { shadow, step, since, sessions } = selection;
  const params: QueryParams = { shadow, step: step ?? "", sessions: sessions ?? [] };
  const conditions = ["leg = {shadow:String}", "at >= fromUnixTimestamp64Milli({afterAt:Int64})"];
  if (step !== undefined) conditions.push("step = {step:String}");
  if (sessions) conditions.push("session IN {sessions:Array(String)}");
  // Paging by key, since rows that arrive meanwhile would shift an offset.
  conditions.push(`(atMs, session, ${order}) > ({afterAt:Int64}, {afterSession:String}, {after:Int64})`);
  const sql = `${select} ${conditions.join(" AND ")} ORDER BY atMs, session, ${order} LIMIT ${PAGE_ROWS}`;

  const rows: (Row & Scoped & Record<string, number>)[] = [];
  for (let full = true; full;) {
    const last = rows.at(-1);
    const cursor = {
      afterAt: last?.atMs ?? Math.round(since ?? 0),
      afterSession: last?.session ?? "",
      after: last?.[order] ?? 0,
    };
    const page = await query<(typeof rows)[number]>(sql, { ...params, ...cursor });
    rows.push(...page);
    full = page.length === PAGE_ROWS;
  }
  return rows;
}

type EvidenceRow = Scoped &
  Pick<EvidenceRecord, "band" | "durationMs" | "shadows"> & { primary: string; shadow: string | null };

/** In the order that the sessions began, then by band. */
export async function readEvidence(query: Query, selection: Selection): Promise<EvidenceRecord[]> {
  const select = `SELECT ${SCOPED}, band, duration_ms AS durationMs, shadows, primary, shadow FROM evidence WHERE`;
  const rows = await readPages<EvidenceRow>(query, select, "band", selection);
  return rows.map(({ atMs, primary, shadow, ...rest }) => ({
    ...rest,
    at: atMs,
    primary: JSON.parse(primary),
    ...(shadow !== null && { shadow: JSON.parse(shadow) }),
  }));
}

/** The `open` events, oldest first. */
export async function readOpens(query: Query, selection: Selection): Promise<EventRecord[]> {
  const select = `SELECT ${SCOPED}, age_ms AS ageMs, kind, name, count FROM events WHERE kind = 'open' AND`;
  const rows = await readPages<Scoped & Omit<EventRecord, "at">>(query, select, "count", selection);
  return rows.map(({ atMs, ...rest }) => ({ ...rest, at: atMs }));
}
