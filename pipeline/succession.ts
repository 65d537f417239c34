// Which engine serves a call. Handoff and compaction are one transition: a second engine is prefilled, kept caught up,
// run beside the first, and given the call between two frames. If the first dies, the call resumes from its context.
import type { BackendEvent } from "../media/dialects/timing-event.ts";
import { Context, type CompactionSettings } from "./context.ts";
import type { EngineCall, EngineEvent, EngineInput } from "./engine.ts";
import { Handoff } from "./handoff.ts";
import { Hold } from "./hold.ts";
import type { Pool, Seat } from "./pool.ts";
import type { Message } from "./turns/transcript.ts";

/** The pause after a transition that failed or found no seat, and after a compaction. */
const RETRY_MS = 1000;
/** A call ends when this many engines in a row fail it, each within `STABLE_MS` of the one before. */
const MAX_FAILURES = 3;
const STABLE_MS = 10_000;
const READY_TIMEOUT_MS = 30_000;
const MAX_WAITING_INPUTS = 64;

export interface SuccessionHost {
  pool: Pool;
  compaction: CompactionSettings;
  allows(feature: "handoff" | "compaction"): boolean;
  /** Resolves to nothing on failure, and never rejects. */
  summarise(messages: Message[], maxChars: number): Promise<string | undefined>;
  emit(event: EngineEvent): void;
  report(event: BackendEvent): void;
  /** The serving engine is gone, and with it its place in a sentence and its open requests. */
  interrupted(failure: string | undefined): void;
  /** No engine can serve the call. */
  lost(): void;
}

interface Transition {
  kind: "handoff" | "compaction";
  handoff: Handoff;
  hold: Hold;
  /** The call's context from the cut on. */
  context: Context;
}

export class Succession {
  current: Hold;
  context: Context;
  readonly #host: SuccessionHost;
  #call: EngineCall;
  #transition: Transition | undefined;
  /** A compaction that waits for its summary, or has just been given it. */
  #summarising: { kept: Context; summary?: string; failed?: boolean } | undefined;
  /** Present while no engine is live. `framesMissed` is absent unless one died. */
  #vacancy: { sinceMs: number; framesMissed?: number } | undefined;
  #waiting: EngineInput[] = [];
  #notBeforeMs = -Infinity;
  #failures = { count: 0, lastMs: -Infinity };
  #closed = false;

  constructor(host: SuccessionHost, seat: Seat, call: EngineCall, history: readonly Message[], nowMs: number) {
    this.#host = host;
    this.#call = call;
    this.context = new Context(history);
    this.current = this.#open(seat, this.context);
    this.#vacancy = { sinceMs: nowMs };
  }

