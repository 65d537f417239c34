// The per-packet path of one connection: RTP and RTCP under SRTP, with no promise and none of werift's objects.
import { randomInt } from "node:crypto";
import { TICKS_PER_MS } from "../rtp/codec-names.ts";
import { readRtp, writeRtp, type RtpAudio, type RtpPacket } from "../rtp/packet.ts";
import { RtpSession } from "../rtp/session.ts";
import type { SrtpKeys } from "./srtp-profiles.ts";
import { Srtp } from "./srtp.ts";
import { ssrcOf, type Terms } from "./terms.ts";

export class SecureAudio {
  readonly session: RtpSession;
  readonly inbound: Srtp;
  readonly #outbound: Srtp;
  readonly #payloadType: number;
  readonly #ssrc: number;
  #sequenceOffset: number | undefined;

  constructor({ seed, codec, payloadType }: Terms, { profile, local, remote }: SrtpKeys) {
    this.#ssrc = ssrcOf(seed);
    this.#payloadType = payloadType;
    this.session = new RtpSession(this.#ssrc, TICKS_PER_MS[codec]);
    this.inbound = new Srtp(profile, remote);
    this.#outbound = new Srtp(profile, local);
  }

  /** Gaps in the sequence are kept, so a relay hides no loss. Nothing for a sequence number that was sent before. */
  seal(audio: RtpAudio): Buffer | undefined {
    // Starting far from a wrap, on either side, lets the peer count wraps rightly whichever packets it misses.
    this.#sequenceOffset ??= randomInt(0x1000, 0x4000) - audio.sequence;
    const bytes = writeRtp(audio, this.#payloadType, this.#ssrc, this.#outbound.tagBytes);
    bytes.writeUInt16BE((audio.sequence + this.#sequenceOffset) & 0xffff, 2);
    return this.#outbound.protectRtp(bytes) ? bytes : undefined;
  }

  /** Nothing for a packet that is forged, replayed, or not in the agreed codec. */
  open(bytes: Buffer, nowMs: number): RtpPacket | undefined {
    if (!this.inbound.unprotectRtp(bytes)) return undefined;
    const packet = readRtp(bytes, bytes.length - this.inbound.tagBytes);
    if (packet?.payloadType !== this.#payloadType) return undefined;
    this.session.received(packet, nowMs);
    return packet;
  }

  report(nowMs: number): Buffer {
    return this.#outbound.protectRtcp(this.session.writeReport(nowMs));
  }
}
