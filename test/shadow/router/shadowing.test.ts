import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { FRAME_COLUMNS, FRAME_FLAGS } from "../../../telemetry/records.ts";
import { call, eventually, liveCall, speak, speakLive, startBackend, tone } from "../../support/peers.ts";
import { startMirror, startRouter } from "../../support/router.ts";

test("every shadow gets all the caller's speech in order, however late it starts, and nothing comes back", async () => {
  const talkative = (peer) => {
    speakLive(peer);
    peer.send({ type: "session.output_audio.delta", delta: "AAAA" });
  };
  const late = { upgrade: (_socket, accept) => setTimeout(accept, 300) };
  const [primary, ...backends] = [
    await startBackend(),
    await startBackend(talkative),
    await startBackend(speakLive, late),
  ];
  const shadows = backends.map(({ url }, index) => ({ name: `s${index}`, url }));
  const { url, records } = await startRouter({
    routes: [{ name: "voice", protocol: "openai-live", primary: { url: primary.url }, shadows }],
  });
  const caller = await liveCall(url);
  speak(caller, tone(100));
  caller.send({ type: "session.close" });

  for (const backend of backends) {
    const peer = await backend.peer();
    expect(await peer.closed).toMatchObject({ code: 1000 });
    expect(peer.sound().equals(tone(100))).toBe(true);
    expect(peer.events().at(-1).type).toBe("session.close");
  }
  caller.socket.close();
  await eventually(() => expect(records.session).toMatchObject([{ shadows: ["s0", "s1"] }]));
  expect(caller.events().map(({ type }) => type)).toEqual(["session.started", "session.closed"]);
  expect(records.leg.map(({ end, framesIn }) => [end, framesIn])).toEqual(Array(3).fill(["closed", 100]));
});

test("a shadow's request holds its own URL and credentials, and only what is allowed of the caller's", async () => {
  const forward = { headers: ["X-Tenant"], query: ["tier"], cookies: ["theme"], subprotocols: ["realtime"] };
  const { url, shadow } = await startMirror({ next: { forward, headers: { Authorization: "Bearer own" } } });
  await call(`${url}/secret-path?key=secret&tier=gold`, {
    protocols: ["realtime", "openai-insecure-api-key.secret"],
    headers: { authorization: "secret", cookie: "sid=secret; theme=dark", "x-tenant": "a", "x-call-id": "secret" },
  });
  const { request } = await shadow.peer();
  expect(request.url).toBe("/v1/live/sessions?tier=gold");
  expect(request.headers).toMatchObject({
    authorization: "Bearer own",
    cookie: "theme=dark",
    "sec-websocket-protocol": "realtime",
    "x-tenant": "a",
    "x-understudy-shadow": "1",
  });
  expect(request.rawHeaders.join()).not.toMatch(/secret|forwarded/i);
});

test("audio is converted for a shadow that takes another format", async () => {
  const session = { audio: { format: { type: "audio/pcmu", rate: 8000 } } };
  const { url, shadow, ended } = await startMirror({ next: { session } });
  const caller = await liveCall(url);
  speak(caller, tone(50));
  caller.socket.close();
  await ended("next");
  expect(shadow.peers[0].sound()).toHaveLength(50 * 160);
});

test("records carry labels from the request, the first message and the backend, and a hash of the call id", async () => {
  const attributes = { region: [{ header: "x-none" }, { start: "session.where" }], source: { query: "from" } };
  const primary = await startBackend(speakLive, { headers: ["X-Engine-Id: e1"] });
  const next = { include: { region: "eu-west" } };
  const { url, records, shadow } = await startMirror({ primary, attributes, site: "paris", next });
  const caller = await call(`${url}/?from=ios`, { headers: { "x-call-id": "call-7" } });
  caller.send({ type: "session.start", session: { model: "m", where: "eu-west" } });
  await eventually(() => expect(shadow.peers[0].messages).toHaveLength(1));
  caller.socket.close();

  await eventually(() => expect(records.session).toHaveLength(1));
  const labels = { route: "voice", site: "paris", region: "eu-west", source: "ios", transport: "websocket" };
  const byLeg = Object.fromEntries(records.leg.map((leg) => [leg.labels.leg, leg.labels]));
  expect(byLeg).toMatchObject({
    primary: { ...labels, engine: "e1" },
    next: { ...labels, engine: shadow.url.slice(5) },
  });
  expect(records.session[0].callHash).toMatch(/^[\da-f]{32}$/);
  expect(JSON.stringify(records)).not.toContain("call-7");
});

