// RTCP (RFC 3550): the sender and receiver reports that loss, jitter and round trip come from, and BYE.

/** What a receiver says about one stream. */
export interface ReportBlock {
  ssrc: number;
  /** Since the last report, in 256ths. */
  fractionLost: number;
  packetsLost: number;
  highestSequence: number;
  /** In timestamp units. */
  jitter: number;
  /** The `ntp` of the last sender report received, or 0 on the wire if there was none, and the time since then. */
  lastSenderReport: number;
  delaySinceSenderReport: number;
}

export interface SenderInfo {
  /** The middle 32 bits of an NTP time. Like every time in a report, it counts 65,536ths of a second. */
  ntp: number;
  timestamp: number;
  packets: number;
  bytes: number;
}

export interface Report {
  ssrc: number;
  sender?: SenderInfo;
  blocks: ReportBlock[];
}

const SENDER_REPORT = 200;
const RECEIVER_REPORT = 201;
const SOURCE_DESCRIPTION = 202;
const GOODBYE = 203;
const CNAME = 1;
const BLOCK_BYTES = 24;
const blocksOffset = (fromSender: boolean): number => (fromSender ? 28 : 8);

function readBlock(bytes: Buffer): ReportBlock {
  return {
    ssrc: bytes.readUInt32BE(0),
    fractionLost: bytes[4]!,
    packetsLost: bytes.readIntBE(5, 3),
    highestSequence: bytes.readUInt32BE(8),
    jitter: bytes.readUInt32BE(12),
    lastSenderReport: bytes.readUInt32BE(16),
    delaySinceSenderReport: bytes.readUInt32BE(20),
  };
}

function readReport(packet: Buffer, count: number): Report | undefined {
  const fromSender = packet[1] === SENDER_REPORT;
  const offset = blocksOffset(fromSender);
  if (packet.length < offset + count * BLOCK_BYTES) return undefined;
  const blocks = Array.from({ length: count }, (_, index) => readBlock(packet.subarray(offset + index * BLOCK_BYTES)));
  const word = (at: number): number => packet.readUInt32BE(at);
  if (!fromSender) return { ssrc: word(4), blocks };
  return { ssrc: word(4), sender: { ntp: word(10), timestamp: word(16), packets: word(20), bytes: word(24) }, blocks };
}

/** Reads a compound packet, passing over the kinds that are of no use here. Nothing if it is malformed. */
export function readRtcp(bytes: Buffer): { reports: Report[]; goodbyes: number[] } | undefined {
  const reports: Report[] = [];
  const goodbyes: number[] = [];
  for (let rest = bytes; rest.length > 0;) {
    if (rest.length < 4 || rest[0]! >> 6 !== 2) return undefined;
    const length = 4 * (rest.readUInt16BE(2) + 1);
    const count = rest[0]! & 0x1f;
    if (length > rest.length) return undefined;
    if (rest[1] === SENDER_REPORT || rest[1] === RECEIVER_REPORT) {
      const report = readReport(rest.subarray(0, length), count);
      if (!report) return undefined;
      reports.push(report);
    } else if (rest[1] === GOODBYE) {
      if (4 + 4 * count > length) return undefined;
      for (let index = 1; index <= count; index++) goodbyes.push(rest.readUInt32BE(4 * index));
    }
    rest = rest.subarray(length);
  }
  return { reports, goodbyes };
}

function startPacket(type: number, count: number, length: number, ssrc: number): Buffer {
  const packet = Buffer.alloc(length);
  packet[0] = 0x80 | count;
  packet[1] = type;
  packet.writeUInt16BE(length / 4 - 1, 2);
  packet.writeUInt32BE(ssrc, 4);
  return packet;
}

/** A report followed by the sender's name, which is the least that a compound packet holds. `name` is ASCII. */
export function writeRtcp({ ssrc, sender, blocks }: Report, name: string): Buffer {
  const offset = blocksOffset(sender !== undefined);
  const length = offset + blocks.length * BLOCK_BYTES;
  const report = startPacket(sender ? SENDER_REPORT : RECEIVER_REPORT, blocks.length, length, ssrc);
  const word = (value: number, at: number): number => report.writeUInt32BE(value >>> 0, at);
  if (sender) {
    word(sender.ntp, 10);
    word(sender.timestamp, 16);
    word(sender.packets, 20);
    word(sender.bytes, 24);
  }
  for (const [index, block] of blocks.entries()) {
    const at = offset + index * BLOCK_BYTES;
    word(block.ssrc, at);
    word((block.fractionLost << 24) | (block.packetsLost & 0xff_ffff), at + 4);
    word(block.highestSequence, at + 8);
    word(block.jitter, at + 12);
    word(block.lastSenderReport, at + 16);
    word(block.delaySinceSenderReport, at + 20);
  }
  const description = startPacket(SOURCE_DESCRIPTION, 1, 4 * Math.ceil((11 + name.length) / 4), ssrc);
  description.set([CNAME, name.length, ...Buffer.from(name)], 8);
  return Buffer.concat([report, description]);
}
