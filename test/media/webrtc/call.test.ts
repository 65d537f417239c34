import { describe, expect, test } from "vitest";
import { seeded } from "../../../media/random.ts";
import { audioPacket, call, testCaller, testEndpoint, until, watch } from "../../support/webrtc.ts";

const without = (pattern) => (sdp) => sdp.replaceAll(pattern, "");
const ALL = ["dtls13", "sped", "snap"];

async function exchange({ caller, server }, from = 0) {
  const before = [caller.audio.length, server.audio.length];
  for (let sequence = from; caller.audio.length === before[0] || server.audio.length === before[1]; sequence++) {
    for (const { peer } of [caller, server]) peer.sendAudio(audioPacket(sequence));
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  caller.peer.send(`up ${from}`);
  server.peer.send(`down ${from}`);
  await until(() => server.messages.includes(`up ${from}`) && caller.messages.includes(`down ${from}`));
}

describe("each shortcut falls back alone", () => {
  test.each([
    ["all", {}, ALL],
    ["a negotiated channel", { offer: { channelId: 0 }, answer: { channelId: 0 } }, [...ALL, "negotiated-channel"]],
    ["no SPED", { editOffer: without(/ (goog-?)?sped(-?v1)?/g) }, ["dtls13", "snap"]],
    ["no SNAP", { editOffer: without(/a=sctp-init.*\r\n/g) }, ["dtls13", "sped"]],
    ["a damaged INIT", { editOffer: (sdp) => sdp.replace("sctp-init:AQ", "sctp-init:Ag") }, ["dtls13", "sped"]],
    ["a caller without WARP", { offer: { warp: false } }, []],
    ["WARP killed for this call", { answer: { warp: false } }, []],
    ["WARP off in the settings", { settings: { warp: false } }, []],
    ["the server as DTLS client", { editOffer: (sdp) => sdp.replaceAll("actpass", "passive") }, ["dtls13", "snap"]],
    [
      "the server as DTLS 1.2 server",
      { offer: { warp: false }, editOffer: (sdp) => sdp.replaceAll("actpass", "active") },
      [],
    ],
  ])("%s", async (_, options, shortcuts) => {
    const both = await call(options);
    await exchange(both);
    const parts = Object.fromEntries(
      ["iceMs", "dtlsMs", "sctpMs", "firstAudioMs"].map((part) => [part, expect.any(Number)]),
    );
    expect(both.server.peer.setup()).toEqual({ ...parts, shortcuts });
    expect(both.caller.peer.setup()).toEqual({ ...parts, shortcuts, signallingMs: expect.any(Number) });
  });
});

test.each(["opus", "pcmu", "pcma"])("%s passes untouched, with its gaps, across a sequence wrap", async (codec) => {
  const { caller, server } = await call({ offer: { codec } });
  const sent = [65_533, 65_534, 65_537, 65_536, 65_540].map((sequence) => audioPacket(sequence));
  for (const packet of sent) caller.peer.sendAudio(packet);
  expect(caller.peer.sendAudio(sent[0])).toBe(false);
  await until(() => server.audio.length === 5);
  expect(server.peer.codec).toBe(codec);
  expect(server.audio).toMatchObject(sent.map(({ payload, timestamp }) => ({ payload, timestamp })));
  expect(server.audio.map(({ sequence }) => sequence - server.audio[0].sequence)).toEqual([0, 1, 4, 3, 7]);
  expect(server.peer.statistics()).toMatchObject({ packetsReceived: 5, packetsLost: 3 });
});

test("messages keep their order and type, and those sent just before a hang-up arrive", async () => {
  const { caller, server, endpoint } = await call();
  const messages = ["", "héllo", Buffer.of(1, 2, 3), "x".repeat(256 * 1024), "last"];
  expect(server.peer.send("x".repeat(256 * 1024 + 1))).toBe(false);
  for (const message of messages.slice(0, -1)) expect(server.peer.send(message)).toBe(true);
  await until(() => server.peer.backlogBytes === 0);
  server.peer.send("last");
  server.peer.close();
  server.peer.close();
  await until(() => caller.closes.length > 0 && endpoint.connections === 0);
  expect(caller.messages).toEqual(messages);
  expect([server.closes, caller.closes]).toEqual([["local"], ["remote"]]);
});

test("a peer that does not read is sent no more than 4 MiB", async () => {
  const { server, relay } = await call();
  relay.fate = () => undefined;
  const accepted = Array.from({ length: 40 }, () => server.peer.send(Buffer.alloc(2 ** 17))).filter(Boolean);
  expect(accepted).toHaveLength(32);
});

test("a call sets up and runs through 5% loss and reordering, and both ends measure them", async () => {
  const random = seeded(5);
  const { caller, server, relay } = await call({ fate: () => (random() < 0.05 ? undefined : 10 + 15 * random()) });
  const { fate } = relay;
  let [seen, lost] = [0, 0];
  relay.fate = (bytes, way) => {
    if (way === "down" || bytes[1] !== 111) return fate(bytes, way);
    return ++seen % 20 === 10 ? void lost++ : 10 + 15 * random();
  };
  const messages = Array.from({ length: 40 }, (_, index) => `message ${index}`);
  for (const [index, message] of messages.entries()) {
    for (let part = 0; part < 5; part++) caller.peer.sendAudio(audioPacket(5 * index + part));
    caller.peer.send(message);
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  await until(() => server.messages.length === 40 && server.audio.length === 190 && caller.roundTrips.length > 0);
  await until(() => caller.peer.statistics().remotePacketsLost === 10);
  expect(server.messages).toEqual(messages);
  expect(server.peer.statistics()).toMatchObject({ packetsLost: lost, jitterMs: expect.any(Number) });
  expect(caller.roundTrips[0]).toBeGreaterThan(15);
});

test("the server follows a caller whose address changes", async () => {
  const both = await call();
  await exchange(both);
  const { port } = both.server.peer.remoteAddress;
  both.relay.rebind();
  await exchange(both, 5000);
  expect(both.server.peer.remoteAddress.port).not.toBe(port);
});

test("an ICE restart changes the credentials and keeps the call", async () => {
  const both = await call();
  const { caller, server, relay } = both;
  const { port } = server.peer.remoteAddress;
  const answers = [];
  for (let restart = 0; restart < 3; restart++) {
    relay.rebind();
    answers.push(server.peer.renegotiate(caller.peer.offer()));
    caller.peer.accept(relay.reroute(answers.at(-1)));
  }
  await until(() => server.peer.remoteAddress.port !== port);
  await exchange(both);
  expect(new Set(answers.map((sdp) => /ice-ufrag:(.*)/.exec(sdp)[1])).size).toBe(3);
  const forged = caller.peer.offer().replaceAll(/sha-256 .*/g, `sha-256 ${"00:".repeat(31)}00`);
  expect(() => server.peer.renegotiate(forged)).toThrow("another certificate");
});

test.each([true, false])("a caller with another certificate is refused, and not heard (WARP: %s)", async (warp) => {
  const [endpoint, caller] = [await testEndpoint(), await testCaller({ warp })];
  const { peer, sdp } = endpoint.answer(caller.peer.offer().replaceAll(/sha-256 .*/g, `sha-256 ${"00:".repeat(31)}00`));
  const server = watch(peer);
  caller.peer.onConnect = () => caller.peer.sendAudio(audioPacket(0));
  caller.peer.accept(sdp);
  caller.peer.send("hello");
  await until(() => server.closes.length > 0);
  expect(server).toMatchObject({ closes: ["failed"], audio: [], messages: [] });
});

test("callers that never come, or fall silent, are let go; past the limit an offer is refused", async () => {
  const { endpoint, server, relay } = await call({ settings: { idleTimeout: "1s" } });
  const small = await testEndpoint({ setupTimeout: "1ms", maxConnections: 1 });
  const offer = (await testCaller()).peer.offer();
  const absent = watch(small.answer(offer).peer);
  expect(() => small.answer(offer)).toThrow(expect.objectContaining({ code: "webrtc_full" }));
  relay.fate = () => undefined;
  await until(() => endpoint.connections + small.connections === 0);
  expect([server.closes, absent.closes]).toEqual([["timeout"], ["timeout"]]);
});
