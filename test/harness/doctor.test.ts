import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROTOCOLS, startBot } from "../support/bots.ts";
import { Workspace } from "../support/cli.ts";
import { startBackend } from "../support/peers.ts";
import { testPipeline } from "../support/pipeline.ts";
import { OPENINGS, SECRET } from "../support/planted.ts";
import { freePort } from "../support/ports.ts";

const KEY = "sk-candidate-key";
const unauthorised = { upgrade: (raw) => raw.end("HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n") };

function workspace(protocol, primary, shadows) {
  const space = new Workspace();
  const listed = Object.entries<any>(shadows).map(([name, shadow]) => ({ name, percent: 1, ...shadow }));
  space.configure({ routes: [{ name: "voice", protocol, primary: { url: primary.url }, shadows: listed }] });
  return space;
}

test("backends of every dialect pass, and what the guard removes is printed", async () => {
  const primary = await startBot("openai-realtime");
  const bots = await Promise.all(Object.values(PROTOCOLS).map((protocol) => startBot(protocol)));
  const shadows = Object.entries(PROTOCOLS).map(([name, protocol], index) => [
    name.replace(" ", "-"),
    { protocol, url: `${bots[index].url}/?key=${KEY}` },
  ]);
  const space = workspace("openai-realtime", primary, Object.fromEntries(shadows));
  writeFileSync(join(space.folder, "first.json"), JSON.stringify([...OPENINGS["openai-realtime"], { type: "novel" }]));

  const { code, out, err } = await space.run(
    `doctor --session first.json --header authorization:${SECRET} --timeout 40s`,
  );
  expect({ code, err }, out).toEqual({ code: 0, err: "" });
  expect(out).toContain("11 of 11 backends passed.");
  expect(out).toMatch(/removed from this session: hosted_tool, unlisted_field\n +unlisted fields: note\n/);
  expect(out).toContain("not translated: instructions, tools");
  expect(out).toContain("sample messages kept from it: 2");
  expect(out).toContain("not judged on errors: a gemini-live backend has no error messages");
  expect(out).not.toMatch(new RegExp(`${KEY}|${SECRET}`));
  expect(primary.peers[0].request.headers).toMatchObject({ authorization: SECRET, "x-understudy-shadow": "1" });
  expect(bots.map(({ peers: [peer] }) => [peer.request.rawHeaders, peer.messages]).join()).not.toContain(SECRET);
});

test("each way of failing is told apart, without a key in sight", async () => {
  const erring = (error) =>
    startBackend((peer) => peer.socket.on("message", () => peer.send({ type: "error", error })));
  const shadows = {
    absent: { url: `ws://127.0.0.1:${await freePort()}` },
    wrongKey: {
      url: (await erring({ code: "invalid_api_key", message: `Bad key ${KEY}` })).url,
      headers: { authorization: `Bearer ${KEY}` },
    },
    closes: {
      url: (await startBackend((peer) => peer.socket.close(1007, "API key not valid"))).url,
      protocol: "gemini-live",
    },
    wrongSetting: { url: (await erring({ code: "unknown_parameter", message: "session.x" })).url },
    otherDialect: { url: (await startBot("pipecat")).url, protocol: "twilio" },
    mute: { url: (await startBackend(() => {})).url, protocol: "raw" },
    elsewhere: { url: { "eu-west": "ws://127.0.0.1:1" } },
  };
  const space = workspace("openai-live", await startBackend(undefined, unauthorised), shadows);

  const { code, out } = await space.run("doctor --json --timeout 4s");
  expect(code).toBe(1);
  expect(Object.fromEntries(JSON.parse(out).legs.map(({ leg, failed, state }) => [leg, failed ?? state]))).toEqual({
    primary: "authenticate",
    absent: "reach",
    wrongKey: "authenticate",
    closes: "authenticate",
    wrongSetting: "dialect",
    otherDialect: "dialect",
    mute: "dialect",
    elsewhere: "skipped",
  });
  expect(out).toContain("Bad key ***");
});

test("a caller's credentials are never offered to several routes", async () => {
  const space = new Workspace();
  const route = (name) => ({ name, path: `/${name}`, protocol: "raw", primary: { url: "ws://127.0.0.1:1" } });
  space.configure({ routes: [route("a"), route("b")] });
  expect(await space.run("doctor --header authorization:x")).toMatchObject({
    code: 2,
    err: expect.stringContaining("Add --route"),
  });
});

test("backends that are reached over WebRTC are tried over it", async () => {
  const [space, { url }] = [new Workspace(), await testPipeline()];
  const request = (_, response) => response.writeHead(404).end();
  const socketOnly = await startBackend(undefined, { request });
  const shadows = [{ name: "next", percent: 1, url, protocol: "openai-realtime", transport: "webrtc" }];
  const routes = [
    { name: "both", path: "/v1/live/sessions", protocol: "openai-live", primary: { url }, shadows },
    { name: "socket", protocol: "openai-live", primary: { url: socketOnly.url } },
  ];
  space.configure({ webrtc: {}, routes });
  const { legs } = JSON.parse((await space.run("doctor --json --timeout 40s")).out);
  expect(legs.map(({ state, text }) => [state, text])).toEqual([
    ["ok", "over WebSocket, it accepted the session's settings; over WebRTC, it accepted the session's settings"],
    ["ok", "over WebRTC, it accepted the session's settings"],
    ["failed", expect.stringMatching(/404.*set primary.transport to websocket/)],
  ]);
});

test("the manual's example is what it prints", async () => {
  const [primary, port] = await Promise.all([startBot("openai-realtime"), freePort()]);
  const space = workspace("openai-realtime", primary, {
    next: { url: `ws://127.0.0.1:${port}`, protocol: "openai-live" },
  });
  const tools = [{ type: "mcp", server_url: "https://tools.test" }];
  const session = { tools, tracing: "auto", metadata: { user: "1" }, audio: { output: { speed: 1.2 } } };
  writeFileSync(join(space.folder, "first.json"), JSON.stringify({ type: "session.update", session }));
  const { out } = await space.run("doctor --session first.json --timeout 40s");
  const printed = out.replace(primary.url, "ws://127.0.0.1:9001").replace(`:${port}/`, ":9002/");
  expect(readFileSync("docs/doctor.md", "utf8")).toContain(`first-message.json\n${printed}\`\`\``);
});

test("behind a tap, the shadows are tried and production is left alone", async () => {
  const [production, shadow] = await Promise.all([startBackend(), startBot("openai-live")]);
  const taps = { library: { token: KEY }, rtp: {}, sideband: { url: production.url } };
  const routes = Object.entries(taps).map(([name, tap]) => {
    const shadows = [{ name: `${name}-next`, url: shadow.url, percent: 1 }];
    return { name, path: `/${name}`, protocol: "openai-live", tap: { [name]: tap }, shadows };
  });
  const space = new Workspace();
  space.configure({ routes });
  const { code, out } = await space.run("doctor --timeout 40s");
  expect(code, out).toBe(0);
  expect(out).toContain("3 of 3 backends passed.");
  expect(out).toMatch(/skipped sideband\/primary.*not judged on response: /s);
  expect(production.peers).toEqual([]);
});
