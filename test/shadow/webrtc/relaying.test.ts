// A WebRTC caller, a WebRTC primary, and the router between them.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { PCM_24K } from "../../../media/audio/format.ts";
import { createDecoder } from "../../../media/rtp/codec.ts";
import { hashCallId } from "../../../telemetry/call-hash.ts";
import { call, startBackend } from "../../support/peers.ts";
import { packetsOf, portIn, postOffer, speechMs, startRtcMirror, webrtcBackend } from "../../support/routed-calls.ts";
import { hush, join, tone } from "../../support/sounds.ts";
import { audioPacket, testCaller, until } from "../../support/webrtc.ts";

const LIVE = "openai-live";
const REALTIME = "openai-realtime";

async function connected(options?, dialling?) {
  const mirror = await startRtcMirror(options);
  const caller = await mirror.dial(dialling);
  await until(() => caller.open && mirror.primary.calls[0]?.open);
  return { ...mirror, caller, production: mirror.primary.calls[0] };
}

const payloads = (packets) =>
  packets.map(({ sequence, payload }) => [
    (sequence - packets[0].sequence) & 0xffff,
    Buffer.from(payload).toString("hex"),
  ]);

test.for([
  [LIVE, "opus"],
  [REALTIME, "pcmu"],
])("%s in %s passes untouched, with its gaps, and the shadow gets the sound", async ([protocol, codec]) => {
  const primary = await webrtcBackend(protocol, { codec });
  const { caller, production, shadow, ended, records } = await connected({ protocol, primary });
  const copy = await shadow.peer();
  const sent = packetsOf(tone(1000), codec).filter(({ sequence }) => sequence % 10 !== 5);
  const replied = packetsOf(tone(200, { hz: 880 }), codec);
  for (const packet of sent) caller.peer.sendAudio(packet);
  for (const packet of replied) production.peer.sendAudio(packet);
  await until(() => production.audio.length === 45 && caller.audio.length === 10 && speechMs(copy.audio()) > 800);
  expect(payloads(production.audio)).toEqual(payloads(sent));
  expect(payloads(caller.audio)).toEqual(payloads(replied));
  expect(production.peer.statistics().packetsLost).toBe(5);
  await until(() => records.event.some(({ kind }) => kind === "distance"));

  caller.peer.close();
  const leg = await ended("primary");
  expect(leg).toMatchObject({ end: "closed", labels: { transport: "webrtc" } });
  expect(Object.keys(leg.setupParts)).toEqual(expect.arrayContaining(["signalling", "ice", "dtls", "sctp", "ready"]));
  expect(leg.hops).toMatchObject([
    { peer: "caller", codec, packetsReceived: 45, packetsLost: 5, shortcuts: ["dtls13", "sped", "snap"] },
    { peer: "backend", codec, packetsSent: 45, packetsReceived: 10, packetsLost: 0 },
  ]);
  expect((await ended("next")).end).toBe("closed");
  await until(() => production.closes.length > 0);
});

test("the data channel passes unchanged, and reaches the shadow only through the guard", async () => {
  const tools = [{ type: "mcp", server_url: "https://tools.example" }];
  const session = {
    model: "m",
    instructions: "Be brief.",
    store: true,
    delegation: { type: "responses", responses: { tools } },
  };
  const dialling = { session, query: "?dcid=3", offer: { channelId: 3 }, headers: { authorization: "Bearer caller" } };
  const { caller, production, shadow } = await connected({}, dialling);
  const copy = await shadow.peer();
  const said = ['{ "type": "mystery" }', '{"type":"session.thinking.append","content":"Hi","delegation_id":null}'];
  for (const text of said) caller.peer.send(text);
  copy.send({ type: "session.output_transcript.delta", delta: "from the shadow" });
  production.peer.send('{"type":"understudy.timing","firstFrame":0}');
  production.send({ type: "info" });
  await until(() => copy.events("session.thinking.append").length > 0 && caller.events("info").length > 0);
  await until(() => production.messages.length === 2);

  expect(production.messages).toEqual(said);
  expect(production.offer.session).toEqual(session);
  expect(production.request.headers.authorization).toBe("Bearer caller");
  expect(caller.events().map(({ type }) => type)).toEqual(["session.started", "info"]);
  expect(copy.request.headers.authorization).toBeUndefined();
  expect(copy.events("session.start")[0].session.instructions).toBe("Be brief.");
  expect(copy.messages.join()).not.toMatch(/mystery|mcp|store/);
});

