// Fuzz targets for the transports: WebSocket frames, RTP, RTCP, SRTP, STUN, SDP and tickets.
import assert from "node:assert/strict";
import { PCM_24K } from "../../../media/audio/format.ts";
import { InputError } from "../../../media/errors.ts";
import { createEncoder } from "../../../media/rtp/codec.ts";
import { readRtp, writeRtp } from "../../../media/rtp/packet.ts";
import { RtpSession } from "../../../media/rtp/session.ts";
import { OutgoingPeer } from "../../../media/webrtc/outgoing-peer.ts";
import { readDescription } from "../../../media/webrtc/sdp-read.ts";
import { localInit, readInit, writeInit } from "../../../media/webrtc/snap.ts";
import { Sped } from "../../../media/webrtc/sped.ts";
import { SRTP_AES_CM, SRTP_AES_GCM } from "../../../media/webrtc/srtp-profiles.ts";
import { Srtp } from "../../../media/webrtc/srtp.ts";
import { addresseeOf, nominates, readStun, writeCheck, writeResponse } from "../../../media/webrtc/stun.ts";
import { ticketHasSnap, Tickets } from "../../../media/webrtc/ticket.ts";
import { MessageAssembler } from "../../../media/websocket/assembler.ts";
import { bytesOf, closeCodeOf, encodeClose, encodeFrame, isControl, OPCODE } from "../../../media/websocket/frames.ts";
import { isOwnPong } from "../../../media/websocket/pinger.ts";
import { FrameScanner } from "../../../media/websocket/scanner.ts";
import { RtpStream } from "../../../shadow/taps/rtp-stream.ts";
import { tone } from "../peers.ts";
import type { Mutator } from "./mutate.ts";

const LIMIT = 1000;
const OPUS_TYPE = 111;

export const websocket = () => (fuzzer: Mutator) => {
  const masked = fuzzer.below(2) === 0;
  const frame = (opcode, length, final = true) => {
    const bytes = encodeFrame(opcode, Buffer.alloc(length, "a"), masked);
    return bytes.fill(final ? bytes[0] : opcode, 0, 1);
  };
  const valid = [frame(1, 5), frame(2, 400, false), frame(10, 8), frame(0, 400), encodeClose(1000, "bye", masked)];
  const stream = Buffer.concat(fuzzer.some(valid, fuzzer.bytes));
  const assembler = new MessageAssembler();
  const forwarded = [];
  let faults = 0;
  const scanner = new FrameScanner(masked, LIMIT, {
    frames(bytes, frames, count) {
      assert.equal(faults, 0);
      forwarded.push(Buffer.from(bytes.buffer.subarray(frames[0].start, frames[count - 1].end)));
      for (const each of frames.slice(0, count)) {
        if (each.opcode === OPCODE.close) closeCodeOf(bytes, each);
        const message = isControl(each.opcode) ? void isOwnPong(bytes, each) : assembler.add(bytes, each);
        assert(!message || message.end - message.start <= LIMIT);
      }
    },
    fault: () => assert.equal(++faults, 1),
  });
  for (let at = 0; at < stream.length;) {
    const read = Buffer.from(stream.subarray(at, (at += 1 + fuzzer.below(fuzzer.pick([20, 2000])))));
    scanner.push(bytesOf(read), read.length);
  }
  const passed = Buffer.concat(forwarded);
  assert(passed.equals(stream.subarray(0, passed.length)));
};

const packetOf = (payload, index, payloadType = 0, spareBytes = 0) => {
  const timestamp = index * (payloadType === OPUS_TYPE ? 960 : 160) - 500;
  return writeRtp({ sequence: 65_533 + index, timestamp, marker: false, payload }, payloadType, 7, spareBytes);
};

/** Through the reorderer and the decoders, as a tap reads it. */
export function rtp() {
  const streams = Object.entries({ pcmu: 0, opus: OPUS_TYPE }).map(([codec, payloadType]) => {
    const { encode, close } = createEncoder(codec as any, PCM_24K);
    const packets = Array.from({ length: 8 }, (_, index) => packetOf(encode(tone(1)), index, payloadType));
    close();
    return packets;
  });
  return (fuzzer: Mutator) => {
    let frames = 0;
    const stream = new RtpStream(OPUS_TYPE, (_frame, _format, atMs) =>
      assert(++frames < 1000 && Number.isFinite(atMs)),
    );
    try {
      for (const [index, packet] of fuzzer.some(fuzzer.pick(streams), fuzzer.bytes).entries()) {
        stream.push(packet.subarray(0, 1500), 20 * index);
        stream.tick(20 * index);
      }
      stream.tick(500);
    } finally {
      stream.close();
    }
  };
}

