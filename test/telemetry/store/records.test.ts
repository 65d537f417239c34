import { readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { FRAME_COLUMNS, type FrameRun } from "../../../telemetry/records.ts";
import { Batcher } from "../../../telemetry/store/batch.ts";
import { Store } from "../../../telemetry/store/store.ts";
import { PLACES, serverFor } from "../../support/clickhouse.ts";
import { batchOf, frameRun, NOW, scoped, scratchFolder, sessionId } from "../../support/stored.ts";

describe.each(PLACES)("%s", (place) => {
  const { folder, remove } = scratchFolder();
  let server;
  let store: Store;
  beforeAll(async () => {
    server = await serverFor(place);
    store = Store.open({ folder, settings: server?.settings });
  });
  afterAll(async () => {
    await store.close();
    await server?.close();
    remove();
  });

  test("every frame comes back with its labels, to 10 µs, and with NULL for what was absent", async () => {
    const value = fc.oneof(
      fc.constant(NaN),
      fc.integer({ min: -50_000, max: 500_000 }).map((ticks) => ticks / 100),
    );
    const shape = fc.record({
      direction: fc.constantFrom("in", "out"),
      region: fc.string({ unit: "grapheme", maxLength: 200, size: "max" }),
      frames: fc.array(fc.array(value, { minLength: 8, maxLength: 8 }), { minLength: 1, maxLength: 150, size: "max" }),
    });
    const shapes = fc.sample(shape, { numRuns: 30, seed: 1 });
    const runs: FrameRun[] = [];
    const expected = shapes.flatMap(({ direction, region, frames }, session) => {
      const metrics = FRAME_COLUMNS[direction].slice(2);
      const named = frames.map((values) =>
        Object.fromEntries(metrics.map((metric, index) => [metric, values[index]!])),
      );
      runs.push(
        frameRun(
          { ...scoped(session, { region }), ageMs: 7 },
          direction,
          named.map((each, index) => ({ ...each, flags: index % 4 })),
        ),
      );
      return named.map((frame, index) => ({
        session: sessionId(session),
        region,
        direction,
        wall: NOW + 20 * index,
        age_ms: 7 + 20 * index,
        speech: index % 2 === 1,
        spoiled: index % 4 >= 2,
        [direction === "in" ? "frame_ms" : "uplink_ms"]: null,
        ...Object.fromEntries(
          metrics.map((metric) => [`${metric}_ms`, Number.isNaN(frame[metric]) ? null : frame[metric]]),
        ),
      }));
    });
    store.write(batchOf((sink) => runs.forEach((run) => sink.frames(run))));
    expect(
      await store.query("SELECT *, toUnixTimestamp64Milli(at) AS wall FROM frames ORDER BY session, at"),
    ).toMatchObject(expected);
  });

  test("a value too large to store is capped, not wrapped", async () => {
    store.write(batchOf((sink) => sink.frames(frameRun(scoped(100), "in", [{ uplink: 1e12 }, { uplink: Infinity }]))));
    const rows = await store.query("SELECT DISTINCT uplink_ms FROM frames WHERE session = {id:String}", {
      id: sessionId(100),
    });
    expect(rows).toEqual([{ uplink_ms: 9_999_999.99 }]);
  });

  test("legs and sessions keep their fields, and text stays text", async () => {
    const engine = "e'); DROP TABLE legs; --\n\\";
    const scope = scoped(200, { engine });
    const leg = { protocol: "raw", durationMs: 1.5, setupParts: { connect: 2 }, end: "refused", code: 503 } as const;
    store.write(
      batchOf((sink) => {
        sink.leg({ ...scope, ...leg, framesIn: 3, framesOut: 0 });
        sink.session({ ...scope, callHash: "ab", durationMs: 9, shadows: ["next"] });
      }),
    );
    expect(await store.query("SELECT * FROM legs WHERE engine = {engine:String}", { engine })).toMatchObject([
      { config_hash: "c1", setup_parts: { connect: 2 }, setup_ms: null, end: "refused", code: 503, frames_in: 3 },
    ]);
    expect(await store.query("SELECT call_hash, shadows FROM sessions")).toEqual([
      { call_hash: "ab", shadows: ["next"] },
    ]);
  });

  test("rows that ClickHouse refuses are counted, and hold up nothing", async () => {
    const batch = batchOf((sink) => sink.event({ ...scoped(300), kind: "open", name: "", count: 1 }));
    store.write({ ...batch, frames: Uint8Array.of(200, 1, 2), frameCount: 5 });
    expect(await store.query("SELECT kind FROM events")).toEqual([{ kind: "open" }]);
    expect(store.health()).toMatchObject({ state: "ready", dropped: { refused: 5 } });
    expect(readdirSync(join(folder, "store/spool"))).toEqual([]);
  });
});

test("a batch that nobody takes is bounded, and counts what it turned away", () => {
  const batcher = new Batcher();
  expect(batcher.take()).toBeUndefined();
  const run = frameRun(scoped(1), "in", Array(1000).fill({ uplink: 1, router: 1 }));
  for (let index = 0; index < 2000; index++) batcher.frames(run);
  for (let index = 0; index < 11_000; index++) batcher.event({ ...scoped(1), kind: "error", name: "", count: 1 });
  const { frames, frameCount, events, dropped } = batcher.take()!;
  expect(frames.length).toBeLessThanOrEqual(16 << 20);
  expect(events).toHaveLength(10_000);
  expect(frameCount + events.length + dropped).toBe(2_011_000);
  expect(batcher.take()).toBeUndefined();
});
