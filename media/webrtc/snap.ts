// SNAP (draft-hancke-tsvwg-snap): the SCTP INIT chunk travels in the SDP, so that SCTP needs no handshake.

export interface SctpInit {
  tag: number;
  windowBytes: number;
  outboundStreams: number;
  inboundStreams: number;
  firstTsn: number;
  /** Whether messages may be abandoned (RFC 3758). */
  partialReliability: boolean;
}

const INIT = 1;
const FIXED_BYTES = 20;
const MIN_WINDOW_BYTES = 1500;
const FORWARD_TSN_SUPPORTED = 0xc000;
/** The two parameters as we write them: Forward-TSN-Supported, and Supported Extensions with RE-CONFIG and FORWARD-TSN. */
const PARAMETERS = Buffer.from("c00000048008000682c0", "hex");

/** What werift's SCTP would announce. */
export function localInit(tag: number, firstTsn: number): SctpInit {
  const streams = { outboundStreams: 65_535, inboundStreams: 65_535 };
  return { tag, firstTsn, windowBytes: 2 ** 20, ...streams, partialReliability: true };
}

/** Nothing for a chunk that is not a valid INIT: the draft has it ignored, and the ordinary handshake runs. */
export function readInit(chunk: Buffer): SctpInit | undefined {
  if (chunk.length < FIXED_BYTES || chunk[0] !== INIT) return undefined;
  const length = chunk.readUInt16BE(2);
  if (length < FIXED_BYTES || length > chunk.length || chunk.length - length > 3) return undefined;
  const init = {
    tag: chunk.readUInt32BE(4),
    windowBytes: chunk.readUInt32BE(8),
    outboundStreams: chunk.readUInt16BE(12),
    inboundStreams: chunk.readUInt16BE(14),
    firstTsn: chunk.readUInt32BE(16),
    partialReliability: false,
  };
  if (!init.tag || !init.outboundStreams || !init.inboundStreams || init.windowBytes < MIN_WINDOW_BYTES)
    return undefined;
  for (let offset = FIXED_BYTES; offset < length;) {
    if (offset + 4 > length) return undefined;
    const parameterBytes = chunk.readUInt16BE(offset + 2);
    if (parameterBytes < 4 || offset + parameterBytes > length) return undefined;
    if (chunk.readUInt16BE(offset) === FORWARD_TSN_SUPPORTED) init.partialReliability = true;
    offset += 4 * Math.ceil(parameterBytes / 4);
  }
  return init;
}

export function writeInit(init: SctpInit): Buffer {
  const chunk = Buffer.concat([Buffer.alloc(FIXED_BYTES), ...(init.partialReliability ? [PARAMETERS] : [])]);
  chunk[0] = INIT;
  chunk.writeUInt16BE(chunk.length, 2);
  chunk.writeUInt32BE(init.tag, 4);
  chunk.writeUInt32BE(init.windowBytes, 8);
  chunk.writeUInt16BE(init.outboundStreams, 12);
  chunk.writeUInt16BE(init.inboundStreams, 14);
  chunk.writeUInt32BE(init.firstTsn, 16);
  return chunk;
}
