import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Store } from "../../../telemetry/store/store.ts";
import { configWith, ME, slowDown, World } from "../../support/launch.ts";
import { slowWhere } from "../../support/simulated-evidence.ts";

const LONG = { ramp: [{ percent: 50, hold: "10m" }, { percent: 100 }] };

async function restart(world, config, query?) {
  await world.controller.close();
  await world.boot(config, query);
}

test("a launch keeps its step, hold, spending, isolations and kills, with no store at all", async () => {
  const world = await World.start(
    LONG,
    slowWhere(({ engine }) => engine === "e3", 400),
  );
  await world.controller.kill({ source: "phone" }, { actor: "ops", reason: "consent" });
  await world.command("start");
  world.runUntil(() => world.policy.kills.length > 1);
  world.clock.advance(30_000);
  const { policy, launch } = world;
  await restart(world, configWith(LONG), () => Promise.reject(new Error("the store is down")));
  expect(world.policy).toEqual(policy);
  expect(world.launch).toMatchObject({ ...launch, waitingFor: expect.arrayContaining([launch.waitingFor.at(-1)]) });
  expect(world.controller.kills()).toMatchObject([{ actor: "ops", reason: "consent" }]);
  world.runUntil(() => world.percent === 100);
});

test("evidence, the baseline and recent traffic come back from the store", async () => {
  const world = await World.start(LONG);
  const store = Store.open({ folder: world.folder });
  try {
    world.onBatch = (batch) => store.write(batch);
    world.clock.advance(60_000);
    await world.command("start");
    world.clock.advance(40_000);
    const { verdict, harm } = world.status;
    await restart(world, configWith(LONG), store.query);
    expect(world.controller.estimate("next").sessionsSeen).toBeGreaterThan(400);
    world.clock.advance(100);
    expect(world.status.verdict!.sessions).toBeCloseTo(verdict!.sessions, -1);
    expect(world.status.harm!.sessionsBefore).toBeGreaterThanOrEqual(harm!.sessionsBefore);
    world.alter = (pair) => Object.values(pair).forEach((leg) => slowDown(leg, 800));
    world.runUntil();
    expect(world.launch.text).toContain("Before shadowing");
  } finally {
    await store.close();
  }
});

test("a launch that ended keeps its verdict", async () => {
  const world = await World.start(
    {},
    slowWhere(() => true, 400),
  );
  await world.command("start");
  world.runUntil();
  await restart(world, configWith({}));
  expect(world.status).toMatchObject({ percent: 0, launch: { phase: "rolled_back" }, verdict: { state: "fail" } });
});

test("a candidate that changed while serve was down pauses the launch", async () => {
  const world = await World.start();
  await world.command("start");
  await restart(world, configWith({ session: { model: "another" } }));
  expect(world.launch.phase).toBe("paused");
});

test("state that cannot be read kills all shadowing, since it may have held a kill", async () => {
  const fixed = { ramp: undefined, percent: 100 };
  const world = await World.start(fixed);
  await world.controller.close();
  writeFileSync(join(world.folder, "launch.json"), '{"kills": [');
  await world.boot(configWith(fixed));
  expect(world.policy.kills).toEqual([{}]);
  expect((await world.controller.restore({}, ME)).lifted).toEqual(["all"]);
});

test("a router with many routes reads each one back without crowding the store", async () => {
  const world = await World.start(LONG);
  const config = configWith(LONG);
  const routes = [...config.routes, ...Array.from({ length: 100 }, (_, index) => `route${index}`)];
  const asked = new Set();
  let [waiting, mostWaiting] = [0, 0];
  await restart(world, { ...config, routes }, async (_, { route }) => {
    mostWaiting = Math.max(mostWaiting, ++waiting);
    await Promise.resolve(asked.add(route));
    waiting--;
    return [];
  });
  expect([...asked]).toEqual(expect.arrayContaining(routes));
  expect(mostWaiting).toBe(1);
});
