// Structured logs: one JSON object a line, on standard error. Never log audio, text, secrets, URLs or addresses.
import { destination, pino, stdTimeFunctions, type Logger } from "pino";

export type { Logger };

/** A blocked or full log destination costs lines past this size, and never a frame. */
const MAX_PENDING_BYTES = 1 << 20;

export function createLogger(role: string, level: string): Logger {
  const stream = destination({ fd: 2, sync: false, maxLength: MAX_PENDING_BYTES });
  stream.on("error", () => {
    // There is nowhere left to report that the log cannot be written.
  });
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: { role, pid: process.pid }, timestamp: stdTimeFunctions.isoTime, formatters }, stream);
}
