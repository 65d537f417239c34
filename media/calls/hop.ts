// What is kept of one WebRTC connection: how it was set up, and what RTP and RTCP say of its network.
import type { Codec } from "../rtp/codec-names.ts";
import type { RtpStatistics } from "../rtp/session.ts";
import type { Peer } from "../webrtc/peer.ts";
import type { Setup } from "../webrtc/setup.ts";

export interface Hop extends Setup, Partial<RtpStatistics> {
  /** Who is at the other end. */
  peer: "caller" | "backend";
  codec: Codec;
}

export function hopOf(side: Hop["peer"], peer: Peer): Hop {
  return { peer: side, codec: peer.codec, ...peer.setup(), ...peer.statistics() };
}
