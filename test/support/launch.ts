// A controller on virtual time, fed by simulated routers that obey its policy.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { controlConfig } from "../../harness/config/control.ts";
import { makeConfig } from "../../harness/config/load.ts";
import { VirtualClock } from "../../media/clock.ts";
import { seeded } from "../../media/random.ts";
import { Controller } from "../../shadow/launch/controller.ts";
import { matches, type Policy } from "../../shadow/policy.ts";
import type { EvidenceRecord, LegEvidence } from "../../telemetry/records.ts";
import { emptyBatch, type Batch } from "../../telemetry/store/batch.ts";
import type { Query } from "../../telemetry/store/query.ts";
import { sessions, SHADOW, type Traffic } from "./simulated-evidence.ts";
import { sessionId } from "./stored.ts";

export const ME = { actor: "tester" };
export const STEPS = [
  { percent: 10, hold: "1m", sessions: 20 },
  { percent: 50, hold: "1m", sessions: 20 },
  { percent: 100, hold: "1m", sessions: 20 },
];
const SESSION_MS = 10_000;
const ARRIVAL_EVERY_MS = 200;

export function configWith(shadow: object, top: object = {}) {
  const shadows = [{ name: SHADOW, url: "ws://127.0.0.1:2", ramp: STEPS, ...shadow }];
  const route = { name: "voice", protocol: "openai-live", primary: { url: "ws://127.0.0.1:1" }, shadows };
  return controlConfig(makeConfig({ routes: [route], ...top }));
}

export class World {
  readonly clock = new VirtualClock();
  readonly folder = mkdtempSync(join(tmpdir(), "understudy-launch-"));
  controller!: Controller;
  policy!: Policy;
  /** May alter each session's two legs before they are used. */
  alter: (pair: { primary: LegEvidence; shadow: LegEvidence }, sampled: boolean) => void = () => {};
  onBatch: (batch: Batch) => void = () => {};
  readonly #epoch = Date.now() - 3_600_000;
  readonly #random = seeded(7);
  #next = sessions(1);
  #count = 0;

  /** Five sessions begin each second, and last ten seconds. */
  static async start(shadow: object = {}, traffic: Partial<Traffic> = {}, top: object = {}) {
    const world = new World();
    onTestFinished(async () => {
      await world.controller.close();
      rmSync(world.folder, { recursive: true, force: true });
    });
    world.#next = sessions(1, traffic);
    await world.boot(configWith(shadow, top));
    world.clock.every(ARRIVAL_EVERY_MS, () => world.#arrive());
    return world;
  }

  async boot(config, query: Query = async () => []) {
    const { folder, clock } = this;
    this.controller = await Controller.open({ folder, config, clock, now: this.now, log: pino({ enabled: false }) });
    this.policy = this.controller.policy();
    const apply = async (policy) => ((this.policy = policy), { legsEnded: 0, unconfirmed: 0 });
    await this.controller.run(apply, query);
  }

  now = () => this.#epoch + this.clock.now();

  get status() {
    return this.controller.shadow(SHADOW);
  }

  get launch() {
    return this.status.launch!;
  }

  get percent() {
    return this.policy.shares[SHADOW]!.percent;
  }

  command(verb) {
    return this.controller.command(SHADOW, verb, ME);
  }

  /** By default, until the launch's share is no longer a step's. Returns the seconds that it took. */
  runUntil(done = () => this.policy.shares[SHADOW]!.step === "", everySeconds = 1) {
    let seconds = 0;
    for (; !done(); seconds += everySeconds) {
      if (seconds >= 3600) throw new Error(`nothing came of it: ${JSON.stringify(this.launch)}`);
      this.clock.advance(everySeconds * 1000);
    }
    return seconds;
  }

  async audit() {
    await this.controller.audit.written();
    const lines = readFileSync(join(this.folder, "audit.jsonl"), "utf8").trim().split("\n");
    return lines.map((line) => JSON.parse(line));
  }

  #send(records: Partial<Batch>) {
    const batch = { ...emptyBatch(), ...records };
    this.controller.take(batch);
    this.onBatch(batch);
  }

  #arrive() {
    const { labels, primary, shadow } = this.#next();
    const { percent, regions, step } = this.policy.shares[SHADOW] ?? { percent: 0, step: "" };
    const killed = (engine?: string) =>
      this.policy.kills.some((kill) => matches(kill, { shadow: SHADOW, region: labels.region, engine }));
    const sampled = this.#random() * 100 < percent && (regions?.includes(labels.region) ?? true) && !killed();
    const pair = { primary, shadow: shadow! };
    this.alter(pair, sampled);
    if (pair.shadow.setupMs !== undefined && killed(pair.shadow.engine)) pair.shadow.end = "killed";

    const common = { session: sessionId(this.#count++), at: this.now(), band: 0, shadows: sampled ? [SHADOW] : [] };
    const own = { ...labels, leg: "primary", engine: "p1" };
    this.#leg({ ...common, labels: own, durationMs: SESSION_MS, primary: pair.primary });
    this.clock.after(SESSION_MS, () =>
      this.#send({ sessions: [{ ...common, labels: own, callHash: "", durationMs: SESSION_MS }] }),
    );
    if (!sampled) return;
    const durationMs = pair.shadow.end === "closed" ? SESSION_MS : 10;
    this.#leg({ ...common, labels: { ...labels, engine: pair.shadow.engine, step }, durationMs, ...pair });
  }

  #leg(record: EvidenceRecord) {
    const { session, labels, at, durationMs } = record;
    const { end, setupMs } = record.shadow ?? record.primary;
    this.#send({ events: [{ session, labels, at, ageMs: 0, kind: "open", name: "", count: 1 }] });
    const leg = { session, labels, at, durationMs, protocol: "", setupParts: {}, setupMs, end: end! };
    this.clock.after(durationMs, () =>
      this.#send({ evidence: [record], legs: [{ ...leg, framesIn: 0, framesOut: 0 }] }),
    );
  }
}

/** Makes a leg end before it was ready. */
export function turnAway(leg: LegEvidence, end: LegEvidence["end"], engine = "") {
  Object.assign(leg, { end, engine, setupMs: undefined, turns: [], audibleFrames: 0, lateFrames: 0 });
}

export function slowDown(leg: LegEvidence, byMs: number) {
  leg.turns = leg.turns.map((turn) => ({ ...turn, responseMs: turn.responseMs! + byMs }));
}
