// Tells a leg's meter what a backend's events mean for measurement, so that every leg is read the same way.
import type { ServerEvent } from "../../media/dialects/dialect.ts";
import type { LegMeter } from "./leg.ts";

export function meterServerEvent(meter: LegMeter, event: ServerEvent, nowMs: number): void {
  switch (event.kind) {
    case "speech_started":
      return meter.interrupted(nowMs);
    case "reply_done":
      return event.interrupted ? meter.interrupted(nowMs) : meter.replyDone();
    case "tool_call":
      return meter.toolCall(event.name, nowMs);
    case "delegation":
      return meter.delegated(nowMs);
    case "delegate_output":
      return meter.delegationAnswered(nowMs);
    case "error":
      return meter.error(event.code, nowMs);
  }
}
