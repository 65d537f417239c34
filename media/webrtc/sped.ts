// SPED (draft-hancke-webrtc-sped): DTLS handshake datagrams ride in ICE checks, so that the two handshakes overlap.
// Ours ride only until a path is known. From then on they go as plain DTLS, which every peer takes.
import { crc32 } from "werift";
import type { Attribute, Stun } from "./stun.ts";

const DATA = 0xc070;
const ACKNOWLEDGEMENT = 0xc071;
const MAX_ACKNOWLEDGED = 4;
const MAX_WAITING = 8;

/** Leaves room in 1,200 bytes for a check whose user name is a ticket. */
export const SPED_MTU = 880;

export const isDtls = (bytes: Buffer): boolean => bytes[0]! >= 20 && bytes[0]! <= 63;

const checksumOf = (datagram: Uint8Array): number => crc32(Buffer.from(datagram)) >>> 0;
const valueOf = (message: Stun, type: number): Buffer | undefined =>
  message.rawAttributes.find((raw) => raw.type === type)?.value;

export class Sped {
  /** Whether a datagram has crossed in a check, in either direction. */
  used = false;
  /** Our datagrams that have had no path to go by, and that the peer has not acknowledged. */
  waiting: Uint8Array[] = [];
  #enabled: boolean;
  #received: number[] = [];

  constructor(enabled: boolean) {
    this.#enabled = enabled;
  }

  get enabled(): boolean {
    return this.#enabled;
  }

  hold(datagram: Uint8Array): void {
    if (this.waiting.length < MAX_WAITING) this.waiting.push(datagram);
  }

  /** Takes an authenticated message. Returns the datagram in it, unless that is a repeat. */
  read(message: Stun): Buffer | undefined {
    const [datagram, acknowledged] = [valueOf(message, DATA), valueOf(message, ACKNOWLEDGEMENT)];
    if (!this.#enabled) return undefined;
    for (let at = 0; acknowledged && at + 4 <= acknowledged.length; at += 4) {
      this.used ||= this.waiting.length > 0;
      this.waiting = this.waiting.filter((ours) => checksumOf(ours) !== acknowledged.readUInt32BE(at));
    }
    if (!datagram || !isDtls(datagram) || this.#received.includes(checksumOf(datagram))) return undefined;
    this.#received = [...this.#received, checksumOf(datagram)].slice(-MAX_ACKNOWLEDGED);
    this.used = true;
    return datagram;
  }

  attributes(datagram: Uint8Array = new Uint8Array()): Attribute[] {
    if (!this.#enabled) return [];
    const acknowledged = Buffer.alloc(4 * this.#received.length);
    for (const [index, checksum] of this.#received.entries()) acknowledged.writeUInt32BE(checksum, 4 * index);
    return [
      [ACKNOWLEDGEMENT, acknowledged],
      [DATA, datagram],
    ];
  }

  finish(): void {
    this.#enabled = false;
  }
}
