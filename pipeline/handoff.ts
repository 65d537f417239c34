// When to cut over from one engine to the next: once the new one is warm, has run beside the old one, and nothing
// would be lost.

/** Both engines hear this many frames before the cut, so that the new one knows how the line sounds. */
const OVERLAP_FRAMES = 10;
/** A new engine that is not ready by then is given up. If it is the old one that is still busy, the cut is made. */
const HANDOFF_TIMEOUT_MS = 30_000;

export class Handoff {
  readonly #startedMs: number;
  #overlapFrames = 0;
  /** From the start until the new engine was first ready. */
  warmUpMs: number | undefined;

  constructor(nowMs: number) {
    this.#startedMs = nowMs;
  }

  /** Asked at each frame boundary. */
  decide(
    old: { busy: boolean },
    next: { ready: boolean; failure?: string },
    nowMs: number,
  ): "wait" | "cut" | "abandon" {
    const elapsedMs = nowMs - this.#startedMs;
    const overdue = elapsedMs >= HANDOFF_TIMEOUT_MS;
    if (next.failure !== undefined) return "abandon";
    if (!next.ready) return overdue ? "abandon" : "wait";
    this.warmUpMs ??= elapsedMs;
    return overdue || (this.#overlapFrames++ >= OVERLAP_FRAMES && !old.busy) ? "cut" : "wait";
  }
}
