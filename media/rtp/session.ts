// One audio stream in each direction: their statistics, and the RTCP reports that the two ends exchange about them.
import { sequenceDistance, type RtpAudio, type RtpPacket } from "./packet.ts";
import { Reception } from "./reception.ts";
import { readRtcp, writeRtcp, type ReportBlock } from "./rtcp.ts";

export interface RtpStatistics {
  packetsSent: number;
  packetsReceived: number;
  /** On the way here. */
  packetsLost: number;
  jitterMs?: number;
  /** On the way to the peer, by its last report. A relay's figure includes the gaps that it passed on. */
  remotePacketsLost?: number;
  remoteJitterMs?: number;
  roundTripMs?: number;
}

const NTP_PER_MS = 65.536;
const ntpOf = (ms: number): number => Math.round(ms * NTP_PER_MS) >>> 0;

interface Source {
  ssrc: number;
  reception: Reception;
  sequenceOffset: number;
  timestampOffset: number;
  senderReport?: { ntp: number; arrivedMs: number };
}

export class RtpSession {
  readonly #ssrc: number;
  readonly #ticksPerMs: number;
  #source: Source | undefined;
  /** Totals of the sources before this one. */
  readonly #earlier = { received: 0, lost: 0 };
  readonly #newest = { sequence: 0, timestamp: 0, arrivedMs: 0 };
  readonly #sent = { packets: 0, bytes: 0, timestamp: 0, atMs: 0 };
  #remote: ReportBlock | undefined;
  #roundTripMs: number | undefined;

  constructor(ssrc: number, ticksPerMs: number) {
    this.#ssrc = ssrc;
    this.#ticksPerMs = ticksPerMs;
  }

  /** Counts a packet. If the peer has changed its SSRC, renumbers the packet to follow on from the old stream. */
  received(packet: RtpPacket, nowMs: number): void {
    const source = this.#source?.ssrc === packet.ssrc ? this.#source : this.#follow(packet, nowMs);
    source.reception.add(packet, nowMs);
    packet.sequence = (packet.sequence + source.sequenceOffset) & 0xffff;
    packet.timestamp = (packet.timestamp + source.timestampOffset) >>> 0;
    if (source.reception.received > 1 && sequenceDistance(packet.sequence, this.#newest.sequence) < 0) return;
    this.#newest.sequence = packet.sequence;
    this.#newest.timestamp = packet.timestamp;
    this.#newest.arrivedMs = nowMs;
  }

  sent(audio: RtpAudio, nowMs: number): void {
    this.#sent.packets++;
    this.#sent.bytes += audio.payload.length;
    this.#sent.timestamp = audio.timestamp;
    this.#sent.atMs = nowMs;
  }

  /** Takes in the peer's RTCP. Returns the round trip, if it gave a new measurement. */
  readReports(bytes: Buffer, nowMs: number): number | undefined {
    let roundTripMs: number | undefined;
    for (const { ssrc, sender, blocks } of readRtcp(bytes)?.reports ?? []) {
      if (sender && ssrc === this.#source?.ssrc) this.#source.senderReport = { ntp: sender.ntp, arrivedMs: nowMs };
      const block = blocks.find((candidate) => candidate.ssrc === this.#ssrc);
      this.#remote = block ?? this.#remote;
      if (!block?.lastSenderReport) continue;
      const elapsed = (ntpOf(nowMs) - block.lastSenderReport - block.delaySinceSenderReport) | 0;
      this.#roundTripMs = roundTripMs = Math.max(0, elapsed / NTP_PER_MS);
    }
    return roundTripMs;
  }

  writeReport(nowMs: number): Buffer {
    const { packets, bytes, timestamp, atMs } = this.#sent;
    const sender = { ntp: ntpOf(nowMs), timestamp: timestamp + (nowMs - atMs) * this.#ticksPerMs, packets, bytes };
    const source = this.#source;
    const block = source && {
      ssrc: source.ssrc,
      ...source.reception.report(),
      lastSenderReport: source.senderReport?.ntp ?? 0,
      delaySinceSenderReport: ntpOf(nowMs - (source.senderReport?.arrivedMs ?? nowMs)),
    };
    const report = { ssrc: this.#ssrc, sender: packets > 0 ? sender : undefined, blocks: block ? [block] : [] };
    return writeRtcp(report, String(this.#ssrc));
  }

  statistics(): RtpStatistics {
    const reception = this.#source?.reception;
    return {
      packetsSent: this.#sent.packets,
      packetsReceived: this.#earlier.received + (reception?.received ?? 0),
      packetsLost: this.#earlier.lost + (reception?.lost ?? 0),
      jitterMs: reception?.jitterMs,
      remotePacketsLost: this.#remote && Math.max(0, this.#remote.packetsLost),
      remoteJitterMs: this.#remote && this.#remote.jitter / this.#ticksPerMs,
      roundTripMs: this.#roundTripMs,
    };
  }

  #follow({ ssrc, sequence, timestamp }: RtpPacket, nowMs: number): Source {
    const source = { ssrc, reception: new Reception(this.#ticksPerMs), sequenceOffset: 0, timestampOffset: 0 };
    if (this.#source) {
      this.#earlier.received += this.#source.reception.received;
      this.#earlier.lost += this.#source.reception.lost;
      const pauseTicks = Math.round(nowMs - this.#newest.arrivedMs) * this.#ticksPerMs;
      source.sequenceOffset = this.#newest.sequence + 1 - sequence;
      source.timestampOffset = this.#newest.timestamp + pauseTicks - timestamp;
    }
    return (this.#source = source);
  }
}
