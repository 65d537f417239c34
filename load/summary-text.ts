// A load run's summary in words, and whether the run went well.
import type { LoadSummary } from "./tally.ts";

const TIME_NAMES = { setup: "setup", response: "response", frame: "frame", lag: "own send lag" } as const;

/** Why the run counts as failed, if it does. Slow answers and late frames are reported, not judged. */
export function faultOf({ sessions, turns }: LoadSummary): string | undefined {
  if (sessions.ready === 0) return "No session was established. Check the URL, the protocol and any credentials.";
  if (sessions.failed > 0) return `${sessions.failed} of ${sessions.started} sessions failed.`;
  const waitedInVain = turns.abandoned > 0 || (turns.censored && !turns.spoiled);
  if (waitedInVain && !turns.answered && !turns.tool) return "The target answered no turn.";
  return undefined;
}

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
  const { sessions, failures, errors, turns, frames, times } = summary;
  const facts = Object.entries({
    sessions: `${sessions.started} started, ${sessions.ready} established, ${sessions.failed} failed`,
    failures: listed(failures),
    errors: listed(errors),
    turns: listed(turns),
    frames: frames.sent > 0 ? describeFrames(summary) : "",
    spoiled: frames.spoiled > 0 ? `${frames.spoiled} frames came while the generator lagged, and are left out` : "",
  }).flatMap(([name, text]) => (text ? `${name.padEnd(14)}${text}` : []));

  const line = (name: string, cells: string[]): string =>
    name.padEnd(14) + cells.map((cell) => cell.padStart(9)).join("");
  const rows = Object.entries(TIME_NAMES).flatMap(([key, name]) => {
    const spread = times[key as keyof typeof TIME_NAMES];
    if (!spread) return [];
    const { count, p50Ms, p95Ms, p99Ms, maxMs } = spread;
    return line(name, [String(count), ...[p50Ms, p95Ms, p99Ms, maxMs].map((ms) => ms.toFixed(1))]);
  });
  const table = rows.length > 0 ? ["", line("milliseconds", ["count", "p50", "p95", "p99", "max"]), ...rows] : [];
  return [...facts, ...table].join("\n");
}
