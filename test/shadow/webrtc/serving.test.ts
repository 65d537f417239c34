// WebRTC through the real `serve`, with several workers.
import { expect, test } from "vitest";
import { configSchema } from "../../../harness/config/schema.ts";
import { ticketPort } from "../../../media/webrtc/ticket.ts";
import { Workspace } from "../../support/cli.ts";
import { startBackend } from "../../support/peers.ts";
import { freePort } from "../../support/ports.ts";
import { dialWebRtc, portIn, postOffer, webrtcBackend } from "../../support/routed-calls.ts";
import { testCaller, testSocket, until } from "../../support/webrtc.ts";

const LIVE = "openai-live";
/** A connection of its own, so that any worker may get the request. */
const headers = { connection: "close" };
const SLOW = { timeout: 120_000 };

async function served(config = {}) {
  const [space, primary, shadow] = [new Workspace(), await webrtcBackend(), await startBackend()];
  const shadows = [{ name: "next", url: shadow.url, percent: 100 }];
  const routes = [{ name: "voice", protocol: LIVE, primary: { url: primary.url }, shadows }];
  space.configure({ workers: 3, webrtc: {}, routes, ...config });
  const router = await space.serve();
  const signal = (sdp, name, value) =>
    postOffer(router.url, LIVE, sdp, { headers, query: `?${new URLSearchParams({ [`understudy_${name}`]: value })}` });
  // While it is overloaded or its controller is silent, a router rightly samples no call and issues no ticket.
  const dialSampled = (options?) =>
    until(async () => {
      const caller = await dialWebRtc(router.url, LIVE, options);
      return portIn(caller.reply.answer) === primary.endpoint.port ? caller.peer.close() : caller;
    });
  return { space, primary, router, signal, dialSampled };
}

test("tickets and restarts find their worker, make one session each, and obey kills", SLOW, async () => {
  const { space, primary, router, signal, dialSampled } = await served();
  const ticketed = async () => {
    const caller = await testCaller();
    const offer = caller.peer.offer();
    const { text } = await until(() => signal(offer, "ticket", "new").then((reply) => reply.status === 201 && reply));
    return { caller, offer, ...JSON.parse(text) };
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
  expect((await signal(stale.offer, "ticket", "new")).text).toContain("no_ticket");
  stale.caller.peer.accept(stale.sdp);
  stale.caller.peer.accept((await signal(stale.offer, "ticket", stale.ticket)).answer);
  const plain = await dialSampled();
  await until(() => stale.caller.messages.length > 0 && plain.messages.length > 0);
  expect([plain.peer.setup().shortcuts, primary.calls.at(-1).peer.setup().shortcuts]).toEqual([[], []]);
  expect(stale.caller.peer.setup().shortcuts).not.toContain("instant-connect");

  const query =
    "SELECT count() AS calls FROM hops WHERE peer = 'caller' AND has(shortcuts, 'instant-connect') AND dtls_ms >= 0";
  await expect
    .poll(() => router.admin.post("/api/sql", { sql: query, format: "tsv" }), { timeout: 30_000 })
    .toMatchObject({ text: "calls\n8\n" });
  // The last two calls are still open, and reach the store in their own time.
  const { out } = await until(() => space.run("report").then((ran) => ran.out.startsWith("10 sessions") && ran));
  for (const line of [/caller_dtls +8 /, / {2}ice +8 /, /8 instant-connect/]) expect(out).toMatch(line);
});

test("a drain waits for a call", SLOW, async () => {
  const { primary, router, signal, dialSampled } = await served({ workers: 1 });
  const caller = await dialSampled();
  await until(() => caller.messages.length > 0);
  const stopped = router.stop("SIGTERM");
  const offer = (await testCaller()).peer.offer();
  await until(async () => (await signal(offer, "ticket", "new")).status === 409);
  caller.send({ type: "still here" });
  await until(() => primary.calls.at(-1).messages.length > 0);
  expect(router.child.exitCode).toBeNull();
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
  SLOW,
  async () => {
    const port = await freePort();
    const webrtc = { listen: `127.0.0.1:${port}`, publicAddress: "127.0.0.9" };
    const { space, primary, router, signal, dialSampled } = await served({
      listen: `127.0.0.1:${port}`,
      workers: 1,
      webrtc,
    });
    const caller = await dialSampled({ reroute: (sdp) => sdp.replaceAll("127.0.0.9", "127.0.0.1") });
    expect(caller.reply.answer).toContain(` 127.0.0.9 ${port} typ host`);
    await until(() => caller.messages.length > 0);
    const production = primary.calls.at(-1);
    await router.stop("SIGKILL");
    const next = await space.serve();
    expect(portIn((await dialWebRtc(next.url, LIVE)).reply.answer)).toBe(primary.endpoint.port);
    caller.send({ type: "still here" });
    await until(() => production.messages.length > 0);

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
  [{ webrtc: { listen: "0.0.0.0:40000" } }, {}, "With a wildcard"],
  [{ webrtc: { listen: "[::]:40000" } }, {}, "With a wildcard"],
  [{}, { transport: "webrtc" }, "Add `webrtc: {}`"],
  [{ webrtc: {} }, { transport: "webrtc", protocol: "twilio" }, "only openai-live and openai-realtime"],
])("the config %j with the shadow %j is refused", ([config, shadow, problem]: any) => {
  const url = "ws://127.0.0.1:1";
  const routes = [
    { name: "voice", protocol: LIVE, primary: { url }, shadows: [{ name: "next", url, percent: 1, ...shadow }] },
  ];
  expect(configSchema.safeParse({ routes, ...config }).error.message).toContain(problem);
});
