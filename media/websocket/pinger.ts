// Times the round trip to a peer with pings of our own, one at a time, and tells their pongs from anyone else's.
import { randomBytes } from "node:crypto";
import { encodeFrame, OPCODE, payloadOf, type Bytes, type Frame } from "./frames.ts";

const PERIOD_MS = 5000;
const TOKEN = randomBytes(12);

export function isOwnPong(bytes: Bytes, frame: Frame): boolean {
  return frame.opcode === OPCODE.pong && TOKEN.equals(payloadOf(bytes, frame));
}

export class Pinger {
  readonly #peer: "server" | "client";
  readonly #periodMs: number;
  #sentMs = -Infinity;
  #waiting = false;

  constructor(peer: "server" | "client" = "server", periodMs: number = PERIOD_MS) {
    this.#peer = peer;
    this.#periodMs = periodMs;
  }

  /** The ping to send now, if one is due. */
  due(nowMs: number): Buffer | undefined {
    if (this.#waiting || nowMs - this.#sentMs < this.#periodMs) return undefined;
    this.#sentMs = nowMs;
    this.#waiting = true;
    return encodeFrame(OPCODE.ping, TOKEN, this.#peer === "server");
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
