// Gives up shadows when a worker runs short of time or memory, before callers notice.
import type { Watch } from "./watch.ts";

/** A loop can be fully busy with work that yields, or late because of its neighbours. Shedding helps only with both. */
const MAX_UTILIZATION = 0.9;
const MAX_MEDIAN_LAG_MS = 2;
/** One such second is a burst; this many in a row is overload. */
const BUSY_SECONDS = 2;
const SHED_SHARE = 0.2;

export class LoadWatch {
  #busySeconds = 0;

  /** Takes each second's utilization and lags, and says whether the worker is overloaded. */
  overloaded(utilization: number, lagsMs: number[]): boolean {
    const mostlyLate = 2 * lagsMs.filter((lagMs) => lagMs > MAX_MEDIAN_LAG_MS).length > lagsMs.length;
    this.#busySeconds = utilization > MAX_UTILIZATION && mostlyLate ? this.#busySeconds + 1 : 0;
    return this.#busySeconds >= BUSY_SECONDS;
  }
}

/** Takes watches from oldest to newest. The newest go first, since they hold the least evidence. */
export function shedForTime(watches: readonly Watch[]): number {
  const legs = watches.flatMap(({ shadows }) => shadows);
  const shed = legs.slice(legs.length - Math.ceil(legs.length * SHED_SHARE));
  for (const leg of shed) leg.end("shed");
  return shed.length;
}

/** Ends the largest queues until the rest fit: shadows first, then the measuring of whole sessions. */
export function shedForMemory(watches: readonly Watch[], maxBytes: number): number {
  const totalBytes = (): number => watches.reduce((bytes, watch) => bytes + watch.queuedBytes, 0);
  const largestFirst = (a: { queuedBytes: number }, b: { queuedBytes: number }): number =>
    b.queuedBytes - a.queuedBytes;
  let excessBytes = totalBytes() - maxBytes;
  if (excessBytes <= 0) return 0;
  let shed = 0;
  for (const leg of watches.flatMap(({ shadows }) => shadows).sort(largestFirst)) {
    if (excessBytes <= 0 || leg.queuedBytes === 0) break;
    excessBytes -= leg.queuedBytes;
    leg.end("shed");
    shed++;
  }
  for (const watch of watches.toSorted(largestFirst)) {
    if (excessBytes <= 0) break;
    excessBytes -= watch.queuedBytes;
    shed += watch.shadows.length;
    watch.stop("shed");
  }
  return shed;
}
