// Starts recorded calls as far apart as they began, skipping the stretches in which none was in progress.
import { once } from "node:events";
import type { Clock } from "../../media/clock.ts";
import type { Source } from "./sources.ts";

export interface Pace {
  /** Copies of each call. */
  times: number;
  /** The most calls at once. Any more wait for a place. */
  sessions: number;
  clock: Clock;
  signal: AbortSignal;
}

/** Calls that would begin together begin this far apart, so that their frames do not all fall due at one moment. */
const STAGGER_MS = 7;

/** `playOne` never rejects. Resolves, once all have ended, to the number of calls that had to wait for a place. */
export async function playAll(
  sources: Source[],
  { times, sessions, clock, signal }: Pace,
  playOne: (source: Source) => Promise<void>,
): Promise<number> {
  let active = 0;
  let waited = 0;
  let wake: ((value?: unknown) => void) | undefined;
  const change = (): Promise<unknown> => new Promise((resolve) => (wake = resolve));
  void once(signal, "abort").then(() => wake?.());

  async function waitUntil(dueMs: number): Promise<void> {
    const timer = clock.at(dueMs, () => wake?.());
    // oxlint-disable-next-line no-unmodified-loop-condition -- Calls end meanwhile.
    while (active > 0 && clock.now() < dueMs && !signal.aborted) await change();
    timer.cancel();
  }

  let last = { at: sources[0]?.header.at ?? 0, startMs: clock.now() };
  for (const source of sources) {
    await waitUntil(last.startMs + source.header.at - last.at);
    for (let copy = 0; copy < times && !signal.aborted; copy++) {
      if (active >= sessions) waited++;
      if (active >= sessions) await change();
      if (signal.aborted) break;
      if (copy === 0) last = { at: source.header.at, startMs: clock.now() };
      active++;
      void playOne(source).then(() => (active--, wake?.()));
      await waitUntil(clock.now() + STAGGER_MS);
    }
  }
  // oxlint-disable-next-line no-unmodified-loop-condition -- Calls end meanwhile.
  while (active > 0) await change();
  return waited;
}
