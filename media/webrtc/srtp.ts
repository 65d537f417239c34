// SRTP and SRTCP for one direction of a connection: key derivation, packet indexes and replay protection.
import { createCipheriv } from "node:crypto";
import { rtpHeaderLength, sequenceDistance } from "../rtp/packet.ts";
import { CounterMode, GaloisMode, MAX_PACKET_BYTES, type SessionKeys, type Transform } from "./srtp-ciphers.ts";
import { SRTP_AES_CM, type MasterKey } from "./srtp-profiles.ts";

const WINDOW = 128;
const MAX_STREAMS = 16;
const RTCP_HEADER_BYTES = 8;
const RTCP_INDEX_BYTES = 4;
const RTCP_ENCRYPTED = 0x8000_0000;
const RTP_LABEL = 0;
const RTCP_LABEL = 3;

export function deriveKeys({ key, salt }: MasterKey, firstLabel: number): SessionKeys {
  const derive = (label: number, length: number): Buffer => {
    const iv = Buffer.alloc(16);
    iv.set(salt);
    iv[7]! ^= label;
    return createCipheriv("aes-128-ctr", key, iv).update(Buffer.alloc(length));
  };
  return {
    key: derive(firstLabel, 16),
    authKey: derive(firstLabel + 1, 20),
    salt: derive(firstLabel + 2, salt.length),
  };
}

/** The packet indexes that one stream has used. */
class ReplayWindow {
  highest = 0;
  readonly #seen = new Float64Array(WINDOW).fill(NaN);

  isFresh(index: number): boolean {
    return index >= 0 && index > this.highest - WINDOW && this.#seen[index % WINDOW] !== index;
  }

  add(index: number): void {
    this.#seen[index % WINDOW] = index;
    this.highest = Math.max(this.highest, index);
  }
}

class Streams extends Map<number, ReplayWindow> {
  isFresh(ssrc: number, index: number): boolean {
    return this.get(ssrc)?.isFresh(index) ?? this.size < MAX_STREAMS;
  }

  add(ssrc: number, index: number): void {
    if (!this.has(ssrc)) this.set(ssrc, new ReplayWindow());
    this.get(ssrc)!.add(index);
  }
}

export class Srtp {
  readonly tagBytes: number;
  /** Whether the last RTP packet accepted was the newest of its stream. */
  wasNewest = false;
  readonly #counterMode: boolean;
  readonly #rtp: Transform;
  readonly #rtcp: Transform;
  readonly #rtpStreams = new Streams();
  readonly #rtcpStreams = new Streams();
  #rtcpIndex = 0;

  constructor(profile: number, master: MasterKey) {
    this.#counterMode = profile === SRTP_AES_CM;
    const Mode = this.#counterMode ? CounterMode : GaloisMode;
    this.tagBytes = Mode.TAG_BYTES;
    this.#rtp = new Mode(deriveKeys(master, RTP_LABEL));
    this.#rtcp = new Mode(deriveKeys(master, RTCP_LABEL));
  }

  /**
   * Encrypts in place a packet that ends with `tagBytes` to spare. Refuses a sequence number that was used before,
   * since a second payload under the same keystream would give both away.
   */
  protectRtp(packet: Buffer): boolean {
    return this.#transformRtp(packet, true);
  }

  /** Decrypts in place; the tag stays at the end. False for a packet that is forged, damaged or replayed. */
  unprotectRtp(packet: Buffer): boolean {
    return this.#transformRtp(packet, false);
  }

  protectRtcp(plain: Buffer): Buffer {
    const index = ++this.#rtcpIndex;
    const sealed = Buffer.concat([plain], plain.length + this.tagBytes);
    const trailer = Buffer.alloc(RTCP_INDEX_BYTES);
    trailer.writeUInt32BE(RTCP_ENCRYPTED + index);
    this.#rtcp.seal(sealed, RTCP_HEADER_BYTES, plain.length, plain.readUInt32BE(4), index, RTCP_ENCRYPTED + index);
    const trailerAt = this.#trailerOffset(plain.length);
    return Buffer.concat([sealed.subarray(0, trailerAt), trailer, sealed.subarray(trailerAt)]);
  }

  unprotectRtcp(packet: Buffer): Buffer | undefined {
    const end = packet.length - this.tagBytes - RTCP_INDEX_BYTES;
    if (end < RTCP_HEADER_BYTES || packet.length > MAX_PACKET_BYTES) return undefined;
    const trailerAt = this.#trailerOffset(end);
    const trailer = packet.readUInt32BE(trailerAt);
    const index = trailer - RTCP_ENCRYPTED;
    const ssrc = packet.readUInt32BE(4);
    if (index < 0 || !this.#rtcpStreams.isFresh(ssrc, index)) return undefined;
    const sealed = Buffer.concat([packet.subarray(0, trailerAt), packet.subarray(trailerAt + RTCP_INDEX_BYTES)]);
    if (!this.#rtcp.open(sealed, RTCP_HEADER_BYTES, end, ssrc, index, trailer)) return undefined;
    this.#rtcpStreams.add(ssrc, index);
    return sealed.subarray(0, end);
  }

  /** RTCP's index comes before the tag in counter mode, and after it in GCM. */
  #trailerOffset(end: number): number {
    return this.#counterMode ? end : end + this.tagBytes;
  }

  #transformRtp(packet: Buffer, seal: boolean): boolean {
    const start = rtpHeaderLength(packet);
    const end = packet.length - this.tagBytes;
    if (start === undefined || end < start || packet.length > MAX_PACKET_BYTES) return false;
    const ssrc = packet.readUInt32BE(8);
    const sequence = packet.readUInt16BE(2);
    const highest = this.#rtpStreams.get(ssrc)?.highest ?? sequence;
    const index = highest + sequenceDistance(sequence, highest);
    if (!this.#rtpStreams.isFresh(ssrc, index)) return false;
    if (seal) this.#rtp.seal(packet, start, end, ssrc, index);
    else if (!this.#rtp.open(packet, start, end, ssrc, index)) return false;
    this.#rtpStreams.add(ssrc, index);
    this.wasNewest = index >= highest;
    return true;
  }
}
