import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { readDescription } from "../../../media/webrtc/sdp-read.ts";
import { writeCheck } from "../../../media/webrtc/stun.ts";
import { ticketPort } from "../../../media/webrtc/ticket.ts";
import { audioPacket, testCaller, testEndpoint, testRelay, testSocket, until, watch } from "../../support/webrtc.ts";

const CLAIMS = Buffer.from("the route and its labels");
const checkWith = (credentials) => writeCheck("them", credentials, "nominating", []).bytes;

async function ticketed({ settings = {}, killed = [] as string[] } = {}) {
  const calls: any[] = [];
  const onTicket = (peer, claims) => calls.push(Object.assign(watch(peer), { claims }));
  const endpoint = await testEndpoint(settings, { onTicket, allows: (feature) => !killed.includes(feature) });
  const caller = await testCaller({ channelId: 0 });
  const offer = caller.peer.offer();
  const { ticket, sdp } = endpoint.issueTicket(offer, CLAIMS, { channelId: 0 });
  const { port } = endpoint.addresses[0];
  const signal = () => endpoint.answer(offer, { ticket, channelId: 0 });

  /** Sends packets, then an ordinary call's check. Returns what came back before that check's response. */
  async function repliesTo(packets) {
    const { received, send } = await testSocket();
    const ordinary = endpoint.answer((await testCaller()).peer.offer());
    const last = checkWith(readDescription(ordinary.sdp).credentials);
    const place = () => received.findIndex((reply) => reply.includes(last.subarray(8, 20)));
    for (const packet of packets) await new Promise((sent) => setImmediate(sent, send(packet, port)));
    await until(() => (send(last, port), place() >= 0));
    ordinary.peer.close();
    await ordinary.peer.released;
    return received.slice(0, place());
  }
  return { endpoint, port, caller, calls, offer, ticket, sdp, signal, repliesTo, ...readDescription(sdp) };
}

test("a ticket reserves nothing, and its first packet starts a call that signalling then joins", async () => {
  const { endpoint, port, caller, calls, ticket, sdp, signal } = await ticketed();
  expect([endpoint.connections, ticketPort(ticket), ticket.length <= 180]).toEqual([0, port, true]);
  caller.peer.accept(sdp);
  caller.peer.send("hello");
  await until(() => calls[0]?.messages.length > 0);
  const answered = signal();
  caller.peer.accept(answered.sdp);
  expect([answered.isNew, answered.peer === calls[0].peer, endpoint.connections]).toEqual([false, true, 1]);
  expect(calls[0].claims).toEqual(CLAIMS);
  for (const { peer } of [caller, calls[0]]) {
    expect(peer.setup().shortcuts).toEqual(["dtls13", "sped", "snap", "negotiated-channel", "instant-connect"]);
  }
});

test("when signalling wins the race, the ticket's packets join its call", async () => {
  const { endpoint, caller, calls, sdp, signal } = await ticketed();
  const { peer, isNew } = signal();
  const server = watch(peer);
  caller.peer.accept(sdp);
  await until(() => server.open && caller.open);
  expect([isNew, signal().isNew, calls.length, endpoint.connections]).toEqual([true, false, 0, 1]);
});

test("the server's first message needs nothing from the caller but checks", async () => {
  const { endpoint, caller, calls, sdp } = await ticketed();
  const relay = await testRelay(endpoint, (bytes, way) => (way === "down" || bytes[0] === 0 ? 0 : undefined));
  caller.peer.accept(relay.reroute(sdp));
  await until(() => calls[0]?.peer.send("greeting"));
  await until(() => caller.messages.length > 0);
  expect([caller.messages, calls[0].peer.setup().dtlsMs]).toEqual([["greeting"], undefined]);
});

test("nothing is sent early after a ClientHello that no check vouched for", async () => {
  const { endpoint, caller, calls, sdp } = await ticketed();
  let flights = 0;
  // Loses the caller's encrypted records, and so its certificate.
  const relay = await testRelay(endpoint, (bytes, way) => (way === "up" && bytes[0] >> 5 === 1 ? void flights++ : 0));
  caller.peer.accept(relay.reroute(sdp).replaceAll(/a=ice-options.*\r\n/g, ""));
  await until(() => flights > 1);
  expect(calls[0]).toMatchObject({ connected: false, open: false });
});

