// Plays a scenario, or one part of it, on this thread, and sums up what the callers heard.
import { loadTransport } from "../media/calls/outgoing-call.ts";
import { type Clock, systemClock, type Timer } from "../media/clock.ts";
import { dialectOf } from "../media/dialects/registry.ts";
import { meterSettings } from "../telemetry/meters/settings.ts";
import type { RecordSink } from "../telemetry/records.ts";
import { tee } from "../telemetry/tee.ts";
import { Caller } from "./caller.ts";
import type { Connect } from "./connection.ts";
import { FastClock } from "./fast-clock.ts";
import { type Arrival, type CallerPlan, openArrivals, type Part, type Seat, seats, WHOLE } from "./plan.ts";
import type { Script } from "./script.ts";
import { type LoadSettings, MAX_SESSIONS, sessionOf } from "./settings.ts";
import { Tally } from "./tally.ts";
import { authoriser } from "./token.ts";
import { addTotals, type LoadSummary, noTotals, summarise, type Totals } from "./totals.ts";
import { prepareRepertoire, type Repertoire } from "./utterances.ts";
import { type Setting, Visit } from "./visit.ts";
import { connectWebRtc } from "./webrtc.ts";
import { connectWebSocket } from "./websocket.ts";

/** A seat whose call failed stays empty for this long, so that a broken target is not hammered. */
const REDIAL_MS = 1000;
/** How long a half-open connection is kept before it is reset. */
const LINGER_MS = 30_000;
/** With open arrivals, a target that has failed so many callers and served none ends the run. */
const HOPELESS_CALLS = 20;

export interface Sample {
  /** Since the run began, on the callers' clock. */
  elapsedMs: number;
  /** Callers on the line. */
  active: number;
  /** All that came since the last sample. */
  totals: Totals;
}

export interface LoadOptions {
  /** Gets every record, measured where the callers are. Their route is `load`, and their step is `runId`. */
  sink?: RecordSink;
  runId?: string;
  /** Ends the run early: the callers hang up, and the summary is still given. */
  signal?: AbortSignal;
  /** From `prepareRepertoire`, to do that work ahead of the run or once for several. */
  repertoire?: Repertoire;
  part?: Part;
  /** Takes the place of the scenario's arrivals, in order of time. The run ends with the last of these calls. */
  arrivals?: Iterable<Arrival>;
  /** Takes the place of the simulated person, or wraps it. */
  script?(plan: CallerPlan, person: () => Script): Script;
  /** `take` is called every `everyMs` on the callers' clock, and once more when all have left. */
  sampling?: { everyMs: number; take(sample: Sample): void };
  clock?: Clock;
  connect?: Connect;
}

class Run {
  readonly #setting: Setting;
  readonly #options: LoadOptions;
  readonly #finish: (summary: LoadSummary) => void;
  readonly #repertoire: Repertoire;
  readonly #startMs: number;
  readonly #totals = noTotals();
  readonly #visits = new Set<Visit>();
  readonly #timers = new Set<Timer>();
  readonly #halfOpen = new Set<() => void>();
  readonly #sampler: Timer | undefined;
  #failuresLeft = HOPELESS_CALLS;
  #state: "running" | "last_calls" | "stopping" | "over" = "running";

