// Instant Connect tickets: a connection's terms, sealed into the ICE user name, so that the first packet brings them.
// The keys live and die with one endpoint. So does the list of spent tickets, which a restart therefore cannot empty.
import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { InputError } from "../errors.ts";
import { CODECS } from "../rtp/codec-names.ts";
import type { Credentials } from "./sdp-read.ts";
import { readInit, writeInit } from "./snap.ts";
import { SEED_BYTES, type Terms } from "./terms.ts";

export interface Ticket {
  credentials: Credentials;
  terms: Terms;
  claims: Buffer;
  expiresMs: number;
}

/** Keeps a ticket under 180 characters. With a longer user name, Chromium has no room left for SPED. */
const MAX_CLAIM_BYTES = 24;

const MAX_SPENT = 100_000;
/** The head is in the clear: a port, whether SNAP is used, and a nonce. */
const SNAP_AT = 2;
const NONCE_AT = 3;
const HEAD_BYTES = NONCE_AT + 12;
const TAG_BYTES = 16;
const SHAPE = /^[\dA-Za-z+/]{140,180}$/;

/** Where each field starts in the sealed body. `init` is an INIT chunk without its header and parameters. */
const AT = {
  expires: 0,
  flags: 5,
  codec: 6,
  payloadType: 7,
  port: 8,
  maxMessage: 10,
  channel: 14,
  init: 16,
  seed: 32,
  fingerprint: 44,
  claims: 76,
};
const FLAG = { client: 1, dtls13: 2, sped: 4, data: 8, channel: 16, snap: 32, partialReliability: 64 };
const INIT_HEADER = Buffer.of(1, 0, 0, 20);

function pack(terms: Terms, claims: Uint8Array, expiresMs: number): Buffer {
  const { data } = terms;
  const body = Buffer.concat([Buffer.alloc(AT.claims), claims]);
  const flags = {
    client: terms.role === "client",
    dtls13: terms.dtls13,
    sped: terms.sped,
    data,
    channel: data?.channelId !== undefined,
    snap: data?.init,
    partialReliability: data?.init?.partialReliability,
  };
  for (const [name, bit] of Object.entries(FLAG)) if (flags[name as keyof typeof FLAG]) body[AT.flags]! |= bit;
  body.writeUIntBE(Math.floor(expiresMs), AT.expires, 5);
  body[AT.codec] = CODECS.indexOf(terms.codec);
  body[AT.payloadType] = terms.payloadType;
  body.writeUInt16BE(data?.port ?? 0, AT.port);
  body.writeUInt32BE(data?.maxMessageBytes ?? 0, AT.maxMessage);
  body.writeUInt16BE(data?.channelId ?? 0, AT.channel);
  if (data?.init) writeInit({ ...data.init, partialReliability: false }).copy(body, AT.init, INIT_HEADER.length);
  body.write(terms.seed, AT.seed, SEED_BYTES, "hex");
  body.write(terms.fingerprint.hex, AT.fingerprint, AT.claims - AT.fingerprint, "hex");
  return body;
}

function unpack(body: Buffer): Terms {
  const has = (flag: keyof typeof FLAG): boolean => (body[AT.flags]! & FLAG[flag]) !== 0;
  const init = has("snap") ? readInit(Buffer.concat([INIT_HEADER, body.subarray(AT.init, AT.seed)])) : undefined;
  const data = {
    port: body.readUInt16BE(AT.port),
    maxMessageBytes: body.readUInt32BE(AT.maxMessage),
    init: init && { ...init, partialReliability: has("partialReliability") },
    channelId: has("channel") ? body.readUInt16BE(AT.channel) : undefined,
  };
  return {
    seed: body.toString("hex", AT.seed, AT.fingerprint),
    role: has("client") ? "client" : "server",
    fingerprint: { algorithm: "sha256", hex: body.toString("hex", AT.fingerprint, AT.claims) },
    codec: CODECS[body[AT.codec]!]!,
    payloadType: body[AT.payloadType]!,
    dtls13: has("dtls13"),
    sped: has("sped"),
    data: has("data") ? data : undefined,
  };
}

