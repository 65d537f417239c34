// Decides when each piece of the caller's input goes to a shadow. Input waits while the shadow starts, and silence is
// dropped until it has caught up. From then on input passes straight through, and a continuous shadow, whose input is
// its clock, is given silence whenever the caller sends nothing.
import { FRAME_MS, type AudioFormat } from "../../media/audio/format.ts";
import type { Clock, Timer } from "../../media/clock.ts";
import type { AudioSpan } from "../../telemetry/meters/session.ts";

/** A piece of audio's own format, and the one that the shadow expects at that point, once its settings are known. */
export interface Formats {
  from: AudioFormat;
  to: AudioFormat | undefined;
}

export interface FeedPort {
  /** `readMs` is absent for audio that has waited. */
  audio(bytes: Uint8Array, formats: Formats, span: AudioSpan, readMs: number | undefined): void;
  message(payload: Buffer): void;
  /** Absent if gaps are to stay as they are. */
  silence: ((durationMs: number) => void) | undefined;
  droppedSilence(): void;
  caughtUp(): void;
}

type Waiting = Buffer | { bytes: Uint8Array; formats: Formats; span: AudioSpan };

/** A gap shorter than this is jitter, and is not filled. */
const GAP_MS = 120;
/** A backlog goes out in bursts of this size, with the event loop free in between. */
const BURST_BYTES = 64 * 1024;
/** What an entry costs beyond its content, so that a flood of tiny ones also reaches the cap. */
const ENTRY_BYTES = 256;

const sizeOf = (item: Waiting): number => ENTRY_BYTES + (Buffer.isBuffer(item) ? item.length : item.bytes.length);

export class ShadowFeed {
  queuedBytes = 0;
  readonly #continuous: boolean;
  readonly #clock: Clock;
  readonly #port: FeedPort;
  #state: "starting" | "catching up" | "live" | "closed" = "starting";
  #queue: Waiting[] = [];
  #timer: Timer | undefined;
  /** When the audio written so far runs out, if it is played in real time. */
  #coveredMs = 0;
  /** Made-up silence that the caller's own audio may yet turn up for. */
  #filledMs = 0;
  #heardSound = false;
  #finished: (() => void) | undefined;

  constructor(continuous: boolean, clock: Clock, port: FeedPort) {
    this.#continuous = continuous;
    this.#clock = clock;
    this.#port = port;
  }

  audio(bytes: Uint8Array, formats: Formats, span: AudioSpan, readMs: number): void {
    if (this.#state !== "live") return this.#wait({ bytes: new Uint8Array(bytes), formats, span: { ...span } });
    const aheadMs = this.#coveredMs - readMs;
    if (this.#filledMs >= span.durationMs && aheadMs > Math.max(span.durationMs, FRAME_MS) && span.quiet) {
      // The gap was a stall in the network. Keeping both the filling and what it stood for would delay the shadow.
      this.#filledMs -= span.durationMs;
      return this.#port.droppedSilence();
    }
    this.#coveredMs = Math.max(this.#coveredMs, readMs) + span.durationMs;
    this.#port.audio(bytes, formats, span, readMs);
  }

  message(payload: Buffer): void {
    if (this.#state === "live") this.#port.message(payload);
    else this.#wait(payload);
  }

  /** The shadow is ready for input. */
  open(): void {
    if (this.#state !== "starting") return;
    this.#state = "catching up";
    this.#catchUp(this.#clock.now());
  }

  /** No more input will come. What still waits goes out unpaced, once the shadow is ready, and then `done` runs. */
  finish(done: () => void): void {
    this.#finished = done;
    this.#timer?.cancel();
    if (this.#state === "live") done();
    else if (this.#state === "catching up") this.#catchUp(this.#clock.now());
  }

  close(): void {
    this.#state = "closed";
    this.#timer?.cancel();
    this.#queue = [];
    this.queuedBytes = 0;
  }

  #wait(item: Waiting): void {
    if (this.#state === "closed") return;
    this.#queue.push(item);
    this.queuedBytes += sizeOf(item);
  }

  /** A continuous shadow gets its backlog in real time. A turn-based one takes it at once, so it keeps its pauses. */
  readonly #catchUp = (dueMs: number): void => {
    const paced = this.#continuous && !this.#finished;
    const queue = this.#queue;
    let [taken, burstBytes, waitMs] = [0, 0, 0];
    while (taken < queue.length && burstBytes < BURST_BYTES && waitMs === 0 && this.#state === "catching up") {
      const item = queue[taken++]!;
      burstBytes += sizeOf(item);
      if (Buffer.isBuffer(item)) {
        this.#port.message(item);
      } else if (item.span.quiet && (this.#continuous || !this.#heardSound)) {
        this.#port.droppedSilence();
      } else {
        this.#heardSound = true;
        this.#port.audio(item.bytes, item.formats, item.span, undefined);
        if (paced) waitMs = item.span.durationMs;
      }
    }
    if (this.#state !== "catching up") return;
    queue.splice(0, taken);
    this.queuedBytes -= burstBytes;
    if (waitMs > 0) this.#timer = this.#clock.at(dueMs + waitMs, this.#catchUp);
    else if (queue.length > 0) this.#timer = this.#clock.after(1, this.#catchUp);
    else this.#goLive();
  };

  #goLive(): void {
    this.#state = "live";
    this.#port.caughtUp();
    if (this.#finished) return this.#finished();
    this.#coveredMs = this.#clock.now();
    if (this.#continuous && this.#port.silence) this.#fillAt(this.#coveredMs + GAP_MS, undefined);
  }

  /** `filledToMs` is where the last filling ended. If the input still ends there, the gap goes on. */
  #fillAt(dueMs: number, filledToMs: number | undefined): void {
    // On a grid, so that all of a worker's legs share one wake-up.
    this.#timer = this.#clock.at(Math.ceil(dueMs / FRAME_MS) * FRAME_MS, (nowMs) => {
      const gapMs = nowMs - this.#coveredMs;
      if (this.#coveredMs !== filledToMs && gapMs < GAP_MS) return this.#fillAt(this.#coveredMs + GAP_MS, undefined);
      const fillMs = (Math.floor(gapMs / FRAME_MS) + 1) * FRAME_MS;
      this.#coveredMs += fillMs;
      this.#filledMs += fillMs;
      this.#fillAt(this.#coveredMs, this.#coveredMs);
      this.#port.silence?.(fillMs);
    });
  }
}
