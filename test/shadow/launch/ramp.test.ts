import { expect, test } from "vitest";
import { configWith, ME, slowDown, STEPS, turnAway, World } from "../../support/launch.ts";
import { shift, slowWhere } from "../../support/simulated-evidence.ts";

async function launched(...args: Parameters<typeof World.start>) {
  const world = await World.start(...args);
  await world.command("start");
  return world;
}

const actionsOf = async (world) => (await world.audit()).map(({ action }) => action);
const onEngines = (...engines) => slowWhere(({ engine }) => engines.includes(engine), 400);

test("an equal candidate climbs every step, passes, and drops to 0%", async () => {
  const world = await World.start();
  expect(world.percent).toBe(0);
  await world.command("start");
  for (const { percent } of STEPS) {
    expect(world.percent).toBe(percent);
    expect(world.status.verdict!.sessions).toBeLessThan(5);
    expect(world.runUntil(() => world.percent !== percent)).toBeGreaterThanOrEqual(59);
  }
  expect(world.status).toMatchObject({ percent: 0, launch: { result: "pass" }, verdict: { state: "pass" } });
  expect(world.status.verdict!.sessions).toBeGreaterThan(500);
  expect(await actionsOf(world)).toEqual(["started", "advanced", "advanced", "passed"]);
});

test("a passed launch keeps the share that it is told to", async () => {
  const world = await launched({ ramp: [STEPS[2]], launch: { finishPercent: 5 } });
  world.runUntil();
  expect(world.policy.shares.next).toMatchObject({ percent: 5, step: "" });
});

test("a step waits for its least number of sessions", async () => {
  const world = await launched({ ramp: [{ percent: 10, hold: "1s", sessions: 100 }, STEPS[2]] });
  world.runUntil(() => world.status.verdict!.sessions >= 90, 10);
  expect(world.launch).toMatchObject({ step: 1, waitingFor: [expect.stringMatching(/9\d of 100 sessions/)] });
});

test("a slow candidate rolls back, with the reason", async () => {
  const world = await launched({}, shift(300));
  world.runUntil();
  expect(world.launch).toMatchObject({ phase: "rolled_back", result: "fail", step: 1 });
  expect(world.launch.text).toContain("slower than the primary");
  expect(world.percent).toBe(0);
});

test("a fault that comes with load is not diluted by the good sessions of earlier steps", async () => {
  const world = await launched({ ramp: [{ percent: 50, hold: "10m" }, STEPS[2]] });
  world.clock.advance(590_000);
  world.alter = ({ shadow }) => world.percent === 100 && slowDown(shadow, 300);
  world.runUntil();
  expect(world.launch).toMatchObject({ phase: "rolled_back", step: 2 });
  expect(world.status.verdict!.sessions).toBeLessThan(40);
});

test("with nothing to judge, the ramp holds until its timeout and never passes", async () => {
  const world = await launched({ launch: { timeout: "5m" } });
  world.alter = ({ shadow, primary }) => (shadow.turns = primary.turns = []);
  expect(world.runUntil()).toBeCloseTo(360, -1);
  expect(world.launch).toMatchObject({ phase: "timed_out", result: "undecided", step: 1 });
  expect(world.percent).toBe(0);
});

test("a regional step copies its regions alone", async () => {
  const ramp = [{ ...STEPS[2], regions: ["us-east"] }, STEPS[2]];
  const world = await launched(
    { ramp },
    slowWhere(({ region }) => region === "eu-west", 400),
  );
  expect(world.policy.shares.next.regions).toEqual(["us-east"]);
  world.runUntil();
  expect(world.launch).toMatchObject({ phase: "rolled_back", step: 2, text: expect.stringContaining("eu-west") });
});

test("a step that needs approval is not entered without it", async () => {
  const world = await launched({ ramp: [STEPS[0], { ...STEPS[1], approval: true }] });
  await expect(world.command("approve")).rejects.toThrow("cannot approve a launch that is running");
  world.clock.advance(300_000);
  expect([world.launch.phase, world.percent]).toEqual(["awaiting_approval", 10]);
  await world.command("approve");
  expect([world.launch.phase, world.percent]).toEqual(["running", 50]);
});

test("a paused launch keeps its share and its hold, and still rolls back", async () => {
  const world = await launched();
  await world.command("pause");
  world.clock.advance(300_000);
  await world.command("resume");
  expect(world.launch).toMatchObject({ step: 1, waitingFor: ["60 s of the hold are left."] });
  await world.command("pause");
  world.alter = ({ shadow }) => turnAway(shadow, "unreachable");
  world.runUntil(() => world.percent === 0);
  expect(world.launch.phase).toBe("rolled_back");
});

