// Each planted fault must be named, and nothing else.
import { afterAll, beforeAll, expect, test } from "vitest";
import { findingsOf } from "../../analyzers/findings/findings.ts";
import { Scope } from "../../analyzers/report/scope.ts";
import { distributions } from "../../analyzers/survey/distributions.ts";
import { PERCENTILES, pool, type Survey } from "../../analyzers/survey/measures.ts";
import { survey } from "../../analyzers/survey/survey.ts";
import { worstSessions } from "../../analyzers/survey/worst-sessions.ts";
import { timelineOf } from "../../analyzers/timeline.ts";
import { normal, seeded } from "../../media/random.ts";
import { FRAME_FLAGS } from "../../telemetry/records.ts";
import { Store } from "../../telemetry/store/store.ts";
import { simulateCalls, type Calls } from "../support/simulated-calls.ts";
import { batchOf, frameRun, NOW, scoped, scratchFolder, sessionId } from "../support/stored.ts";

const { folder, remove } = scratchFolder();
const only = { legs: ["primary"], count: 24 };
const regions = (index: number) => ({ region: ["us", "eu", "ap"][index % 3] });

/** Each has a route of its name. */
const ROUTES: Record<string, Calls> = {
  healthy: { count: 48, legs: ["primary", "same"], labels: regions, startS: (index) => index, lengthS: () => 25 },
  stage: { count: 24, planted: ({ leg }) => ({ queue: leg === "next" ? 30 : 0 }) },
  engine: { ...only, planted: ({ engine }) => ({ inference: engine === "p2" ? 40 : 0 }) },
  half: { ...only, planted: ({ engine }) => ({ response: engine < "p3" ? 600 : 0 }) },
  stalls: { ...only, planted: ({ engine }) => ({ late: engine === "p1" ? 0.5 : 0 }) },
  far: {
    ...only,
    count: 48,
    labels: regions,
    planted: ({ region }) => ({ network: { us: 0, eu: 20, ap: 180 }[region] }),
  },
  abroad: { ...only, labels: regions, planted: ({ region }) => ({ distance: { us: 15, eu: 75, ap: 186 }[region] }) },
  busy: {
    ...only,
    startS: (index) => (index < 8 ? 15 * index : 200),
    lengthS: (index) => (index < 8 ? 10 : 30),
    planted: ({ load }) => ({ queue: load > 5 ? 30 : 0 }),
  },
  aging: { ...only, lengthS: () => 45, planted: ({ ageS }) => ({ inference: ageS }) },
  // Long calls are slow from their first second, and all overlap with short ones.
  survivors: {
    ...only,
    count: 32,
    labels: (index) => ({ source: index < 4 ? "phone" : "web" }),
    startS: (index) => (index < 4 ? 0 : 10 * ((index >> 2) - 1)),
    lengthS: (index) => (index < 4 ? 70 : 10),
    planted: ({ source }) => ({ queue: source === "phone" ? 50 : 0 }),
  },
};

let store: Store;
let surveyed: Survey;
const scopeOf = (filter = {}) => new Scope(store.query, { by: [], ...filter });

beforeAll(async () => {
  store = Store.open({ folder });
  for (const [place, [route, calls]] of Object.entries(ROUTES).entries()) {
    const labels = (index, leg) => ({ route, ...calls.labels?.(index, leg) });
    store.write(batchOf((sink) => simulateCalls(sink, { ...calls, first: 100 * place, labels })));
  }
  surveyed = await survey(scopeOf());
});

afterAll(async () => {
  await store.close();
  remove();
});

