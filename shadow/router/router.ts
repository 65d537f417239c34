// One worker's router. It owns the listener and every session, and does their housekeeping a few at a time.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { MIB, type Address } from "../../media/units.ts";
import { hashCallId } from "../../telemetry/call-hash.ts";
import { PRIMARY } from "../../telemetry/records.ts";
import type { Policy } from "../policy.ts";
import { Recorder } from "../recorder/recorder.ts";
import { Admission } from "./admission.ts";
import { readConfigFiles, type LoadedConfig, type RouterConfig, type Services } from "./context.ts";
import { Echoes, type EngineEcho } from "./echoes.ts";
import type { Entrance, Host, OwnedSession } from "./entrance.ts";
import { LabelValues } from "./label-values.ts";
import { LargeDecoder } from "./large-decoder.ts";
import { Listener } from "./listener.ts";
import { LoopWatch } from "./loop-watch.ts";
import { LoopTurns } from "./read-budget.ts";
import { Session } from "./session.ts";
import { oneLookupAtATime } from "./shadow-lookup.ts";
import { LoadWatch, shedForMemory, shedForTime } from "./shedding.ts";
import type { Watch } from "./watch.ts";

export interface RouterPorts extends Pick<Services, "clock" | "log" | "sink" | "metrics" | "places" | "tracing"> {
  /** The share of time that the event loop was busy since the last call. */
  utilization(): number;
}

export interface RouterStatus {
  /** The sessions that have each leg open now. */
  open: { route: string; leg: string; sessions: number }[];
  overloaded: boolean;
}

/** Each beat of the loop watch serves one slot, so a session's turn comes about four times a second. */
const SLOTS = 12;
const CHECK_EVERY_MS = 1000;
const LAST_WRITES_MS = 2000;
const LABEL_CAPACITY = { region: 64, source: 32, engine: 1024 };

export class Router {
  readonly #services: Services & RouterPorts;
  readonly #listener: Listener;
  /** From oldest to newest, each with its slot. */
  readonly #sessions = new Map<OwnedSession, number>();
  readonly #load = new LoadWatch();
  #config: LoadedConfig;
  #arrivals = 0;
  #beats = 0;
  #checkedMs: number;
  #leased = false;