test("commands that do not fit say why, and an aborted launch starts again from nothing", async () => {
  const world = await World.start();
  await expect(world.command("pause")).rejects.toThrow("has no launch");
  await expect(world.controller.command("nxet", "start", ME)).rejects.toThrow("The config has: next");
  await world.command("start");
  await expect(world.command("start")).rejects.toThrow("under way");
  world.runUntil(() => world.percent === 50);
  await world.command("abort");
  expect(world.percent).toBe(0);
  await expect(world.command("resume")).rejects.toThrow("aborted");
  await world.command("start");
  expect(world.status).toMatchObject({ percent: 10, launch: { shadowMinutes: 0 }, verdict: { sessions: 0 } });
});

test("one sick engine is isolated and named, and the launch goes on to pass", async () => {
  const world = await launched({}, onEngines("e3"));
  world.runUntil(() => world.policy.kills.length > 0);
  expect(world.status.verdict!.sessions).toBeLessThan(5);
  expect(world.policy.kills).toEqual([{ shadow: "next", engine: "e3" }]);
  world.runUntil();
  expect(world.launch).toMatchObject({ phase: "passed", isolated: ["e3"] });
  expect(world.status.verdict!.reasons).toContainEqual(expect.objectContaining({ gate: "isolation", engine: "e3" }));
  await world.controller.restore({ shadow: "next", engine: "e3" }, ME);
  expect(world.policy.kills).toEqual([]);
});

test("an isolated engine that goes on refusing sessions is not held against the launch again", async () => {
  const world = await launched();
  world.alter = ({ shadow }) => shadow.engine === "e3" && turnAway(shadow, "refused", "e3");
  world.runUntil();
  expect(world.launch).toMatchObject({ phase: "passed", isolated: ["e3"] });
  expect((await actionsOf(world)).filter((action) => action === "isolated")).toHaveLength(1);
});

test("two engines of twenty may be isolated, and three may not", async () => {
  const two = await launched({}, onEngines("e3", "e4"));
  two.runUntil();
  expect([two.launch.phase, two.launch.isolated.toSorted()]).toEqual(["passed", ["e3", "e4"]]);
  const three = await launched({}, onEngines("e3", "e4", "e5"));
  three.runUntil();
  expect(three.launch).toMatchObject({ phase: "rolled_back", text: expect.stringContaining("more than a tenth") });
});

test("the only engine is not isolated, nor one known by its address", async () => {
  const alone = await launched({}, { engines: 1 });
  alone.alter = ({ shadow }) => turnAway(shadow, "refused", "e1");
  alone.runUntil();
  expect(alone.launch).toMatchObject({ phase: "rolled_back", text: expect.stringContaining("only engine") });

  const unnamed = await launched({}, onEngines("e3"));
  unnamed.alter = ({ shadow }) => (shadow.engineOrigin = "address");
  unnamed.runUntil();
  expect(unnamed.launch).toMatchObject({ phase: "rolled_back", isolated: [] });
  expect(unnamed.launch.text).toContain("x-engine-id");
});

test("a shadow that dies after a long healthy run trips the hard limit at once", async () => {
  const world = await launched({ ramp: [{ percent: 100, hold: "1h" }] });
  world.clock.advance(300_000);
  world.alter = ({ shadow }) => turnAway(shadow, "unreachable");
  expect(world.runUntil()).toBeLessThanOrEqual(2);
  expect(world.launch.text).toBe("Hard limit: 5 of 5 sessions in a row broke: failed setup (unreachable).");
});

test("late frames trip the hard limit, unless the primary's are as late", async () => {
  const judge = { gates: { lateFrames: { enabled: false } } };
  const world = await launched({ ramp: [{ percent: 100, hold: "1h" }], judge });
  world.alter = ({ shadow, primary }) => (shadow.lateFrames = primary.lateFrames = 400);
  world.clock.advance(60_000);
  expect(world.launch.phase).toBe("running");
  world.alter = ({ shadow }) => (shadow.lateFrames = 400);
  world.runUntil();
  expect(world.launch.text).toMatch(/^Hard limit.*late frames/);
});

test("scattered faults do not trip it", async () => {
  const world = await launched({ ramp: [{ percent: 100, hold: "1h" }] }, { faultRate: 0.01 });
  world.clock.advance(900_000);
  expect(world.launch.phase).toBe("running");
});

