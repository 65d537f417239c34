// Stands between a session's transport and its watch. It holds messages back until the session's attributes and shadows
// are known, and keeps any fault in measuring or shadowing away from the call.
import type { AudioFormat } from "../../media/audio/format.ts";
import type { ClientEvent, ServerEvent } from "../../media/dialects/dialect.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import type { JsonObject } from "../../media/json.ts";
import { MIB } from "../../media/units.ts";
import type { Message } from "../../media/websocket/assembler.ts";
import type { LegMeter } from "../../telemetry/meters/session.ts";
import type { LegEnd } from "../../telemetry/records.ts";
import type { Services } from "./context.ts";
import { identify, type Arrival, type Identity } from "./identity.ts";
import { LARGE_BYTES } from "./inbox.ts";
import type { Party, RelayObserver } from "./relay.ts";
import type { ShadowSettings } from "./settings.ts";
import { Watch, type PrimarySetup } from "./watch.ts";

/** A caller that has sent no first message by now is identified without one. */
const START_WAIT_MS = 2000;
const HELD_ENTRY_BYTES = 256;

export class Observer implements RelayObserver {
  watch: Watch | undefined;
  /** Set once the session's attributes are known. */
  identity: Identity | undefined;
  /** The application has asked that this call not be copied. */
  withdrawn = false;
  readonly #arrival: Arrival;
  readonly #setup: PrimarySetup;
  readonly #services: Services;
  /** What the watch will be told once there is one. Absent after that, or if there will be none. */
  #held: ((watch: Watch) => void)[] | undefined = [];
  #heldBytes = 0;
  #ending: { end: LegEnd; code: number | undefined } = { end: "closed", code: undefined };

  constructor(arrival: Arrival, setup: PrimarySetup, services: Services) {
    this.#arrival = arrival;
    this.#setup = setup;
    this.#services = services;
  }

  get watching(): boolean {
    return this.watch ? !this.watch.ended : this.#held !== undefined;
  }

