import { mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { formatSelector, parseSelector } from "../../../shadow/launch/selector-text.ts";
import { ME, turnAway, World } from "../../support/launch.ts";

test("selectors are read as typed, and slips are refused rather than widened", () => {
  expect(parseSelector(["all"])).toEqual({});
  expect(formatSelector(parseSelector(["engine=10.0.0.1:80", "shadow=next"]))).toBe("shadow=next engine=10.0.0.1:80");
  for (const words of [["next"], ["shadow="], ["sahdow=next"], ["all", "region=eu"], ["region=eu,shadow=next"]]) {
    expect(() => parseSelector(words)).toThrow("The keys are route, shadow");
  }
  expect(() => parseSelector(["region=eu", "region=us"])).toThrow("Run one command for each");
});

test("a kill reaches the routers before anything is awaited", async () => {
  const world = await World.start();
  const killing = world.controller.kill({ region: "eu-west" }, ME);
  expect(world.policy.kills).toEqual([{ region: "eu-west" }]);
  await killing;
});

test.each([{}, { shadow: "next" }, { route: "voice" }, { site: "default" }, { feature: "measure" }])(
  "the kill %o stops a launch, and restoring does not resume it",
  async (selector) => {
    const world = await World.start();
    await world.command("start");
    await world.controller.kill(selector, ME);
    await expect(world.command("resume")).rejects.toThrow("understudy restore");
    const { notes } = await world.controller.restore(selector, ME);
    expect(notes.join()).toContain("launch resume next");
    world.clock.advance(120_000);
    expect([world.percent, world.launch.phase, world.policy.kills]).toEqual([0, "killed", []]);
    await world.command("resume");
    expect(world.status).toMatchObject({ percent: 10, launch: { phase: "running" }, verdict: { sessions: 0 } });
  },
);

test("a kill of a part pauses the launch, and one elsewhere leaves it alone", async () => {
  const world = await World.start();
  await world.command("start");
  await world.controller.kill({ site: "elsewhere" }, ME);
  expect(world.launch.phase).toBe("running");
  await world.controller.kill({ region: "eu-west" }, ME);
  expect([world.percent, world.launch.phase]).toEqual([10, "paused"]);
  await world.command("resume");
  expect(world.launch.phase).toBe("running");
});

test("a selector that matches nothing known says so, and holds all the same", async () => {
  const world = await World.start({ ramp: undefined, percent: 100 });
  world.clock.advance(20_000);
  const warningsOf = async (selector) => (await world.controller.kill(selector, ME)).warnings.join();
  expect(await warningsOf({ region: "eu-west", engine: "e3", transport: "websocket" })).toBe("");
  expect(await warningsOf({ feature: "handoff" })).toBe("");
  expect(await warningsOf({ region: "eu-wset" })).toContain("region=eu-wset matches nothing known. Known: ap-south");
  expect(await warningsOf({ feature: "mesure" })).toContain("Known: measure");
  expect(world.policy.kills).toHaveLength(4);
});

test("restore lifts the kill that it names and no other, unless it names all", async () => {
  const { controller } = await World.start();
  for (const selector of [{ shadow: "next" }, { shadow: "next", region: "eu" }, { feature: "timing" }]) {
    await controller.kill(selector, ME);
  }
  await expect(controller.restore({ region: "eu" }, ME)).rejects.toThrow(
    "In force: shadow=next; shadow=next region=eu",
  );
  expect((await controller.restore({ shadow: "next" }, ME)).inForce).toEqual([
    "shadow=next region=eu",
    "feature=timing",
  ]);
  expect(await controller.restore({}, ME)).toMatchObject({ lifted: { length: 2 }, inForce: [] });
});

test("a kill that cannot be saved or audited is in force, says so, and is saved when it can be", async () => {
  const world = await World.start();
  const obstacles = ["launch.json.new", "audit.jsonl"].map((name) => join(world.folder, name));
  for (const path of obstacles) mkdirSync(path);
  const { warnings } = await world.controller.kill({}, ME);
  expect([world.policy.kills, warnings.length]).toEqual([[{}], 1]);
  await expect.poll(() => world.controller.status().alerts.join()).toContain("a restart would lose");
  for (const path of obstacles) rmdirSync(path);
  world.clock.advance(5000);
  await expect.poll(() => world.controller.status().alerts, { timeout: 20_000 }).toEqual([]);
});

test("status says that callers are harmed when the primary fails, shadow or none", async () => {
  const world = await World.start();
  world.clock.advance(30_000);
  expect(world.controller.status().callers.state).toBe("ok");
  world.alter = ({ primary }) => turnAway(primary, "unreachable");
  world.clock.advance(30_000);
  expect(world.controller.status().callers).toMatchObject({
    state: "failing",
    text: expect.stringMatching("unreachable"),
  });
});
