// One caller from dialling to leaving: its token, and the connections that its script runs over.
import { randomBytes } from "node:crypto";
import type { Clock, Timer } from "../media/clock.ts";
import type { ClientEvent, Dialect, Echo } from "../media/dialects/dialect.ts";
import { TIMING_HEADER } from "../media/dialects/timing-event.ts";
import { messageOf } from "../media/errors.ts";
import { type Random, seeded } from "../media/random.ts";
import { SessionMeter } from "../telemetry/meters/session.ts";
import type { MeterSettings } from "../telemetry/meters/settings.ts";
import { LOAD_ROUTE, type RecordSink } from "../telemetry/records.ts";
import { Call } from "./call.ts";
import type { Connect, Failure } from "./connection.ts";
import { drawMs } from "./draw.ts";
import { networkOf } from "./network.ts";
import type { CallerPlan } from "./plan.ts";
import type { Exit, Line, Script } from "./script.ts";
import type { LoadSettings } from "./settings.ts";
import type { Tally } from "./tally.ts";
import type { Address, Authorise } from "./token.ts";

const RESUME_HEADER = "x-understudy-resume";

/** What all the visits of a run share. */
export interface Setting {
  runId: string;
  settings: LoadSettings;
  meters: MeterSettings;
  dialect: Dialect;
  clock: Clock;
  tally: Tally;
  /** Feeds the tally, and whatever else wants the records. */
  sink: RecordSink;
  connect: Connect;
  authorise: Authorise | undefined;
  /** The wall-clock time of a time on `clock`. */
  wallMs(nowMs: number): number;
  /** Takes over a half-open connection, and calls `release` in the end. */
  linger(release: () => void): void;
}

const mintId = (): string => randomBytes(8).toString("hex");

export class Visit implements Line {
  readonly #run: Setting;
  readonly #plan: CallerPlan;
  readonly #script: Script;
  readonly #ended: (failed: boolean) => void;
  readonly #callId = mintId();
  readonly #random: Random;
  readonly #left = new AbortController();
  /** Absent while it waits for a token, or to dial again. */
  #call: Call | undefined;
  #redial: Timer | undefined;
  /** The target's name for the session, once it has been ready. */
  #known: { sessionId: string | undefined } | undefined;

  /** `ended` is called once, and no sooner than the next turn of the event loop. */
  constructor(run: Setting, plan: CallerPlan, script: Script, ended: (failed: boolean) => void) {
    this.#run = run;
    this.#plan = plan;
    this.#script = script;
    this.#ended = ended;
    this.#random = seeded(~plan.seed);
    this.#dial();
  }

  send(event: ClientEvent): boolean {
    return this.#call?.talking === true && this.#call.send(event);
  }

  count(act: string): void {
    this.#run.tally.act(act);
  }

  leave(how: Exit): void {
    const call = this.#call;
    if (!call) return this.#end(false);
    if (how !== "clean") this.count(how === "reset" ? "left_by_reset" : "left_half_open");
    if (how === "halfOpen") this.#run.linger(() => call.connection.destroy(true));
    call.leave(how);
  }

  reconnect(afterMs: number): void {
    if (!this.#call?.talking) return;
    this.count("reconnected");
    this.#redial = this.#run.clock.after(afterMs, () => this.#dial());
    this.#call.leave("reset");
  }

  /** The network goes down for a share of callers, in percent. */
  outage(share: number): void {
    const random = seeded(this.#plan.seed + Math.round(100 * share));
    if (100 * random() < share) this.reconnect(drawMs(this.#plan.behaviour.reconnectAfter, random));
  }

  #dial(): void {
    const { settings, authorise, tally } = this.#run;
    const { region, source } = this.#plan;
    const resumed = this.#known?.sessionId;
    const headers = {
      ...(region && { "x-client-region": region }),
      ...(source && { "x-client-source": source }),
      ...(resumed && /^[!-~]+$/.test(resumed) && { [RESUME_HEADER]: resumed }),
      "x-call-id": this.#callId,
      [TIMING_HEADER]: "1",
      ...settings.headers,
    };
    const address = { url: settings.url, headers };
    this.#redial = undefined;
    if (!authorise) return this.#place(address);
    const { signal } = this.#left;
    authorise(address, this.#callId, signal).then(
      (authorised) => signal.aborted || this.#place(authorised),
      (error) => {
        if (signal.aborted) return;
        tally.neverDialled(`got no token (${messageOf(error)})`);
        this.#end(true);
      },
    );
  }

  #place({ url: text, headers }: Address): void {
    const { runId, settings, meters, dialect, clock, tally, sink, connect, wallMs } = this.#run;
    const { region, source = "", leaving } = this.#plan;
    const url = new URL(text);
    if (url.pathname === "/") url.pathname = dialect.defaultPath;
    const labels = {
      route: LOAD_ROUTE,
      site: "",
      region: region ?? "",
      source,
      transport: settings.transport,
      configHash: "",
    };
    const session = this.#known ? mintId() : this.#callId;
    const start = { at: wallMs(clock.now()), nowMs: clock.now() };
    const network = region ? networkOf(region, settings.networks) : undefined;
    this.#call = new Call({
      connect,
      dialling: { url, headers, dialect, network, clock, random: this.#random },
      overRtp: settings.transport === "webrtc",
      script: this.#script,
      meter: new SessionMeter({ session, labels, callHash: "", ...start, settings: meters, sink }),
      tally,
      runId,
      speed: settings.speed,
      leavesInSetup: leaving === "duringSetup",
      ready: (echo, nowMs) => this.#ready(echo, nowMs),
      ended: (failure) => this.#callEnded(failure),
    });
  }

  #ready(echo: Echo, nowMs: number): void {
    const { sessionId } = echo;
    if (this.#known) this.count(sessionId && sessionId === this.#known.sessionId ? "resumed" : "restarted");
    this.#known = { sessionId };
    this.#script.begin(this, echo, nowMs);
  }

  #callEnded(failure: Failure | undefined): void {
    if (failure && this.#known && this.#call!.leg.setupMs === undefined) this.count("resume_failed");
    this.#call = undefined;
    if (!this.#redial) this.#end(failure !== undefined);
  }

  #end(failed: boolean): void {
    if (this.#left.signal.aborted) return;
    this.#left.abort();
    this.#redial?.cancel();
    this.#ended(failed);
  }
}