function reportsBetween(ours: RtpSession, theirs = new RtpSession(7, 8)) {
  const packet = readRtp(packetOf(Buffer.alloc(160), 0));
  for (const session of [ours, theirs]) session.sent(packet, 0);
  ours.received({ ...packet }, 0);
  theirs.received({ ...packet, ssrc: 9 }, 0);
  theirs.readReports(ours.writeReport(10), 20);
  return Buffer.concat([theirs.writeReport(30), Buffer.from("81cb000100000007", "hex")]);
}

export const rtcp = () => (fuzzer: Mutator) => {
  const session = new RtpSession(9, 8);
  session.readReports(fuzzer.bytes(reportsBetween(session)), 40);
  session.writeReport(50);
  assert(Object.values(session.statistics()).every((value) => value === undefined || value >= 0));
};

/** No damaged packet is accepted, and none keeps the whole one out. */
export const srtp = () => (fuzzer: Mutator) => {
  const [profile, saltBytes] = fuzzer.pick([
    [SRTP_AES_CM, 14],
    [SRTP_AES_GCM, 12],
  ]);
  const master = { key: fuzzer.noise(16), salt: fuzzer.noise(saltBytes) };
  const [sender, receiver] = [new Srtp(profile, master), new Srtp(profile, master)];
  const audio = packetOf(fuzzer.noise(40), 0, 0, sender.tagBytes);
  sender.protectRtp(audio);
  const report = sender.protectRtcp(reportsBetween(new RtpSession(9, 8)));
  for (const [whole, open] of [
    [audio, receiver.unprotectRtp],
    [report, receiver.unprotectRtcp],
  ] as any) {
    const damaged = Array.from({ length: 8 }, () => fuzzer.bytes(whole));
    for (const packet of damaged) assert(packet.equals(whole) || !open.call(receiver, packet));
    assert(open.call(receiver, whole));
  }
  // A peer holds the key, so it can also seal what is malformed.
  const sealed = fuzzer.bytes(packetOf(fuzzer.noise(40), 1, 0, sender.tagBytes));
  if (sender.protectRtp(sealed) && receiver.unprotectRtp(sealed)) readRtp(sealed, sealed.length - sender.tagBytes);
};

export const stun = () => (fuzzer: Mutator) => {
  const remote = { ufrag: "them", password: "a-password-of-22-letters" };
  const sped = new Sped(true);
  sped.hold(Buffer.of(22, 1));
  const attributes = sped.attributes(Buffer.of(22, 254, 253, 0));
  // Damage before signing reaches the code behind the integrity check.
  const odd = attributes.map(([type, value]) => [fuzzer.pick([type, type, fuzzer.below(0x2b)]), fuzzer.bytes(value)]);
  const check = writeCheck("us", remote, "nominating", attributes).bytes;
  const response = writeResponse(
    readStun(check),
    { host: fuzzer.pick(["127.0.0.1", "::1"]), port: 9 },
    remote.password,
    [],
  );
  for (const bytes of [
    fuzzer.bytes(check),
    fuzzer.bytes(response),
    writeCheck("us", remote, "controlling", odd as any).bytes,
  ]) {
    for (const message of [readStun(bytes), readStun(bytes, remote.password)].filter(Boolean)) {
      for (const read of [addresseeOf, nominates, sped.read]) read.call(sped, message);
      writeResponse(message, { host: "127.0.0.1", port: 9 }, remote.password, sped.attributes());
    }
  }
};

export async function sdp() {
  const peer = await OutgoingPeer.create({ warp: true });
  const offer = peer.offer();
  peer.close();
  await peer.released;
  const init = writeInit(localInit(1, 1));
  return (fuzzer: Mutator) => {
    readInit(fuzzer.bytes(init));
    try {
      readDescription(fuzzer.below(4) > 0 ? fuzzer.text(offer) : String(fuzzer.bytes(Buffer.from(offer))));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
  };
}

export function ticket() {
  const tickets = new Tickets(4000);
  const data = { port: 5000, maxMessageBytes: 1000, init: localInit(1, 1), channelId: 1 };
  const fingerprint = { algorithm: "sha256", hex: "ab".repeat(32) };
  const terms: any = {
    seed: "cd".repeat(12),
    role: "client",
    fingerprint,
    codec: "opus",
    payloadType: OPUS_TYPE,
    data,
  };
  return (fuzzer: Mutator) => {
    const { ufrag } = tickets.issue(terms, fuzzer.noise(fuzzer.below(25)), 1000);
    assert(tickets.read(ufrag));
    const resealed = fuzzer.bytes(Buffer.from(ufrag, "base64")).toString("base64").replaceAll("=", "");
    for (const text of [resealed, fuzzer.bytes(Buffer.from(ufrag)).toString("latin1"), fuzzer.text(ufrag)]) {
      ticketHasSnap(text);
      assert(text === ufrag || !tickets.read(text));
    }
  };
}
