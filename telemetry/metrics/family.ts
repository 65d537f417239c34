// The totals of one metric, as a bounded set of series.
import type { MetricSpec } from "./catalogue.ts";

export const MAX_SERIES = 400;
export const IDLE_MS = 15 * 60_000;

/** The labels that become `other` as a family fills. Callers choose the first two, so those give way first. */
const FOLDED = [[], ["region", "source"], ["region", "source", "engine"]];

interface Series {
  labels: Record<string, string>;
  values: Float64Array;
  touchedMs: number;
}

export interface Sample {
  metricName?: string;
  labels: Record<string, string | number>;
  value: number;
}

export class Family {
  readonly #spec: MetricSpec;
  readonly #series = new Map<string, Series>();
  /** The five stages of a frame, or the outcomes of a turn, should not each take a place. */
  readonly #limit: number;

  constructor(spec: MetricSpec) {
    this.#spec = spec;
    this.#limit = spec.type === "counter" || spec.labels.includes("stage") ? 5 * MAX_SERIES : MAX_SERIES;
  }

  /** False if there is no room even under `other`. */
  add(labels: string[], values: ArrayLike<number>, nowMs: number): boolean {
    const series = this.#series.get(JSON.stringify(labels)) ?? this.#admit(labels, values.length);
    if (!series) return false;
    series.touchedMs = nowMs;
    for (let index = 0; index < values.length; index++) series.values[index]! += values[index]!;
    return true;
  }

  /** Engines, regions and sources come and go. Series without them stay. */
  expire(nowMs: number): void {
    if (!this.#spec.labels.includes("region")) return;
    for (const [id, { touchedMs }] of this.#series) if (nowMs - touchedMs > IDLE_MS) this.#series.delete(id);
  }

  clear(): void {
    this.#series.clear();
  }

  samples(): Sample[] {
    const { name, buckets } = this.#spec;
    return [...this.#series.values()].flatMap(({ labels, values }): Sample[] => {
      if (!buckets) return [{ labels, value: values[0]! }];
      let count = 0;
      const cumulative = [...buckets, "+Inf"].map((le, index) => ({
        metricName: `${name}_bucket`,
        labels: { ...labels, le },
        value: (count += values[index]!),
      }));
      const sum = { metricName: `${name}_sum`, labels, value: values.at(-1)! };
      return [...cumulative, sum, { metricName: `${name}_count`, labels, value: count }];
    });
  }

  #admit(given: string[], width: number): Series | undefined {
    const names = this.#spec.labels;
    for (const [tier, folded] of FOLDED.entries()) {
      const labels = given.map((value, index) => (folded.includes(names[index]!) ? "other" : value));
      const id = JSON.stringify(labels);
      if (!this.#series.has(id) && this.#series.size < this.#limit * (1 + tier / 2)) {
        const named = Object.fromEntries(names.map((name, index) => [name, labels[index]!]));
        this.#series.set(id, { labels: named, values: new Float64Array(width), touchedMs: -Infinity });
      }
      if (this.#series.has(id)) return this.#series.get(id);
    }
    return undefined;
  }
}
