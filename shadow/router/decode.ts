// Turns a message that is not plain audio into neutral events. Runs on the media loop, or in a thread if it is large.
import { isUtf8 } from "node:buffer";
import type { ClientEvent, Dialect, Direction, ServerEvent } from "../../media/dialects/dialect.ts";

export interface EventsBy {
  in: ClientEvent;
  out: ServerEvent;
}

/** Absent if the payload is no message of the dialect. */
export function decode<D extends Direction>(
  dialect: Dialect,
  direction: D,
  payload: Buffer,
): EventsBy[D][] | undefined {
  const message = dialect.binary || isUtf8(payload) ? dialect.parse(payload) : undefined;
  return (
    message && ((direction === "in" ? dialect.decodeClient(message) : dialect.decodeServer(message)) as EventsBy[D][])
  );
}
