// Tells a backend's timing events from its other messages, by their first bytes.
import { readTimingEvent, TIMING_PREFIX, type TimingEvent } from "../../media/dialects/timing-event.ts";
import type { Message } from "../../media/websocket/assembler.ts";

const PREFIX = Buffer.from(TIMING_PREFIX);
/** The first letter of the type, which rules out nearly every other message without a comparison. */
const TYPE_AT = TIMING_PREFIX.indexOf("understudy");

export function isTimingEvent(buffer: Buffer, start: number, end: number): boolean {
  return (
    end - start >= PREFIX.length &&
    buffer[start + TYPE_AT] === PREFIX[TYPE_AT] &&
    PREFIX.compare(buffer, start, start + PREFIX.length) === 0
  );
}

export function timingEventIn({ buffer, start, end }: Message): TimingEvent | undefined {
  return readTimingEvent(buffer.subarray(start, end));
}
