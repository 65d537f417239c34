// Passes each record to several sinks.
import type { RecordSink } from "./records.ts";

/** In the order given. A sink gets only the kinds of record that it has a method for. */
export function tee(...sinks: (Partial<RecordSink> | undefined)[]): RecordSink {
  const toAll =
    <Kind extends keyof RecordSink>(kind: Kind): RecordSink[Kind] =>
    (record: unknown) => {
      for (const sink of sinks) sink?.[kind]?.(record as never);
    };
  return {
    frames: toAll("frames"),
    turn: toAll("turn"),
    leg: toAll("leg"),
    session: toAll("session"),
    event: toAll("event"),
    evidence: toAll("evidence"),
  };
}