  constructor(config: RouterConfig, ports: RouterPorts) {
    this.#config = readConfigFiles(config);
    this.#checkedMs = ports.clock.now();
    const admission = new Admission();
    this.#services = {
      ...ports,
      admission,
      recorder: new Recorder(ports, admission),
      echoes: new Echoes(),
      loop: new LoopWatch(ports.clock, {
        beat: (nowMs) => this.#beat(nowMs),
        stalled: (fromMs, toMs) => this.#sessions.forEach((_, { observer }) => observer.lagged(fromMs, toMs)),
      }),
      turns: new LoopTurns(),
      decoder: new LargeDecoder(),
      shadowLookup: oneLookupAtATime(),
      labels: {
        region: new LabelValues(LABEL_CAPACITY.region),
        source: new LabelValues(LABEL_CAPACITY.source),
        engine: new LabelValues(LABEL_CAPACITY.engine),
      },
    };
    this.#listener = new Listener(this.#config, ports, (routed, upgrade) => {
      const { route } = routed;
      this.#adopt(
        { ...routed, transport: "websocket" },
        (arrival) => new Session({ ...arrival, route }, upgrade, this.#services),
      );
    });
  }

  /** Opens another way in. Its sessions are sampled, measured, killed and shed like any other. */
  addEntrance<Made extends Entrance>(make: (host: Host) => Made): Made {
    const entrance = make({ services: this.#services, config: () => this.#config, adopt: this.#adopt });
    this.#listener.entrances.push(entrance);
    return entrance;
  }

  listen(address: Address): Promise<void> {
    return this.#listener.listen(address, (err) => this.#services.log.error({ err }, "a connection was not accepted"));
  }

  /** Applies to sessions that begin from now on. Throws, changing nothing, if a file that it names cannot be used. */
  configure(config: RouterConfig): void {
    this.#config = readConfigFiles(config);
    this.#listener.configure(this.#config);
  }

  /** Returns how many shadow legs the policy ended. */
  setPolicy(policy: Policy): number {
    this.#services.admission.setPolicy(policy, this.#services.clock.now());
    this.#services.recorder.tick();
    return this.#watches().reduce((ended, watch) => ended + watch.enforce(), 0);
  }

  renewLease(): void {
    this.#services.admission.renew(this.#services.clock.now());
  }

  /** Ends the copying and recording of the sessions that have one of these ids or call hashes, and returns how many legs that was. */
  endShadowing(given: string[]): number {
    // Other routers of a fleet are told only the hash of whichever id was given.
    const open = [...this.#sessions.keys()].map(({ id }) => id);
    const ids = [...given, ...open.filter((id) => given.includes(hashCallId(this.#config.callKey, id)))];
    this.#services.recorder.withdraw(ids);
    let ended = 0;
    for (const { id, observer } of this.#sessions.keys()) {
      if (!ids.includes(id) && !(observer.identity?.callHash && ids.includes(observer.identity.callHash))) continue;
      observer.withdrawn = true;
      for (const leg of observer.watch?.shadows ?? []) {
        leg.end("killed");
        ended++;
      }
    }
    return ended;
  }

  echoes(): EngineEcho[] {
    return this.#services.echoes.list();
  }

  status(): RouterStatus {
    const open = new Map<string, RouterStatus["open"][number]>();
    const add = (route: string, leg: string, sessions: number): void => {
      const key = `${route} ${leg}`;
      open.set(key, { route, leg, sessions: sessions + (open.get(key)?.sessions ?? 0) });
    };
    for (const { name, shadows } of this.#config.settings.routes) {
      for (const leg of [PRIMARY, ...shadows.map((shadow) => shadow.name)]) add(name, leg, 0);
    }
    for (const { route, live, observer } of this.#sessions.keys()) {
      add(route, PRIMARY, live ? 1 : 0);
      for (const { settings } of observer.watch?.shadows ?? []) add(route, settings.name, 1);
    }
    return { open: [...open.values()], overloaded: this.#services.admission.overloaded };
  }

  /** Lets go of the port, and resolves when the calls in progress have ended by themselves. */
  async drain(): Promise<void> {
    this.#listener.close();
    while (this.#sessions.size > 0) await sleep(20);
    await Promise.race([this.#services.recorder.written(), sleep(LAST_WRITES_MS, undefined, { ref: false })]);
  }

  /** Ends every call, with a close frame to both parties. */
  async close(): Promise<void> {
    for (const session of this.#sessions.keys()) session.shutDown();
    await this.drain();
    this.#services.loop.close();
    await this.#services.decoder.close();
  }

  readonly #adopt: Host["adopt"] = (known, make) => {
    const session = make({
      ...known,
      session: randomBytes(8).toString("hex"),
      trace: this.#services.tracing?.begin(known.request.headers),
      at: Date.now(),
      startMs: this.#services.clock.now(),
    });
    this.#sessions.set(session, this.#arrivals++ % SLOTS);
    return session;
  };

  #watches(): Watch[] {
    return [...this.#sessions.keys()].flatMap(({ observer }) =>
      observer.watch?.ended === false ? observer.watch : [],
    );
  }

  #beat(nowMs: number): void {
    const due = this.#beats++ % SLOTS;
    this.#sessions.forEach((slot, session) => {
      if (slot !== due) return;
      session.tick(nowMs);
      if (session.over) this.#sessions.delete(session);
    });
    if (due === 0) this.#protect(nowMs);
    if (nowMs - this.#checkedMs >= CHECK_EVERY_MS) this.#checkLoad(nowMs);
  }

  #protect(nowMs: number): void {
    const { admission, log } = this.#services;
    const leased = admission.leased(nowMs);
    if (this.#leased && !leased) {
      const legs = this.#watches().reduce((ended, watch) => ended + watch.enforce(), 0);
      log.warn({ legs }, "the controller is silent: shadowing has stopped, and calls go on");
    }
    this.#leased = leased;
    const legs = shedForMemory(this.#watches(), this.#config.settings.limits.workerQueueMiB * MIB);
    if (legs > 0) log.warn({ legs }, "shadow legs were shed to keep within limits.workerQueueMiB");
  }

  #checkLoad(nowMs: number): void {
    const { admission, log, loop, metrics, utilization } = this.#services;
    const lagsMs = loop.takeLagsMs();
    this.#checkedMs = nowMs;
    for (const lagMs of lagsMs) metrics.observe("loopLag", {}, lagMs / 1000);
    admission.overloaded = this.#load.overloaded(utilization(), lagsMs);
    this.#services.recorder.tick();
    const legs = admission.overloaded ? shedForTime(this.#watches()) : 0;
    if (legs > 0) log.warn({ legs }, "the worker is overloaded, so shadow legs were shed");
  }
}