test("the call id and Location are the primary's, and a sideband reaches it alone", async () => {
  const { caller, primary, shadow, url, records } = await connected({ protocol: REALTIME });
  expect(caller.reply.headers.get("location")).toBe("/v1/realtime/calls/rtc_1");
  await call(`${url}/v1/realtime?call_id=rtc_1`);
  expect((await primary.peer()).request.url).toBe("/v1/realtime?call_id=rtc_1");
  await shadow.peer();
  caller.peer.close();
  await until(() => records.session.length > 0);
  expect(records.session[0].callHash).toBe(hashCallId("key", "rtc_1"));
  expect(shadow.peers).toHaveLength(1);
});

test("a multipart offer reaches the primary with only its SDP changed", async () => {
  const { url, primary } = await startRtcMirror({ protocol: REALTIME });
  const [body, offer] = [new FormData(), (await testCaller()).peer.offer()];
  body.set("sdp", new Blob([offer], { type: "application/sdp" }));
  body.set("session", '{"type":"realtime","instructions":"Be brief."}');
  expect((await fetch(`${url.replace("ws", "http")}/v1/realtime/calls`, { method: "POST", body })).status).toBe(201);
  expect(primary.calls[0].offer.session).toEqual({ type: "realtime", instructions: "Be brief." });
  expect(primary.calls[0].offer.sdp).not.toBe(offer);
});

test.for([
  ["not sampled", { shares: {}, kills: [] }, {}],
  ["killed", { kills: [{ transport: "webrtc" }] }, {}],
  ["over maxSessions", { kills: [] }, { next: { maxSessions: 1 }, ports: { places: { claim: async () => false } } }],
])("a call that is %s passes signalling only", async ([, policy, options]: any) => {
  const { router, shares, dial, primary, shadow, url } = await startRtcMirror(options);
  router.setPolicy({ shares, ...policy });
  const caller = await dial();
  await until(() => caller.messages.length > 0);
  expect(portIn(caller.reply.answer)).toBe(primary.endpoint.port);
  expect(primary.calls[0].request.headers["x-understudy-timing"]).toBeUndefined();
  expect(router.status().open.map(({ sessions }) => sessions)).toEqual([0, 0]);
  expect(shadow.peers).toEqual([]);
  const ticket = await postOffer(url, LIVE, (await testCaller()).peer.offer(), { query: "?understudy_ticket=new" });
  expect(ticket.text).toContain("no_ticket");
});

test("a call passes when the worker has no room for its media", async () => {
  const { dial, primary } = await connected({ webrtc: { maxConnections: 1 } });
  expect(portIn((await dial()).reply.answer)).toBe(primary.endpoint.port);
});

test.for([
  ["a kill", ({ router, shares }) => router.setPolicy({ shares, kills: [{}] })],
  ["a kill of measuring", ({ router, shares }) => router.setPolicy({ shares, kills: [{ feature: "measure" }] })],
  ["a shadow that dies", ({ shadow }) => shadow.peers[0].raw.resetAndDestroy()],
  ["a lost controller", ({ lease }) => clearInterval(lease)],
  ["a drain", ({ router, shares }) => (router.setPolicy({ shares, kills: [{}] }), void router.drain())],
])("%s ends the shadow and costs the call nothing", async ([, upset]: any) => {
  const mirror = await connected();
  const { caller, production, router } = mirror;
  await mirror.shadow.peer();
  upset(mirror);
  let count = 0;
  for (const done = mirror.ended("next").then(() => true); !(await Promise.race([done, sleep(20)])); count++)
    for (const { peer } of [caller, production]) peer.sendAudio(audioPacket(count));
  for (const { peer } of [caller, production]) peer.sendAudio(audioPacket(count));
  caller.send({ type: "still here" });
  await until(() => caller.audio.length > count && production.audio.length > count && production.messages.length > 0);
  expect(router.status().open[0].sessions).toBe(1);
});

