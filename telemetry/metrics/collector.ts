// Counts on a media worker, in typed arrays, and hands over what has changed. The main process keeps the totals.
import type { Hop } from "../../media/calls/hop.ts";
import {
  FRAME_COLUMNS,
  FRAME_FLAGS,
  type EventRecord,
  type FrameRun,
  type LegLabels,
  type LegRecord,
  type RecordSink,
  type SessionRecord,
  type TurnRecord,
} from "../records.ts";
import { FLAGS_POSITION, FRAME_METRICS, METRIC_POSITIONS } from "../store/frame-rows.ts";
import { CATALOGUE, FRAME_BUCKETS, LEG_LABELS, type KeyOfType, type LabelsOf, type MetricKey } from "./catalogue.ts";

export interface SeriesDelta {
  key: MetricKey;
  /** In the catalogue's order. */
  labels: string[];
  /** One value for a counter or a gauge. For a histogram: each bucket's own count, the overflow, then the sum. */
  values: number[];
}

/** All frame metrics of one set of labels share an array, which keeps a delta cheap to send. */
export interface FramesDelta {
  labels: string[];
  /** A histogram for each of `FRAME_METRICS`, then the counts at `FRAME_COUNTS`. */
  values: Float64Array;
}

/** Structured-cloneable. Counters and histograms hold increases; gauges hold their latest value. */
export interface MetricsDelta {
  series: SeriesDelta[];
  frames: FramesDelta[];
}

export const HISTOGRAM_WIDTH = FRAME_BUCKETS.length + 2;
const COUNTS_START = FRAME_METRICS.length * HISTOGRAM_WIDTH;
export const FRAME_COUNTS = {
  in: { all: COUNTS_START, spoiled: COUNTS_START + 1 },
  out: { all: COUNTS_START + 2, spoiled: COUNTS_START + 3 },
};
const FRAMES_WIDTH = COUNTS_START + 4;

/** Rounded as frame values are, so that a value on a bound falls inside it. The last bound ends every search. */
const BOUNDS_MS = Float32Array.from([...FRAME_BUCKETS, Infinity], (seconds) => seconds * 1000);

/** Reached only if nobody drains for a long time while labels keep changing. */
const MAX_PENDING = 20_000;

export class Collector implements RecordSink {
  readonly #series = new Map<string, SeriesDelta>();
  readonly #frames = new Map<string, FramesDelta>();
  readonly #ids = new WeakMap<LegLabels, string>();
  #dropped = 0;

  count<Key extends KeyOfType<"counter">>(key: Key, labels: LabelsOf<Key>, by = 1): void {
    this.#values(key, labels, 1)[0]! += by;
  }

  /** This worker's share of a gauge. */
  set<Key extends KeyOfType<"gauge">>(key: Key, labels: LabelsOf<Key>, value: number): void {
    this.#values(key, labels, 1)[0] = value;
  }

  observe<Key extends KeyOfType<"histogram">>(key: Key, labels: LabelsOf<Key>, seconds: number): void {
    const buckets = CATALOGUE[key].buckets!;
    const values = this.#values(key, labels, buckets.length + 2);
    values[buckets.findLastIndex((bound) => bound < seconds) + 1]!++;
    values[buckets.length + 1]! += seconds;
  }

  frames({ labels, direction, count, values }: FrameRun): void {
    const totals = this.#frameTotals(labels);
    if (!totals) return;
    const stride = FRAME_COLUMNS[direction].length;
    const end = count * stride;
    let spoiled = 0;
    for (let row = 0; row < end; row += stride) if (values[row + FLAGS_POSITION]! & FRAME_FLAGS.spoiled) spoiled++;
    totals[FRAME_COUNTS[direction].all]! += count;
    totals[FRAME_COUNTS[direction].spoiled]! += spoiled;

    const positions = METRIC_POSITIONS[direction];
    for (let metric = 0; metric < positions.length; metric++) {
      const position = positions[metric];
      if (position === undefined) continue;
      const start = metric * HISTOGRAM_WIDTH;
      let sumMs = 0;
      // Neighbouring frames are alike, so each search starts from the last bucket found.
      let bucket = 0;
      for (let row = 0; row < end; row += stride) {
        const valueMs = values[row + position]!;
        if (!Number.isFinite(valueMs) || (spoiled > 0 && values[row + FLAGS_POSITION]! & FRAME_FLAGS.spoiled)) continue;
        while (valueMs > BOUNDS_MS[bucket]!) bucket++;
        while (bucket > 0 && valueMs <= BOUNDS_MS[bucket - 1]!) bucket--;
        totals[start + bucket]!++;
        // Prometheus reads a sum that falls as a restart.
        if (valueMs > 0) sumMs += valueMs;
      }
      totals[start + HISTOGRAM_WIDTH - 1]! += sumMs / 1000;
    }
  }

