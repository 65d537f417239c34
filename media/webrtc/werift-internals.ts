// Every use of werift beyond its public API. Its SCTP runs here without its ICE and DTLS transports, and gains SNAP.
// test/media/webrtc/werift-internals.test.ts fails when a member that is named here changes.
import { Event, RTCSctpTransport, type DtlsSocket, type RTCDtlsTransport } from "werift";
import type { SctpInit } from "./snap.ts";
import { MAX_MESSAGE_BYTES, SCTP_PORT } from "./terms.ts";

/** The steps of a DTLS handshake. In version 1.3 a server can write before the client is authenticated. */
interface Progress {
  readiness: { peerHandshakeAuthenticated: boolean };
  waitForWriteReady(): Promise<void>;
  waitForPeerHandshakeAuthenticated(): Promise<void>;
}

export const progressOf = (socket: DtlsSocket): Progress => socket as unknown as Progress;

/** The members of werift's `SCTP` class that it does not export. */
interface Sctp {
  isServer: boolean;
  rto: number;
  localVerificationTag: number;
  localTsn: number;
  lastSackedTsn: number;
  advancedPeerAckTsn: number;
  reconfigRequestSeq: number;
  remoteVerificationTag: number;
  lastReceivedTsn: number;
  reconfigResponseSeq: number;
  ssthresh: number;
  peerAdvertisedRwnd: number;
  remotePartialReliability: boolean;
  _inboundStreamsCount: number;
  _outboundStreamsCount: number;
  advertisedRwnd: number;
  sackMisOrdered: Set<number>;
  sentQueue: { length: number };
  start(remotePort: number): Promise<void>;
  init(): Promise<void>;
  setState(state: number): void;
  handleData(packet: Buffer): Promise<void>;
}

const CLOSED = 1;
const ESTABLISHED = 4;
/** RFC 9260's first retransmission timeout. werift has the older 3 s. */
const FIRST_TIMEOUT_SECONDS = 1;
const MAX_CHUNKS_OUT_OF_ORDER = 2048;

const previous = (tsn: number): number => (tsn - 1) >>> 0;

export class Association {
  readonly transport = new RTCSctpTransport(SCTP_PORT, MAX_MESSAGE_BYTES);
  readonly #sctp: Sctp;

  constructor(role: "client" | "server", sendData: (packet: Buffer) => Promise<void>) {
    // With this ICE role werift lets the peer open a channel on an id of either parity, as some stacks do.
    const iceRoleAtStart = role === "client" ? "controlling" : "controlled";
    const dtls = { role, iceRoleAtStart, sendData, onStateChange: new Event(), onRoleChange: new Event() };
    this.transport.setDtlsTransport(dtls as unknown as RTCDtlsTransport);
    this.#sctp = this.transport.sctp as unknown as Sctp;
    this.#sctp.isServer = true;
    this.#sctp.rto = FIRST_TIMEOUT_SECONDS;
  }

  /** Whether anything sent is not yet acknowledged. */
  get isSending(): boolean {
    return this.#sctp.sentQueue.length > 0;
  }

  /** Sends an INIT and accepts the peer's too, as browsers do. Stacks disagree about whose turn it is. */
  async initiate(remotePort: number): Promise<void> {
    await Promise.all([this.#sctp.start(remotePort), this.#sctp.init()]);
  }

  /** SNAP: goes straight to the state in which the two INITs would have left the association. */
  async establish(remotePort: number, local: SctpInit, remote: SctpInit): Promise<void> {
    const sctp = this.#sctp;
    sctp.localVerificationTag = local.tag;
    sctp.localTsn = sctp.reconfigRequestSeq = local.firstTsn;
    sctp.lastSackedTsn = sctp.advancedPeerAckTsn = previous(local.firstTsn);
    sctp.remoteVerificationTag = remote.tag;
    sctp.lastReceivedTsn = sctp.reconfigResponseSeq = previous(remote.firstTsn);
    sctp.ssthresh = sctp.peerAdvertisedRwnd = remote.windowBytes;
    sctp.remotePartialReliability = remote.partialReliability;
    sctp._inboundStreamsCount = Math.min(remote.outboundStreams, local.inboundStreams);
    sctp._outboundStreamsCount = Math.min(remote.inboundStreams, local.outboundStreams);
    const started = sctp.start(remotePort);
    sctp.setState(ESTABLISHED);
    await started;
  }

  /** Rejects for a malformed packet, and for a peer that overruns our window, which werift would let it do without end. */
  async receive(packet: Buffer): Promise<void> {
    const sctp = this.#sctp;
    await sctp.handleData(packet);
    if (sctp.advertisedRwnd < -MAX_MESSAGE_BYTES || sctp.sackMisOrdered.size > MAX_CHUNKS_OUT_OF_ORDER) {
      throw new Error("The peer overran the data channel's receive window");
    }
  }

  stop(): void {
    this.#sctp.setState(CLOSED);
  }
}
