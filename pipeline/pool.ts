// Engine instances, named e1, e2 and so on, that start and drain with demand. Calls watch the instance they sit on,
// and leave it when it drains or dies.
import { z } from "zod";
import type { JsonObject } from "../media/json.ts";
import { duration } from "../media/units.ts";
import type { Engine, StartEngine } from "./engine.ts";
import type { FaultSet } from "./faults.ts";

export const poolSettings = z
  .strictObject({
    min: z.int().min(1).max(1000).default(1).describe("Instances that always run."),
    max: z.int().min(1).max(1000).optional().describe("The most instances. Default: 8, or `min` if that is more."),
    sessionsPerEngine: z
      .int()
      .min(1)
      .optional()
      .describe("The most calls on one instance. Default: 100; for `local`, two for each decoder."),
    drainAfter: duration.prefault("30s").describe("How long an instance is surplus before it is drained."),
    prefix: z
      .string()
      .regex(/^[\w.-]{1,32}$/, "expected up to 32 letters, digits, dots, dashes or underscores")
      .default("e")
      .describe("Instances are named this, then a number."),
  })
  .refine(({ min, max }) => max === undefined || min <= max, { path: ["max"], message: "expected at least `min`" });
export type PoolSettings = z.output<typeof poolSettings> & { sessionsPerEngine: number };

const DEFAULT_MAX = 8;
/** Another instance starts above this share of the seats. One drains when the rest would stay below the lower share. */
const GROW_ABOVE = 0.8;
const SHRINK_BELOW = 0.5;

export interface Instance {
  readonly name: string;
  readonly engine: Engine;
  seats: number;
  draining: boolean;
}

/** One call's place on an instance. */
export interface Seat {
  readonly instance: Readonly<Instance>;
  /** Idempotent. */
  release(): void;
}

const emptiest = (instances: Instance[]): Instance | undefined => instances.toSorted((a, b) => a.seats - b.seats)[0];

export class Pool {
  readonly #settings: PoolSettings;
  readonly #start: StartEngine;
  readonly #faults: FaultSet;
  /** The instance that was given a call longest ago comes first, so that equals take turns. */
  #instances: Instance[] = [];
  #surplusSinceMs: number | undefined;

  constructor(settings: PoolSettings, start: StartEngine, faults: FaultSet) {
    this.#settings = settings;
    this.#start = start;
    this.#faults = faults;
    for (let count = 0; count < settings.min; count++) this.#grow();
  }

  get instances(): readonly Readonly<Instance>[] {
    return this.#instances;
  }

  isDead(instance: Readonly<Instance>): boolean {
    return instance.engine.state === "failed" || this.#faults.isDead(instance.name);
  }

  /** What the instance really runs. */
  configOf(instance: Readonly<Instance>): JsonObject {
    return { ...instance.engine.config, ...this.#faults.changedConfig(instance.name) };
  }

  /** A seat on the emptiest instance not named in `avoid`, starting one if need be. Absent when the pool is full or dead. */
  place(avoid: string[] = []): Seat | undefined {
    const free = this.#serving().filter(
      (each) => !avoid.includes(each.name) && each.seats < this.#settings.sessionsPerEngine,
    );
    const ready = free.filter((each) => each.engine.state !== "loading");
    const instance = emptiest(ready) ?? emptiest(free) ?? this.#grow();
    if (!instance) return undefined;
    this.#instances = [...this.#instances.filter((each) => each !== instance), instance];
    instance.seats++;
    let released = false;
    return {
      instance,
      release() {
        if (!released) instance.seats--;
        released = true;
      },
    };
  }

  /** Hands the instance's calls off, then stops it. False if there is no such instance. */
  drain(name: string): boolean {
    const instance = this.#instances.find((each) => each.name === name);
    if (instance) instance.draining = true;
    return instance !== undefined;
  }

  /** Call about once a second. */
  scale(nowMs: number): void {
    const { min, sessionsPerEngine, drainAfter } = this.#settings;
    for (const each of this.#instances) each.draining ||= each.engine.state === "failed";
    const drained = this.#instances.filter((each) => each.draining && each.seats === 0);
    this.#instances = this.#instances.filter((each) => !drained.includes(each));
    for (const { engine } of drained) engine.close();

    const serving = this.#serving();
    const demand = this.#instances.reduce((seats, each) => seats + each.seats, 0) / sessionsPerEngine;
    if (serving.length < min || demand > GROW_ABOVE * serving.length) this.#grow();

    const surplus = serving.length > min && demand <= SHRINK_BELOW * (serving.length - 1);
    this.#surplusSinceMs = surplus ? (this.#surplusSinceMs ?? nowMs) : undefined;
    if (this.#surplusSinceMs !== undefined && nowMs - this.#surplusSinceMs >= drainAfter) {
      emptiest(serving)!.draining = true;
      this.#surplusSinceMs = undefined;
    }
  }

  close(): void {
    for (const { engine } of this.#instances.splice(0)) engine.close();
  }

  #serving(): Instance[] {
    return this.#instances.filter((each) => !each.draining && !this.isDead(each));
  }

  /** Names are reused, so that they stay few as labels. One that drains does not count against `max`. */
  #grow(): Instance | undefined {
    const { min, max = Math.max(min, DEFAULT_MAX), prefix } = this.#settings;
    if (this.#instances.filter((each) => !each.draining).length >= max) return undefined;
    let number = 1;
    while (this.#instances.some((each) => each.name === prefix + number)) number++;
    const name = prefix + number;
    const instance = { name, engine: this.#start(name), seats: 0, draining: false };
    this.#instances.push(instance);
    return this.isDead(instance) ? undefined : instance;
  }
}
