// Calls on bad networks go on, and those that the router could not carry go straight to the primary.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { seeded } from "../../../media/random.ts";
import { MediaPath } from "../../../shadow/webrtc/media-path.ts";
import { packetsOf, portIn, postOffer, speechMs, startRtcMirror } from "../../support/routed-calls.ts";
import { hush, join, tone } from "../../support/sounds.ts";
import { udpRelay } from "../../support/udp-relay.ts";
import { testCaller, testEndpoint, until } from "../../support/webrtc.ts";

const LIVE = "openai-live";

async function mirror(webrtc = {}) {
  const started = await startRtcMirror({ webrtc });
  const signal = (offer, ticket) =>
    postOffer(started.url, LIVE, offer, { query: `?${new URLSearchParams({ understudy_ticket: ticket })}` });
  const ticketed = async (options?) => {
    const caller = await testCaller(options);
    const offer = caller.peer.offer();
    const { ticket, sdp } = JSON.parse((await signal(offer, "new")).text);
    return { caller, start: () => caller.peer.accept(sdp), signal: () => signal(offer, ticket) };
  };
  return { ...started, ticketed, isStraight: ({ answer }) => portIn(answer) === started.primary.endpoint.port };
}

test("a call survives loss, reordering, drift and a new address", async () => {
  const { primary, shadow, dial } = await startRtcMirror();
  const random = seeded(5);
  let relay;
  const reroute = async (sdp) => {
    relay = await udpRelay(portIn(sdp), () => (random() < 0.05 ? undefined : 10 + 40 * random()));
    onTestFinished(relay.close);
    return relay.reroute(sdp);
  };
  const caller = await dial({ reroute });
  await until(() => caller.messages.length > 0);
  const [production, copy] = [primary.calls[0], await shadow.peer()];
  const packets = packetsOf(join(tone(1500), hush(1000), tone(1500), hush(200)));
  const startMs = performance.now();
  for (const packet of packets) {
    await sleep(startMs + packet.sequence * 20 * (1 - 200e-6) - performance.now());
    if (packet.sequence === 100) relay.rebind();
    for (const { peer } of [caller, production]) peer.sendAudio(packet);
  }
  for (const { audio } of [caller, production]) {
    await until(() => audio.some(({ sequence }) => sequence > 200));
    expect(audio.filter(({ sequence }) => sequence > 125).length).toBeGreaterThan(65);
  }
  expect(production.peer.statistics().packetsLost).toBeGreaterThan(0);
  await until(() => speechMs(copy.audio()) > 2700);
  relay.fate = () => 0;
});

test("a loopback port is not offered to a caller who came through a proxy on this host", async () => {
  const { dial, isStraight } = await mirror();
  const from = async (headers) => isStraight((await dial({ headers })).reply);
  expect(await from({ "x-forwarded-for": "203.0.113.9, 127.0.0.1" })).toBe(true);
  expect(await from({ "x-real-ip": "2001:db8::9" })).toBe(true);
  expect(await from({ "x-forwarded-for": "::ffff:127.0.0.1, ::1" })).toBe(false);
});

test("a call with video keeps it", async () => {
  const { url, primary, isStraight } = await mirror();
  const offer = `${(await testCaller()).peer.offer()}m=video 9 UDP/TLS/RTP/SAVPF 96\r\na=mid:2\r\na=rtpmap:96 VP8/90000\r\n`;
  expect(isStraight(await postOffer(url, LIVE, offer))).toBe(true);
  expect(primary.calls[0].offer.sdp).toBe(offer);
});

test("sampling stops when three callers in a row never reach the port", async () => {
  const { url, dial, records, isStraight } = await mirror({ setupTimeout: "200ms" });
  for (let made = 0; made < 3; made++)
    expect(isStraight(await postOffer(url, LIVE, (await testCaller()).peer.offer()))).toBe(false);
  await until(() => records.leg.filter(({ labels }) => labels.leg === "primary").length === 3);
  const caller = await dial();
  expect(isStraight(caller.reply)).toBe(true);
  await until(() => caller.messages.length > 0);
});

test("it is tried again after ten minutes, or as soon as any call's media passes", () => {
  const path = new MediaPath({ error() {} } as any);
  for (const nowMs of [0, 0, 0, 15_000]) path.failed(nowMs);
  expect([path.isBlocked(599_000), path.isBlocked(600_000)]).toEqual([true, false]);
  path.failed(615_000);
  expect(path.isBlocked(615_000)).toBe(true);
  path.works();
  path.failed(616_000);
  expect(path.isBlocked(616_000)).toBe(false);
});

test("a full worker passes on a call whose ticket it can no longer honour", async () => {
  const { dial, ticketed, isStraight } = await mirror({ maxConnections: 1 });
  const { caller, start, signal } = await ticketed({ warp: false });
  await dial();
  start();
  const reply = await signal();
  expect(isStraight(reply)).toBe(true);
  caller.peer.accept(reply.answer);
  await until(() => caller.messages.length > 0);
});

test("tickets that are never signalled leave room for real calls", async () => {
  const { dial, ticketed, isStraight } = await mirror({ maxConnections: 2, setupTimeout: "1m" });
  const [first, second] = [await ticketed(), await ticketed()];
  first.start();
  await until(() => first.caller.open);
  second.start();
  await sleep(300);
  expect(second.caller.connected).toBe(false);
  expect(isStraight((await dial()).reply)).toBe(false);
});

test("a public address that the port could not hear is refused", async () => {
  await expect(testEndpoint({ publicAddress: "::1" })).rejects.toThrow("takes only IPv4");
});
