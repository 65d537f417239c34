// Stands in for a phone's playback queue: a backend's marks come back when the audio before them would have played.
import { type AudioFormat, bytesPerMs } from "../audio/format.ts";
import type { Clock, Timer } from "../clock.ts";
import type { ServerEvent } from "./dialect.ts";

/** Beyond this many, the oldest comes back early. A mark for every 20 ms of a minute's speech still fits. */
const MAX_MARKS = 4096;

export class Playback {
  readonly #clock: Clock;
  readonly #played: (name: string) => void;
  readonly #marks: { name: string; dueMs: number }[] = [];
  /** When the queue runs dry. */
  #dryMs = 0;
  #timer: Timer | undefined;

  constructor(clock: Clock, played: (name: string) => void) {
    this.#clock = clock;
    this.#played = played;
  }

  audio(bytes: Uint8Array, format: AudioFormat, atMs: number): void {
    this.#dryMs = Math.max(this.#dryMs, atMs) + bytes.length / bytesPerMs(format);
  }

  event(event: ServerEvent, atMs: number): void {
    if (event.kind === "mark") {
      this.#marks.push({ name: event.name, dueMs: this.#dryMs });
      this.#release(atMs);
    } else if (event.kind === "reply_done" && event.interrupted) {
      this.#dryMs = atMs;
      this.#release(Infinity);
    }
  }

  close(): void {
    this.#timer?.cancel();
    this.#marks.length = 0;
  }

  readonly #release = (untilMs: number): void => {
    const marks = this.#marks;
    this.#timer?.cancel();
    while (marks[0] && (marks[0].dueMs <= untilMs || marks.length > MAX_MARKS)) this.#played(marks.shift()!.name);
    this.#timer = marks[0] && this.#clock.at(marks[0].dueMs, this.#release);
  };
}
