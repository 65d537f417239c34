import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { faults } from "../../pipeline/faults.ts";
import { until, Workspace } from "../support/cli.ts";
import { testPipeline } from "../support/pipeline.ts";

test("drift blocks a launch and holds a running one, through a crash, until it is mended or blessed", async () => {
  const candidate = await testPipeline({ pool: { min: 3 } });
  const drift = (engines) => candidate.setFaults(faults.parse([{ kind: "config", engines, set: { model: "other" } }]));
  const space = new Workspace();
  const configure = (changes = {}) => {
    const knownGood = { url: candidate.configUrl, every: "100ms" };
    const shadows = [{ name: "next", url: candidate.url, ramp: [{ percent: 10 }], knownGood, ...changes }];
    space.configure({ routes: [{ name: "voice", protocol: "openai-live", primary: { url: candidate.url }, shadows }] });
  };
  configure();
  expect((await space.run("config bless --reason soaked")).out).toContain("Engine config: e1, e2, e3.");
  drift(["e1", "e3"]);
  const found = 'Engine config on e1, e3: model is "other"; it was "simulated-1".';
  expect(await space.run("config check")).toMatchObject({ code: 1, out: expect.stringContaining(found) });

  const first = await space.serve();
  expect(await space.run("launch start next")).toMatchObject({ code: 2, err: expect.stringContaining(found) });
  drift([]);
  await first.admin.post("/api/shadows/next/start");
  drift(["e1", "e3"]);
  await until(() => space.read("launch.json").includes('"held":true'));
  await first.stop("SIGKILL");
  const { admin, status } = await space.serve();
  await until(async () => (await status()).shadows[0].launch.waitingFor[0] === found);
  expect(space.read("audit.jsonl")).not.toContain("released");

  configure({ session: { model: "new" } });
  expect((await space.run("config check")).out).toContain('Config file: shadow.session.model was added: "new"');
  expect(await space.run("config bless")).toMatchObject({ code: 2, err: expect.stringContaining("SIGHUP") });
  await admin.post("/api/reload");
  await expect(admin.post("/api/shadows/next/resume")).rejects.toThrow("Launch config: shadow.session.model");
  await admin.post("/api/config/bless");
  expect(await admin.post("/api/config/check")).toMatchObject({ shadows: [{ state: "pass" }] });
  await admin.post("/api/shadows/next/resume");
  expect(space.read("audit.jsonl")).toMatch(/"reason":"soaked","action":"bless".*"held".*"bless".*"resumed"/s);
});

test("`config diff` compares meaning, hides secrets, and refuses what it cannot read", async () => {
  const space = new Workspace();
  const files = {
    "good.yaml": "# tested\nbase: &base { rate: 24000.0 }\naudio: { <<: *base }\nid: 9007199254740993\npassword: one\n",
    "same.json": '{"password":"one","id":9007199254740993,"audio":{"rate":24000},"base":{"rate":24e3}}',
    "other.json": '{"password":"two","id":9007199254740992,"audio":{"rate":"24000"}}',
    "twice.yaml": "password: one\npassword: two\n",
    "empty.yaml": "# nothing\n",
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(space.folder, name), text);
  const [same, other, twice, empty] = await Promise.all(
    Object.keys(files)
      .slice(1)
      .map((name) => space.run(`config diff good.yaml ${name}`)),
  );
  expect(same).toMatchObject({ code: 0, out: "No drift.\n" });
  expect(other.code).toBe(1);
  expect(other.out.trim().split("\n  ")).toEqual([
    "Drift in 4 fields:",
    'audio.rate is "24000"; it was 24000',
    "base.rate is missing; it was 24000",
    "id is 9007199254740992; it was 9007199254740993",
    "password has changed (hidden)",
  ]);
  expect(twice).toMatchObject({ code: 2, err: expect.stringContaining("twice.yaml:2") });
  expect(empty).toMatchObject({ code: 2, err: expect.stringContaining("holds no keys") });
});
