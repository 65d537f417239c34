// A soak's gauges and latency against time and session age, as tables.
import type { Medians } from "../../analyzers/growth/latency.ts";
import type { LoadSummary } from "../totals.ts";
import { amountOf } from "./findings.ts";
import type { Soak } from "./soak.ts";

const METRICS = ["frame", "queue", "inference", "response", "delegation", "setup"];

function formatTable(rows: string[][]): string {
  const widths = rows[0]!.map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  const pad = (cell: string, column: number): string => cell[column === 0 ? "padEnd" : "padStart"](widths[column]!);
  return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}

function gaugeTable({ gauges, rounds }: Soak): string[][] {
  const later = Array.from({ length: Math.max(0, rounds - 1) }, (_, index) => `round ${index + 2}`);
  const rows = gauges.map(({ name, before, floors, peak, drained, trend = "" }) => {
    const values = [
      before,
      ...later.map((_, index) => (floors.length === later.length ? floors[index] : undefined)),
      peak,
      drained,
    ];
    return [name, ...values.map((value) => (value === undefined ? "" : amountOf(name, value))), trend];
  });
  return [["lowest reading", "before", ...later, "peak", "drained", ""], ...rows];
}

function latencyTable({ latency: { old, young } }: Soak): string[][] {
  const rowsOf = (calls: string, series: Medians[]): string[][] =>
    METRICS.filter((metric) => series.filter((medians) => medians[metric] !== undefined).length > 1).map((metric) => [
      `${metric}, ${calls}`,
      ...series.map((medians) => medians[metric]?.toFixed(1) ?? ""),
    ]);
  const head = ["median ms", ...old.map((_, index) => `round ${index + 1}`)];
  return [head, ...rowsOf("long calls", old), ...rowsOf("new calls", young)];
}

/** One row for each doubling of age. */
function ageTable({ totals }: LoadSummary): string[][] {
  const bands: { frames: number; frameMs: number; turns: number; responseMs: number }[] = [];
  for (const [fromMs, sums] of Object.entries(totals.ages)) {
    const band = (bands[Math.max(0, Math.floor(Math.log2(Number(fromMs) / 8000)))] ??= {
      frames: 0,
      frameMs: 0,
      turns: 0,
      responseMs: 0,
    });
    for (const key of ["frames", "frameMs", "turns", "responseMs"] as const) band[key] += sums[key];
  }
  const mean = (sum: number, count: number): string => (count > 0 ? (sum / count).toFixed(1) : "");
  const rows = bands.flatMap(({ frames, frameMs, turns, responseMs }, index) => [
    [`under ${16 * 2 ** index} s`, mean(frameMs, frames), mean(responseMs, turns)],
  ]);
  return [["mean ms by session age", "frame", "response"], ...rows];
}

export function formatSoak(summary: LoadSummary, soak: Soak): string {
  const tables = [gaugeTable(soak), latencyTable(soak), ageTable(summary)].filter((rows) => rows.length > 1);
  const { state_kept: kept, state_lost: lost, restarted } = summary.acts;
  const why = restarted
    ? "the target starts a new session on each reconnect"
    : "no resumed session showed its timeline";
  const notes = [
    ...(soak.gauges.length === 0 ? ["Memory and handles were not watched. Add --pid or --metrics."] : []),
    ...(kept || lost ? [] : [`Restored state was not checked: ${why}.`]),
  ];
  return [...tables.map((rows) => formatTable(rows)), ...notes].join("\n\n");
}
