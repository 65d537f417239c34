import { request } from "node:http";
import { expect, test } from "vitest";
import { PCM_24K } from "../../../media/audio/format.ts";
import { sidebandRequest } from "../../../shadow/taps/description.ts";
import { startBackend, tone } from "../../support/peers.ts";
import { reflect, signed, WEBHOOK_SECRET } from "../../support/sideband.ts";
import { framesOf, startTapped } from "../../support/tapped.ts";

const SESSION = { id: "live_1", model: "gpt-live-1", instructions: "Be brief.", store: true };
const CONNECTED = { type: "live.transport.connected", data: { session_id: "live_1", type: "webrtc" } };
const refuse = (socket, status) => socket.end(`HTTP/1.1 ${status} No\r\ncontent-length: 0\r\n\r\n`);

async function start({ upgrade, ...config }: any = {}) {
  const production = await startBackend((peer) => peer.send({ type: "session.started", session: SESSION }), {
    upgrade,
  });
  const sideband = {
    url: production.url,
    headers: { authorization: "Bearer sk-production" },
    webhookSecret: WEBHOOK_SECRET,
  };
  const world = await startTapped({ tap: { sideband }, ...config });
  const post = ({ body, ...options }) =>
    new Promise((done, failed) => {
      const sent = request(`http://127.0.0.1:${world.port}/`, { ...options, agent: false });
      sent
        .on("response", (response) => done(response.resume().statusCode))
        .on("error", failed)
        .end(body);
    });
  const attach = () => world.taps.attach({ route: "bot", sessionId: "live_1", attributes: {} });
  return { ...world, production, post, attach };
}

test("it sends production nothing, whatever the session and the shadow do", async () => {
  const world = await start();
  const { session } = await world.attach();
  const [line] = world.production.peers;
  const sides = reflect(line.send);
  const audio = tone(50);
  await world.play(framesOf(audio, PCM_24K), (frame) => [sides.caller(frame), sides.agent(frame)]);
  const item = { type: "function_call", call_id: "call_1", name: "refund", arguments: "{}" };
  for (const peer of [line, world.shadow.peers[0]]) {
    peer.send({ type: "session.delegation.created", delegation: { id: "item_1", target: "client" } });
    peer.send({ type: "response.event", event: { type: "response.output_item.done", item } });
    peer.send({ type: "error", error: { code: "server_error" } });
  }
  await world.after(6000);
  world.taps.end(session);
  await line.closed;
  await world.evidence();

  expect(line.messages).toEqual([]);
  expect(line.request).toMatchObject({
    url: "/v1/live/sessions/live_1/attach",
    headers: { authorization: "Bearer sk-production" },
  });
  const [shadow] = world.shadow.peers;
  expect(shadow.sound().equals(audio)).toBe(true);
  expect(shadow.events()[0].session).toMatchObject({ model: "gpt-live-1", instructions: "Be brief." });
  expect(JSON.stringify([shadow.request.headers, shadow.messages])).not.toMatch(/sk-production|live_1|"store"/);
  expect(world.held.size).toBe(0);
});

test("what a muted caller says does not reach the shadow", async () => {
  const world = await start();
  await world.attach();
  const [line] = world.production.peers;
  const sides = reflect(line.send);
  const frames = framesOf(tone(60), PCM_24K);
  await world.play(frames, (frame, index) => {
    if (index === 25) line.send({ type: "session.input_audio.muted" });
    if (index === 45) line.send({ type: "session.input_audio.unmuted" });
    sides.caller(frame);
  });
  await world.after(1000);
  expect(world.shadow.peers[0].sound().equals(Buffer.concat(frames.toSpliced(20, 30)))).toBe(true);
});

test("only a signed, fresh webhook starts a tap, and a repeat starts no second one", async () => {
  const world = await start();
  const wrong = [
    signed(CONNECTED, { secret: `whsec_${"B".repeat(32)}` }),
    signed(CONNECTED, { ageSeconds: 600 }),
    { ...signed(CONNECTED), headers: {} },
  ];
  expect(await Promise.all(wrong.map(world.post))).toEqual([401, 401, 401]);
  expect(await world.post(signed({ ...CONNECTED, padding: "x".repeat(66_000) }))).toBe(413);
  expect(await world.post(signed({ type: "batch.completed", data: {} }))).toBe(200);
  await world.after(500);
  expect([world.production.peers, world.drops()]).toEqual([[], { bad_signature: 3 }]);

  expect(await Promise.all([signed(CONNECTED), signed(CONNECTED)].map(world.post))).toEqual([200, 200]);
  await expect(world.attach()).rejects.toMatchObject({ code: "already_tapped" });
  await world.after(500);
  expect([world.production.peers.length, world.shadow.peers.length]).toEqual([1, 1]);
});

test("a SIP call is waited for until it is accepted, and labelled from its headers", async () => {
  let refusals = 3;
  const world = await start({ upgrade: (socket, accept) => (refusals-- > 0 ? refuse(socket, 404) : accept()) });
  const data = { session_id: "live_1", type: "sip", sip_headers: [{ name: "X-Client-Region", value: "eu" }] };
  await world.post(signed({ type: "live.transport.incoming", data }));
  await world.until(() => world.shadow.peers[0]);
  world.production.peers[0].socket.terminate();
  expect(await world.evidence()).toMatchObject({
    labels: { region: "eu", transport: "sideband" },
    primary: { end: "tap_lost" },
  });
});

test("a refusal is passed on with its status, and holds no place", async () => {
  const world = await start({ upgrade: (socket) => refuse(socket, 401) });
  await expect(world.attach()).rejects.toMatchObject({
    code: "attach_failed",
    message: expect.stringContaining("401"),
  });
  expect([world.held.size, world.shadow.peers, world.drops()]).toEqual([0, [], { attach_failed: 1 }]);
});

test("once measuring is killed, open sidebands close and production is asked for no more", async () => {
  const world = await start();
  await world.attach();
  await world.until(() => world.shadow.peers[0]);
  world.router.setPolicy({ shares: world.shares, kills: [{ feature: "measure", transport: "sideband" }] });
  await world.production.peers[0].closed;
  await expect(world.attach()).rejects.toMatchObject({ code: "tap_stopped" });
  expect([world.production.peers.length, world.held.size]).toEqual([1, 0]);
});

test.for(["", "..", "live_1/hangup?", "live%2f1"])("%j is no session id", (sessionId) => {
  expect(sidebandRequest.safeParse({ route: "bot", sessionId }).success).toBe(false);
});
