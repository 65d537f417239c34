// Times the round trip to a server with pings of our own, one at a time, and tells their pongs from anyone else's.
import { randomBytes } from "node:crypto";
import { encodeFrame, OPCODE, type Bytes, type Frame } from "./frames.ts";

const PERIOD_MS = 5000;
const TOKEN = randomBytes(12);

export function isOwnPong({ buffer }: Bytes, frame: Frame): boolean {
  return frame.opcode === OPCODE.pong && TOKEN.compare(buffer, frame.payloadStart, frame.end) === 0;
}

export class Pinger {
  #sentMs = -Infinity;
  #waiting = false;

  /** The ping to send now, if one is due. */
  due(nowMs: number): Buffer | undefined {
    if (this.#waiting || nowMs - this.#sentMs < PERIOD_MS) return undefined;
    this.#sentMs = nowMs;
    this.#waiting = true;
    return encodeFrame(OPCODE.ping, TOKEN, true);
  }

  /** The round trip, unless the pong was not asked for. */
  answered(nowMs: number): number | undefined {
    if (!this.#waiting) return undefined;
    this.#waiting = false;
    return nowMs - this.#sentMs;
  }

  unansweredMs(nowMs: number): number {
    return this.#waiting ? nowMs - this.#sentMs : 0;
  }
}