  constructor(
    setting: Omit<Setting, "linger" | "wallMs">,
    repertoire: Repertoire,
    options: LoadOptions,
    finish: (summary: LoadSummary) => void,
  ) {
    const { settings, clock } = setting;
    const { part = WHOLE, sampling, signal } = options;
    const startedAt = Date.now();
    this.#startMs = clock.now();
    const wallMs = (nowMs: number): number => startedAt + (nowMs - this.#startMs) / settings.speed;
    this.#setting = { ...setting, wallMs, linger: (release) => this.#linger(release) };
    this.#repertoire = repertoire;
    this.#options = options;
    this.#finish = finish;
    this.#sampler = sampling && clock.every(sampling.everyMs, () => this.#sample());

    this.#at(settings.duration, this.#stop);
    for (const { at, share } of settings.outages) {
      this.#at((settings.duration * at) / 100, () => this.#visits.forEach((visit) => visit.outage(share)));
    }
    const arrivals = options.arrivals ?? (settings.arrivals && openArrivals(settings, part));
    if (arrivals) this.#admit(arrivals[Symbol.iterator]());
    else this.#seat(seats(settings, part));
    signal?.addEventListener("abort", this.#stop);
    if (signal?.aborted) this.#stop();
  }

  get #elapsedMs(): number {
    return this.#setting.clock.now() - this.#startMs;
  }

  /** Does not run once the run is stopping. */
  #at(elapsedMs: number, run: () => void): void {
    const timer = this.#setting.clock.at(this.#startMs + elapsedMs, () => {
      this.#timers.delete(timer);
      run();
    });
    this.#timers.add(timer);
  }

  #admit(arrivals: Iterator<Arrival>): void {
    const { done, value } = arrivals.next();
    if (done) {
      if (this.#options.arrivals) this.#state = "last_calls";
      return this.#settle();
    }
    this.#at(value.atMs, () => {
      if (this.#visits.size < MAX_SESSIONS) this.#visit(value.plan);
      else this.#setting.tally.skipped();
      this.#admit(arrivals);
    });
  }

  #seat(all: Seat[]): void {
    const { speed } = this.#setting.settings;
    const fill = (seat: Seat): void =>
      this.#visit(seat.next(), (failed) => {
        if (this.#state === "running") this.#at(this.#elapsedMs + (failed ? REDIAL_MS * speed : 0), () => fill(seat));
      });
    this.#failuresLeft = all.length;
    for (const seat of all) this.#at(seat.atMs, () => fill(seat));
    if (all.length === 0) this.#stop();
  }

  #visit(plan: CallerPlan, then?: (failed: boolean) => void): void {
    const { settings, tally } = this.#setting;
    const person = (): Script => new Caller(plan, this.#repertoire, sessionOf(settings));
    const script = this.#options.script?.(plan, person) ?? person();
    const visit: Visit = new Visit(this.#setting, plan, script, (failed) => {
      this.#visits.delete(visit);
      if (failed && --this.#failuresLeft <= 0 && !tally.served && this.#visits.size === 0) this.#stop();
      then?.(failed);
      this.#settle();
    });
    this.#visits.add(visit);
  }

  #linger(release: () => void): void {
    this.#halfOpen.add(release);
    this.#at(this.#elapsedMs + LINGER_MS * this.#setting.settings.speed, () => {
      this.#halfOpen.delete(release);
      release();
    });
  }

  #sample(): void {
    const totals = this.#setting.tally.take();
    addTotals(this.#totals, totals);
    this.#options.sampling?.take({ elapsedMs: this.#elapsedMs, active: this.#visits.size, totals });
  }

  readonly #stop = (): void => {
    if (this.#state === "over") return;
    this.#state = "stopping";
    for (const timer of this.#timers) timer.cancel();
    for (const visit of this.#visits) visit.leave("clean");
    this.#settle();
  };

  #settle(): void {
    if (this.#state === "running" || this.#state === "over" || this.#visits.size > 0) return;
    this.#state = "over";
    for (const timer of [...this.#timers, this.#sampler]) timer?.cancel();
    for (const release of this.#halfOpen) release();
    this.#options.signal?.removeEventListener("abort", this.#stop);
    this.#sample();
    this.#finish(summarise(this.#totals));
  }
}

/** Resolves once every call has ended. It ends early if the target fails every caller before it has served any. */
export async function runLoad(settings: LoadSettings, options: LoadOptions = {}): Promise<LoadSummary> {
  const overRtp = settings.transport === "webrtc";
  const { clock = systemClock, connect = overRtp ? connectWebRtc : connectWebSocket, runId = "", sink } = options;
  if (overRtp) await loadTransport();
  const { speed } = settings;
  const dialect = dialectOf(settings.protocol);
  const repertoire = options.repertoire ?? prepareRepertoire(dialect, settings.audio);
  const meters = meterSettings.parse({});
  const tally = new Tally();
  const setting = {
    runId,
    settings,
    meters: { ...meters, playerBuffer: meters.playerBuffer * speed },
    dialect,
    clock: speed === 1 ? clock : new FastClock(clock, speed),
    tally,
    sink: tee(sink, tally),
    connect,
    authorise: settings.token && (await authoriser(settings.token)),
  };
  return new Promise((finish) => new Run(setting, repertoire, options, finish));
}
