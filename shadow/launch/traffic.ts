// What production traffic has lately looked like, whether or not anything was copied.
import { BASELINE_SESSIONS } from "../../analyzers/judge/harm.ts";
import { LEG_ENDS, PRIMARY, type EvidenceRecord, type SessionRecord } from "../../telemetry/records.ts";
import type { Batch } from "../../telemetry/store/batch.ts";

const SEEN_KEYS = ["region", "source", "engine", "transport"] as const;
export type Seen = Record<(typeof SEEN_KEYS)[number], string[]>;
const MAX_SEEN_VALUES = 2048;

/** Older sessions say little about how production does now. */
export const LOOK_BACK_MS = 24 * 3_600_000;

export type Records = Pick<Batch, "events" | "evidence" | "legs" | "sessions">;

export type PastSession = Pick<SessionRecord, "at" | "durationMs"> & {
  session?: string;
  labels: { region: string; site?: string };
};

/** The latest sessions of a route, oldest first. */
export interface History {
  sessions: PastSession[];
  /** The first band of the primary alone. */
  evidence: EvidenceRecord[];
}

export class Traffic {
  readonly #routes = new Map<string, History>();
  readonly #seen = Object.fromEntries(SEEN_KEYS.map((key) => [key, new Set<string>()]));
  /** When each of the primary's latest legs ended, and how, if it was not as the caller or backend meant. */
  readonly #ends: { at: number; fault?: string }[] = [];

  take({ events, evidence, legs, sessions }: Records): void {
    for (const record of [...events, ...evidence, ...legs]) this.#see(record.labels);
    for (const record of sessions) keep(this.of(record.labels.route).sessions, record);
    for (const record of evidence) {
      if (record.labels.leg === PRIMARY && record.band === 0) keep(this.of(record.labels.route).evidence, record);
    }
    for (const { labels, at, durationMs, end, code } of legs) {
      // A primary that turns away a caller's bad key or path is doing its job.
      const callersFault = end === "refused" && code !== undefined && code < 500;
      const fault = LEG_ENDS[end] === "nobody" || callersFault ? undefined : end;
      if (labels.leg === PRIMARY) keep(this.#ends, { at: at + durationMs, fault });
    }
  }

  /** Puts what an earlier run stored ahead of what this one has seen. */
  recall(route: string, earlier: History): void {
    const { sessions, evidence } = this.of(route);
    for (const record of earlier.evidence) this.#see(record.labels);
    this.#routes.set(route, {
      sessions: joined(earlier.sessions, sessions),
      evidence: joined(earlier.evidence, evidence),
    });
  }

  of(route: string): History {
    if (!this.#routes.has(route)) this.#routes.set(route, { sessions: [], evidence: [] });
    return this.#routes.get(route)!;
  }

  /** The values that these labels have had. */
  seen(): Seen {
    return Object.fromEntries(SEEN_KEYS.map((key) => [key, [...this.#seen[key]!].toSorted()])) as Seen;
  }

  callsEndedSince(since: number): { calls: number; faults: string[] } {
    const ends = this.#ends.filter(({ at }) => at >= since);
    return { calls: ends.length, faults: ends.flatMap(({ fault }) => fault ?? []) };
  }

  #see(labels: EvidenceRecord["labels"]): void {
    for (const key of SEEN_KEYS) {
      const values = this.#seen[key]!;
      if (labels[key] !== "") values.add(labels[key]);
      if (values.size > MAX_SEEN_VALUES) values.delete(values.values().next().value!);
    }
  }
}

/** A controller that leads for a second time has already seen some of what is stored. */
function joined<Item extends { session?: string }>(stored: Item[], seen: Item[]): Item[] {
  const known = new Set(stored.map(({ session }) => session));
  return [...stored, ...seen.filter(({ session }) => !known.has(session))].slice(-BASELINE_SESSIONS);
}

function keep<Item>(latest: Item[], item: Item): void {
  if (latest.push(item) > BASELINE_SESSIONS) latest.shift();
}
