// WebRTC through the real `serve`, with several workers.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { configSchema } from "../../../harness/config/schema.ts";
import { seeded } from "../../../media/random.ts";
import { ticketPort } from "../../../media/webrtc/ticket.ts";
import { Workspace } from "../../support/cli.ts";
import { startBackend } from "../../support/peers.ts";
import { freePort } from "../../support/ports.ts";
import { dialWebRtc, packetsOf, portIn, postOffer, speechMs, webrtcBackend } from "../../support/routed-calls.ts";
import { hush, join, tone } from "../../support/sounds.ts";
import { udpRelay } from "../../support/udp-relay.ts";
import { testCaller, testSocket, until } from "../../support/webrtc.ts";

const LIVE = "openai-live";
/** A connection of its own, so that any worker may get the request. */
const headers = { connection: "close" };
/** On an overloaded machine the router rightly lets a call go straight to the primary, and the test must start again. */
const SAMPLED = { timeout: 120_000, retry: 2 };

async function served(config = {}) {
  const [space, primary, shadow] = [new Workspace(), await webrtcBackend(), await startBackend()];
  const shadows = [{ name: "next", url: shadow.url, percent: 100 }];
  const routes = [{ name: "voice", protocol: LIVE, primary: { url: primary.url }, shadows }];
  space.configure({ workers: 3, webrtc: {}, routes, ...config });
  const router = await space.serve();
  const signal = (sdp, name, value) =>
    postOffer(router.url, LIVE, sdp, { headers, query: `?${new URLSearchParams({ [`understudy_${name}`]: value })}` });
  return { space, primary, shadow, router, signal };
}

test("tickets and restarts find their worker, make one session each, and obey kills", SAMPLED, async () => {
  const { space, primary, router, signal } = await served();
  const ticketed = async () => {
    const caller = await testCaller();
    const offer = caller.peer.offer();
    return { caller, offer, ...JSON.parse((await signal(offer, "ticket", "new")).text) };
  };
  for (let index = 0; index < 8; index++) {
    const { caller, offer, ticket, sdp } = await ticketed();
    caller.peer.accept(sdp);
    caller.peer.send("early");
    // Half of them are connected before signalling begins.
    if (index % 2) await until(() => caller.open);
    expect(primary.calls).toHaveLength(index);
    const reply = await signal(offer, "ticket", ticket);
    expect(portIn(reply.answer)).toBe(ticketPort(ticket));
    caller.peer.accept(reply.answer);
    expect((await signal(offer, "ticket", ticket)).status).toBe(409);

    const restarted = await signal(caller.peer.offer(), "restart", reply.headers.get("x-understudy-restart"));
    caller.peer.accept(restarted.answer);
    caller.peer.send("late");
    await until(() => primary.calls[index].messages.length === 2 && caller.messages.length > 0);
    expect(primary.calls[index].messages).toEqual(["early", "late"]);
    expect(primary.calls[index].request.url).toBe("/v1/live/sessions");
    caller.peer.close();
  }
  expect(primary.calls).toHaveLength(8);
  expect((await signal((await testCaller()).peer.offer(), "restart", "1.guess")).status).toBe(404);

  const stale = await ticketed();
  for (const feature of ["warp", "instant-connect"]) expect((await space.run(`kill feature=${feature}`)).code).toBe(0);
  expect((await ticketed()).error.code).toBe("no_ticket");
  stale.caller.peer.accept(stale.sdp);
  stale.caller.peer.accept((await signal(stale.offer, "ticket", stale.ticket)).answer);
  const plain = await dialWebRtc(router.url, LIVE);
  await until(() => stale.caller.messages.length > 0 && plain.messages.length > 0);
  expect([plain.peer.setup().shortcuts, primary.calls.at(-1).peer.setup().shortcuts]).toEqual([[], []]);
  expect(stale.caller.peer.setup().shortcuts).not.toContain("instant-connect");

  const query =
    "SELECT count() AS calls FROM hops WHERE peer = 'caller' AND has(shortcuts, 'instant-connect') AND dtls_ms >= 0";
  await expect
    .poll(() => router.admin.post("/api/sql", { sql: query, format: "tsv" }), { timeout: 30_000 })
    .toMatchObject({ text: "calls\n8\n" });
  const { out } = await space.run("report");
  for (const line of [/^10 sessions/, /caller_dtls +8 /, / {2}ice +8 /, /8 instant-connect/]) expect(out).toMatch(line);
});

test("a call survives loss, reordering, drift, a new address, and then a drain", SAMPLED, async () => {
  const { primary, shadow, router } = await served({ workers: 1 });
  const random = seeded(5);
  let relay;
  const reroute = async (sdp) => {
    relay = await udpRelay(portIn(sdp), () => (random() < 0.05 ? undefined : 10 + 40 * random()));
    onTestFinished(relay.close);
    return relay.reroute(sdp);
  };
  const caller = await dialWebRtc(router.url, LIVE, { reroute });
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

  const stopped = router.stop("SIGTERM");
  await copy.closed;
  caller.send({ type: "still here" });
  await until(() => production.messages.length > 0);
  expect(router.child.exitCode).toBeNull();
  relay.fate = () => 0;
  caller.peer.close();
  expect(await stopped).toBe(0);
});

test("a port in use stops `serve`", async () => {
  const { port } = (await testSocket()).socket.address();
  const config = { workers: 2, webrtc: { listen: `127.0.0.1:${port - 1}` } };
  await expect(served(config)).rejects.toThrow(/Cannot take UDP 127.0.0.1:\d+ for WebRTC/);
}, 60_000);

test(
  "a call outlives the main process, and its port goes to the next `serve` and to a replaced worker",
  SAMPLED,
  async () => {
    const port = await freePort();
    const webrtc = { listen: `127.0.0.1:${port}`, publicAddress: "127.0.0.9" };
    const { space, primary, router, signal } = await served({ listen: `127.0.0.1:${port}`, workers: 1, webrtc });
    const caller = await dialWebRtc(router.url, LIVE, { reroute: (sdp) => sdp.replaceAll("127.0.0.9", "127.0.0.1") });
    expect(caller.reply.answer).toContain(` 127.0.0.9 ${port} typ host`);
    await until(() => caller.messages.length > 0);
    await router.stop("SIGKILL");
    const next = await space.serve();
    expect(portIn((await dialWebRtc(next.url, LIVE)).reply.answer)).toBe(primary.endpoint.port);
    caller.send({ type: "still here" });
    await until(() => primary.calls[0].messages.length > 0);

    caller.peer.close();
    const offer = (await testCaller()).peer.offer();
    const issuer = async () => ticketPort(JSON.parse((await signal(offer, "ticket", "new")).text).ticket ?? "");
    await expect.poll(issuer, { timeout: 30_000 }).toBe(port);
    process.kill((await next.status()).workers[0], "SIGKILL");
    await expect.poll(issuer, { timeout: 30_000 }).toBe(port);
  },
);

test.for([
  [{ listen: "0.0.0.0:8080", webrtc: {} }, {}, "could not reach the media"],
  [{}, { transport: "webrtc" }, "Add `webrtc: {}`"],
  [{ webrtc: {} }, { transport: "webrtc", protocol: "twilio" }, "only openai-live and openai-realtime"],
])("the config %j with the shadow %j is refused", ([config, shadow, problem]: any) => {
  const url = "ws://127.0.0.1:1";
  const routes = [
    { name: "voice", protocol: LIVE, primary: { url }, shadows: [{ name: "next", url, percent: 1, ...shadow }] },
  ];
  expect(configSchema.safeParse({ routes, ...config }).error.message).toContain(problem);
});
