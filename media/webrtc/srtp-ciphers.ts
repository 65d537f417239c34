// The two SRTP transforms: AES-CM with HMAC-SHA1 (RFC 3711) and AES-GCM (RFC 7714). Both work in place.
import { createCipheriv, createDecipheriv, createSecretKey, hash, type Cipher, type KeyObject } from "node:crypto";

export interface SessionKeys {
  key: Buffer;
  salt: Buffer;
  authKey: Buffer;
}

/**
 * Bytes before `start` stay in the clear, those from `start` to `end` are encrypted, and the tag goes at `end`.
 * `trailer` is the word that holds an RTCP packet's index, which is authenticated too. RTP has none.
 */
export interface Transform {
  seal(packet: Buffer, start: number, end: number, ssrc: number, index: number, trailer?: number): void;
  /** False, with the packet unchanged, if the tag is wrong. */
  open(packet: Buffer, start: number, end: number, ssrc: number, index: number, trailer?: number): boolean;
}

export const MAX_PACKET_BYTES = 2048;

const AES_BLOCK = 16;
const SHA1_BLOCK = 64;
const SHA1_BYTES = 20;

/** Writes the salt, XORed with the SSRC and the 48-bit index that end where it ends. */
function writeIv(iv: Buffer, salt: Buffer, ssrc: number, index: number): void {
  const at = salt.length - 10;
  iv.set(salt);
  iv.writeInt32BE(salt.readInt32BE(at) ^ ssrc, at);
  iv.writeInt32BE(salt.readInt32BE(at + 4) ^ Math.floor(index / 0x1_0000), at + 4);
  iv.writeUInt16BE(salt.readUInt16BE(at + 8) ^ (index & 0xffff), at + 8);
}

// Every call is synchronous, so all streams share this scratch space.
const counters = Buffer.alloc(MAX_PACKET_BYTES);
const innerMessage = Buffer.alloc(SHA1_BLOCK + MAX_PACKET_BYTES + 4);

function paddedKey(key: Buffer, pad: number, length: number): Buffer {
  const block = Buffer.alloc(length, pad);
  for (const [index, byte] of key.entries()) block[index]! ^= byte;
  return block;
}

/**
 * Making a cipher or HMAC object costs more than a packet's cryptography. So one long-lived AES object encrypts the
 * counter blocks, and HMAC is its two one-shot hashes. `npm run bench -- webrtc srtp` sets it beside GCM, which cannot.
 */
export class CounterMode implements Transform {
  static readonly TAG_BYTES = 10;
  readonly #aes: Cipher;
  readonly #salt: Buffer;
  readonly #innerKey: Buffer;
  readonly #outerMessage: Buffer;

  constructor({ key, salt, authKey }: SessionKeys) {
    this.#aes = createCipheriv("aes-128-ecb", key, null);
    this.#salt = salt;
    this.#innerKey = paddedKey(authKey, 0x36, SHA1_BLOCK);
    this.#outerMessage = paddedKey(authKey, 0x5c, SHA1_BLOCK + SHA1_BYTES);
  }

  seal(packet: Buffer, start: number, end: number, ssrc: number, index: number, trailer?: number): void {
    this.#xorKeystream(packet, start, end, ssrc, index);
    packet.write(this.#hmac(packet, end, index, trailer), end, CounterMode.TAG_BYTES, "latin1");
  }

  open(packet: Buffer, start: number, end: number, ssrc: number, index: number, trailer?: number): boolean {
    const tag = this.#hmac(packet, end, index, trailer);
    // No early exit: the time taken must not show how much of a forged tag was right.
    let difference = 0;
    for (let at = 0; at < CounterMode.TAG_BYTES; at++) difference |= tag.charCodeAt(at) ^ packet[end + at]!;
    if (difference !== 0) return false;
    this.#xorKeystream(packet, start, end, ssrc, index);
    return true;
  }

  #xorKeystream(packet: Buffer, start: number, end: number, ssrc: number, index: number): void {
    const blocks = Math.ceil((end - start) / AES_BLOCK);
    writeIv(counters, this.#salt, ssrc, index);
    for (let block = 1; block < blocks; block++) {
      const offset = block * AES_BLOCK;
      for (let at = 0; at < AES_BLOCK - 1; at++) counters[offset + at] = counters[at]!;
      counters[offset + AES_BLOCK - 1] = block;
    }
    const keystream = this.#aes.update(counters.subarray(0, blocks * AES_BLOCK));
    for (let at = start; at < end; at++) packet[at]! ^= keystream[at - start]!;
  }

  #hmac(packet: Buffer, end: number, index: number, trailer: number | undefined): string {
    innerMessage.set(this.#innerKey);
    innerMessage.set(packet, SHA1_BLOCK);
    innerMessage.writeUInt32BE(trailer ?? Math.floor(index / 0x1_0000), SHA1_BLOCK + end);
    const inner = hash("sha1", innerMessage.subarray(0, SHA1_BLOCK + end + 4), "binary");
    this.#outerMessage.write(inner, SHA1_BLOCK, "latin1");
    return hash("sha1", this.#outerMessage, "binary");
  }
}

export class GaloisMode implements Transform {
  static readonly TAG_BYTES = 16;
  readonly #key: KeyObject;
  readonly #salt: Buffer;
  readonly #iv = Buffer.alloc(12);

  constructor({ key, salt }: SessionKeys) {
    this.#key = createSecretKey(key);
    this.#salt = salt;
  }

  seal(packet: Buffer, start: number, end: number, ssrc: number, index: number, trailer?: number): void {
    writeIv(this.#iv, this.#salt, ssrc, index);
    const cipher = createCipheriv("aes-128-gcm", this.#key, this.#iv).setAAD(associatedData(packet, start, trailer));
    packet.set(cipher.update(packet.subarray(start, end)), start);
    cipher.final();
    packet.set(cipher.getAuthTag(), end);
  }

  open(packet: Buffer, start: number, end: number, ssrc: number, index: number, trailer?: number): boolean {
    writeIv(this.#iv, this.#salt, ssrc, index);
    const decipher = createDecipheriv("aes-128-gcm", this.#key, this.#iv).setAAD(
      associatedData(packet, start, trailer),
    );
    const plain = decipher
      .setAuthTag(packet.subarray(end, end + GaloisMode.TAG_BYTES))
      .update(packet.subarray(start, end));
    try {
      decipher.final();
    } catch {
      return false;
    }
    packet.set(plain, start);
    return true;
  }
}

function associatedData(packet: Buffer, start: number, trailer: number | undefined): Buffer {
  if (trailer === undefined) return packet.subarray(0, start);
  const data = Buffer.alloc(start + 4);
  packet.copy(data, 0, 0, start);
  data.writeUInt32BE(trailer, start);
  return data;
}
