import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { writeTimingEvent } from "../../../media/dialects/timing-event.ts";
import { certificateIn } from "../../support/certificate.ts";
import { call, eventually, liveCall, speak, speakLive, startBackend, tone } from "../../support/peers.ts";
import { startMirror, startRouter } from "../../support/router.ts";
import { scratchFolder } from "../../support/stored.ts";

const echo = (peer) => peer.socket.on("message", (data, binary) => peer.socket.send(data, { binary }));

test("messages of every kind and size pass both ways unchanged and in order", async () => {
  const { url, primary } = await startMirror({ primary: await startBackend(echo) });
  const caller = await call(url);
  const sent = [
    "",
    "not json",
    '{"type":"a", "type":"é"}',
    randomBytes(3),
    randomBytes(70_000),
    "x".repeat(3e6),
    "end",
  ];
  for (const message of sent) caller.socket.send(message);
  caller.socket.send("frag", { fin: false });
  caller.socket.ping("mine");
  caller.socket.send("mented");
  const [pong] = await once(caller.socket, "pong");

  await eventually(() => expect(caller.messages.length).toBe(sent.length + 1));
  expect(caller.messages).toEqual([...sent, "fragmented"]);
  expect((await primary.peer()).messages).toEqual([...sent, "fragmented"]);
  expect(String(pong)).toBe("mine");
});

test("the primary gets the caller's path, query and headers, and the caller gets its answer, uncompressed", async () => {
  const primary = await startBackend(echo, { headers: ["Set-Cookie: a=1", "Set-Cookie: b=2"] });
  const { url } = await startMirror({ primary });
  const caller = await call(`${url}//ws/x%2Fy?key=a%20b`, { protocols: ["one"], headers: { authorization: "mine" } });
  const { request } = await primary.peer();
  expect(request.url).toBe("//ws/x%2Fy?key=a%20b");
  expect(request.headers).toMatchObject({ authorization: "mine", "x-forwarded-for": "127.0.0.1" });
  expect(request.headers["x-understudy-shadow"]).toBeUndefined();
  expect(caller.socket).toMatchObject({ protocol: "one", extensions: "" });
});

test("a path in the primary's URL takes new sessions, while a sideband keeps its own path", async () => {
  const primary = await startBackend(echo);
  const { url, shadow, records } = await startMirror({ primary, route: { primary: { url: `${primary.url}/in?v=2` } } });
  await call(`${url}/v1/live/sessions/live_1/attach`);
  await call(`${url}/v1/live/sessions?a=1`);
  expect(primary.peers.map(({ request }) => request.url)).toEqual([
    "/v1/live/sessions/live_1/attach?v=2",
    "/in?a=1&v=2",
  ]);
  await shadow.peer();
  expect(shadow.peers).toHaveLength(1);
  expect(records.event.filter(({ kind }) => kind === "open")).toHaveLength(2);
});

test("the longest prefix of whole segments picks the route", async () => {
  const [outer, inner] = [await startBackend(echo), await startBackend(echo)];
  const route = (name, path, { url }) => ({ name, path, protocol: "openai-live", primary: { url } });
  const { url } = await startRouter({ routes: [route("outer", "/a", outer), route("inner", "/a/b/", inner)] });
  for (const path of ["/a", "/a/bc", "/a/b", "/a/b/c?d"]) await call(url + path);
  expect([outer.peers.length, inner.peers.length]).toEqual([2, 2]);
  await expect(call(`${url}/ab`)).rejects.toThrow("404");
});

test.each([
  ["caller", 4321, "closed"],
  ["primary", 1000, "closed"],
  ["primary", 1011, "abnormal_close"],
])("a close by the %s with code %d reaches the other side", async (closer, code, end) => {
  const { url, primary, shadow, ended } = await startMirror();
  const sides = { caller: await liveCall(url), primary: await primary.peer() };
  await shadow.peer();
  sides[closer].socket.close(code, "why");
  expect(await sides[closer === "caller" ? "primary" : "caller"].closed).toEqual({ code, reason: "why" });
  expect(await ended("primary")).toMatchObject({ end, code });
  expect(await ended("next")).toMatchObject({ end: "closed", code: 1000 });
  await eventually(() => expect(primary.open.size + shadow.open.size).toBe(0));
});

