// A load run's summary in words.
import type { Check } from "./thresholds.ts";
import type { LoadSummary } from "./totals.ts";

const TIME_NAMES = {
  setup: "setup",
  response: "response",
  yield: "yield",
  frame: "frame",
  network: "  network",
  queue: "  queue",
  inference: "  inference",
  encode: "  encode",
  delegation: "delegation",
  teardown: "teardown",
  lag: "own send lag",
};

function listed(counts: Record<string, number | undefined>): string {
  return Object.entries(counts)
    .flatMap(([name, count]) => (count ? `${count} ${name}` : []))
    .join(", ");
}

export function describeFrames({ frames }: LoadSummary): string {
  const lost = frames.lost === undefined ? "" : `, ${frames.lost} lost`;
  return `${frames.sent} sent, ${frames.received} received${lost}, ${frames.late} of ${frames.audible} audible ones late`;
}

export function formatSummary(summary: LoadSummary): string {
  const { sessions, failures, errors, turns, acts, frames, times } = summary;
  const facts = Object.entries({
    sessions: `${sessions.started} started, ${sessions.ready} established, ${sessions.failed} failed`,
    failures: listed(failures),
    errors: listed(errors),
    turns: listed(turns),
    callers: listed(acts).replaceAll("_", " "),
    frames: frames.sent > 0 ? describeFrames(summary) : "",
    spoiled: frames.spoiled > 0 ? `${frames.spoiled} frames came while the generator lagged, and are left out` : "",
  }).flatMap(([name, text]) => (text ? `${name.padEnd(14)}${text}` : []));

  const line = (name: string, cells: string[]): string =>
    name.padEnd(14) + cells.map((cell) => cell.padStart(9)).join("");
  const rows = Object.entries(TIME_NAMES).flatMap(([key, name]) => {
    const spread = times[key];
    if (!spread) return [];
    const { count, p50Ms, p95Ms, p99Ms, maxMs } = spread;
    return line(name, [String(count), ...[p50Ms, p95Ms, p99Ms, maxMs].map((ms) => ms.toFixed(1))]);
  });
  const table = rows.length > 0 ? ["", line("milliseconds", ["count", "p50", "p95", "p99", "max"]), ...rows] : [];
  return [...facts, ...table].join("\n");
}

export function formatChecks(checks: Check[]): string {
  return checks.map(({ name, state, text }) => `${state.padEnd(6)}${name.padEnd(15)}${text}`).join("\n");
}
