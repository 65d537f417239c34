// The store's tables, as a list of migrations in plain ClickHouse SQL, and how a record becomes a row.
import { RECORD_TABLES } from "./batch.ts";

/** Those whose rows are of a session. */
export const SESSION_TABLES = ["frame_runs", "frame_sums", ...RECORD_TABLES] as const;
export const TABLES = [...SESSION_TABLES, "drops", "forgotten"] as const;
export type Table = (typeof TABLES)[number];

/** All that differs between the embedded store, a server and a cluster. */
export interface Layout {
  replicated: boolean;
  /** How many inserts a table remembers, so that one can be repeated without repeating its rows. */
  remembered: number;
}

const text = (...names: string[]): string => names.map((name) => `${name} LowCardinality(String)`).join(", ");
const SESSION = "session String CODEC(ZSTD(1))";
const SESSION_LABELS = text("route", "site", "region", "source", "transport", "config_hash");
const LEG_LABELS = text("route", "leg", "site", "region", "source", "engine", "transport", "step", "config_hash");
const AT = "at DateTime64(3, 'UTC') CODEC(Delta, ZSTD(1))";
const FRAME_METRICS_V1 = [
  "uplink",
  "router",
  "frame",
  "late",
  "network",
  "queue",
  "inference",
  "encode",
  "unattributed",
];
const HOP_MEASURES_V1 = [
  ..."signallingMs iceMs dtlsMs sctpMs firstAudioMs packetsSent packetsReceived packetsLost jitterMs".split(" "),
  ..."remotePacketsLost remoteJitterMs roundTripMs".split(" "),
];

/** Jitter shrinks best with its unused bits cut away. `network` repeats from one ping to the next. */
const codecOf = (metric: string): string => (metric === "network" ? "ZSTD(1)" : "T64, ZSTD(1)");

const REMEMBERED_SECONDS = 30 * 86_400;

/**
 * Merges are few and wide, so that a busy router's frames are rewritten about once. A part that has been replaced is
 * not kept for safety, since it may hold an erased call; its replacement is synced to disk instead.
 */
const tableIn =
  ({ replicated, remembered }: Layout) =>
  (name: Table, columns: string, order: string, partition = "toYYYYMMDD(at)", granule = 8192): string => {
    const engine = `${replicated ? "Replicated" : ""}${name === "frame_sums" ? "Summing" : ""}MergeTree`;
    return `CREATE TABLE IF NOT EXISTS ${name} (${columns}) ENGINE = ${engine}
    PARTITION BY ${partition} ORDER BY (${order})
    SETTINGS non_replicated_deduplication_window = ${remembered}, replicated_deduplication_window = ${remembered},
      replicated_deduplication_window_seconds = ${REMEMBERED_SECONDS}, index_granularity = ${granule},
      old_parts_lifetime = 0, min_rows_to_fsync_after_merge = 1, merge_tree_clear_old_parts_interval_seconds = 30,
      min_parts_to_merge_at_once = 16, max_bytes_to_merge_at_max_space_in_pool = 268435456`;
  };

/** The length of time that one row of `frame_sums` covers. */
export const SUM_WINDOW_MS = 5000;
const SUM_KEY = "session, leg, at, engine, route, site, region, source, transport, step, config_hash";
const SUMMED_V1 = ["frame", "late", "network", "queue", "inference", "encode", "unattributed"];

/** Sums over the frames that were not spoiled. That of `late` counts the frames that were late. */
function sumsOf(metric: string): string {
  const values = metric === "late" ? "arrayMap(ms -> ms > 0, late_ms)" : `${metric}_ms`;
  const kept = `if(has_spoiled, arrayFilter((ms, flag) -> NOT bitTest(flag, 1), ${values},
    arrayResize(flags, length(${metric}_ms))), ${values})`;
  return `countArray(${kept}) AS ${metric}_count, toFloat64(ifNull(sumArray(${kept}), 0)) AS ${metric}_sum`;
}

/**
 * Version n is the first n entries. A released entry is never edited, and each statement is safe to repeat, since a
 * crash may come between two of them, and several routers may run them at once.
 */
export function migrationsFor(layout: Layout): string[][] {
  return [firstVersion(tableIn(layout))];
}

