// Every dialect, by the name that configs and flags use.
import { z } from "zod";
import type { Dialect } from "./dialect.ts";
import { live } from "./openai/live.ts";
import { realtime } from "./openai/realtime.ts";

export const DIALECTS = { "openai-live": live, "openai-realtime": realtime } satisfies Record<string, Dialect>;

export type DialectName = keyof typeof DIALECTS;

export const protocolSettings = z.enum(Object.keys(DIALECTS) as DialectName[]).describe("A voice protocol");

/** Plain data, so it can cross to other processes and threads. */
export type Protocol = z.output<typeof protocolSettings>;

export function dialectOf(protocol: Protocol): Dialect {
  return DIALECTS[protocol];
}
