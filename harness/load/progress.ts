// Tells how a load run is going, on standard error: one line kept fresh on a terminal, and a line now and then in a log.
import type { Sample } from "../../load/run.ts";
import { onTimePercent, percentText } from "../../load/thresholds.ts";
import { summarise } from "../../load/totals.ts";

const EVERY_MS = { terminal: 500, log: 10_000 };

const clockText = (ms: number): string => {
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
};

function describe({ elapsedMs, active, totals }: Sample, durationMs: number): string {
  const summary = summarise(totals);
  const { sessions, times } = summary;
  const onTime = onTimePercent(summary);
  return [
    `${clockText(elapsedMs)}/${clockText(durationMs)}`,
    `${active} on the line`,
    `${sessions.failed}/${sessions.started} failed`,
    onTime !== undefined && `${percentText(onTime)} on time`,
    times.response && `reply p95 ${times.response.p95Ms.toFixed(0)} ms`,
    times.lag && `own lag p99 ${times.lag.p99Ms.toFixed(1)} ms`,
  ]
    .filter(Boolean)
    .join("  ");
}

export function progressLine(durationMs: number): { show(soFar: Sample): void; clear(): void } {
  const { stderr } = process;
  const clear = (): void => void (stderr.isTTY && stderr.write("\r\x1b[K"));
  let shownMs = performance.now();
  function show(soFar: Sample): void {
    if (performance.now() - shownMs < (stderr.isTTY ? EVERY_MS.terminal : EVERY_MS.log)) return;
    shownMs = performance.now();
    const text = describe(soFar, durationMs);
    clear();
    stderr.write(stderr.isTTY ? text.slice(0, (stderr.columns || Infinity) - 1) : `${text}\n`);
  }
  return { show, clear };
}
