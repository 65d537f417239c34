// Plays what a tap has heard back in order of time, each piece at its own moment.
import { FRAME_MS } from "../../media/audio/format.ts";
import type { Clock, Timer } from "../../media/clock.ts";

export interface Piece {
  dueMs: number;
  bytes: number;
  /** It goes on to the shadows. The rest is only measured, by its own time, and may wait to share a wake-up. */
  punctual: boolean;
  play(dueMs: number): void;
}

export class Timeline {
  queuedBytes = 0;
  readonly #clock: Clock;
  #pieces: Piece[] = [];
  #timer: Timer | undefined;
  #wakeMs = Infinity;
  #state: "held" | "playing" | "closed" = "held";

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get length(): number {
    return this.#pieces.length;
  }

  add(piece: Piece): void {
    if (this.#state === "closed") return;
    const pieces = this.#pieces;
    let at = pieces.length;
    for (; at > 0 && pieces[at - 1]!.dueMs > piece.dueMs; at--) pieces[at] = pieces[at - 1]!;
    pieces[at] = piece;
    this.queuedBytes += piece.bytes;
    this.#wakeBy(wakeFor(piece));
  }

  /** Nothing plays before this is called. */
  start(): void {
    if (this.#state !== "held") return;
    this.#state = "playing";
    this.playDue();
  }

  readonly playDue = (): void => {
    if (this.#state !== "playing") return;
    this.#timer?.cancel();
    this.#wakeMs = Infinity;
    const nowMs = this.#clock.now();
    const waiting = this.#pieces.findIndex(({ dueMs }) => dueMs > nowMs);
    for (const piece of this.#pieces.splice(0, waiting < 0 ? Infinity : waiting)) {
      this.queuedBytes -= piece.bytes;
      if (this.#state === "playing") piece.play(piece.dueMs);
    }
    let wakeMs = Infinity;
    for (const piece of this.#pieces) {
      if (piece.dueMs >= wakeMs) break;
      wakeMs = Math.min(wakeMs, wakeFor(piece));
    }
    this.#wakeBy(wakeMs);
  };

  close(): void {
    this.#state = "closed";
    this.#timer?.cancel();
    this.#pieces = [];
  }

  #wakeBy(wakeMs: number): void {
    if (wakeMs >= this.#wakeMs || this.#state !== "playing") return;
    this.#timer?.cancel();
    this.#wakeMs = wakeMs;
    this.#timer = this.#clock.at(wakeMs, this.playDue);
  }
}

function wakeFor({ dueMs, punctual }: Piece): number {
  return punctual ? dueMs : dueMs + 2 * FRAME_MS;
}