  step(input: Buffer, atMs: number, nowMs: number): Buffer | undefined {
    this.settle(nowMs);
    if (this.#closed) return undefined;
    if (this.current.live) this.#advance(nowMs);
    else if (this.#vacancy?.framesMissed !== undefined) this.#vacancy.framesMissed++;
    this.#transition?.hold.step(input, atMs);
    return this.current.step(input, atMs);
  }

  /** Replaces an engine that failed, and lets one that has become ready take over. Needs no frame. */
  settle(nowMs: number): void {
    if (this.#closed) return;
    if (this.#host.pool.isDead(this.current.seat.instance)) this.current.failure ??= "the engine died";
    if (this.#vacancy && nowMs - this.#vacancy.sinceMs > READY_TIMEOUT_MS) return this.#lose();
    if (this.current.failure !== undefined) this.#recover(nowMs);
    if (!this.#vacancy || !this.current.ready) return;
    const { sinceMs, framesMissed } = this.#vacancy;
    this.#vacancy = undefined;
    this.current.takeOver(undefined);
    if (framesMissed !== undefined) this.#host.report({ kind: "handoff", durationMs: nowMs - sinceMs, framesMissed });
    for (const input of this.#waiting.splice(0)) this.current.tell(input);
  }

  tell(input: EngineInput): void {
    if (this.current.live) this.current.tell(input);
    else if (this.#waiting.length < MAX_WAITING_INPUTS) this.#waiting.push(input);
  }

  /** Context from the client. */
  note(entry: Message): void {
    this.current.prefill([entry]);
    this.#record(entry);
  }

  /** An engine cannot unlearn, so a changed context takes effect through a handoff. */
  rewrite(context: Context, nowMs: number): void {
    if (this.#transition) this.#abandon(nowMs);
    this.#summarising = undefined;
    this.context = context;
    this.changeGently({ ...this.#call });
  }

  /** New settings take effect through a handoff, so that the voice is not cut. */
  changeGently(call: EngineCall): void {
    this.#call = call;
  }

  /** New settings take effect now, on the same instance. */
  restart(call: EngineCall, nowMs: number): void {
    this.#call = call;
    this.#abandon(nowMs);
    this.current.vacate();
    this.current = this.#open(this.current.seat, this.context);
    this.#vacancy = { sinceMs: nowMs };
    this.#host.interrupted(undefined);
    this.settle(nowMs);
  }

  close(): void {
    this.#closed = true;
    this.#transition?.hold.close();
    this.current.close();
  }

  #open(seat: Seat, context: Context): Hold {
    return new Hold(seat, this.#call, context.entries, (event) => {
      if (event.type === "entry") this.#record(event.entry);
      this.#host.emit(event);
    });
  }

  /** Whatever is said during a transition reaches both contexts and both engines. */
  #record(entry: Message): void {
    this.context.add(entry);
    this.#summarising?.kept.add(entry);
    if (this.#transition?.kind === "compaction") this.#transition.context.add(entry);
    this.#transition?.hold.prefill([entry]);
  }

  #advance(nowMs: number): void {
    const transition = this.#transition;
    if (!transition) return this.#consider(nowMs);
    const wanted = this.#host.allows(transition.kind) && !this.#host.pool.isDead(transition.hold.seat.instance);
    const decision = wanted ? transition.handoff.decide(this.current, transition.hold, nowMs) : "abandon";
    if (decision === "wait") return;
    if (decision === "cut") transition.hold.takeOver(this.current.snapshot());
    if (decision === "abandon" || transition.hold.failure !== undefined) return this.#abandon(nowMs);
    this.#promote(transition);
    if (transition.kind === "compaction") this.#notBeforeMs = nowMs + RETRY_MS;
    this.#host.report({ kind: transition.kind, durationMs: transition.handoff.warmUpMs!, framesMissed: 0 });
  }

  #consider(nowMs: number): void {
    if (nowMs < this.#notBeforeMs) return;
    const host = this.#host;
    const summarising = this.#summarising;
    if (summarising?.failed) {
      this.#summarising = undefined;
      this.#notBeforeMs = nowMs + RETRY_MS;
    } else if (summarising?.summary !== undefined && host.allows("compaction")) {
      if (this.#begin("compaction", summarising.kept.after(summarising.summary), nowMs)) this.#summarising = undefined;
    } else if ((this.current.seat.instance.draining || this.current.call !== this.#call) && host.allows("handoff")) {
      this.#begin("handoff", this.context, nowMs);
    } else if (!summarising && (this.current.contextUsed ?? 0) >= host.compaction.at && host.allows("compaction")) {
      void this.#summarise();
    }
  }

  async #summarise(): Promise<void> {
    const { older, kept, maxChars } = this.context.split(this.#host.compaction);
    this.#summarising = { kept };
    const summary = older.length > 0 ? await this.#host.summarise(older, maxChars) : undefined;
    if (this.#summarising?.kept !== kept) return;
    this.#summarising = { kept, summary, failed: summary === undefined };
  }

  #begin(kind: Transition["kind"], context: Context, nowMs: number): boolean {
    const seat = this.#host.pool.place();
    if (seat) this.#transition = { kind, context, handoff: new Handoff(nowMs), hold: this.#open(seat, context) };
    else this.#notBeforeMs = nowMs + RETRY_MS;
    return seat !== undefined;
  }

  #promote({ hold, context }: Transition): void {
    this.current.close();
    this.current = hold;
    this.context = context;
    this.#transition = undefined;
  }

  #abandon(nowMs: number): void {
    this.#transition?.hold.close();
    this.#transition = undefined;
    this.#notBeforeMs = nowMs + RETRY_MS;
  }

  #recover(nowMs: number): void {
    const { pool } = this.#host;
    const failed = this.current;
    const count = nowMs - this.#failures.lastMs < STABLE_MS ? this.#failures.count + 1 : 1;
    this.#failures = { count, lastMs: nowMs };
    this.#host.interrupted(failed.failure);
    if (count >= MAX_FAILURES) return this.#lose();
    if (this.#transition) {
      this.#promote(this.#transition);
    } else {
      failed.close();
      const seat = pool.place([failed.seat.instance.name]) ?? pool.place();
      if (!seat) return this.#lose();
      this.current = this.#open(seat, this.context);
    }
    this.#vacancy = { sinceMs: this.#vacancy?.sinceMs ?? nowMs, framesMissed: this.#vacancy?.framesMissed ?? 0 };
  }

  #lose(): void {
    this.close();
    this.#host.lost();
  }
}
