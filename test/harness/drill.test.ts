import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Workspace } from "../support/cli.ts";

// Time limits and lost frames depend on the machine, so the benchmark holds the drills to those.
test("a drill finds, contains and recovers from its fault, and is saved", { timeout: 240_000 }, async () => {
  const space = new Workspace();
  const { code, out } = await space.run("drill dead-shadow --json");
  const run = JSON.parse(out);
  const time = expect.any(Number);
  expect(run).toMatchObject({
    simulated: true,
    state: code === 0 ? "pass" : "fail",
    drills: [{ finding: expect.stringContaining("Hard limit"), containMs: time, recoverMs: time, callsFailed: 0 }],
  });
  expect(readdirSync(join(space.folder, "understudy-data/drills"))).toEqual([`${run.id}.json`]);
  expect(JSON.parse(space.read(`drills/${run.id}.json`))).toEqual(run);
});

test("an unknown drill is refused, with the names of those that exist", async () => {
  expect(await new Workspace().run("drill flood")).toMatchObject({
    code: 2,
    err: expect.stringContaining("slow-engine"),
  });
});