test("the primary's refusal reaches the caller as it is, and no shadow hears of the call", async () => {
  const request = (_, response) => response.writeHead(401, { "x-why": "key" }).end("Wrong key");
  const { dial, shadow, ended } = await startRtcMirror({ primary: await startBackend(() => {}, { request }) });
  const { reply } = await dial();
  expect([reply.status, reply.text, reply.headers.get("x-why")]).toEqual([401, "Wrong key", "key"]);
  expect(await ended("primary")).toMatchObject({ end: "caller_fault", code: 401 });
  expect(shadow.peers).toEqual([]);
});

test("an offer or an answer that the router cannot use is left to the caller and the primary", async () => {
  const request = (message, response) => message.resume().on("end", () => response.writeHead(201).end("odd answer"));
  const { url } = await startRtcMirror({ protocol: REALTIME, primary: await startBackend(() => {}, { request }) });
  for (const offer of ["odd offer", (await testCaller()).peer.offer()])
    expect(await postOffer(url, REALTIME, offer)).toMatchObject({ status: 201, text: "odd answer" });
});

test("a primary that is down is a 502, and one that hangs up ends the call", async () => {
  const down = await startRtcMirror({ primary: { url: "ws://127.0.0.1:1" } });
  expect((await down.dial()).reply.status).toBe(502);
  expect((await down.ended("primary")).end).toBe("unreachable");

  const { caller, production } = await connected();
  production.send({ type: "session.closed", reason: "expired" });
  production.peer.close();
  await until(() => caller.closes.length > 0);
  expect(caller.events().at(-1).type).toBe("session.closed");
});

test("a session that hides its greeting is still shadowed", async () => {
  const primary = await webrtcBackend(LIVE, { greets: false });
  const { shadow } = await connected({ primary }, { session: { model: "m", instructions: "Be brief." } });
  const copy = await shadow.peer();
  await until(() => copy.messages.length > 0);
  expect(copy.events()[0].session.instructions).toBe("Be brief.");
});

test.for([LIVE, REALTIME])(
  "a WebRTC shadow in %s gets the sound with its gaps filled, and is not heard",
  async (protocol) => {
    const shadow = await webrtcBackend(protocol);
    const { caller, production, ended } = await connected({ shadow, next: { protocol, transport: "webrtc" } });
    // The first packet starts the caller's audio, and silence is filled in from then on.
    const [first, ...rest] = packetsOf(join(hush(20), tone(600)));
    caller.peer.sendAudio(first);
    const copy = await until(() => shadow.calls[0]?.audio.length > 5 && shadow.calls[0]);
    for (const packet of rest) if (packet.sequence % 10 !== 5) caller.peer.sendAudio(packet);
    for (const packet of rest) copy.peer.sendAudio(packet);
    const decoder = createDecoder("opus", PCM_24K);
    const heard = [];
    await until(() => {
      heard.push(...copy.audio.slice(heard.length).map(({ payload }) => Buffer.from(decoder.decode(payload))));
      return speechMs(Buffer.concat(heard)) >= 500;
    });
    decoder.close();
    const own = new Set(payloads(rest).map(([, payload]) => payload));
    expect(payloads(copy.audio).filter(([, payload]) => own.has(payload)).length).toBeGreaterThan(10);
    expect(copy.peer.statistics().packetsLost).toBe(0);
    expect(copy.request.headers["x-understudy-shadow"]).toBe("1");
    expect(copy.offer.session?.audio?.format).toBeUndefined();
    expect([caller.audio, production.messages]).toEqual([[], []]);

    caller.peer.close();
    if (protocol === LIVE)
      await until(() => copy.events("session.close").length > 0 && copy.send({ type: "session.closed" }));
    expect(await ended("next")).toMatchObject({ end: "closed", framesOut: 30, hops: [{ peer: "backend" }] });
    await until(() => copy.closes.length > 0);
  },
);