test("each site uses its own shadow URL, and a site without one copies nothing", async () => {
  const shadow = await startBackend();
  const next = { url: { paris: `${shadow.url}/paris`, tokyo: `${shadow.url}/tokyo` } };
  const elsewhere = await startMirror({ shadow, next, site: "lima" });
  (await liveCall(elsewhere.url)).socket.close();
  await eventually(() => expect(elsewhere.records.session).toMatchObject([{ shadows: [] }]));
  await liveCall((await startMirror({ shadow, next, site: "tokyo" })).url);
  expect((await shadow.peer()).request.url).toBe("/tokyo");
});

test("a kill ends the matching legs alone, stops new ones, and leaves the calls as they were", async () => {
  const { url, router, shares, primary, shadow, ended } = await startMirror();
  const from = (region) => liveCall(url, { headers: { "x-client-region": region } });
  const [caller] = [await from("eu"), await from("us")];
  await shadow.peer(1);
  expect(router.setPolicy({ shares, kills: [{ region: "eu" }, { region: "us", source: "ios" }] })).toBe(1);
  expect(await ended("next")).toMatchObject({ end: "killed", labels: { region: "eu" } });
  await from("eu");
  expect(router.status().open.map(({ sessions }) => sessions)).toEqual([3, 1]);

  expect(router.setPolicy({ shares, kills: [{ feature: "measure" }] })).toBe(1);
  speak(caller, tone(5));
  await eventually(() => expect(primary.peers[0].audio()).toEqual(tone(5)));
});

test("a killed engine's legs end as soon as it is known, before it is sent anything", async () => {
  const shadow = await startBackend(speakLive, { headers: ["x-engine-id: e3"] });
  const { url, router, shares, ended } = await startMirror({ shadow });
  router.setPolicy({ shares, kills: [{ engine: "e3" }] });
  await liveCall(url);
  expect(await ended("next")).toMatchObject({ end: "killed" });
  await shadow.peers[0].closed;
  expect(shadow.peers[0].messages).toEqual([]);
});

test("a router that loses its controller stops shadowing and keeps serving", async () => {
  const { url, lease, ended, router } = await startMirror();
  await liveCall(url);
  clearInterval(lease);
  expect(await ended("next")).toMatchObject({ end: "killed" });
  await liveCall(url);
  expect(router.status().open.map(({ sessions }) => sessions)).toEqual([2, 0]);
});

test("an overloaded router sheds shadows, keeps calls, and marks the frames that it delayed", async () => {
  const { url, ended, records, primary } = await startMirror({ utilization: () => 1 });
  const caller = await liveCall(url);
  const stalls = setInterval(() => {
    speak(caller, tone(3));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
  }, 1);
  const leg = await ended("next").finally(() => clearInterval(stalls));
  expect(leg.end).toBe("shed");
  expect(primary.peers[0].socket.readyState).toBe(1);
  const { values, count } = records.frames.find(({ direction }) => direction === "in");
  expect(values[(count - 1) * FRAME_COLUMNS.in.length + 1] & FRAME_FLAGS.spoiled).toBeTruthy();
});

test("the application's answer to a delegation is a tool result on both legs, so neither's turn alone is set apart", async () => {
  const delegating = (id) => (peer) => {
    speakLive(peer);
    const delegation = { id, target: "client" };
    peer.socket.once("message", () => peer.send({ type: "session.delegation.created", delegation }));
  };
  const [primary, shadow] = [await startBackend(delegating("item_p")), await startBackend(delegating("item_s"))];
  const { url, records } = await startMirror({ primary, shadow });
  const caller = await liveCall(url);
  await eventually(() => expect(caller.messages).toHaveLength(2));
  caller.send({ type: "session.commentary.append", content: "Sunny", delegation_id: "item_p" });
  const answered = () => records.event.filter(({ kind }) => kind === "tool_result").map(({ labels }) => labels.leg);
  await eventually(() => expect(answered().sort()).toEqual(["next", "primary"]));
});

test("a shadow of the primary's own dialect gets the caller's gaps as the primary does, unfilled", async () => {
  const { url, shadow, primary, ended } = await startMirror();
  const caller = await liveCall(url);
  speak(caller, tone(2));
  await eventually(() => expect(shadow.peers[0].sound()).toEqual(tone(2)));
  await sleep(400);
  speak(caller, tone(2));
  caller.socket.close();
  await ended("next");
  expect(shadow.peers[0].audio().equals(primary.peers[0].audio())).toBe(true);
});
