// `load run` over real sockets.
import { once } from "node:events";
import { createServer } from "node:https";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { loadScenario } from "../../harness/load/scenario.ts";
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import { prepareRepertoire } from "../../load/utterances.ts";
import { PCM_24K, silence } from "../../media/audio/format.ts";
import { synthesise } from "../../media/audio/synth.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { certificateIn } from "../support/certificate.ts";
import { Workspace } from "../support/cli.ts";
import { scratchFolder, writeWav } from "../support/recorded.ts";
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

const repertoire = prepareRepertoire(DIALECTS["openai-live"], []);

async function failuresAt(url) {
  const settings = loadSettings.parse({ url, protocol: "openai-live", sessions: 2, duration: "1h", rampUp: "0s" });
  return (await runLoad(settings, { repertoire })).failures;
}

function wavFile(...parts) {
  const path = join(scratchFolder(), "call.wav");
  writeWav(path, [Buffer.concat(parts)]);
  return path;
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
      duration: "200s",
      rampUp: "0s",
      turns: 1,
      speed: 4,
      ...labels,
    });
    const stop = new AbortController();
    const running = runLoad(settings, { signal: stop.signal, repertoire });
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

test("the command reaches a wss:// target whose authority Node is told of, and prints its summary as JSON", async () => {
  const space = new Workspace();
  const { cert, key, certFile } = await certificateIn(space.folder);
  const secure = createServer({ cert, key }).listen(0, "127.0.0.1");
  onTestFinished(() => void secure.close());
  const url = (await listen("openai-live", { port: undefined, server: secure })).url.replace("ws:", "wss:");
  expect(await failuresAt(url)).toEqual({ "could not connect (DEPTH_ZERO_SELF_SIGNED_CERT)": 2 });

  const line = `load run --url ${url} --protocol openai-live --duration 1500ms --json`;
  const { code, out } = await space.run(line, { NODE_EXTRA_CA_CERTS: certFile });
  const { verdict, sessions, frames } = JSON.parse(out);
  // On a busy machine the run may be void.
  expect(code).toBe({ pass: 0, void: 3 }[verdict]);
  expect(sessions).toEqual({ started: 1, ready: 1, failed: 0 });
  expect(frames.received).toBeGreaterThan(0);
});

test("a target that refuses, or is not there, fails the run at once and by name", async () => {
  const { url, server } = await listen("openai-live", { verifyClient: (_, done) => done(false, 401) });
  const result = await new Workspace().run(`load run --url ${url} --protocol openai-live --duration 1h`);
  expect(result).toMatchObject({ code: 1, out: expect.stringContaining("HTTP status 401") });
  await new Promise((closed) => server.close(closed));
  expect(await failuresAt(url)).toEqual({ "could not connect (ECONNREFUSED)": 2 });
});

test.each([
  [{ sessions: Number("many") }, "--sessions: expected a whole number"],
  [{ sessionLength: "10" }, "--session-length: expected a duration"],
  [{ header: ["secret"] }, "--header: expected NAME:VALUE"],
])("the flags %j are refused", (flags, message) => {
  expect(() => loadScenario(undefined, { url: "ws://127.0.0.1:1", protocol: "openai-live", ...flags })).toThrow(
    message,
  );
});

test("a file that is no WAV is bad usage", async () => {
  const line = `load run --url ws://127.0.0.1:1 --protocol openai-live --audio ${resolve("package.json")}`;
  const { code, err } = await new Workspace().run(line);
  expect([code, err]).toEqual([2, expect.stringContaining("package.json: it has no WAV header")]);
});

test("a recording is cut into turns at its pauses, and one without speech is refused", () => {
  const [speech, pause] = [synthesise("Where is my order?", PCM_24K), silence(PCM_24K, 2000)];
  const { utterances } = prepareRepertoire(DIALECTS["openai-live"], [wavFile(pause, speech, pause, speech)]);
  expect(utterances.map((frames) => Math.round(frames.length / 50))).toEqual([1, 1]);
  expect(() => prepareRepertoire(DIALECTS["openai-live"], [wavFile(pause)])).toThrow("Found no speech");
});