  /** The primary has accepted the caller. Only then is a candidate's time spent on it. */
  accepted(start?: JsonObject): void {
    if (start || !this.#arrival.config.attributes.needsStart) this.#identify(start);
  }

  /** The call never began. */
  refused(end: LegEnd, code: number | undefined): void {
    this.#ending = { end, code };
    this.identity = identify(this.#arrival, undefined, this.#services);
    this.#begin([]);
    this.closed();
  }

  message(from: Party, message: Message, readMs: number, writtenMs: number): void {
    if (!this.watch) return this.#holdMessage(from, message, readMs, writtenMs);
    try {
      this.watch.message(from, message, readMs, writtenMs);
    } catch (error) {
      this.watch.fail(error);
    }
  }

  /** Audio that came outside the route's protocol. `bytes` may be reused once this returns. A tap has no `forwardMs`. */
  audio(from: Party, bytes: Uint8Array, format: AudioFormat, readMs: number, forwardMs?: number): void {
    const { watch } = this;
    if (watch) {
      try {
        if (!watch.ended) watch.primary.audio(from, bytes, format, readMs, forwardMs);
      } catch (error) {
        watch.fail(error);
      }
    } else if (this.#held) {
      const copy = new Uint8Array(bytes);
      this.#tell(({ primary }) => primary.audio(from, copy, format, readMs, forwardMs));
      this.#countHeld(copy.length);
    }
  }

  /** With `fromPrimary`, for events that did not come as messages. Shadows start once the primary is `ready`. */
  fromCaller(event: ClientEvent, readMs: number): void {
    this.#tell(({ primary }) => primary.fromCaller(event, readMs));
    this.#countHeld(0);
  }

  fromPrimary(event: ServerEvent, readMs: number): void {
    this.#tell(({ primary }) => primary.fromPrimary(event, readMs));
    this.#countHeld(0);
  }

  /** For what only the session's transport knows. */
  measure(what: (primary: LegMeter) => void): void {
    this.#tell(({ meter }) => what(meter));
    this.#countHeld(0);
  }

  roundTrip(ms: number): void {
    this.#tell((watch) => watch.meter.roundTrip(ms));
  }

  distance(ms: number): void {
    this.#tell((watch) => watch.meter.distance(ms));
  }

  lagged(fromMs: number, toMs: number): void {
    this.#tell((watch) => watch.lagged(fromMs, toMs));
  }

  closing(end: LegEnd, code: number | undefined, reason: string | undefined): void {
    const { clock, log } = this.#services;
    const nowMs = clock.now();
    if (reason) log.warn({ session: this.#arrival.session, end, code, reason }, "the router ended a call");
    this.#ending = { end, code };
    this.#tell((watch) => watch.callClosing(nowMs));
    this.#identify(undefined);
  }

  closed(): void {
    const nowMs = this.#services.clock.now();
    this.#tell((watch) => watch.callEnded(this.#ending.end, this.#ending.code, nowMs));
  }

  tick(nowMs: number): void {
    if (this.watch) this.#tell((watch) => watch.tick(nowMs));
    else if (nowMs - this.#arrival.startMs > START_WAIT_MS) this.#identify(undefined);
  }

  stop(end: LegEnd): void {
    this.#held = undefined;
    this.#tell((watch) => watch.stop(end));
  }

  #tell(what: (watch: Watch) => void): void {
    const { watch } = this;
    if (!watch) return void this.#held?.push(what);
    try {
      if (!watch.ended) what(watch);
    } catch (error) {
      watch.fail(error);
    }
  }

  #holdMessage(from: Party, { buffer, start, end, text }: Message, readMs: number, writtenMs: number): void {
    const copy = Buffer.copyBytesFrom(buffer, start, end - start);
    this.#tell((watch) => watch.message(from, { buffer: copy, start: 0, end: copy.length, text }, readMs, writtenMs));
    this.#countHeld(copy.length);
    if (from !== "caller" || this.identity) return;
    const dialect = dialectOf(this.#arrival.route.protocol);
    const first = copy.length <= LARGE_BYTES ? dialect.parse(copy) : undefined;
    if (!first || dialect.decodeClient(first)[0]?.kind !== "preamble") this.#identify(first);
  }

  #countHeld(bytes: number): void {
    this.#heldBytes += HELD_ENTRY_BYTES + bytes;
    if (this.#held && this.#heldBytes > this.#arrival.config.settings.limits.shadowQueueMiB * MIB) this.stop("shed");
  }

  #identify(start: JsonObject | undefined): void {
    if (this.identity || !this.#held) return;
    const { admission, clock, metrics, places } = this.#services;
    const { route } = this.#arrival;
    const identity = (this.identity = identify(this.#arrival, start, this.#services));
    if (admission.killed({ ...identity.selector, feature: "measure" })) return this.stop("killed");

    for (const label of ["region", "source"] as const) {
      if (!identity.labels[label]) metrics.count("sessionsUnlabelled", { route: route.name, label });
    }
    const admit = async (shadow: ShadowSettings): Promise<ShadowSettings[]> => {
      const { name, maxSessions } = shadow;
      const decision = admission.decide(shadow, identity, clock.now());
      const full = decision === "sampled" && maxSessions !== undefined && !(await places.claim(name, maxSessions));
      metrics.count("samplingDecisions", { route: route.name, leg: name, reason: full ? "cap" : decision });
      return decision === "sampled" && !full ? [shadow] : [];
    };
    void Promise.all(route.shadows.map(admit)).then((admitted) => this.#begin(admitted.flat()));
  }

  #begin(shadows: ShadowSettings[]): void {
    const held = this.#held;
    this.#held = undefined;
    if (held) this.watch = new Watch(this.#arrival, this.identity!, this.#setup, this.#services);
    for (const shadow of shadows) {
      const before = this.watch?.shadows;
      if (held && !this.withdrawn) this.#tell((watch) => watch.addShadow(shadow));
      if (this.watch?.shadows === before && shadow.maxSessions !== undefined)
        this.#services.places.release(shadow.name);
    }
    // A kill may have come while places were being claimed.
    this.#tell((watch) => watch.enforce());
    for (const what of held ?? []) this.#tell(what);
  }
}
