// What a backend's answer to the handshake tells: which engine serves the leg, or why none does.
import type { IncomingMessage } from "node:http";
import { formatAddress } from "../../media/units.ts";
import type { EngineOrigin, LegEnd } from "../../telemetry/records.ts";

export interface Engine {
  id: string;
  origin: EngineOrigin;
}

export function engineOf({ headers, socket }: IncomingMessage, engineHeader: string): Engine {
  const named = String(headers[engineHeader] ?? "");
  if (named) return { id: named, origin: "header" };
  return { id: formatAddress({ host: socket.remoteAddress ?? "", port: socket.remotePort ?? 0 }), origin: "address" };
}

export function refusalEnd(status: number | undefined): LegEnd {
  return status === 429 ? "quota" : "refused";
}

/** A wrong key or path is the caller's doing, and says nothing of the primary's health. */
export function primaryRefusalEnd(status: number): LegEnd {
  return status >= 500 || status === 429 ? refusalEnd(status) : "caller_fault";
}