test("a caller that vanishes is a vanished caller to the primary, after all that it sent", async () => {
  const { url, primary, ended, records } = await startMirror();
  const caller = await liveCall(url);
  speak(caller, tone(20));
  caller.socket._socket.end();
  const peer = await primary.peer();
  expect(await peer.closed).toMatchObject({ code: 1006 });
  expect(peer.audio().equals(tone(20))).toBe(true);
  expect(await ended("primary")).toMatchObject({ end: "caller_left", framesIn: 20 });
  await eventually(() => expect(records.session).toHaveLength(1));
});

test("the router's own pongs and timing events do not reach the caller, unless the caller asked", async () => {
  const timing = writeTimingEvent({ engine: "e7", firstFrame: 0 });
  const primary = await startBackend((peer) => {
    peer.socket.send(timing.slice(0, 30), { fin: false });
    peer.socket.send(timing.slice(30));
    peer.socket.once("ping", () => peer.socket.send("after"));
  });
  const { url, ended } = await startMirror({ primary });
  const caller = await call(url);
  const pongs = [];
  caller.socket.on("pong", (data) => pongs.push(data));
  await eventually(() => expect(caller.messages).toEqual(["after"]));
  expect(pongs).toEqual([]);
  caller.socket.close();
  expect((await ended("primary")).labels.engine).toBe("e7");

  const asker = await call(url, { headers: { "x-understudy-timing": "1" } });
  await eventually(() => expect(asker.messages).toEqual([timing, "after"]));
});

test("the caller's distance is the quickest of three pings, whose pongs do not reach the primary", async () => {
  const pongs = [];
  const primary = await startBackend((peer) => peer.socket.on("pong", (data) => pongs.push(String(data))));
  const { url, records } = await startMirror({ primary });
  const caller = await call(url, { autoPong: false });
  const delaysMs = [1500, 50, 100];
  caller.socket.on("ping", (data) => setTimeout(() => caller.socket.pong(data), delaysMs.shift()));
  caller.socket.send("hello");
  const distances = () => records.event.filter(({ kind }) => kind === "distance");
  await eventually(() => expect(distances()).toMatchObject([{ labels: { leg: "primary" } }]));
  expect(distances()[0].durationMs).toSatisfy((ms) => ms > 45 && ms < 1500);
  caller.socket.pong("mine");
  await eventually(() => expect(pongs).toEqual(["mine"]));
});

test("a caller that answers no ping gets one, and its call goes on", async () => {
  const { url, records, ended } = await startMirror({ primary: await startBackend(echo) });
  const caller = await call(url, { autoPong: false });
  let pings = 0;
  caller.socket.on("ping", () => pings++);
  caller.socket.send("hello");
  await eventually(() => expect(pings).toBe(1));
  await new Promise((done) => setTimeout(done, 600));
  caller.socket.send("still here");
  await eventually(() => expect(caller.messages).toEqual(["hello", "still here"]));
  caller.socket.close();
  await ended("primary");
  expect([pings, records.event.filter(({ kind }) => kind === "distance")]).toEqual([1, []]);
});

test("a caller that reads slowly loses nothing", async () => {
  const { url, primary } = await startMirror();
  const caller = await liveCall(url);
  const peer = await primary.peer();
  caller.socket.pause();
  const sent = Array.from({ length: 400 }, () => randomBytes(60_000));
  for (const message of sent) peer.socket.send(message);
  peer.socket.close(1000);
  await new Promise((done) => setTimeout(done, 300));
  expect(peer.socket.bufferedAmount).toBeGreaterThan(0);
  caller.socket.resume();
  expect(await caller.closed).toMatchObject({ code: 1000 });
  expect(Buffer.concat(caller.messages.slice(1)).equals(Buffer.concat(sent))).toBe(true);
});

test("TLS works toward callers, the primary and the shadow, and an untrusted backend is refused", async () => {
  const { folder, remove } = scratchFolder();
  onTestFinished(remove);
  const { certFile, keyFile, ...tls } = await certificateIn(folder);
  const [primary, shadow] = [await startBackend(speakLive, { tls }), await startBackend(speakLive, { tls })];
  const route = { primary: { url: primary.url, caFile: certFile } };
  const trusting = await startMirror({
    primary,
    shadow,
    route,
    next: { caFile: certFile },
    tls: { certFile, keyFile },
  });
  const caller = await liveCall(trusting.url, { ca: tls.cert });
  speak(caller, tone(200));
  caller.socket.close();
  expect((await trusting.ended("next")).setupParts.tls).toBeGreaterThan(0);
  for (const backend of [primary, shadow]) expect((await backend.peer()).sound().equals(tone(200))).toBe(true);

  await expect(call((await startMirror({ primary })).url)).rejects.toThrow("502");
});
