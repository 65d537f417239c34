// RTP packets (RFC 3550) as plain numbers and bytes.

/** What a sender chooses. Gaps in `sequence` mean loss; a jump in `timestamp` alone means suppressed silence. */
export interface RtpAudio {
  /** 16 bits; it wraps. */
  sequence: number;
  /** 32 bits on the codec's clock; it wraps. */
  timestamp: number;
  marker: boolean;
  payload: Uint8Array;
}

export interface RtpPacket extends RtpAudio {
  payloadType: number;
  ssrc: number;
}

const RTP_HEADER_BYTES = 12;

const VERSION_2 = 0x80;
const PADDING = 0x20;
const EXTENSION = 0x10;
const MARKER = 0x80;

/** Tells RTCP from RTP on a shared port (RFC 5761). */
export function isRtcp(bytes: Uint8Array): boolean {
  return bytes.length > 1 && bytes[1]! >= 192 && bytes[1]! <= 223;
}

/** The length of the header with its CSRCs and extension, or nothing if this is not RTP. */
export function rtpHeaderLength(bytes: Buffer): number | undefined {
  if (bytes.length < RTP_HEADER_BYTES || (bytes[0]! & 0xc0) !== VERSION_2) return undefined;
  let length = RTP_HEADER_BYTES + 4 * (bytes[0]! & 0x0f);
  if (bytes[0]! & EXTENSION) {
    if (length + 4 > bytes.length) return undefined;
    length += 4 + 4 * bytes.readUInt16BE(length + 2);
  }
  return length <= bytes.length ? length : undefined;
}

/** Reads the packet that ends at `end`. Its payload is a view of `bytes`. */
export function readRtp(bytes: Buffer, end: number = bytes.length): RtpPacket | undefined {
  const start = rtpHeaderLength(bytes);
  if (start === undefined) return undefined;
  const payloadEnd = bytes[0]! & PADDING ? end - bytes[end - 1]! : end;
  if (payloadEnd < start) return undefined;
  return {
    sequence: bytes.readUInt16BE(2),
    timestamp: bytes.readUInt32BE(4),
    marker: (bytes[1]! & MARKER) !== 0,
    payload: bytes.subarray(start, payloadEnd),
    payloadType: bytes[1]! & 0x7f,
    ssrc: bytes.readUInt32BE(8),
  };
}

/** `spareBytes` are left unwritten at the end, for an authentication tag. */
export function writeRtp(audio: RtpAudio, payloadType: number, ssrc: number, spareBytes = 0): Buffer {
  const bytes = Buffer.allocUnsafe(RTP_HEADER_BYTES + audio.payload.length + spareBytes);
  bytes[0] = VERSION_2;
  bytes[1] = payloadType | (audio.marker ? MARKER : 0);
  bytes.writeUInt16BE(audio.sequence & 0xffff, 2);
  bytes.writeUInt32BE(audio.timestamp >>> 0, 4);
  bytes.writeUInt32BE(ssrc, 8);
  bytes.set(audio.payload, RTP_HEADER_BYTES);
  return bytes;
}

/** How far `sequence` is ahead of `reference`, across a wrap. Negative if it is behind. */
export function sequenceDistance(sequence: number, reference: number): number {
  return ((sequence - reference) << 16) >> 16;
}