test.each([
  ["has expired", { settings: { ticketLifetime: "1ms" } }],
  ["is killed", { killed: ["instant-connect"] }],
  ["has WARP, which is killed", { killed: ["warp"] }],
])("a ticket that %s starts nothing, and the ordinary call goes through", async (_, options) => {
  const { endpoint, caller, calls, sdp, signal, credentials, repliesTo } = await ticketed(options);
  await sleep(5);
  expect(await repliesTo([checkWith(credentials)])).toEqual([]);
  caller.peer.accept(sdp);
  const answered = signal();
  const server = watch(answered.peer);
  caller.peer.accept(answered.sdp);
  await until(() => server.open && caller.open);
  expect([answered.isNew, calls.length, endpoint.connections]).toEqual([true, 0, 1]);
  for (const { peer } of [caller, server]) expect(peer.setup().shortcuts).not.toContain("instant-connect");
});

test("a ticket refused at signalling stays dead after the kill is lifted", async () => {
  const killed = ["instant-connect"];
  const { calls, signal, credentials, repliesTo } = await ticketed({ killed });
  signal();
  killed.pop();
  expect([await repliesTo([checkWith(credentials)]), calls]).toEqual([[], []]);
});

test("a forged ticket gets no reply, creates nothing and does not spend the real one", async () => {
  const { calls, ticket, credentials, repliesTo } = await ticketed();
  const changed = [...ticket].map(
    (letter, at) => ticket.slice(0, at) + (letter === "A" ? "B" : "A") + ticket.slice(at + 1),
  );
  const forged = [...changed, ticket.slice(0, -4), `${ticket}=`, (await ticketed()).ticket].map((ufrag) => ({
    ...credentials,
    ufrag,
  }));
  expect(await repliesTo([...forged, { ufrag: ticket, password: "a guess" }].map(checkWith))).toEqual([]);
  expect(calls).toEqual([]);
  expect((await repliesTo([checkWith(credentials)])).length).toBeGreaterThan(0);
  expect(calls).toHaveLength(1);
});

test("a replayed ticket neither starts a call nor takes one over", async () => {
  const { endpoint, caller, calls, sdp, ticket, credentials, repliesTo } = await ticketed();
  caller.peer.accept(sdp);
  await until(() => calls[0]?.peer.setup().dtlsMs !== undefined);
  const { peer } = calls[0];
  const address = peer.remoteAddress;
  await repliesTo([checkWith(credentials)]);
  expect(peer.remoteAddress).toBe(address);
  const stranger = endpoint.answer((await testCaller()).peer.offer(), { ticket });
  expect([stranger.isNew, stranger.peer === peer]).toEqual([true, false]);
  peer.close();
  await peer.released;
  expect([await repliesTo([checkWith(credentials)]), calls.length]).toEqual([[], 1]);
});

test.each([
  ["a ticket", 1],
  ["an ordinary call", 3],
])("an address that never answers gets, for %s, at most %i times the bytes that it sent", async (_, gain) => {
  const { endpoint, caller, calls, sdp, offer } = await ticketed();
  const bytesGoing = { up: 0, down: 0 };
  const relay = await testRelay(endpoint, (bytes, way) => {
    // One check gets through, with the ClientHello in it.
    if (way === "up" && (bytesGoing.up > 0 || bytes.length < 500)) return undefined;
    bytesGoing[way] += bytes.length;
    return way === "up" ? 0 : undefined;
  });
  const answered = gain > 1 ? endpoint.answer(offer, { channelId: 0 }) : undefined;
  if (answered) calls.push(watch(answered.peer));
  caller.peer.accept(relay.reroute(answered?.sdp ?? sdp));
  await until(() => calls[0]?.open);
  calls[0].peer.send("x".repeat(20_000));
  for (let sequence = 0; sequence < 100; sequence++) await sleep(5, calls[0].peer.sendAudio(audioPacket(sequence)));
  expect(bytesGoing.down).toBeGreaterThan(0);
  expect(bytesGoing.down).toBeLessThanOrEqual(gain * bytesGoing.up);
});
