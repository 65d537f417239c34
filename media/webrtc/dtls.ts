// One DTLS connection on the secure thread: it checks the peer's certificate, exports SRTP keys and carries SCTP.
import { hash } from "node:crypto";
import { DtlsClient, DtlsServer, DtlsVersion, keyLength, saltLength } from "werift";
import { messageOf } from "../errors.ts";
import { DataChannel } from "./data-channel.ts";
import type { Certificate } from "./identity.ts";
import type { CloseReason, Notice } from "./secure-messages.ts";
import { SPED_MTU } from "./sped.ts";
import { SRTP_AES_CM, SRTP_AES_GCM } from "./srtp-profiles.ts";
import type { Terms } from "./terms.ts";
import { progressOf } from "./werift-internals.ts";

type Options = ConstructorParameters<typeof DtlsServer>[0];

export class DtlsConnection {
  readonly #terms: Terms;
  readonly #notify: (notice: Notice) => void;
  readonly #transport: Options["transport"];
  readonly #socket: DtlsClient | DtlsServer;
  readonly #channel: DataChannel | undefined;
  /** Records that came between the peer's Finished and our check of its certificate. */
  #unverified: Buffer[] | undefined = [];
  #allSigned = true;
  #ended = false;

  constructor(terms: Terms, label: string | undefined, certificate: Certificate, notify: (notice: Notice) => void) {
    this.#terms = terms;
    this.#notify = notify;
    this.#transport = {
      type: "udp",
      address: { address: "0.0.0.0", port: 0, family: "IPv4" },
      closed: false,
      peerAuthenticated: true,
      onData() {},
      send: async (bytes) => notify({ type: "datagram", bytes: new Uint8Array(bytes) }),
      async close() {},
    };
    const options: Options = {
      ...certificate,
      transport: this.#transport,
      srtpProfiles: [SRTP_AES_CM, SRTP_AES_GCM],
      extendedMasterSecret: true,
      protocolVersions: terms.dtls13 ? [DtlsVersion.V1_3, DtlsVersion.V1_2] : [DtlsVersion.V1_2],
      // No cookie exchange in DTLS 1.3: the path's credit keeps a forged source address from amplifying.
      addressValidation: "ice-authenticated",
      verifyRemoteCertificate: (der) => this.#isExpected(der),
    };
    this.#socket =
      terms.role === "server"
        ? new DtlsServer({ ...options, certificateRequest: true })
        : new DtlsClient(terms.sped ? { ...options, mtu: SPED_MTU } : options);
    const carrier = { send: (packet: Buffer) => this.#socket.send(packet), notify, fail: this.fail };
    this.#channel = terms.data && new DataChannel(terms, terms.data, label, carrier);
    this.#socket.onData.subscribe((packet) =>
      this.#unverified ? this.#unverified.push(packet) : this.#channel?.receive(packet),
    );
    this.#socket.onError.subscribe(this.fail);
    this.#socket.onClose.subscribe(() => this.#end("remote"));
    this.#handshake().catch(this.fail);
  }

  receive(datagram: Buffer, signed: boolean): void {
    this.#allSigned &&= signed;
    this.#transport.onData(datagram, ["0.0.0.0", 9]);
  }

  send(data: string | Uint8Array): void {
    this.#channel?.send(data);
  }

  /** Gives the messages already sent a moment to arrive, then says goodbye. */
  async close(): Promise<void> {
    if (!this.#unverified) await this.#channel?.drained();
    this.#end("local");
  }

  readonly fail = (error: unknown): void => this.#end("failed", messageOf(error));

  async #handshake(): Promise<void> {
    const socket = this.#socket;
    if (socket instanceof DtlsClient) socket.connect().catch(this.fail);
    const progress = progressOf(socket);
    await progress.waitForWriteReady();
    // A DTLS 1.3 server can write a round trip before it sees the client's certificate. That is safe if the
    // ClientHello was signed with the ICE password, which only the caller was told.
    if (this.#allSigned && !progress.readiness.peerHandshakeAuthenticated) this.#startWriting(false);
    await progress.waitForPeerHandshakeAuthenticated();
    if (!this.#isExpected(socket.remoteCertificate))
      throw new Error("The peer's certificate is not the one in its SDP");
    this.#startWriting(true);
    const records = this.#unverified!;
    this.#unverified = undefined;
    for (const packet of records) this.#channel?.receive(packet);
  }

  #isExpected(der: Buffer | undefined): boolean {
    const { algorithm, hex } = this.#terms.fingerprint;
    return der !== undefined && hash(algorithm, der) === hex;
  }

  #startWriting(verified: boolean): void {
    const profile = this.#socket.srtp.srtpProfile;
    if (!profile) throw new Error("The peer has neither AES-CM with an 80-bit tag nor AES-128-GCM for SRTP");
    const { localKey, localSalt, remoteKey, remoteSalt } = this.#socket.extractSessionKeys(
      keyLength(profile),
      saltLength(profile),
    );
    const master = (key: Buffer, salt: Buffer) => ({ key: new Uint8Array(key), salt: new Uint8Array(salt) });
    const keys = { profile, local: master(localKey, localSalt), remote: master(remoteKey, remoteSalt) };
    this.#notify({ type: "keys", keys, dtls13: this.#socket.isDtls13, verified });
    this.#channel?.start();
  }

  #end(reason: CloseReason, detail?: string): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#channel?.stop();
    void this.#socket.close({ notify: true });
    // The goodbye is written from a promise, and must go out first.
    setImmediate(() => this.#notify({ type: "closed", reason, detail }));
  }
}
