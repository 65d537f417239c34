// What simulated people do, as the target sees it.
import { expect, test } from "vitest";
import { ORDERLY } from "../../load/behaviour.ts";
import { virtualLoad } from "../support/virtual-load.ts";

async function watch(habits, scenario = {}, prepare = (_far) => {}) {
  const connections = [];
  const settings = { duration: "40s", rampUp: "0s", callers: [{ ...ORDERLY, ...habits }], ...scenario };
  const summary = await virtualLoad(settings, (far) => (connections.push(far), prepare(far))).finish();
  return { ...summary, connections, first: connections[0] };
}
const kinds = ({ target }) => target.heard.map(({ kind }) => kind);

test("a caller that barges in speaks over the answer", async () => {
  const [polite, rude] = [await watch({}), await watch({ bargeIn: 100, interruptAfter: "400ms" })];
  expect(polite.times.yield).toBeUndefined();
  expect(rude.times.yield.count).toBeGreaterThan(5);
  expect(rude.acts.barged_in).toBeGreaterThan(polite.turns.answered);
});

test("a pause in mid-sentence or an acknowledgement makes a simple target reply more often than it was asked", async () => {
  const replies = async (habits) => {
    let count = 0;
    const { acts } = await watch(habits, { turns: 3 }, ({ target, atMs }) => {
      target.onTurn = () => (atMs === 0 && count++, target.reply());
    });
    return { count, acts };
  };
  expect(await replies({})).toEqual({ count: 3, acts: {} });
  expect(await replies({ hesitate: 100, hesitateFor: "600ms" })).toMatchObject({ count: 6 });
  expect(await replies({ acknowledge: 100, interruptAfter: "400ms" })).toMatchObject({ count: 6 });
});

test("a muted caller tells a full-duplex target and keeps its clock going, and sends a turn-based one nothing", async () => {
  const habits = { mute: 100, muteFor: "10s" };
  const live = await watch(habits);
  expect(live.first.target.heard.slice(1, 3)).toMatchObject([{ muted: true }, { muted: false }]);
  expect(live.frames.sent).toBeGreaterThan(1990);
  expect((await watch(habits, { protocol: "openai-realtime" })).frames.sent).toBeLessThan(1000);
});

test("a caller that falls silent keeps sending", async () => {
  const { turns, frames, acts } = await watch({ fallSilent: 100, silentFor: "1m" });
  expect({ turns, acts }).toEqual({ turns: { answered: 1 }, acts: { fell_silent: 1 } });
  expect(frames.sent).toBeGreaterThan(1990);
});

test.each([
  ["clean", "closed", ["start", "close"], undefined],
  ["midReply", "closed", ["start", "close"], "left_mid_reply"],
  ["reset", "reset", ["start"], "left_by_reset"],
  ["halfOpen", "halfOpen", ["start"], "left_half_open"],
  ["duringSetup", "closed", ["start"], "left_during_setup"],
])("leaving by %s is no failure", async (way, ending, said, act) => {
  const scenario = { arrivals: { perSecond: 0.5 }, sessionLength: "5s" };
  const { first, failures, acts } = await watch({ leave: { [way]: 1 } }, scenario);
  expect([first.ending, kinds(first), failures]).toEqual([ending, said, {}]);
  expect(Object.keys(acts)).toEqual(act ? [act] : []);
});

test("an outage makes callers dial again under their call id, and ask for their session", async () => {
  const scenario = { sessions: 20, duration: "10s", outages: [{ at: 30, share: 50 }] };
  const { connections, acts, failures } = await watch({}, scenario);
  const again = connections.slice(20);
  expect(acts).toEqual({ reconnected: again.length, restarted: again.length });
  expect(again.length).toBeCloseTo(10, -1);
  expect(failures).toEqual({});
  for (const { headers } of again) {
    expect(connections.find((far) => far.headers["x-call-id"] === headers["x-call-id"]).ending).toBe("reset");
    expect(headers["x-understudy-resume"]).toMatch(/\w/);
  }
});

test("a drifting clock sends that many more frames", async () => {
  const networks = { fast: { driftPpm: 10_000 } };
  const [steady, fast] = [await watch({}), await watch({}, { regions: ["fast"], networks })];
  expect(fast.frames.sent - steady.frames.sent).toBeCloseTo(20, -0.5);
});

test("at ten times the speed, the same conversation takes a tenth of the time", async () => {
  const { clock, finish } = virtualLoad({ duration: "40s", rampUp: "0s", speed: 10 }, undefined, {
    sampling: { everyMs: 1e9, take: () => (tookMs = clock.now()) },
  });
  let tookMs;
  expect((await finish()).turns).toEqual((await watch({})).turns);
  expect(tookMs).toBeCloseTo(4000, -1);
});
