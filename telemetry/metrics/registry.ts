// Sums the workers' deltas in the main process, and renders them for Prometheus.
import { Registry, type Metric } from "prom-client";
import { systemClock, type Clock } from "../../media/clock.ts";
import { FRAME_METRICS } from "../store/frame-rows.ts";
import type { StoreHealth } from "../store/store.ts";
import { CATALOGUE, type MetricKey } from "./catalogue.ts";
import { FRAME_COUNTS, HISTOGRAM_WIDTH, type FramesDelta, type MetricsDelta, type SeriesDelta } from "./collector.ts";
import { Family } from "./family.ts";

const KEYS = Object.keys(CATALOGUE) as MetricKey[];
const EXPIRE_EVERY_MS = 60_000;
/** Frame deltas are summed as they are for this long, since spreading them over their families costs far more. */
const SPREAD_EVERY_MS = 15_000;

export class Metrics {
  readonly contentType: string = Registry.PROMETHEUS_CONTENT_TYPE;
  readonly #registry = new Registry();
  readonly #families = new Map<MetricKey, Family>();
  /** The latest value of each gauge, by worker. */
  readonly #gauges = new Map<number | string, Map<string, SeriesDelta>>();
  readonly #pendingFrames = new Map<string, FramesDelta>();
  readonly #clock: Clock;
  #expiredMs: number;
  #spreadMs: number;
  #storeHealth: (() => StoreHealth) | undefined;
  #lastHealth: StoreHealth | undefined;

  constructor(clock: Clock = systemClock) {
    this.#clock = clock;
    this.#expiredMs = this.#spreadMs = clock.now();
    for (const key of KEYS) {
      const { name, help, type } = CATALOGUE[key];
      const family = new Family(CATALOGUE[key]);
      this.#families.set(key, family);
      // prom-client's own histogram takes one observation at a time, so it cannot be given whole buckets.
      const metric = { name, type, get: () => ({ name, help, type, values: family.samples() }) };
      this.#registry.registerMetric(metric as unknown as Metric);
    }
  }

  /** Takes over the delta's arrays. */
  add(worker: number | string, { series, frames }: MetricsDelta): void {
    if (this.#clock.now() - this.#spreadMs >= SPREAD_EVERY_MS) this.#settle();
    for (const delta of series) {
      if (CATALOGUE[delta.key].type !== "gauge") {
        this.#add(delta.key, delta.labels, delta.values);
        continue;
      }
      const gauges = this.#gauges.get(worker) ?? new Map<string, SeriesDelta>();
      this.#gauges.set(worker, gauges.set(JSON.stringify([delta.key, delta.labels]), delta));
    }
    for (const delta of frames) {
      const id = JSON.stringify(delta.labels);
      const pending = this.#pendingFrames.get(id)?.values;
      if (!pending) this.#pendingFrames.set(id, delta);
      else for (let index = 0; index < pending.length; index++) pending[index]! += delta.values[index]!;
    }
  }

  /** A worker has gone: its gauges go with it, and what it counted stays. */
  retire(worker: number | string): void {
    this.#gauges.delete(worker);
  }

  /** Exports the store's state and its drops, the workers' full batches among them. */
  watchStore(health: () => StoreHealth): void {
    this.#storeHealth = health;
  }

  text(): Promise<string> {
    this.#settle();
    for (const key of KEYS) if (CATALOGUE[key].type === "gauge") this.#families.get(key)!.clear();
    for (const gauges of this.#gauges.values()) {
      for (const { key, labels, values } of gauges.values()) this.#add(key, labels, values);
    }
    if (this.#storeHealth) this.#addHealth(this.#storeHealth());
    return this.#registry.metrics();
  }

  #add(key: MetricKey, labels: string[], values: ArrayLike<number>): void {
    const nowMs = this.#clock.now();
    if (!this.#families.get(key)!.add(labels, values, nowMs)) this.#families.get("samplesDropped")!.add([], [1], nowMs);
  }

  #settle(): void {
    this.#spreadMs = this.#clock.now();
    if (this.#spreadMs - this.#expiredMs >= EXPIRE_EVERY_MS) {
      this.#expiredMs = this.#spreadMs;
      for (const family of this.#families.values()) family.expire(this.#expiredMs);
    }
    for (const delta of this.#pendingFrames.values()) this.#spread(delta);
    this.#pendingFrames.clear();
  }

  #spread({ labels, values }: FramesDelta): void {
    for (const [direction, { all, spoiled }] of Object.entries(FRAME_COUNTS)) {
      if (values[all] === 0) continue;
      this.#add("frames", [...labels, direction], [values[all]!]);
      this.#add("framesSpoiled", [...labels, direction], [values[spoiled]!]);
    }
    for (const [index, metric] of FRAME_METRICS.entries()) {
      const histogram = values.subarray(index * HISTOGRAM_WIDTH, (index + 1) * HISTOGRAM_WIDTH);
      if (histogram.every((value) => value === 0)) continue;
      if (metric in CATALOGUE) this.#add(metric as MetricKey, labels, histogram);
      else this.#add("stage", [...labels, metric], histogram);
    }
  }

  #addHealth(health: StoreHealth): void {
    const last = this.#lastHealth;
    this.#lastHealth = health;
    this.#add("storeUp", [], [health.state === "ready" ? 1 : 0]);
    this.#add("storeSpool", [], [health.spoolBytes]);
    this.#add("storeRestarts", [], [health.restarts - (last?.restarts ?? 0)]);
    for (const reason of Object.keys(health.dropped) as (keyof StoreHealth["dropped"])[]) {
      this.#add("recordsDropped", [reason], [health.dropped[reason] - (last?.dropped[reason] ?? 0)]);
    }
  }
}
