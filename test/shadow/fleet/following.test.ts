import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { Controller } from "../../../shadow/launch/controller.ts";
import { Round } from "../../../shadow/launch/round.ts";
import { configWith, ME, World } from "../../support/launch.ts";

/** The controller of a router at site `eu`, following that of a running launch. */
async function fleet(shadow = {}) {
  const world = await World.start();
  await world.command("start");
  const folder = mkdtempSync(join(tmpdir(), "understudy-follower-"));
  const peers = { tell: (here) => here, sites: () => ["default"] };
  const config = configWith(shadow, { site: "eu" });
  const follower = await Controller.open({ folder, config, peers, log: pino({ enabled: false }) });
  onTestFinished(() => follower.close().then(() => rmSync(folder, { recursive: true })));
  expect(follower.policy().lapsed).toBe(true);
  await follower.follow({ launches: world.controller.launches() });
  await follower.setLeased(true);
  return { world, follower, lead: () => follower.lead(world.controller.launches()) };
}

test("a follower has the leader's policy, unless it has another config for the shadow", async () => {
  const { world, follower } = await fleet();
  expect(follower.policy()).toEqual(world.policy);
  const { follower: odd } = await fleet({ session: { model: "other" } });
  expect(odd.policy().shares.next.percent).toBe(0);
  expect(odd.status().alerts.join()).toContain("another config");
});

test("a new leader heeds kills that the old one never heard of, and not those that it had", async () => {
  const { world, follower, lead } = await fleet();
  await world.controller.kill({ region: "mars" }, ME);
  await world.command("resume");
  await follower.merge(world.controller.switches.saved());
  await lead();
  expect(follower.shadow("next").launch.phase).toBe("running");

  await follower.follow({ launches: world.controller.launches() });
  await follower.kill({ shadow: "next" }, ME);
  await lead();
  expect(follower.shadow("next").launch.phase).toBe("killed");
});

test.each(["eu", "default"])("killing site %s, one of two, pauses a launch and does not end it", async (site) => {
  const { follower, lead } = await fleet();
  await lead();
  await follower.kill({ site }, ME);
  expect(follower.shadow("next")).toMatchObject({ killed: false, launch: { phase: "paused" } });
});

test("evidence that a new leader has both from the store and from a router counts once", async () => {
  const world = await World.start({ ramp: undefined, percent: 100 });
  const evidence = [];
  world.onBatch = (batch) => evidence.push(...batch.evidence);
  world.clock.advance(15_000);
  const { judge } = configWith({}).candidates[0];
  const round = new Round({ shadow: "next", settings: judge, step: "", since: 0, before: [] });
  round.repeatsUntil = world.now();
  round.recall(evidence, []);
  for (const record of evidence) round.add(record);
  for (let turn = 0; turn < 3; turn++) round.work(world.now(), () => true);
  expect(round.verdict().sessions).toBe(evidence.filter(({ shadow }) => shadow).length);
});