test("harm to sampled callers stops the launch, though the candidate is as fast as they are", async () => {
  const world = await launched({ ramp: [{ percent: 50, hold: "1h" }] });
  world.alter = (pair, sampled) => sampled && Object.values(pair).forEach((leg) => slowDown(leg, 800));
  world.runUntil();
  expect(world.launch).toMatchObject({ phase: "rolled_back", text: expect.stringMatching(/harms callers.*unsampled/) });
});

test("harm to all callers alike is found against the time before", async () => {
  const world = await World.start({ ramp: [{ percent: 100, hold: "1h" }] });
  world.clock.advance(120_000);
  await world.command("start");
  world.alter = (pair) => Object.values(pair).forEach((leg) => slowDown(leg, 800));
  world.runUntil();
  expect(world.launch.text).toMatch(/harms callers.*Before shadowing/);
});

test("the budget stops a launch as it runs out, counting calls that are still open", async () => {
  const world = await launched({ ramp: [STEPS[2]], launch: { budgetMinutes: 2 } });
  expect(world.runUntil()).toBeLessThan(10);
  expect(world.launch).toMatchObject({ phase: "out_of_budget", result: "undecided" });
  expect(world.launch.shadowMinutes).toBeCloseTo(2, 0);
});

test("quota refusals are named, hold the ramp and never fail it", async () => {
  const world = await launched();
  world.alter = ({ shadow }) => world.clock.now() < 5000 && turnAway(shadow, "quota");
  world.clock.advance(120_000);
  expect(world.launch).toMatchObject({ phase: "running", step: 1 });
  expect(world.launch.waitingFor[0]).toContain("quota");
  world.runUntil(() => world.percent === 50);
  expect(await actionsOf(world)).toEqual(["started", "held", "advanced"]);
});

test("a hold from outside blocks a start and keeps a running ramp at its step", async () => {
  const world = await World.start();
  world.controller.hold("next", "drift", "The model differs.");
  await expect(world.command("start")).rejects.toThrow("The model differs.");
  world.controller.hold("next", "drift", undefined);
  await world.command("start");
  world.controller.hold("next", "drift", "The model differs.");
  world.clock.advance(300_000);
  expect(world.launch).toMatchObject({ step: 1, waitingFor: ["The model differs."] });
  world.controller.hold("next", "drift", undefined);
  expect(world.runUntil(() => world.percent === 50)).toBe(1);
});

test("a new candidate pauses the launch and restarts its evidence; a new budget does neither", async () => {
  const world = await launched();
  world.clock.advance(40_000);
  await world.controller.configure(configWith({ launch: { budgetMinutes: 999 } }), ME);
  expect(world.launch).toMatchObject({ phase: "running", budgetMinutes: 999 });
  expect(world.status.verdict!.sessions).toBeGreaterThan(0);
  await world.controller.configure(configWith({ url: "ws://127.0.0.1:3" }), ME);
  expect(world.status).toMatchObject({ percent: 10, launch: { phase: "paused" }, verdict: { sessions: 0 } });
});

test("a dry run comes close to what the launch then takes", async () => {
  const world = await World.start();
  expect(world.controller.estimate("next")).toMatchObject({ sessionsSeen: 0 });
  expect(world.controller.estimate("next").shadowMinutes).toBeUndefined();
  world.clock.advance(300_000);
  const { minutes, shadowMinutes, peakSessions } = world.controller.estimate("next");
  await world.command("start");
  expect(minutes! / (world.runUntil() / 60)).toSatisfy((ratio) => ratio > 0.7 && ratio < 1.3);
  expect(shadowMinutes! / world.launch.shadowMinutes).toSatisfy((ratio) => ratio > 0.7 && ratio < 1.3);
  expect(peakSessions).toBe(50);
});

test("a fixed share gets a verdict and a warning of harm, and nothing stops it", async () => {
  const world = await World.start({ ramp: undefined, percent: 50 }, shift(300));
  await expect(world.command("start")).rejects.toThrow("has a fixed share");
  expect(world.controller.status().callers.state).toBe("unknown");
  world.clock.advance(60_000);
  expect(world.status).toMatchObject({ percent: 50, verdict: { state: "fail" } });
  expect(world.controller.status().callers.state).toBe("ok");
  world.alter = ({ primary }, sampled) => sampled && slowDown(primary, 800);
  world.clock.advance(120_000);
  expect(world.controller.status().callers).toMatchObject({
    state: "harmed",
    text: expect.stringContaining("kill shadow=next"),
  });
});
