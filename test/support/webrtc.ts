// WebRTC calls on loopback, through a UDP relay that can delay, lose and reorder packets, and change its address.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { onTestFinished, vi } from "vitest";
import { Endpoint } from "../../media/webrtc/endpoint.ts";
import { OutgoingPeer } from "../../media/webrtc/outgoing-peer.ts";
import { webrtcSettings } from "../../media/webrtc/settings.ts";
import { udpRelay } from "./udp-relay.ts";

export const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 5 });

export const audioPacket = (sequence, payload = Buffer.alloc(60, sequence)) => ({
  sequence: sequence & 0xffff,
  timestamp: (960 * sequence) >>> 0,
  marker: false,
  payload,
});

/** Collects all that a peer reports. */
export function watch(peer) {
  const seen: any = { peer, audio: [], messages: [], closes: [], roundTrips: [], connected: false, open: false };
  peer.onConnect = () => (seen.connected = true);
  peer.onChannelOpen = () => (seen.open = true);
  peer.onAudio = (packet) => seen.audio.push(packet);
  peer.onMessage = (data) => seen.messages.push(data);
  peer.onRoundTrip = (ms) => seen.roundTrips.push(ms);
  peer.onClose = (reason) => seen.closes.push(reason);
  return seen;
}

export async function testEndpoint(settings = {}, options = {}) {
  const endpoint = await Endpoint.open(webrtcSettings.parse(settings), options);
  onTestFinished(() => endpoint.close());
  return endpoint;
}

export async function testCaller(options = {}) {
  const peer = await OutgoingPeer.create(options);
  onTestFinished(() => (peer.close(), peer.released));
  return watch(peer);
}

export async function testRelay(endpoint, fate?) {
  const relay = await udpRelay(endpoint.addresses[0].port, fate);
  onTestFinished(relay.close);
  return relay;
}

/** A bare socket that keeps what it is sent. */
export async function testSocket() {
  const received: Buffer[] = [];
  const socket = createSocket("udp4", (bytes) => received.push(bytes)).bind(0, "127.0.0.1");
  await once(socket, "listening");
  onTestFinished(() => void socket.close());
  return { socket, received, send: (bytes, port) => socket.send(bytes, port, "127.0.0.1") };
}

/** A call between our two sides, returned once the data channel is open at both. */
export async function call({
  settings = {},
  offer = {},
  answer = {},
  fate = undefined as any,
  editOffer = (sdp) => sdp,
} = {}) {
  const endpoint = await testEndpoint(settings);
  const [caller, relay] = [await testCaller(offer), await testRelay(endpoint, fate)];
  const { peer, sdp } = endpoint.answer(editOffer(caller.peer.offer()), answer);
  const server = watch(peer);
  // Before the relay closes, or each side would wait for its last acknowledgements.
  onTestFinished(() => (caller.peer.close(), endpoint.close()));
  caller.peer.accept(relay.reroute(sdp));
  await until(() => caller.open && server.open && server.peer.setup().dtlsMs !== undefined);
  return { endpoint, caller, server, relay };
}
