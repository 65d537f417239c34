// The event in which a backend reports its engine, config and per-frame timing: see docs/timing-event.md.
import { z } from "zod";
import { parseObject } from "../json.ts";

/** A backend sends the event only on a connection whose upgrade request had this header with the value `1`. */
export const TIMING_HEADER = "x-understudy-timing";

/** Every timing event begins with exactly these bytes, so that a relay can take it out without parsing. */
export const TIMING_PREFIX = '{"type":"understudy.timing"';

const MAX_TIMING_BYTES = 16_384;
export const MAX_TIMING_FRAMES = 250;
export const MAX_TIMING_EVENTS = 32;
const MAX_NAME_LENGTH = 64;
const MAX_PARTS = 8;
const MAX_DURATION_MS = 3_600_000;

const name = z.string().max(MAX_NAME_LENGTH);
const durationMs = z.number().min(0).max(MAX_DURATION_MS);
const perFrame = z.array(durationMs).max(MAX_TIMING_FRAMES).optional();

const backendEvent = z.object({
  kind: z.enum(["handoff", "compaction", "delegation"]),
  /** Warm-up time for a handoff or compaction; request to first useful result for a delegation. */
  durationMs,
  /** For a handoff or compaction: frames that no engine served. */
  framesMissed: z.int().min(0).optional(),
  /** Named parts of the duration; for a delegation `routing`, `prefill`, `inference` and `tools`. */
  parts: z
    .record(name, durationMs)
    .refine((parts) => Object.keys(parts).length <= MAX_PARTS)
    .optional(),
});

const timingEvent = z.object({
  engine: name.optional(),
  configHash: name.optional(),
  /** The first output frame covered: the audio sent on this connection before it, in 20 ms frames. */
  firstFrame: z.int().min(0),
  /** One value a frame, from `firstFrame` on. A stage that the backend does not measure is absent. */
  queueMs: perFrame,
  inferenceMs: perFrame,
  encodeMs: perFrame,
  events: z.array(backendEvent).max(MAX_TIMING_EVENTS).optional(),
});

export type BackendEvent = z.infer<typeof backendEvent>;
export type TimingEvent = z.infer<typeof timingEvent>;

/** Times are rounded to 10 µs. */
export function writeTimingEvent(event: TimingEvent): string {
  return JSON.stringify({ type: "understudy.timing", ...event }, (_key, value: unknown) =>
    typeof value === "number" ? Math.round(value * 100) / 100 : value,
  );
}

/** Absent unless the message is a timing event within the limits. Unknown fields are ignored. Never throws. */
export function readTimingEvent(message: Buffer | string): TimingEvent | undefined {
  if (message.length > MAX_TIMING_BYTES) return undefined;
  const text = message.toString();
  return text.startsWith(TIMING_PREFIX) ? timingEvent.safeParse(parseObject(text)).data : undefined;
}
