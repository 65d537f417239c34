import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { VirtualClock } from "../../../media/clock.ts";
import { CATALOGUE } from "../../../telemetry/metrics/catalogue.ts";
import { Collector } from "../../../telemetry/metrics/collector.ts";
import { IDLE_MS, MAX_SERIES } from "../../../telemetry/metrics/family.ts";
import { Metrics } from "../../../telemetry/metrics/registry.ts";
import { everything, samples } from "../../support/metrics.ts";

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

test("values fall in their buckets, in seconds, without spoiled frames or censored turns", async () => {
  const metrics = new Metrics();
  metrics.add(1, everything());
  const text = await metrics.text();
  const upTo = (name: string, le: string) => samples(text, `${name}_seconds_bucket`, `le="${le}"`)[0];
  expect(["0.002", "0.005", "0.04", "2.5", "+Inf"].map((le) => upTo("frame", le))).toEqual([0, 1, 2, 2, 3]);
  expect([upTo("late", "0"), upTo("late", "+Inf"), upTo("router", "0.0002")]).toEqual([1, 2, 1]);
  expect([upTo("response", "0.4"), upTo("response", "0.5"), upTo("response", "+Inf")]).toEqual([0, 1, 1]);
  expect(samples(text, "frame_seconds_sum")).toEqual([3.045]);
  expect(samples(text, "stage_seconds_sum", 'stage="inference"')).toEqual([0.015]);
  expect(samples(text, "frames_spoiled_total", 'direction="out"')).toEqual([1]);
  expect(samples(text, "turns_total", 'outcome="censored"')).toEqual([1]);
  expect(samples(text, "event_duration_seconds_count")).toEqual([1]);
  expect(text).not.toMatch(/step=|config\w*=/);
});

test("workers are summed, and one that is replaced takes only its gauges", async () => {
  const metrics = new Metrics();
  for (const worker of [1, 2, 2]) metrics.add(worker, everything());
  const read = async () => {
    const text = await metrics.text();
    return ["sessions_open", "frame_seconds_count", "legs_ended_total"].flatMap((name) => samples(text, name));
  };
  expect(await read()).toEqual([6, 9, 3]);
  metrics.retire(2);
  metrics.add(3, new Collector().drain());
  expect(await read()).toEqual([3, 9, 3]);
});

test("series stay bounded under invented regions and passing engines, and nothing goes uncounted", async () => {
  const clock = new VirtualClock();
  const metrics = new Metrics(clock);
  for (let index = 0; index < 1000; index++) metrics.add(1, everything({ region: `r${index}`, engine: "old" }));
  for (let index = 0; index < 500; index++) metrics.add(1, everything({ engine: `e${index}` }));
  const crowded = await metrics.text();
  const counts = samples(crowded, "response_seconds_count");
  expect(counts.length).toBeLessThanOrEqual(2 * MAX_SERIES);
  expect(sum(counts)).toBe(1500);
  expect(samples(crowded, "response_seconds_count", 'engine="e7"', 'region="other"')).toEqual([1]);

  clock.advance(IDLE_MS + 1);
  metrics.add(1, everything({ engine: "new" }));
  const later = await metrics.text();
  expect(samples(later, "response_seconds_count")).toEqual([1]);
  expect(samples(later, "response_seconds_count", 'engine="new"', 'region="eu"')).toEqual([1]);
  expect(samples(later, "sampling_decisions_total")).toEqual([1501]);
});

test("the store's totals are exported once, however often they are scraped", async () => {
  const metrics = new Metrics();
  const dropped = { batch_full: 4, queue_full: 0, spool_full: 0, write_failed: 0, refused: 0 };
  metrics.watchStore(() => ({ state: "down", restarts: 2, spoolBytes: 9, dropped }));
  await metrics.text();
  const text = await metrics.text();
  expect(["store_up", "store_restarts_total", "store_spool_bytes"].flatMap((name) => samples(text, name))).toEqual([
    0, 2, 9,
  ]);
  expect(samples(text, "records_dropped_total", "batch_full")).toEqual([4]);
});

test("the manual lists every metric", () => {
  const manual = readFileSync("docs/metrics.md", "utf8");
  expect(Object.values(CATALOGUE).filter(({ name }) => !manual.includes(`\`${name}\``))).toEqual([]);
});
