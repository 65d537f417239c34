// One session's trace, made from its records as they pass. A span is plain data here; the main process exports it.
import { createHash, randomBytes } from "node:crypto";
import type { Attributes, SpanContext } from "@opentelemetry/api";
import {
  LEG_ENDS,
  type EventRecord,
  type LegRecord,
  type LegScoped,
  type RecordSink,
  type SessionRecord,
  type TurnRecord,
} from "../records.ts";
import { tee } from "../tee.ts";

export interface SpanData {
  name: string;
  kind: "SERVER" | "CLIENT" | "INTERNAL";
  traceId: string;
  spanId: string;
  /** Absent for the root of a trace. */
  parentId: string | undefined;
  at: number;
  durationMs: number;
  attributes: Attributes;
  /** Why it failed, if it did. */
  error?: string;
}

const TIMED_KINDS: EventRecord["kind"][] = ["delegation", "handoff", "compaction"];

/** `configHash` becomes `understudy.config_hash`. What is unknown is left out. */
function attributesOf(values: object): Attributes {
  return Object.fromEntries(
    Object.entries(values)
      .filter(([, value]) => value !== undefined && value !== "")
      .map(([key, value]) => [`understudy.${key.replace(/[A-Z]/g, "_$&").toLowerCase()}`, value]),
  );
}

export class SessionTrace {
  readonly #own: SpanContext;
  readonly #parentId: string | undefined;
  readonly #emit: (span: SpanData) => void;
  /** The parts of a timed event follow it at once, and become its attributes. */
  #lastTimed: SpanData | undefined;

  constructor(own: SpanContext, parentId: string | undefined, emit: (span: SpanData) => void) {
    this.#own = own;
    this.#parentId = parentId;
    this.#emit = emit;
  }

  /** The header that makes a backend's spans children of its leg. */
  traceparent(leg: string): string {
    return `00-${this.#own.traceId}-${this.#legId(leg)}-0${this.#own.traceFlags & 1}`;
  }

  /** A sink that passes every record on to `sink`, and traces those that mark a span. */
  tee(sink: RecordSink): RecordSink {
    if ((this.#own.traceFlags & 1) === 0) return sink;
    return tee(sink, { turn: this.#turn, leg: this.#leg, event: this.#event, session: this.#session });
  }

  readonly #session = ({ session, labels, callHash, at, durationMs }: SessionRecord): void => {
    const { traceId, spanId } = this.#own;
    const attributes = { "session.id": session, ...attributesOf({ ...labels, callHash }) };
    this.#emit({
      name: "session",
      kind: "SERVER",
      traceId,
      spanId,
      parentId: this.#parentId,
      at,
      durationMs,
      attributes,
    });
  };

  readonly #leg = (record: LegRecord): void => {
    const { labels, at, durationMs, setupParts, setupMs, protocol, end, code, framesIn, framesOut, teardownMs } =
      record;
    const { traceId, spanId: parentId } = this.#own;
    this.#emit({
      name: `leg ${labels.leg}`,
      kind: "CLIENT",
      traceId,
      spanId: this.#legId(labels.leg),
      parentId,
      at,
      durationMs,
      attributes: attributesOf({ ...labels, protocol, end, code, framesIn, framesOut, teardownMs }),
      error: LEG_ENDS[end] === "backend" || end === "router_fault" ? end : undefined,
    });
    const setup = this.#inLeg(record, "setup", at, setupMs ?? durationMs, { finished: setupMs !== undefined });
    let partAt = at;
    for (const [name, partMs] of Object.entries(setupParts)) {
      this.#inLeg(record, `setup ${name}`, partAt, partMs, {}, setup.spanId);
      partAt += partMs;
    }
  };

  /** From the caller's first word to the start of the reply. */
  readonly #turn = (record: TurnRecord): void => {
    const { at, turn, outcome, speechMs, responseMs, yieldMs } = record;
    const details = { turn, outcome, speechMs, responseMs, yieldMs };
    this.#inLeg(record, "turn", at - speechMs, speechMs + Math.max(0, responseMs ?? 0), details);
  };

  readonly #event = (record: EventRecord): void => {
    const { kind, name, count, at, durationMs } = record;
    if (!TIMED_KINDS.includes(kind)) return;
    if (name === "" && durationMs !== undefined) {
      this.#lastTimed = this.#inLeg(record, kind, at, durationMs, {});
    } else if (this.#lastTimed?.name === kind) {
      const part = durationMs === undefined ? { [name]: count } : { [`${name}Ms`]: durationMs };
      Object.assign(this.#lastTimed.attributes, attributesOf(part));
    }
  };

  #inLeg(
    { labels }: LegScoped,
    name: string,
    at: number,
    durationMs: number,
    details: object,
    under?: string,
  ): SpanData {
    const { leg, engine } = labels;
    const span: SpanData = {
      name,
      kind: "INTERNAL",
      traceId: this.#own.traceId,
      spanId: randomBytes(8).toString("hex"),
      parentId: under ?? this.#legId(leg),
      at,
      durationMs,
      attributes: attributesOf({ leg, engine, ...details }),
    };
    this.#emit(span);
    return span;
  }

  #legId(leg: string): string {
    return createHash("sha256").update(`${this.#own.spanId} ${leg}`).digest("hex").slice(0, 16);
  }
}
