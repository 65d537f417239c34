// `load run` over real sockets.
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
// oxlint-disable-next-line import/default -- As in media/audio/wav.ts.
import wavefile from "wavefile";
import { WebSocketServer } from "ws";
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import { prepareRepertoire } from "../../load/utterances.ts";
import { PCM_16K, silence } from "../../media/audio/format.ts";
import { synthesise } from "../../media/audio/synth.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { Workspace } from "../support/cli.ts";
import { ScriptedTarget } from "../support/scripted-target.ts";

async function listen(protocol, options = {}) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0, ...options });
  const [requests, closeCodes] = [[], []];
  server.on("connection", (socket, request) => {
    requests.push(request);
    const target = new ScriptedTarget(DIALECTS[protocol], (message) => socket.send(message, { binary: false }));
    socket.on("message", (message) => target.receive(message)).on("close", (code) => closeCodes.push(code));
    target.open();
  });
  await once(server, "listening");
  onTestFinished(() => server.close());
  return { server, requests, closeCodes, url: `ws://127.0.0.1:${server.address().port}` };
}

async function loadRun(...flags) {
  const { code, out, err } = await new Workspace().run(`load run ${flags.join(" ")}`);
  return { code, stdout: out, stderr: err };
}

function wavFile(...parts) {
  const folder = mkdtempSync(join(tmpdir(), "understudy-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const wave = new wavefile.WaveFile();
  wave.fromScratch(1, 16_000, "16", new Int16Array(Uint8Array.from(Buffer.concat(parts)).buffer));
  writeFileSync(join(folder, "call.wav"), wave.toBuffer());
  return join(folder, "call.wav");
}

test.each(["openai-live", "openai-realtime"])(
  "%s callers are labelled, replaced, and close cleanly",
  async (protocol) => {
    const { url, requests, closeCodes } = await listen(protocol);
    const labels = {
      regions: ["us-east", "ap-south"],
      sources: ["ios", "web"],
      headers: { Authorization: "Bearer k" },
    };
    const settings = loadSettings.parse({
      url,
      protocol,
      sessions: 4,
      duration: "50s",
      rampUp: "0s",
      turns: 1,
      ...labels,
    });
    const stop = new AbortController();
    const running = runLoad(settings, { signal: stop.signal });
    await vi.waitFor(() => expect(requests.length).toBeGreaterThanOrEqual(8), 40_000);
    stop.abort();
    const summary = await running;

    expect(summary.failures).toEqual({});
    expect((summary.turns.answered ?? 0) + (summary.turns.spoiled ?? 0)).toBeGreaterThanOrEqual(4);
    expect(closeCodes.filter((code) => code === 1000).length).toBeGreaterThanOrEqual(4);
    const distinct = (read) => [...new Set(requests.map(read))].sort();
    expect(distinct(({ url, headers }) => `${url} ${headers.authorization}`)).toEqual([
      `${DIALECTS[protocol].defaultPath} Bearer k`,
    ]);
    expect(distinct(({ headers }) => headers["x-call-id"])).toHaveLength(requests.length);
    expect(distinct(({ headers }) => `${headers["x-client-region"]} ${headers["x-client-source"]}`)).toEqual([
      "ap-south ios",
      "ap-south web",
      "us-east ios",
      "us-east web",
    ]);
  },
);

test("the command prints its summary as JSON", async () => {
  const { url } = await listen("openai-live");
  const { code, stdout } = await loadRun("--url", url, "--protocol", "openai-live", "--duration", "2s", "--json");
  // On a busy machine the run may be void.
  expect(code).toBe({ pass: 0, void: 3 }[JSON.parse(stdout).verdict]);
  expect(JSON.parse(stdout).sessions).toEqual({ started: 1, ready: 1, failed: 0 });
});

test("a target that refuses, or is not there, fails the run at once and by name", async () => {
  const { url, server } = await listen("openai-live", { verifyClient: (_, done) => done(false, 401) });
  const flags = ["--url", url, "--protocol", "openai-live", "--sessions", "2", "--duration", "1h"];
  expect(await loadRun(...flags)).toMatchObject({ code: 1, stdout: expect.stringContaining("HTTP status 401") });
  await new Promise((closed) => server.close(closed));
  expect(await loadRun(...flags)).toMatchObject({ code: 1, stdout: expect.stringContaining("ECONNREFUSED") });
});

test.each([
  [["--sessions", "many"], "--sessions: expected a whole number"],
  [["--session-length", "10"], "--session-length: expected a duration"],
  [["--header", "secret"], "--header: expected NAME:VALUE"],
  [["--audio", resolve("package.json")], "package.json: it has no WAV header"],
])("%j is bad usage", async (flags, message) => {
  const { url } = await listen("openai-live");
  const result = await loadRun("--url", url, "--protocol", "openai-live", ...flags);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test("a recording is cut into turns at its pauses, and one without speech is refused", () => {
  const [speech, pause] = [synthesise("Where is my order?", PCM_16K), silence(PCM_16K, 2000)];
  const { utterances } = prepareRepertoire(DIALECTS["openai-live"], [wavFile(pause, speech, pause, speech)]);
  expect(utterances.map((frames) => Math.round(frames.length / 50))).toEqual([1, 1]);
  expect(() => prepareRepertoire(DIALECTS["openai-live"], [wavFile(pause)])).toThrow("Found no speech");
});
