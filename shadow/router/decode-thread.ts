// The thread that decodes large messages, one after another.
import { parentPort } from "node:worker_threads";
import { audioIn } from "../../media/dialects/common.ts";
import type { Direction } from "../../media/dialects/dialect.ts";
import { dialectOf, type Protocol } from "../../media/dialects/registry.ts";
import { decode } from "./decode.ts";

export interface DecodeRequest {
  protocol: Protocol;
  direction: Direction;
  payload: Uint8Array<ArrayBuffer>;
  text: boolean | undefined;
}

/** The media loop has to rebuild and guard whatever comes back, at about a microsecond a value. */
const MAX_VALUES = 20_000;

function isSmallTree(root: unknown): boolean {
  const values = [root];
  for (const value of values) {
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) continue;
    for (const child of Object.values(value)) if (values.push(child) > MAX_VALUES) return false;
  }
  return true;
}

parentPort!.on("message", ({ protocol, direction, payload, text }: DecodeRequest) => {
  const dialect = dialectOf(protocol);
  const buffer = Buffer.from(payload.buffer, payload.byteOffset, payload.length);
  const audio = audioIn(dialect, direction, { buffer, start: 0, end: buffer.length, text });
  const events = audio ? [{ kind: "audio", audio }] : decode(dialect, direction, buffer);
  parentPort!.postMessage(isSmallTree(events) ? events : [{ kind: "unknown" }]);
});
