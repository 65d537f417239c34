// A leg's events. They are counted between ticks, so a backend cannot flood the sink with them.
import type { BackendEvent } from "../../media/dialects/timing-event.ts";
import type { EventRecord, LegScoped } from "../records.ts";
import type { SessionContext } from "./context.ts";

type Kind = EventRecord["kind"];

const MAX_NAME_LENGTH = 64;
/** Between two ticks. Further events are counted under the name `other`, without their durations. */
const MAX_EVENTS = 32;

export class LegEvents {
  readonly #context: SessionContext;
  readonly #scope: LegScoped;
  /** `timeMs` is when it began. One without it is taken to have ended at the flush. */
  #pending: { kind: Kind; name: string; count: number; timeMs?: number; durationMs?: number }[] = [];

  constructor(context: SessionContext, scope: LegScoped) {
    this.#context = context;
    this.#scope = scope;
  }

  count(kind: Kind, fullName: string, timeMs?: number, count: number = 1): void {
    const find = (name: string) =>
      this.#pending.find((event) => event.kind === kind && event.name === name && event.durationMs === undefined);
    let name = fullName.slice(0, MAX_NAME_LENGTH);
    if (this.#pending.length >= MAX_EVENTS && !find(name)) name = "other";
    const same = find(name);
    if (same) same.count += count;
    else this.#pending.push({ kind, name, count, timeMs });
  }

  timed(kind: Kind, name: string, durationMs: number, timeMs?: number): void {
    if (this.#pending.length < MAX_EVENTS) this.#pending.push({ kind, name, count: 1, timeMs, durationMs });
    else this.count(kind, "other", timeMs);
  }

  /** The whole has the empty name, and each part its own. */
  reported({ kind, durationMs, framesMissed, parts = {} }: BackendEvent): void {
    this.timed(kind, "", durationMs);
    for (const [name, partMs] of Object.entries(parts)) if (name) this.timed(kind, name, partMs);
    if (framesMissed) this.count(kind, "frames_missed", undefined, framesMissed);
  }

  flush(nowMs: number): void {
    if (this.#pending.length === 0) return;
    for (const { timeMs: given, ...event } of this.#pending) {
      const timeMs = given ?? nowMs - (event.durationMs ?? 0);
      this.#context.sink.event({ ...this.#scope, ...this.#context.stamp(timeMs), ...event });
    }
    this.#pending = [];
  }
}
