// Sends a message on a data channel, which unlike a WebSocket may refuse it.
import type { Line } from "../../media/calls/line.ts";
import { MIB } from "../../media/units.ts";
import type { LegEnd } from "../../telemetry/records.ts";
import type { PrimaryPort } from "./primary.ts";

const MAX_BACKLOG_BYTES = 3 * MIB;

/** A peer that has stopped reading ends the call with `end`. A message that it cannot take is counted. */
export function deliver({ peer }: Line, data: string | Buffer, port: PrimaryPort, end: LegEnd): void {
  if (peer.backlogBytes > MAX_BACKLOG_BYTES) port.end(end, { reason: "a data channel stopped reading" });
  else if (!peer.send(data)) port.observer.measure((meter) => meter.dropped("undeliverable"));
}
