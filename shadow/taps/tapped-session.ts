// One call, as any tap sees it. What the tap hears is played to the observer a fixed delay after it happened, so the
// shadows get the caller's audio at the pace that production got it, whatever batching or jitter lay in between.
import { FRAME_MS, type AudioFormat } from "../../media/audio/format.ts";
import type { ClientEvent, ServerEvent } from "../../media/dialects/dialect.ts";
import type { JsonObject } from "../../media/json.ts";
import { MIB } from "../../media/units.ts";
import type { LegEnd } from "../../telemetry/records.ts";
import type { Services } from "../router/context.ts";
import type { Host, OwnedSession } from "../router/entrance.ts";
import { identify, type Arrival } from "../router/identity.ts";
import { Observer } from "../router/observer.ts";
import type { Party } from "../router/relay.ts";
import type { RouteSettings } from "../router/settings.ts";
import type { PrimarySetup } from "../router/watch.ts";
import type { TapSettings } from "./settings.ts";
import { Timeline } from "./timeline.ts";
import { kindOf, TAP_TIMING } from "./timing.ts";

export type TapRoute = RouteSettings & { tap: TapSettings };

export interface TappedCall {
  route: TapRoute;
  attributes: Record<string, string>;
  /** Where the config's `attributes` look for what is not stated. */
  headers?: Record<string, string>;
  start?: JsonObject;
}

export const FULL = "the route has `tap.maxCalls` calls already";

/** Without production's audio every shadow would look better than it, so such a call is no evidence. */
const BOTH_SIDES_WAIT_MS = 60_000;
/** Over a minute of frames. It bounds the work of keeping pieces in order. */
const MAX_PIECES = 8192;

/** A stall of ours also mistimes what was read during it, and that is played later. */
class DelayedObserver extends Observer {
  delayMs = 0;

  override lagged(fromMs: number, toMs: number): void {
    super.lagged(fromMs, toMs + this.delayMs);
  }
}

export class TappedSession implements OwnedSession {
  readonly id: string;
  readonly route: string;
  readonly observer: DelayedObserver;
  readonly setup: PrimarySetup = { parts: [], continuous: false, unseen: true };
  /** Resolves once the call has a place under `maxCalls`, or has been stopped. */
  readonly admitted: Promise<void>;
  /** Why it is over, once it is. */
  endReason: string | undefined;
  /** The tap lets go of what it holds for the call. Called once. */
  onEnd: (reason: string) => void = () => {};
  readonly #services: Services;
  readonly #call: TappedCall;
  readonly #timeline: Timeline;
  readonly #delayMs: Record<Party, number>;
  readonly #maxQueuedBytes: number;
  readonly #startMs: number;
  #audioMs: number;
  #lateUntilMs = -Infinity;
  #heardAgent = false;
  #placed = false;
  #begun = false;

  static open(host: Host, call: TappedCall): TappedSession {
    const { route, attributes, headers = {} } = call;
    const { callId } = attributes;
    // The tap's own request says nothing of the caller, and holds a credential.
    const request = { path: "", query: new URLSearchParams(), headers, address: undefined };
    const stated = { ...(callId && { samplingKey: callId }), ...attributes };
    const known = { config: host.config(), route, request, transport: kindOf(route.tap), stated };
    return host.adopt(known, (arrival) => new TappedSession(arrival, call, host.services));
  }

  private constructor(arrival: Arrival, call: TappedCall, services: Services) {
    const { tap } = call.route;
    const { delayMs } = TAP_TIMING[kindOf(tap)];
    this.id = arrival.session;
    this.route = call.route.name;
    this.#services = services;
    this.#call = call;
    this.#timeline = new Timeline(services.clock);
    this.#delayMs = { primary: delayMs, caller: delayMs + tap.pathDelay };
    this.#maxQueuedBytes = arrival.config.settings.limits.shadowQueueMiB * MIB;
    this.#startMs = this.#audioMs = arrival.startMs;
    this.observer = new DelayedObserver(arrival, this.setup, services);
    this.observer.delayMs = this.#delayMs.caller;
    this.admitted = services.places.claim(this.#place, tap.maxCalls).then((placed) => this.#admit(arrival, placed));
  }

  get #ended(): boolean {
    return this.endReason !== undefined;
  }

  get live(): boolean {
    return this.#begun && !this.#ended;
  }

  get over(): boolean {
    return this.#ended && !this.observer.watching;
  }

