// Collects one connection's per-frame times and events into timing events.
import {
  MAX_TIMING_EVENTS,
  MAX_TIMING_FRAMES,
  writeTimingEvent,
  type BackendEvent,
} from "../media/dialects/timing-event.ts";

export interface EngineIdentity {
  engine: string;
  configHash: string;
}

export class TimingLog {
  readonly #send: (text: string) => void;
  #identity: EngineIdentity | undefined;
  #firstFrame = 0;
  #queueMs: number[] = [];
  #inferenceMs: number[] = [];
  #encodeMs: number[] = [];
  #events: BackendEvent[] = [];

  constructor(send: (text: string) => void) {
    this.#send = send;
  }

  /** A change is announced at once, after the frames of the engine before. */
  identify(identity: EngineIdentity): void {
    if (identity.engine === this.#identity?.engine && identity.configHash === this.#identity.configHash) return;
    if (this.#queueMs.length > 0) this.flush();
    this.#identity = identity;
    this.flush();
  }

  frame(queueMs: number, inferenceMs: number, encodeMs: number): void {
    this.#queueMs.push(queueMs);
    this.#inferenceMs.push(inferenceMs);
    if (this.#encodeMs.push(encodeMs) === MAX_TIMING_FRAMES) this.flush();
  }

  event(event: BackendEvent): void {
    if (this.#events.push(event) === MAX_TIMING_EVENTS) this.flush();
  }

  flush(): void {
    const firstFrame = this.#firstFrame;
    this.#firstFrame += this.#queueMs.length;
    this.#send(
      writeTimingEvent({
        ...this.#identity,
        firstFrame,
        queueMs: this.#queueMs.splice(0),
        inferenceMs: this.#inferenceMs.splice(0),
        encodeMs: this.#encodeMs.splice(0),
        events: this.#events.splice(0),
      }),
    );
  }
}
