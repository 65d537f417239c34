// Taps through the real `serve`.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { PCM_24K } from "../../media/audio/format.ts";
import { createTap } from "../../media/tap/tap.ts";
import { startBot } from "../support/bots.ts";
import { certificateIn } from "../support/certificate.ts";
import { Workspace } from "../support/cli.ts";
import { call as connect, eventually, startBackend, tone } from "../support/peers.ts";
import { processTree } from "../support/processes.ts";
import { reflect } from "../support/sideband.ts";
import { framesOf, TOKEN } from "../support/tapped.ts";

const route = (name, tap, url = "ws://127.0.0.1:1") => ({
  name,
  protocol: "openai-live",
  tap,
  shadows: [{ name: `${name}-next`, url, percent: 100 }],
});

test("a call that the library and a sideband both tap goes on untouched when Understudy is killed", async () => {
  const tapped = { call: undefined, sideband: undefined } as any;
  const production = await startBackend((peer) => {
    if (peer.request.url.endsWith("/attach")) {
      peer.send({ type: "session.started", session: {} });
      return void (tapped.sideband = reflect(peer.send));
    }
    peer.socket.on("message", (frame) => {
      for (const hear of [tapped.call.callerAudio, tapped.call.agentAudio, tapped.sideband.caller]) hear(frame);
      peer.socket.send(frame);
    });
  });
  const shadow = await startBackend();
  const workspace = new Workspace();
  const routes = [
    route("bot", { library: { token: TOKEN } }, shadow.url),
    route("live", { sideband: { url: production.url } }, shadow.url),
  ];
  workspace.configure({ routes });
  const { url, admin, child } = await workspace.serve();
  tapped.call = createTap({ url, token: TOKEN, onProblem() {} }).call({ format: PCM_24K });
  await admin.post("/api/taps/sideband", { route: "live", sessionId: "live_1" });
  const caller = await connect(production.url);
  const frames = framesOf(tone(100), PCM_24K);

  for (const frame of frames.slice(0, 50)) caller.socket.send(frame);
  await eventually(() => expect(shadow.peers.map((peer) => peer.sound().length)).toEqual([48_000, 48_000]));
  for (const { pid } of processTree(child.pid!)) process.kill(pid, "SIGKILL");
  for (const frame of frames.slice(50, 75)) caller.socket.send(frame);
  await eventually(() => expect(tapped.call.copying).toBe(false));
  for (const frame of frames.slice(75)) caller.socket.send(frame);

  await eventually(() => expect(caller.messages).toHaveLength(100));
  expect(Buffer.concat(caller.messages).equals(Buffer.concat(frames))).toBe(true);
  expect(production.peers[0].messages).toEqual([]);
});

/** A voice server that taps one call of a second, whose caller is loud. */
const HOST = `
  import { createTap } from "understudy-voice/tap";
  const tap = createTap({ url: process.argv[1], token: "${TOKEN}", onProblem: console.log });
  const call = tap.call({ format: { encoding: "pcm16", rate: 24000 }, attributes: { callId: "c-1" } });
  const frame = Int16Array.from({ length: 480 }, (_, at) => 9000 * Math.sin(at / 9));
  for (let sent = 0; sent < 50; sent++) {
    call.callerAudio(frame);
    call.agentAudio(new Int16Array(480));
    await new Promise((done) => setTimeout(done, 20));
  }
  await tap.close();`;

test(
  "a call tapped over TLS is shadowed, recorded and replayed, and an untrusted router gets none",
  { timeout: 120_000 },
  async () => {
    const [shadow, target] = await Promise.all([startBackend(), startBot("openai-live")]);
    const workspace = new Workspace();
    const { certFile, keyFile } = await certificateIn(workspace.folder);
    const routes = [route("bot", { library: { token: TOKEN } }, shadow.url)];
    workspace.configure({ tls: { certFile, keyFile }, recording: { percent: 100, keep: "audio" }, routes });
    const { url, stop } = await workspace.serve();
    const host = async (env) =>
      (await promisify(execFile)(process.execPath, ["--input-type=module", "-e", HOST, url], { env })).stdout;

    expect(await host({})).toMatch(/no longer copied: self.signed certificate/);
    expect(await host({ NODE_EXTRA_CA_CERTS: certFile })).toBe("");
    const copy = await shadow.peer();
    await copy.closed;
    expect([shadow.peers.length, copy.sound().length]).toEqual([1, 48_000]);
    await stop("SIGINT");

    const { out, err } = await workspace.run(`load replay --url ${target.url} --call c-1`);
    expect(target.peers[0]?.sound.ms, out + err).toBeGreaterThanOrEqual(980);
  },
);

test("the admin API bounds taps over all workers, says what is wrong, and lists the gates that a tap hides", async () => {
  const production = await startBackend(() => {});
  const workspace = new Workspace();
  const routes = [route("phones", { rtp: {}, maxCalls: 2 }), route("live", { sideband: { url: production.url } })];
  workspace.configure({ workers: 2, routes });
  const { admin } = await workspace.serve();
  const stream = { from: "127.0.0.1:0" };
  const fork = (rest?) => admin.post<any>("/api/taps/rtp", { route: "phones", caller: stream, agent: stream, ...rest });
  const attach = () => admin.post("/api/taps/sideband", { route: "live", sessionId: "live_1" });

  expect((await fetch(`${admin.url}/api/taps/rtp`, { method: "POST" })).status).toBe(401);
  await expect(fork({ route: "live" })).rejects.toThrow("Use phones");
  await expect(fork({ agent: {} })).rejects.toThrow("agent.from: missing");
  await expect(fork({ agent: { from: "[::1]:4000" } })).rejects.toThrow("agent.from: 127.0.0.1 cannot receive from it");
  const forks = [await eventually(fork), await eventually(fork)];
  await expect(fork()).rejects.toMatchObject({ code: "tap_full" });
  for (const { session } of forks) await admin.post("/api/taps/end", { session });
  await expect(admin.post("/api/taps/end", { session: forks[0].session })).rejects.toThrow("may have ended");
  await attach();
  await expect(attach()).rejects.toMatchObject({ code: "already_tapped" });

  const { verdicts } = await admin.post<any>("/api/report");
  const hidden = verdicts.map(({ gates }) =>
    gates.filter(({ state }) => state === "inapplicable").map(({ gate }) => gate),
  );
  expect(hidden).toEqual([["lateFrames"], ["response", "unanswered", "lateFrames"]]);
});

test.for([
  [{ library: {} }, "tap.library.token: missing"],
  [{ library: { token: "short" } }, "at least 16 characters"],
  [{ rtp: {}, library: { token: TOKEN } }, "exactly one of"],
] as const)("the tap %j is refused", async ([tap, hint]) => {
  const workspace = new Workspace();
  workspace.configure({ routes: [route("bot", tap)] });
  expect(await workspace.run("serve")).toMatchObject({ code: 2, err: expect.stringContaining(hint) });
});
