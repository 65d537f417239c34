// Lets a call be found by the application's own id, which is never stored.
import { createHmac } from "node:crypto";

export function hashCallId(key: string, callId: string): string {
  return createHmac("sha256", key).update(callId).digest("hex").slice(0, 32);
}
