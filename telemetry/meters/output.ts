// The frames that a backend sends: how long each took, which stages that time went to, and which were late.
import { type AudioFormat, bytesPerMs, FRAME_MS } from "../../media/audio/format.ts";
import { Player } from "../../media/audio/player.ts";
import type { TimingEvent } from "../../media/dialects/timing-event.ts";
import { FRAME_COLUMNS, FRAME_FLAGS, type LegScoped } from "../records.ts";
import type { Backlog } from "./backlog.ts";
import type { SessionContext } from "./context.ts";
import { FrameRows } from "./rows.ts";

const column = (name: (typeof FRAME_COLUMNS.out)[number]): number => FRAME_COLUMNS.out.indexOf(name);
const FLAGS = column("flags");
const ROUTER = column("router");
const FRAME = column("frame");
const LATE = column("late");
const NETWORK = column("network");
const QUEUE = column("queue");
const INFERENCE = column("inference");
const ENCODE = column("encode");
const UNATTRIBUTED = column("unattributed");

/** How long a frame waits for its timing event. A backend that sends none in that time is no longer waited for. */
const TIMING_WAIT_MS = 2000;
/** Fewer timed rows than this wait for the next tick, so that frequent timing events do not make tiny runs. */
const MIN_RUN_ROWS = 25;
const MAX_STALL_MS = 60_000;

/** Whole frames in a sum of durations, which may fall short by a rounding error. */
export function wholeFrames(durationMs: number): number {
  return Math.floor(durationMs / FRAME_MS + 1e-4);
}

export class OutputMeter {
  readonly player: Player;
  /** Totals over the rows that have gone to the sink, without the spoiled ones. */
  audibleFrames = 0;
  lateFrames = 0;

  readonly #rows: FrameRows;
  readonly #backlog: Backlog | undefined;
  readonly #bufferMs: number;
  #receivedMs = 0;
  #networkMs = NaN;
  /** Write time less position, of the input behind the frame that set the player's schedule. */
  #scheduledInputMs = NaN;
  #rescheduled = false;
  #inheritedMs = 0;
  #awaitsTiming = true;
  /** When the first audio since the latest timing event came. */
  #untimedSinceMs: number | undefined;
  #timedRows = 0;
  readonly #roundTripsMs: number[] = [];

  constructor(context: SessionContext, scope: LegScoped, backlog: Backlog | undefined) {
    this.#bufferMs = context.settings.playerBuffer;
    this.player = new Player(this.#bufferMs);
    this.#rows = new FrameRows("out", context, scope);
    this.#backlog = backlog;
  }

  get frames(): number {
    return wholeFrames(this.#receivedMs);
  }

  receive(bytes: Uint8Array, format: AudioFormat, arrivedMs: number, routerMs: number, callerSpokeMs: number): void {
    const { player } = this;
    this.#untimedSinceMs ??= arrivedMs;
    this.#receivedMs += bytes.length / bytesPerMs(format);
    if (player.feed(bytes, format, arrivedMs, callerSpokeMs)) this.#rescheduled = true;
    while (player.next()) {
      const writtenMs = this.#backlog ? this.#pair(this.#backlog) : NaN;
      if (player.stallMs > 0) this.#stalled(player.stallMs, arrivedMs);
      if (!player.stalled) this.#inheritedMs = 0;
      const row = this.#add(arrivedMs, player.audible);
      const { values } = this.#rows;
      const frameMs = Math.max(0, arrivedMs - writtenMs);
      values[row + ROUTER] = routerMs;
      values[row + FRAME] = frameMs;
      values[row + NETWORK] = Math.min(this.#networkMs, frameMs);
      if (player.audible) values[row + LATE] = 0;
    }
  }

  /** The median of the last three, since one slow pong says little about the frames around it. */
  roundTrip(durationMs: number): void {
    const recent = this.#roundTripsMs;
    if (recent.push(durationMs) > 3) recent.shift();
    this.#networkMs = recent.toSorted((a, b) => a - b)[(recent.length - 1) >> 1]!;
  }

  timing({ firstFrame, queueMs = [], inferenceMs = [], encodeMs = [] }: TimingEvent): void {
    const covered = Math.max(queueMs.length, inferenceMs.length, encodeMs.length);
    if (covered === 0) return;
    const { values, width, count } = this.#rows;
    this.#awaitsTiming = true;
    this.#untimedSinceMs = undefined;
    let index = this.frames - firstFrame;
    for (let row = count - 1; row >= 0 && index > 0; row--) {
      const at = row * width;
      // Only the rows that stand for a stall are late, and the backend never sent those.
      if (values[at + LATE]! > 0 || --index >= covered) continue;
      values[at + QUEUE] = queueMs[index] ?? NaN;
      values[at + INFERENCE] = inferenceMs[index] ?? NaN;
      values[at + ENCODE] = encodeMs[index] ?? NaN;
      this.#timedRows = Math.max(this.#timedRows, row + 1);
    }
    if (this.#timedRows >= MIN_RUN_ROWS) this.flush(this.#timedRows);
  }

  spoilFrom(timeMs: number): void {
    this.#rows.spoilFrom(timeMs);
  }

  tick(nowMs: number): void {
    if (nowMs - (this.#untimedSinceMs ?? nowMs) >= TIMING_WAIT_MS) this.#awaitsTiming = false;
    if (this.#awaitsTiming) this.flush(Math.max(this.#timedRows, this.#rows.countBefore(nowMs - TIMING_WAIT_MS)));
    else this.flush();
  }

  flush(count: number = this.#rows.count): void {
    const { values, width } = this.#rows;
    for (let at = 0; at < count * width; at += width) {
      const stagesMs = (values[at + QUEUE] || 0) + (values[at + INFERENCE] || 0) + (values[at + ENCODE] || 0);
      values[at + UNATTRIBUTED] = Math.max(0, values[at + FRAME]! - (values[at + NETWORK] || 0) - stagesMs);
      if (values[at + FLAGS] !== FRAME_FLAGS.speech) continue;
      this.audibleFrames++;
      if (values[at + LATE]! > 0) this.lateFrames++;
    }
    this.#timedRows = Math.max(0, this.#timedRows - count);
    this.#rows.flush(count);
  }

  /** Also notes how much of any gap in the player is owed to input that was itself late. */
  #pair(backlog: Backlog): number {
    const writtenMs = backlog.answer();
    if (this.#rescheduled || Number.isNaN(this.#scheduledInputMs)) {
      const inputMs = writtenMs - backlog.positionMs;
      if (inputMs > this.#scheduledInputMs) this.#inheritedMs += inputMs - this.#scheduledInputMs;
      this.#scheduledInputMs = inputMs;
      this.#rescheduled = false;
    }
    return writtenMs;
  }

  /** One late row for each frame's worth of the gap, so a stall weighs as much as it lasted. */
  #stalled(gapMs: number, arrivedMs: number): void {
    const ownMs = Math.min(gapMs - this.#inheritedMs, MAX_STALL_MS);
    if (ownMs <= this.#bufferMs) return;
    const frames = Math.max(1, Math.round(ownMs / FRAME_MS));
    for (let frame = 0; frame < frames; frame++) {
      const row = this.#add(arrivedMs, true);
      this.#rows.values[row + LATE] = ownMs - frame * FRAME_MS;
    }
  }

  #add(timeMs: number, audible: boolean): number {
    const rows = this.#rows;
    if (rows.full && !(this.#awaitsTiming && rows.grow())) this.flush();
    return rows.add(timeMs, audible);
  }
}
