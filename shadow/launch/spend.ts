// Counts the time that a shadow's legs stay open as it passes, so that long calls cannot overrun a budget unseen.
import { GRACE_MS } from "../../analyzers/judge/start-order.ts";
import { BAND_MS, type LegRecord } from "../../telemetry/records.ts";

export class Spend {
  readonly #open = new Map<string, { chargedTo: number; heardAt: number }>();
  #owedMs = 0;

  open(session: string, at: number): void {
    this.#open.set(session, { chargedTo: at, heardAt: at });
  }

  /** An open leg reports once in each age band. One that does not was lost with its worker. */
  heard(session: string, now: number): void {
    const leg = this.#open.get(session);
    if (leg) leg.heardAt = now;
  }

  close({ session, at, durationMs }: LegRecord): void {
    this.#owedMs += at + durationMs - (this.#open.get(session)?.chargedTo ?? at);
    this.#open.delete(session);
  }

  /** The milliseconds spent since the last call. */
  take(now: number): number {
    let spentMs = this.#owedMs;
    this.#owedMs = 0;
    for (const [session, leg] of this.#open) {
      spentMs += now - leg.chargedTo;
      leg.chargedTo = now;
      if (now - leg.heardAt > BAND_MS + GRACE_MS) this.#open.delete(session);
    }
    return spentMs;
  }
}
