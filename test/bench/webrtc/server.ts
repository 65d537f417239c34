// One WebRTC server under test, in a process of its own. It sends every audio packet back.
import { createBirpc } from "birpc";

const name = process.argv[2];

async function understudy(onPeer) {
  const { Endpoint } = await import("../../../media/webrtc/endpoint.ts");
  const { webrtcSettings } = await import("../../../media/webrtc/settings.ts");
  const endpoint = await Endpoint.open(webrtcSettings.parse({}));
  return async (offer) => {
    const { peer, sdp } = endpoint.answer(offer);
    await onPeer(peer);
    return sdp;
  };
}

/** The transport's share of a mirrored call: two more legs, and speech detection on all three streams. */
async function mirror(caller) {
  const { PCM_16K } = await import("../../../media/audio/format.ts");
  const { SpeechDetector } = await import("../../../media/audio/speech.ts");
  const { AudioReceiver } = await import("../../../media/rtp/audio-receiver.ts");
  const { OutgoingPeer } = await import("../../../media/webrtc/outgoing-peer.ts");
  const [primary, shadow] = [await OutgoingPeer.create(), await OutgoingPeer.create()];
  for (const leg of [primary, shadow]) leg.accept(await bench.answer(leg.offer()));
  for (const [peer, targets] of [
    [caller, [primary, shadow]],
    [primary, [caller]],
    [shadow, []],
  ]) {
    const detector = new SpeechDetector();
    const receiver = new AudioReceiver({
      codec: "opus",
      format: PCM_16K,
      onFrame: (frame) => detector.push(frame, PCM_16K),
    });
    peer.onAudio = (packet, nowMs) => {
      for (const target of targets) target.sendAudio(packet);
      receiver.push(packet, nowMs);
    };
    peer.onClose = () => (receiver.close(), primary.close(), shadow.close());
  }
}

async function other() {
  const { OTHER_STACKS } = await import("../../support/other-stacks.ts");
  const kept: unknown[] = [];
  return (offer) => {
    const peer = OTHER_STACKS[name]();
    kept.push(peer);
    return peer.answer(offer);
  };
}

const echo = (peer) => (peer.onAudio = (packet) => peer.sendAudio(packet));
const answer = await (name.startsWith("understudy") ? understudy(name === "understudy" ? echo : mirror) : other());
const bench = createBirpc<any>(
  { answer, cpuUs: () => process.cpuUsage().user + process.cpuUsage().system },
  {
    post: (data) => process.send!(data),
    on: (handle) => process.on("message", handle),
  },
);
process.on("disconnect", () => process.exit());
process.send!("ready");
