// One engine's hold on a call, as the call sees it: silent while on standby, and unable to throw into the media loop.
import { messageOf } from "../media/errors.ts";
import type { Json } from "../media/json.ts";
import type { EngineCall, EngineEvent, EngineInput, EngineSession, SimulatedCost } from "./engine.ts";
import type { Seat } from "./pool.ts";
import type { Message } from "./turns/transcript.ts";

export class Hold {
  readonly seat: Seat;
  readonly call: EngineCall;
  /** Why the engine can no longer serve. */
  failure: string | undefined;
  /** It has taken over, so its audio and events count. */
  live = false;
  #session: EngineSession | undefined;

  constructor(seat: Seat, call: EngineCall, context: readonly Message[], emit: (event: EngineEvent) => void) {
    this.seat = seat;
    this.call = call;
    try {
      this.#session = seat.instance.engine.open(call, (event) => {
        if (event.type === "failed") this.failure ??= event.reason;
        else if (this.live) emit(event);
      });
    } catch (error) {
      this.failure = messageOf(error);
    }
    this.prefill(context);
  }

  get ready(): boolean {
    return this.failure === undefined && this.#session?.ready === true;
  }

  get busy(): boolean {
    return this.#session?.busy === true;
  }

  get contextUsed(): number | undefined {
    return this.#session?.contextUsed;
  }

  get cost(): SimulatedCost | undefined {
    return this.#session?.cost;
  }

  step(input: Buffer, atMs: number): Buffer | undefined {
    if (this.failure !== undefined) return undefined;
    try {
      const output = this.#session?.step(input, atMs);
      return this.live ? output : undefined;
    } catch (error) {
      this.failure = messageOf(error);
      return undefined;
    }
  }

  prefill(entries: readonly Message[]): void {
    this.#guard((session) => session.prefill(entries));
  }

  tell(input: EngineInput): void {
    this.#guard((session) => session.tell(input));
  }

  snapshot(): Json | undefined {
    return this.#guard((session) => session.snapshot());
  }

  takeOver(state: Json | undefined): void {
    this.live = true;
    this.#guard((session) => session.takeOver(state));
  }

  /** Ends the session and keeps the seat. */
  vacate(): void {
    this.live = false;
    this.#guard((session) => session.close());
    this.#session = undefined;
  }

  close(): void {
    this.vacate();
    this.seat.release();
  }

  #guard<Result>(act: (session: EngineSession) => Result): Result | undefined {
    try {
      return this.#session && act(this.#session);
    } catch (error) {
      this.failure ??= messageOf(error);
      return undefined;
    }
  }
}