test.each([
  ["healthy", []],
  ["survivors", []],
  ["stage", [/^On next, frames take 5\d ms against 2\d ms on the primary. The queue stage explains it: 30 ms more/]],
  ["engine", [/^Engine p2 of the primary of engine is an outlier: over 6 sessions.* inference stage .* 40 ms more/]],
  ["half", [/^Engine p[12] .* replies take .* before the reply starts/, /^Engine p[12] /]],
  ["stalls", [/^Engine p1 .* the share of late frames is [45]\d.* against 0% .* stalls/]],
  ["far", [/^Region ap is served from too far .* site us-east, the round trip takes 184 ms against 4.\d ms for us/]],
  ["abroad", [/^Region ap is served from too far .* the caller's round trip takes 186 ms against 15 ms for us/]],
  ["busy", [/grows with load: from about \d+ sessions at once, frames take \d+ ms against .* The queue stage/]],
  ["aging", [/grows with session age: after 40 s, frames take 6\d ms against 2\d ms in the first 10 s.* inference/]],
])("findings on the route %s", (route, sentences) => {
  const texts = findingsOf(surveyed).flatMap(({ place, text }) => (place.route === route ? text : []));
  expect(texts).toEqual(sentences.map((sentence) => expect.stringMatching(sentence)));
});

test("pools of 500 engines that differ only by chance seldom give a finding", () => {
  const random = seeded(7);
  const session = () => ({ stats: { response: [1, 500 * Math.exp(0.35 * normal(random)), 0] } }) as never;
  const engine = (index: number) => {
    const sessions = 1 + (index % 20);
    return {
      route: "r",
      leg: "next",
      engine: `e${index}`,
      sessions,
      stats: pool(Array.from({ length: sessions }, session)),
    };
  };
  const empty = { legs: [], pairs: [], regionsBySite: [], regionsByEngine: [], byLoad: [], byAge: [] };
  const pools = Array.from({ length: 20 }, () => Array.from({ length: 500 }, (_, index) => engine(index)));
  expect(pools.flatMap((engines) => findingsOf({ ...empty, engines } as never)).length).toBeLessThanOrEqual(1);
});

test("the sums agree with the frames, and a cell leads to its worst sessions", async () => {
  const [exact] = await store.query<{ ms: number; p90: number }>(
    "SELECT avg(frame_ms) AS ms, quantileExact(0.9)(frame_ms) AS p90 FROM frames WHERE route = 'engine'",
  );
  expect(surveyed.legs.find(({ route }) => route === "engine")!.stats.frame![1]).toBeCloseTo(exact!.ms, 2);
  const frames = (await distributions(scopeOf())).find(({ route, metric }) => route === "engine" && metric === "frame");
  expect(frames!.valuesMs[PERCENTILES.indexOf(90)]).toBeCloseTo(exact!.p90, 0);

  const listed = await worstSessions(scopeOf(), { route: "engine" }, "frame");
  expect(listed.slice(0, 7).map(({ engine }) => engine === "p2")).toEqual([...Array(6).fill(true), false]);
  expect(listed[0]).toMatchObject({ open: false, end: "closed" });
  expect(await worstSessions(scopeOf(), { route: "engine", engine: "' OR 1" }, "frame")).toEqual([]);
});

test("spoiled frames and pauses that nobody answered are left out, and a reply cut short counts", async () => {
  const legs = ["primary", "next"].map((leg) => scoped(5000, { leg, route: "(load)", step: "cut" }, Date.now()));
  const batch = batchOf((sink) => {
    for (const [index, leg] of legs.entries()) {
      const turn = { ...leg, speechMs: 1, outcome: "censored" } as const;
      sink.event({ ...leg, kind: "open", name: "", count: 1 });
      sink.turn({ ...turn, turn: 0, responseMs: 9000 });
      sink.turn({ ...turn, turn: 1, responseMs: [400, 2000][index], ...(index === 0 && { outcome: "answered" }) });
      sink.frames(
        frameRun(leg, "out", [
          { frame: 10, late: 0 },
          { frame: 999, late: 9, flags: FRAME_FLAGS.spoiled },
        ]),
      );
    }
  });
  store.write(batch);
  expect((await survey(scopeOf({ run: "cut" }))).legs).toMatchObject([
    { open: 1, stats: { response: [1, 400, 0], frame: [1, 10, 0], late: [1, 0, 0] } },
    { open: 1, stats: { response: [1, 2000, 0] } },
  ]);
  expect((await survey(scopeOf())).legs).toHaveLength(surveyed.legs.length);
});

test("a timeline plays a burst of speech at its own pace, until the caller cuts in", async () => {
  const start = scoped(6000, { route: "timeline" });
  const at = (ageMs: number, labels = start.labels) => ({ ...start, labels, at: NOW + ageMs, ageMs });
  const speech = (frames: number, more = {}) => Array.from({ length: frames }, () => ({ flags: 1, ...more }));
  const batch = batchOf((sink) => {
    sink.frames(frameRun(at(0), "in", speech(50)));
    sink.frames(frameRun(at(1500), "out", speech(150, { offset: 0, late: 0 })));
    sink.frames(frameRun(at(5000, { ...start.labels, engine: "e2" }), "out", [{ frame: 70, late: 25 }]));
    sink.turn({ ...at(4000), turn: 1, speechMs: 1000, yieldMs: 200, outcome: "censored", responseMs: 900 });
    sink.event({ ...at(4500), kind: "handoff", name: "", count: 1, durationMs: 300 });
    sink.leg({
      ...at(0, { ...start.labels, engine: "e2" }),
      protocol: "raw",
      durationMs: 6000,
      setupParts: {},
      end: "killed",
      framesIn: 0,
      framesOut: 0,
    });
  });
  store.write(batch);
  expect(await timelineOf(store.query, sessionId(6000))).toMatchObject({
    lengthMs: 6000,
    stepMs: 20,
    callerSpeech: [[0, 1000]],
    legs: [
      {
        engines: ["e1", "e2"],
        speech: [[1500, 3200]],
        frames: [[5000, 70]],
        late: [5000],
        events: [{ kind: "handoff", ageMs: 4500 }],
        close: { ageMs: 6000, end: "killed" },
      },
    ],
  });
  await expect(timelineOf(store.query, "absent")).rejects.toThrow("no stored session");
});