  /** Production's settings are known. Sampling happens now, and shadows use the delay to connect. */
  begin(echo: ServerEvent): void {
    void this.admitted.then(() => {
      if (this.#ended) return;
      this.#begun = true;
      this.observer.accepted(this.#call.start ?? {});
      this.observer.fromPrimary(echo, this.#services.clock.now());
      this.#timeline.start();
    });
  }

  /** `atMs` is when it passed the tap, by this process's clock. `bytes` is kept, so it must not be reused. */
  audio(from: Party, bytes: Uint8Array, format: AudioFormat, atMs: number): void {
    this.#audioMs = Math.max(this.#audioMs, atMs);
    this.#heardAgent ||= from === "primary";
    this.#play(from, atMs, bytes.length, (dueMs) => this.observer.audio(from, bytes, format, dueMs));
  }

  /** The silence that stands for audio that the caller did not send. It is no sign of life. */
  filler(bytes: Uint8Array, format: AudioFormat, atMs: number): void {
    this.#play("caller", atMs, bytes.length, (dueMs) => this.observer.audio("caller", bytes, format, dueMs));
  }

  fromCaller(event: ClientEvent, atMs: number, bytes = 0): void {
    this.#play("caller", atMs, bytes, (dueMs) => this.observer.fromCaller(event, dueMs));
  }

  fromPrimary(event: ServerEvent, atMs: number, bytes = 0): void {
    this.#play("primary", atMs, bytes, (dueMs) => this.observer.fromPrimary(event, dueMs));
  }

  /** The call is over. What has been heard plays out first. */
  finish(atMs: number): void {
    void this.admitted.then(() => (this.#begun ? this.#play("caller", atMs, 0, () => this.#close()) : this.#close()));
  }

  /** The copy is broken or unwanted, so the call is left out of comparisons. */
  stop(end: LegEnd, reason: string): void {
    if (this.#ended) return;
    this.observer.stop(end);
    this.#release(reason);
  }

  /** Counts the cause too. */
  lose(cause: string, reason: string): void {
    if (!this.#ended) this.#services.metrics.count("tapDrops", { route: this.route, reason: cause });
    this.stop("tap_lost", reason);
  }

  tick(nowMs: number): void {
    this.#timeline.playDue();
    if (this.#begun) this.observer.tick(nowMs);
    if (this.#ended) return;
    if (!this.observer.watching) return this.#release("measuring has been stopped");
    if (nowMs - this.#audioMs > this.#call.route.tap.idleTimeout + this.#delayMs.caller) {
      // Production may have answered the last turn after the tap fell silent.
      this.observer.lagged(this.#audioMs, nowMs);
      this.#close();
    } else if (!(this.#begun && this.#heardAgent) && nowMs - this.#startMs > BOTH_SIDES_WAIT_MS) {
      this.#close();
    }
  }

  shutDown(): void {
    this.observer.stop("shutdown");
    this.stop("shutdown", "Understudy is shutting down");
  }

  get #place(): string {
    return `tap ${this.route}`;
  }

  #admit(arrival: Arrival, placed: boolean): void {
    if (!placed) return this.lose("full", FULL);
    if (this.#ended) return this.#services.places.release(this.#place);
    this.#placed = true;
    // Checked before the tap opens anything, since a sideband is a connection to production.
    const { selector } = identify(arrival, this.#call.start, this.#services);
    if (this.#services.admission.killed({ ...selector, feature: "measure" }))
      this.stop("killed", "measuring has been killed");
  }

  #play(from: Party, atMs: number, bytes: number, play: (dueMs: number) => void): void {
    const nowMs = this.#services.clock.now();
    const dueMs = Math.max(atMs + this.#delayMs[from], this.#startMs);
    if (nowMs - dueMs > FRAME_MS && nowMs > this.#lateUntilMs) {
      this.#lateUntilMs = nowMs + FRAME_MS;
      this.observer.lagged(dueMs, nowMs);
    }
    this.#timeline.add({ dueMs, bytes, punctual: from === "caller", play });
    if (this.#timeline.length > MAX_PIECES || this.#timeline.queuedBytes > this.#maxQueuedBytes)
      this.lose("overflow", "it came faster than it can be played");
  }

  #close(): void {
    if (!this.#begun || !this.#heardAgent)
      return this.lose("one_sided", "it ended before audio had come from both sides");
    this.observer.closing("closed", undefined, undefined);
    this.observer.closed();
    this.#release("the call is over");
  }

  #release(reason: string): void {
    this.endReason = reason;
    this.#timeline.close();
    if (this.#placed) this.#services.places.release(this.#place);
    this.onEnd(reason);
  }
}