  turn({ labels, outcome, responseMs, yieldMs }: TurnRecord): void {
    this.count("turns", { ...labels, outcome });
    if (outcome === "answered") this.#observeMs("response", labels, responseMs);
    if (outcome !== "spoiled" && outcome !== "starting") this.#observeMs("yield", labels, yieldMs);
  }

  leg({ labels, end, setupMs, teardownMs, hops = [] }: LegRecord): void {
    for (const hop of hops) this.#hop({ ...labels, peer: hop.peer }, hop);
    this.count("legsEnded", { ...labels, end });
    this.#observeMs("setup", labels, setupMs);
    this.#observeMs("teardown", labels, teardownMs);
  }

  session({ labels }: SessionRecord): void {
    this.count("sessionsEnded", labels);
  }

  event({ labels, kind, name, count, durationMs }: EventRecord): void {
    // Named records of these kinds are parts of an event that has a record of its own.
    if (name !== "" && (kind === "delegation" || kind === "handoff" || kind === "compaction")) return;
    const withKind = { ...labels, kind };
    this.count("events", withKind, count);
    this.#observeMs("eventDuration", withKind, durationMs);
  }

  /** Evidence sums up frames and turns that were counted as they came. */
  evidence(): void {}

  drain(): MetricsDelta {
    const delta = { series: [...this.#series.values()], frames: [...this.#frames.values()] };
    if (this.#dropped > 0) delta.series.push({ key: "samplesDropped", labels: [], values: [this.#dropped] });
    this.#series.clear();
    this.#frames.clear();
    this.#dropped = 0;
    return delta;
  }

  #hop(labels: LabelsOf<"rtpJitter">, hop: Hop): void {
    const { signallingMs: signalling, iceMs: ice, dtlsMs: dtls, sctpMs: sctp, firstAudioMs } = hop;
    for (const [part, ms] of Object.entries({ signalling, ice, dtls, sctp, first_audio: firstAudioMs }))
      this.#observeMs("webrtcSetup", { ...labels, part }, ms);
    for (const shortcut of hop.shortcuts) this.count("webrtcShortcuts", { ...labels, shortcut });
    const { packetsReceived: received, packetsLost: lost, packetsSent: sent, remotePacketsLost } = hop;
    for (const [fate, packets] of Object.entries({ received, lost, sent, lost_outbound: remotePacketsLost }))
      if (packets !== undefined) this.count("rtpPackets", { ...labels, fate }, Math.max(0, packets));
    this.#observeMs("rtpJitter", labels, hop.jitterMs);
    this.#observeMs<"rtpRoundTrip">("rtpRoundTrip", labels, hop.roundTripMs);
  }

  #observeMs<Key extends KeyOfType<"histogram">>(key: Key, labels: LabelsOf<Key>, valueMs: number | undefined): void {
    if (valueMs !== undefined) this.observe(key, labels, Math.max(0, valueMs) / 1000);
  }

  #values(key: MetricKey, named: Record<string, string>, width: number): number[] {
    const labels = CATALOGUE[key].labels.map((label) => named[label]!);
    const id = JSON.stringify([key, labels]);
    let series = this.#series.get(id);
    if (!series) {
      series = { key, labels, values: Array<number>(width).fill(0) };
      if (this.#series.size < MAX_PENDING) this.#series.set(id, series);
      else this.#dropped++;
    }
    return series.values;
  }

  #frameTotals(named: LegLabels): Float64Array | undefined {
    const known = this.#frames.get(this.#ids.get(named) ?? "");
    if (known) return known.values;
    const labels = LEG_LABELS.map((label) => named[label]);
    const id = this.#ids.get(named) ?? JSON.stringify(labels);
    this.#ids.set(named, id);
    if (!this.#frames.has(id)) {
      if (this.#frames.size < MAX_PENDING) this.#frames.set(id, { labels, values: new Float64Array(FRAMES_WIDTH) });
      else this.#dropped++;
    }
    return this.#frames.get(id)?.values;
  }
}
