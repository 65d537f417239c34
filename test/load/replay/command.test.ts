import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PCM_24K, silence } from "../../../media/audio/format.ts";
import { synthesise } from "../../../media/audio/synth.ts";
import { until, Workspace } from "../../support/cli.ts";
import { startDialectBackend } from "../../support/dialect-backend.ts";
import { eventually, liveCall, speak, startBackend, tone } from "../../support/peers.ts";
import { testPipeline } from "../../support/pipeline.ts";
import { recorded, writeWav } from "../../support/recorded.ts";

test(
  "calls that serve recorded are replayed by call id, read-only, and erased on withdrawal",
  { timeout: 180_000 },
  async () => {
    const [primary, target] = [await startBackend(), await startDialectBackend("openai-live")];
    const space = new Workspace();
    const routes = [{ name: "voice", protocol: "openai-live", primary: { url: primary.url } }];
    space.configure({ recording: { percent: 100, keep: "audio" }, routes });
    const { url, admin } = await space.serve();
    for (const [id, frames] of Object.entries({ wanted: 30, other: 10 })) {
      const caller = await liveCall(url, { headers: { "x-call-id": id }, session: { instructions: `For ${id}.` } });
      speak(caller, tone(frames));
      caller.socket.close(1000);
    }
    const data = join(space.folder, "understudy-data");
    await eventually(async () =>
      expect((await recorded(data)).map(({ entries }) => entries.at(-1).end)).toEqual(["closed", "closed"]),
    );

    const { out } = await space.run(`load replay --url ${target.url} --call wanted --times 2 --json`);
    expect(JSON.parse(out)).toMatchObject({ calls: 1, baseline: "recorded", sessions: { started: 2, failed: 0 } });
    for (const peer of target.peers) {
      expect(peer.request.headers["x-understudy-shadow"]).toBe("1");
      expect(peer.events("session.start")[0].session.instructions).toBe("For wanted.");
      expect(peer.sound().equals(tone(30))).toBe(true);
    }

    await admin.post("/api/end-shadowing", { id: "wanted" });
    expect(await space.run(`load replay --url ${target.url} --call wanted`)).toMatchObject({
      code: 2,
      err: expect.stringMatching(/no such call/),
    });
  },
);

test("--no-guard leaves the shadow's mark off, and a replay that Ctrl-C cuts short is no pass", async () => {
  const target = await startDialectBackend("openai-live");
  const space = new Workspace();
  writeWav(join(space.folder, "long.wav"), [silence(PCM_24K, 60_000)]);
  const replay = space.start(`load replay long.wav --url ${target.url} --protocol openai-live --no-guard --json`);
  await until(() => target.peers[0]?.messages.length > 1);
  expect(await replay.stop("SIGINT")).toBe(3);
  const { checks } = JSON.parse((await replay.ended).out);
  expect(checks).toContainEqual(expect.objectContaining({ name: "duration", state: "void" }));
  expect(target.peers[0].request.headers["x-understudy-shadow"]).toBeUndefined();
});

test("a folder of WAV files compares two targets of different dialects and transports, and names the file that is broken", async () => {
  const [first, second] = await Promise.all([testPipeline(), testPipeline()]);
  const space = new Workspace();
  mkdirSync(join(space.folder, "calls"));
  writeWav(join(space.folder, "calls", "ONE.WAV"), [synthesise("Where is my order?", PCM_24K)]);
  writeFileSync(join(space.folder, "calls", "two.wav"), "not sound");
  const targets = `--url ${first.url} --protocol openai-realtime --candidate-url ${second.url} --candidate-protocol openai-live --candidate-transport webrtc`;
  const { code, out, err } = await space.run(`load replay calls ${targets} --times 3 --gate --json`);
  const { report, sessions, checks } = JSON.parse(out);
  expect(code).toBe(2);
  expect(err).toMatch(/two\.wav: it has no WAV header/);
  expect(sessions).toEqual({ started: 6, ready: 6, failed: 0 });
  expect(report).toMatchObject({ sessions: 3, verdicts: [{ shadow: "candidate", state: "undecided" }] });
  expect(checks).toContainEqual(expect.objectContaining({ name: "judge", state: "void" }));
  const turns = report.legs.map(({ leg, turns: counts }) => [
    leg,
    Object.values<number>(counts).reduce((a, b) => a + b),
  ]);
  expect(turns).toEqual([
    ["primary", 3],
    ["candidate", 3],
  ]);
});

test.each([
  ["--url http://x", /--url: expected a ws/],
  ["--url ws://127.0.0.1:1", /turn on `recording`/],
  ["--url ws://127.0.0.1:1 --candidate-protocol openai-live", /--candidate-url/],
])("load replay %s says what is wrong", async (flags, err) => {
  const result = await new Workspace().run(`load replay ${flags}`);
  expect(result.code).toBe(2);
  expect(result.err).toMatch(err);
});