/** The UDP port of the worker that issued a ticket, which alone can read it. Only a hint: it is not checked here. */
export function ticketPort(ticket: string): number | undefined {
  return SHAPE.test(ticket) ? Buffer.from(ticket, "base64").readUInt16BE(0) : undefined;
}

/** Whether the ticket's answer had SNAP. Any worker can read this, even from a ticket that is stale. */
export function ticketHasSnap(ticket: string): boolean | undefined {
  return SHAPE.test(ticket) ? Buffer.from(ticket, "base64")[SNAP_AT] === 1 : undefined;
}

export class Tickets {
  readonly #port: number;
  readonly #sealingKey = randomBytes(32);
  readonly #passwordKey = randomBytes(32);
  /** When each spent ticket expires, in the order spent. */
  readonly #spent = new Map<string, number>();

  constructor(port: number) {
    this.#port = port;
  }

  issue(terms: Terms, claims: Uint8Array, expiresMs: number): Credentials {
    if (claims.length > MAX_CLAIM_BYTES)
      throw new RangeError(`A ticket holds at most ${MAX_CLAIM_BYTES} bytes of claims`);
    if (terms.fingerprint.algorithm !== "sha256") {
      throw new InputError("bad_sdp", "A ticket needs an offer with a sha-256 fingerprint. Call without a ticket.");
    }
    const head = randomBytes(HEAD_BYTES);
    head.writeUInt16BE(this.#port);
    head[SNAP_AT] = terms.data?.init ? 1 : 0;
    const cipher = createCipheriv("aes-256-gcm", this.#sealingKey, head.subarray(NONCE_AT)).setAAD(head);
    const sealed = [head, cipher.update(pack(terms, claims, expiresMs)), cipher.final(), cipher.getAuthTag()];
    return this.#credentials(Buffer.concat(sealed));
  }

  /** Nothing unless this endpoint issued exactly this text. Expiry and use are for `spend` to judge. */
  read(text: string): Ticket | undefined {
    if (ticketPort(text) !== this.#port) return undefined;
    const sealed = Buffer.from(text, "base64");
    const head = sealed.subarray(0, HEAD_BYTES);
    const decipher = createDecipheriv("aes-256-gcm", this.#sealingKey, head.subarray(NONCE_AT)).setAAD(head);
    const body = decipher.setAuthTag(sealed.subarray(-TAG_BYTES)).update(sealed.subarray(HEAD_BYTES, -TAG_BYTES));
    try {
      decipher.final();
    } catch {
      return undefined;
    }
    const credentials = this.#credentials(sealed);
    // Base64 has several spellings of the same bytes, and each would count as unspent.
    if (credentials.ufrag !== text) return undefined;
    return {
      credentials,
      terms: unpack(body),
      claims: body.subarray(AT.claims),
      expiresMs: body.readUIntBE(AT.expires, 5),
    };
  }

  /** True once for each ticket, and only before it expires. While the list of spent tickets is full, never. */
  spend({ credentials: { ufrag }, expiresMs }: Ticket, nowMs: number): boolean {
    for (const [spent, forgetMs] of this.#spent) {
      if (forgetMs > nowMs) break;
      this.#spent.delete(spent);
    }
    if (nowMs >= expiresMs || this.#spent.has(ufrag) || this.#spent.size >= MAX_SPENT) return false;
    this.#spent.set(ufrag, expiresMs);
    return true;
  }

  /** The ticket crosses the network in the clear; its password never does. */
  #credentials(sealed: Buffer): Credentials {
    const password = createHmac("sha256", this.#passwordKey).update(sealed).digest("base64").slice(0, 24);
    return { ufrag: sealed.toString("base64").replaceAll("=", ""), password };
  }
}
