// Limits on those who arrive, so that a storm of newcomers cannot spoil the calls in progress.
import type { Refusal } from "./http.ts";
import type { Limits } from "./settings.ts";

/** Past `maxConnections`, this many more are let in far enough to be told why. The rest are just closed. */
const ROOM_FOR_REFUSALS = 256;

const FULL: Refusal = { status: 503, code: "router_full", message: "The router has too many connections. Try again." };
const BUSY: Refusal = { status: 503, code: "router_busy", message: "Too many calls are starting at once. Try again." };
const HASTY: Refusal = { status: 429, code: "too_many_requests", message: "This address sends too many requests." };

export class Arrivals {
  #open = 0;
  #second = 0;
  #inSecond = 0;
  /** Holds only addresses that were let in this second, so `requestsPerSecond` bounds it. */
  readonly #byAddress = new Map<string | undefined, number>();

  /** False if the connection must be closed at once. `left` follows either way. */
  connected({ maxConnections }: Limits): boolean {
    return ++this.#open <= maxConnections + ROOM_FOR_REFUSALS;
  }

  left(): void {
    this.#open--;
  }

  /** Counts a request or a handshake, unless it is refused. */
  refusal(limits: Limits, address: string | undefined, nowMs: number): Refusal | undefined {
    const second = Math.floor(nowMs / 1000);
    if (second !== this.#second) {
      [this.#second, this.#inSecond] = [second, 0];
      this.#byAddress.clear();
    }
    const own = this.#byAddress.get(address) ?? 0;
    if (this.#open > limits.maxConnections) return FULL;
    if (own >= (limits.requestsPerSecondPerAddress ?? Infinity)) return HASTY;
    if (this.#inSecond >= limits.requestsPerSecond) return BUSY;
    this.#inSecond++;
    this.#byAddress.set(address, own + 1);
    return undefined;
  }
}
