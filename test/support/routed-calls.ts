// WebRTC calls through a real router in this process, to scripted backends.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { PCM_16K, PCM_24K } from "../../media/audio/format.ts";
import { formOf } from "../../media/calls/forms.ts";
import { readContent } from "../../media/calls/http.ts";
import { createEncoder } from "../../media/rtp/codec.ts";
import { WebRtcEntrance } from "../../shadow/webrtc/entrance.ts";
import { startBackend } from "./peers.ts";
import { startMirror } from "./router.ts";
import { stretches, toBytes } from "./sounds.ts";
import { testCaller, testEndpoint, watch } from "./webrtc.ts";

export const PATHS = { "openai-live": "/v1/live/sessions", "openai-realtime": "/v1/realtime/calls" };

/** What `watch` collects, with messages as events. */
function speaking(seen) {
  const events = (type?) =>
    seen.messages.map((text) => JSON.parse(text)).filter((event) => !type || event.type === type);
  return Object.assign(seen, { events, send: (event) => seen.peer.send(JSON.stringify(event)) });
}

/** Answers offers as OpenAI does, and greets. `codec` is the only one that it has. */
export async function webrtcBackend(protocol = "openai-live", { codec, greets = true }: any = {}) {
  const [endpoint, form, calls] = [await testEndpoint(), formOf(protocol), []];
  const request = async (message, response) => {
    const content = await readContent(message);
    const offer = await form.read(content);
    const channelId = /dcid=(\d+)/.exec(message.url)?.[1];
    const { peer, sdp } = endpoint.answer(offer.sdp, { codec, channelId: channelId && Number(channelId) });
    const call = Object.assign(speaking(watch(peer)), { request: message, offer, content });
    calls.push(call);
    const type = protocol === "openai-live" ? "session.started" : "session.created";
    if (greets) call.send({ type, session: { id: "live_1", ...offer.session } });
    const answer = form.write(sdp, { id: "live_1" });
    response.writeHead(201, { "content-type": answer.type, location: "/v1/realtime/calls/rtc_1" }).end(answer.body);
  };
  return { ...(await startBackend(() => {}, { request })), calls, endpoint };
}

export async function startRtcMirror({ protocol = "openai-live", transport = "webrtc", primary, ...rest }: any = {}) {
  primary ??= await webrtcBackend(protocol);
  const folder = mkdtempSync(join(tmpdir(), "understudy-"));
  // Registered first, so that it runs after the router has closed.
  onTestFinished(async () => {
    await entrance.release();
    rmSync(folder, { recursive: true });
  });
  const route = { protocol, primary: { url: primary.url, transport } };
  const mirror = await startMirror({ webrtc: {}, primary, route, next: { protocol: "openai-live" }, ...rest });
  const entrance = mirror.router.addEntrance((host) => new WebRtcEntrance(host, { worker: 0, folder }));
  await entrance.open();
  return { ...mirror, dial: (options?) => dialWebRtc(mirror.url, protocol, options) };
}

export async function postOffer(url, protocol, sdp, { query = "", session = { model: "m" }, headers = {} }: any = {}) {
  const { type, body } = formOf(protocol).write(sdp, session);
  const response = await fetch(`${url.replace("ws", "http")}${PATHS[protocol]}${query}`, {
    method: "POST",
    headers: { "content-type": type, ...headers },
    body: new Uint8Array(body),
  });
  const text = await response.text();
  const answer = protocol === "openai-live" && response.ok ? JSON.parse(text).transport?.sdp : text;
  return { status: response.status, headers: response.headers, text, answer };
}

export async function dialWebRtc(url, protocol, { offer, reroute = (sdp) => sdp, ...options }: any = {}) {
  const caller = speaking(await testCaller(offer));
  const reply = await postOffer(url, protocol, caller.peer.offer(), options);
  if (reply.status === 201) caller.peer.accept(await reroute(reply.answer));
  return Object.assign(caller, { reply });
}

export const portIn = (sdp) => Number(/ (\d+) typ host/.exec(sdp)[1]);

/** A sound at 16 kHz as the RTP packets of a codec. */
export function packetsOf(sound, codec: any = "opus") {
  const [encoder, bytes] = [createEncoder(codec, PCM_16K), toBytes(sound)];
  const packets = Array.from({ length: bytes.length / 640 }, (_, sequence) => ({
    sequence,
    timestamp: sequence * (codec === "opus" ? 960 : 160),
    marker: false,
    payload: Buffer.from(encoder.encode(bytes.subarray(640 * sequence, 640 * (sequence + 1)))),
  }));
  encoder.close();
  return packets;
}

export const speechMs = (audio, format = PCM_24K) =>
  stretches(audio, format).reduce((sum, [fromMs, toMs]) => sum + toMs - fromMs, 0);
