// Reads a soak's probes, and notes with each reading how much the target has been through.
import type { Reading } from "../../analyzers/growth/gauges.ts";
import type { Clock } from "../../media/clock.ts";
import { InputError, messageOf } from "../../media/errors.ts";
import type { Counters } from "./counters.ts";
import type { Probe } from "./probe.ts";

export class Readings {
  readonly all: Reading[] = [];
  /** By probe: why its latest reading failed. */
  readonly problems = new Map<string, string>();
  readonly #probes: Probe[];
  readonly #counters: Counters;
  readonly #clock: Clock;
  readonly #startMs: number;

  constructor(probes: Probe[], counters: Counters, clock: Clock) {
    this.#clock = clock;
    this.#startMs = clock.now();
    this.#probes = probes;
    this.#counters = counters;
  }

  /** A probe that fails now would fail all night, so the soak does not begin. */
  async first(needed: string[]): Promise<Reading["gauges"]> {
    const gauges = await this.gauges();
    for (const [name, problem] of this.problems) throw new InputError("bad_probe", `Cannot watch ${name}: ${problem}.`);
    const missing = needed.find((gauge) => !Object.keys(gauges).some((name) => name.endsWith(` ${gauge}`)));
    if (missing) throw new InputError("no_gauge", `No endpoint has a gauge named ${missing}. Check its spelling.`);
    return gauges;
  }

  async gauges(): Promise<Reading["gauges"]> {
    const read = async (probe: Probe): Promise<[string, number][]> => {
      try {
        const gauges = await probe.read();
        this.problems.delete(probe.name);
        return Object.entries(gauges).map(([name, value]) => [`${probe.name} ${name}`, value]);
      } catch (error) {
        this.problems.set(probe.name, messageOf(error));
        return [];
      }
    };
    return Object.fromEntries((await Promise.all(this.#probes.map(read))).flat());
  }

  async take(round: number, phase: number): Promise<void> {
    const { sessionsEnded, turns, callSeconds, speechSeconds } = this.#counters;
    const drivers = {
      uptime: (this.#clock.now() - this.#startMs) / 1000,
      "sessions ended": sessionsEnded,
      "session age": callSeconds,
      turns,
      silence: callSeconds - speechSeconds,
    };
    // Its place is taken now, so that readings stay in order however long a probe takes.
    const reading: Reading = { round, phase, drivers, gauges: {} };
    this.all.push(reading);
    reading.gauges = await this.gauges();
  }
}
