// A WebRTC caller whose primary has only a WebSocket.
import { expect, test } from "vitest";
import { PCM_24K, PCMU } from "../../../media/audio/format.ts";
import { startBackend } from "../../support/peers.ts";
import { packetsOf, postOffer, speechMs, startRtcMirror } from "../../support/routed-calls.ts";
import { toBytes, tone } from "../../support/sounds.ts";
import { until } from "../../support/webrtc.ts";

const REALTIME = "openai-realtime";
const greet = (peer) => peer.send({ type: "session.created", session: { id: "sess_1" } });
const bridged = async (behave?, options?) =>
  startRtcMirror({ transport: "websocket", primary: await startBackend(behave), ...options });

test("audio crosses in the session's format, and the caller's hanging up closes the session", async () => {
  const { dial, primary, shadow, ended } = await bridged();
  const session = { model: "m", audio: { format: { type: "audio/pcmu" } } };
  const caller = await dial({ session, headers: { authorization: "Bearer caller" } });
  expect(JSON.parse(caller.reply.text).session).toEqual({ id: "live_1" });
  const [production, copy] = [await primary.peer(), await shadow.peer()];
  expect(production.request).toMatchObject({ url: "/v1/live/sessions", headers: { authorization: "Bearer caller" } });
  await until(() => caller.open);
  for (const packet of packetsOf(tone(600))) caller.peer.sendAudio(packet);
  production.send({
    type: "session.output_audio.delta",
    delta: toBytes(tone(200, { rate: 8000 }), PCMU).toString("base64"),
  });
  await until(
    () => [production, copy].every((peer) => speechMs(peer.audio(), PCMU) > 500) && caller.audio.length === 10,
  );
  expect(caller.events().map(({ type }) => type)).toEqual(["session.started"]);

  caller.peer.close();
  expect((await production.closed).code).toBe(1000);
  expect(production.events().at(-1).type).toBe("session.close");
  expect(await ended("primary")).toMatchObject({ end: "closed", framesOut: 10, hops: [{ peer: "caller" }] });
});

test("a reply is played in real time, and an interruption clears it and truncates its item", async () => {
  const { dial, primary } = await bridged(greet, { protocol: REALTIME });
  const caller = await dial({ query: "?model=m" });
  expect(caller.reply.headers.get("location")).toBe("/v1/realtime/calls/sess_1");
  const production = await primary.peer();
  expect(production.request.url).toBe("/v1/realtime?model=m");
  const reply = (id, lengthMs) => {
    const delta = toBytes(tone(lengthMs, { rate: 24_000 }), PCM_24K).toString("base64");
    production.send({ type: "response.created", response: { id } });
    production.send({ type: "response.content_part.added", item_id: `item_${id}`, part: { type: "audio" } });
    production.send({ type: "response.output_audio.delta", delta });
    production.send({ type: "response.done", response: { id } });
  };
  const playback = () =>
    caller.events().flatMap(({ type, response_id }) => (response_id ? `${type} ${response_id}` : []));
  reply("short", 100);
  await until(() => playback().length === 2);
  reply("long", 100_000);
  await until(() => caller.audio.length > 10);
  production.send({ type: "input_audio_buffer.speech_started" });
  await until(() => playback().length === 4 && production.messages.length > 0);

  expect(playback()).toEqual(
    ["started short", "stopped short", "started long", "cleared long"].map((end) => `output_audio_buffer.${end}`),
  );
  const [truncate] = production.events("conversation.item.truncate");
  expect(truncate.item_id).toBe("item_long");
  await until(() => caller.audio.length === 5 + truncate.audio_end_ms / 20);
});

test("an error in place of a greeting is the caller's answer, and no shadow hears of the call", async () => {
  const { dial, shadow } = await bridged((peer) => peer.send({ type: "error", error: { code: "insufficient_quota" } }));
  expect((await dial()).reply).toMatchObject({ status: 429, text: expect.stringContaining("insufficient_quota") });
  expect(shadow.peers).toEqual([]);
});

test("a refused handshake keeps its status, and a bad offer never reaches the primary", async () => {
  const upgrade = (socket) => socket.end("HTTP/1.1 401 Unauthorized\r\ncontent-length: 2\r\n\r\nno");
  const primary = await startBackend(greet, { upgrade });
  const { dial, url } = await bridged(greet, { protocol: REALTIME, primary });
  const bad = await postOffer(url, REALTIME, "hello");
  expect([bad.status, JSON.parse(bad.text).error.code, primary.open.size]).toEqual([400, "bad_sdp", 0]);
  expect((await dial()).reply).toMatchObject({ status: 401, text: "no" });
});

test("a page of another origin may call", async () => {
  const { url, dial } = await bridged(greet, { protocol: REALTIME });
  const headers = { "access-control-request-headers": "authorization" };
  const preflight = await fetch(`${url.replace("ws", "http")}/v1/realtime/calls`, { method: "OPTIONS", headers });
  expect(preflight.headers.get("access-control-allow-headers")).toBe("authorization");
  expect(Object.fromEntries((await dial()).reply.headers)).toMatchObject({
    "access-control-allow-origin": "*",
    "access-control-expose-headers": "location, x-understudy-restart",
  });
});