function firstVersion(table: ReturnType<typeof tableIn>): string[] {
  return [
    // Session ids are random, so a range of them is a fair sample that the index can find.
    table(
      "frame_runs",
      `${SESSION}, ${LEG_LABELS}, direction Enum8('in' = 1, 'out' = 2), ${AT}, age_ms UInt32 CODEC(Delta, ZSTD(1)),
      offset_ms Array(Int32) CODEC(Delta, ZSTD(1)), flags Array(UInt8) CODEC(ZSTD(1)),
      ${FRAME_METRICS_V1.map((metric) => `${metric}_ms Array(Nullable(Decimal(9, 2))) CODEC(${codecOf(metric)})`).join(", ")}`,
      "session, leg, direction, at",
      "toStartOfHour(at)",
      1024,
    ),
    `CREATE VIEW IF NOT EXISTS frames AS SELECT
      session, route, leg, site, region, source, engine, transport, step, config_hash, direction,
      addMilliseconds(run.at, frame_offset) AS at, run.age_ms + frame_offset AS age_ms,
      bitTest(run.flags[position], 0)::Bool AS speech, bitTest(run.flags[position], 1)::Bool AS spoiled,
      ${FRAME_METRICS_V1.map((metric) => `toFloat64(run.${metric}_ms[position]) AS ${metric}_ms`).join(", ")}
    FROM frame_runs AS run ARRAY JOIN run.offset_ms AS frame_offset, arrayEnumerate(run.offset_ms) AS position`,
    table(
      "frame_sums",
      `${SESSION}, ${LEG_LABELS}, ${AT}, age_ms SimpleAggregateFunction(min, UInt32),
      ${SUMMED_V1.map((metric) => `${metric}_count UInt32 CODEC(ZSTD(1)), ${metric}_sum Float32`).join(", ")},
      runs UInt32 CODEC(ZSTD(1))`,
      SUM_KEY,
    ),
    `CREATE MATERIALIZED VIEW IF NOT EXISTS sum_frames TO frame_sums AS
    SELECT ${SUM_KEY}, min(age) AS age_ms, ${SUMMED_V1.map(sumsOf).join(", ")}, count() AS runs
    FROM (
      SELECT * EXCEPT (at, age_ms), age_ms AS age, arrayMax(flags) >= 2 AS has_spoiled,
        toStartOfInterval(run.at, INTERVAL ${SUM_WINDOW_MS} MILLISECOND) AS at
      FROM frame_runs AS run
    ) GROUP BY ${SUM_KEY}`,
    table(
      "turns",
      `${SESSION}, ${LEG_LABELS}, ${AT}, age_ms Float64, turn UInt32, ${text("outcome")}, speech_ms Float64,
      response_ms Nullable(Float64), yield_ms Nullable(Float64)`,
      "session, leg, turn",
    ),
    table(
      "legs",
      `${SESSION}, ${LEG_LABELS}, ${AT}, ${text("protocol", "end")}, code Nullable(UInt16), duration_ms Float64,
      setup_ms Nullable(Float64), setup_parts Map(LowCardinality(String), Float64), teardown_ms Nullable(Float64),
      frames_in UInt64, frames_out UInt64,
      hops Array(Tuple(peer String, codec String, shortcuts Array(String),
        ${HOP_MEASURES_V1.map((name) => `${name} Nullable(Float64)`).join(", ")}))`,
      "session, leg",
    ),
    `CREATE OR REPLACE VIEW hops AS SELECT
      session, route, leg, site, region, source, engine, transport, step, config_hash, at,
      ${["peer", "codec", "shortcuts", ...HOP_MEASURES_V1].map((name) => `hop.${name} AS ${columnOf(name)}`).join(", ")}
    FROM legs ARRAY JOIN legs.hops AS hop`,
    table(
      "sessions",
      `${SESSION}, ${SESSION_LABELS}, ${AT}, call_hash String, duration_ms Float64,
      shadows Array(LowCardinality(String))`,
      "session",
    ),
    table(
      "events",
      `${SESSION}, ${LEG_LABELS}, ${AT}, age_ms Float64, ${text("kind", "name")}, count UInt32,
      duration_ms Nullable(Float64), call_hash String`,
      "kind, session, at",
    ),
    table(
      "evidence",
      `${SESSION}, ${LEG_LABELS}, ${AT}, band UInt32, duration_ms Float64, shadows Array(LowCardinality(String)),
      primary String CODEC(ZSTD(1)), shadow Nullable(String) CODEC(ZSTD(1))`,
      "leg, step, at",
    ),
    table("drops", `${AT}, ${text("reason")}, count UInt64`, "at"),
    table("forgotten", `${AT}, digest String`, "digest"),
  ];
}

export function columnOf(field: string): string {
  return field.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
}

/** One line of JSONEachRow. Labels become columns of their own; an object meant for a String column stays JSON. */
export function rowOf({ labels, at, ...rest }: { at: number; labels?: object }): string {
  const fields = Object.entries({ ...labels, ...rest, at: new Date(Math.round(at)) });
  return JSON.stringify(Object.fromEntries(fields.map(([field, value]) => [columnOf(field), value])));
}
