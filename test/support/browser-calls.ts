// Calls from real Chromium to an endpoint that plays a tone, through a simulated network. Run them with `isolated`.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { PCM_16K } from "../../media/audio/format.ts";
import { systemClock } from "../../media/clock.ts";
import { entryPath } from "../../media/entry.ts";
import { seeded } from "../../media/random.ts";
import { AudioReceiver } from "../../media/rtp/audio-receiver.ts";
import { AudioSender } from "../../media/rtp/audio-sender.ts";
import { Endpoint } from "../../media/webrtc/endpoint.ts";
import { webrtcSettings } from "../../media/webrtc/settings.ts";
import { launchChromium, openPage } from "./chromium.ts";
import { stretches, toBytes, tone } from "./sounds.ts";
import { udpRelay } from "./udp-relay.ts";

export interface Plan {
  roundTripMs?: number;
  /** Loses this share of packets each way, and reorders others. */
  loss?: number;
  /** `lost` never reaches the media port; `foreign` is from a server that has since restarted. */
  ticket?: "good" | "lost" | "foreign";
  /** A feature that is killed after the ticket is issued. */
  killed?: "warp" | "instant-connect";
  warp?: boolean;
  channelId?: number;
  codec?: "opus" | "pcmu" | "pcma";
  /** What happens once the call is up. */
  upset?: "rebind" | "restart";
  /** Goes on until the server has heard this much speech. */
  speechMs?: number;
  /** Hangs up at the greeting, for a server that neither echoes nor plays a tone. */
  setupOnly?: boolean;
}

/** Runs in the page, where `remote` reaches the functions of `serve`. */
export async function inPage({ ticket, channelId, upset, setupOnly }: Plan) {
  const { remote, RTCPeerConnection, Audio, MediaStream, navigator, prepareCall } = globalThis as any;
  const until = async (what, condition) => {
    for (
      const giveUpMs = performance.now() + 20_000;
      !(await condition());
      await new Promise((done) => setTimeout(done, 5))
    ) {
      if (performance.now() > giveUpMs)
        throw new Error(`No ${what}: ${connection.connectionState}, ${channel.readyState}`);
    }
  };
  const connection = new RTCPeerConnection();
  const [track] = (await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: false } })).getTracks();
  const { receiver } = connection.addTransceiver(track);
  const channel = connection.createDataChannel("oai-events", { negotiated: channelId !== undefined, id: channelId });
  Object.assign(new Audio(), { srcObject: new MediaStream([receiver.track]), autoplay: true });
  const heard = async () => [...(await receiver.getStats()).values()].find(({ type }) => type === "inbound-rtp");
  const call = await prepareCall(connection, {
    ticket: (offer) => (ticket ? remote("ticket", offer) : Promise.reject()),
    answer: (offer, text) => remote("answer", offer, text),
  });
  await call.ticketed;
  await until("candidates", () => connection.iceGatheringState === "complete");

  const [startMs, at, messages] = [performance.now(), {} as any, [] as string[]];
  const mark = (name) => (at[name] ??= performance.now() - startMs);
  channel.onopen = () => mark("channelMs");
  channel.onmessage = ({ data }) => (mark("messageMs"), messages.push(data));
  await Promise.all([
    call.connect(),
    until("audio", async () => (await heard())?.packetsReceived).then(() => mark("audioMs")),
  ]);
  await until("greeting", () => messages.length > 0 && channel.readyState === "open");
  if (setupOnly) return (connection.close(), track.stop(), at);

  if (upset) await remote("rebind");
  if (upset === "restart") {
    connection.restartIce();
    await connection.setLocalDescription();
    await connection.setRemoteDescription({
      type: "answer",
      sdp: await remote("renegotiate", connection.localDescription.sdp),
    });
  }
  const before = await heard();
  channel.send("ping ".repeat(2000));
  await until("echo", () => messages.length > 1);
  await until(
    "tone",
    async () => (await heard()).packetsReceived > before.packetsReceived + 10 && (await heard()).audioLevel > 0.1,
  );
  await until("speech", () => remote("hasHeard"));
  await remote("hangUp");
  await until("goodbye", () => channel.readyState === "closed");
  connection.close();
  track.stop();
  return { ...at, messages: messages.map((text) => text.slice(0, 9)) };
}

async function serve({ roundTripMs = 0, loss = 0, ticket, killed, warp, channelId, codec, speechMs = 0 }: Plan) {
  const [peers, frames, random] = [[] as any[], [] as Uint8Array[], seeded(1)];
  const adopt = (peer) => {
    const common = { codec: peer.codec, format: PCM_16K };
    const sender = new AudioSender({ ...common, clock: systemClock, send: (packet) => peer.sendAudio(packet) });
    const receiver = new AudioReceiver({ ...common, onFrame: (frame) => frames.push(frame) });
    peers.push(peer);
    peer.send("greeting");
    peer.onConnect = () => sender.write(TONE);
    peer.onAudio = (packet, nowMs) => receiver.push(packet, nowMs);
    peer.onMessage = (data) => peer.send(data);
    peer.onClose = () => (sender.close(), receiver.close());
  };
  const endpoint = await Endpoint.open(webrtcSettings.parse({}), {
    onTicket: adopt,
    allows: (feature) => feature !== killed,
  });
  let isDeaf = ticket === "lost";
  const relay = await udpRelay(endpoint.addresses[0].port, () =>
    isDeaf || random() < loss ? undefined : roundTripMs / 2 + (loss && 40 * random()),
  );
  const overNetwork =
    (handle) =>
    async (...args) => {
      await sleep(roundTripMs / 2);
      return sleep(roundTripMs / 2, relay.reroute(handle(...args)));
    };
  const heardMs = () => stretches(Buffer.concat(frames)).reduce((sum, [fromMs, toMs]) => sum + toMs - fromMs, 0);
  const remote = {
    ticket(offer) {
      const issued = endpoint.issueTicket(offer, Buffer.alloc(24), { warp, channelId, codec });
      if (ticket === "foreign") return foreign(issued, relay.reroute(issued.sdp));
      return { ...issued, sdp: relay.reroute(issued.sdp) };
    },
    answer: overNetwork((offer, text) => {
      const { peer, sdp, isNew } = endpoint.answer(offer, {
        ticket: text,
        warp: killed === "warp" ? false : warp,
        channelId,
        codec,
      });
      isDeaf = false;
      if (isNew) adopt(peer);
      return sdp;
    }),
    renegotiate: overNetwork((offer) => peers[0].renegotiate(offer)),
    rebind: relay.rebind,
    hasHeard: () => frames.length > 0 && heardMs() >= speechMs && (!loss || peers[0].statistics().roundTripMs > 0),
    hangUp: () => ((relay.fate = () => 0), peers[0].close()),
  };
  const finish = async () => {
    await endpoint.close();
    relay.close();
    return {
      sessions: peers.length,
      setup: peers[0]?.setup(),
      statistics: peers[0]?.statistics(),
      speechMs: heardMs(),
    };
  };
  return { remote, finish };
}

const TONE = toBytes(tone(60_000));

/** As another process would have issued it: with other keys and another certificate. */
function foreign(issued, sdp) {
  const ticket = `${issued.ticket.slice(0, 10)}AAAAAAAA${issued.ticket.slice(18)}`;
  const renamed = sdp.replaceAll(issued.ticket, ticket).replaceAll(/ice-pwd:..../g, "ice-pwd:AAAA");
  return { ...issued, ticket, sdp: renamed.replaceAll(/sha-256 .{11}/g, "sha-256 00:00:00:00") };
}

/** A page for `inPage`. `remote()` gives the functions that it reaches. */
export async function callingPage(browserOptions, remote) {
  const client = readFileSync(entryPath("media/webrtc/instant-client"), "utf8");
  const html = `<script type="module">${client}; globalThis.prepareCall = prepareCall</script>`;
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(html));
  await once(site.listen(0, "127.0.0.1"), "listening");
  const browser = await launchChromium(browserOptions);
  const page = await openPage(browser, `http://127.0.0.1:${(site.address() as any).port}/`);
  await page.exposeFunction("remote", (name, ...args) => remote()[name](...args.map((value) => value ?? undefined)));
  return { browser, page };
}

/** One browser makes the calls in turn. A call that fails has `error` in its result. */
export async function browserCalls(browserOptions, plans: Record<string, Plan>) {
  let server;
  const { browser, page } = await callingPage(browserOptions, () => server.remote);
  const results = {};
  for (const [name, plan] of Object.entries(plans)) {
    server = await serve(plan);
    const inBrowser = await page.evaluate(inPage, plan).catch(({ message }) => ({ error: message }));
    results[name] = { ...inBrowser, ...(await server.finish()) };
  }
  await browser.close();
  return results;
}
