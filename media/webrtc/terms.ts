// The terms of one connection: all that an offer and its answer settle. A ticket carries exactly this.
import { hash } from "node:crypto";
import { InputError } from "../errors.ts";
import { CODECS, type Codec } from "../rtp/codec-names.ts";
import type { Credentials, Description, Fingerprint } from "./sdp-read.ts";
import { localInit, type SctpInit } from "./snap.ts";

export interface DataTerms {
  port: number;
  /** The largest message that the peer takes. */
  maxMessageBytes: number;
  /** The peer's INIT, if SNAP is in use. */
  init: SctpInit | undefined;
  /** The id of a channel that both ends create without a message. */
  channelId: number | undefined;
}

export interface Terms {
  /** In hex. Our SSRC and our SCTP INIT come from it. */
  seed: string;
  /** Our DTLS role. */
  role: "client" | "server";
  fingerprint: Fingerprint;
  codec: Codec;
  payloadType: number;
  dtls13: boolean;
  sped: boolean;
  data: DataTerms | undefined;
}

export interface Preferences {
  /** False turns off DTLS 1.3, SPED and SNAP for this connection. */
  warp?: boolean;
  /** The codec that must be used. By default Opus, else the first of G.711 that the peer has. */
  codec?: Codec;
  /** The id of a pre-negotiated data channel. Without it, the channel is opened in band. */
  channelId?: number;
}

export const SEED_BYTES = 12;
export const MAX_MESSAGE_BYTES = 256 * 1024;
export const SCTP_PORT = 5000;

/**
 * The seed depends on the offer alone. So every worker answers one offer with the same SSRC and INIT, which a browser
 * that has applied a stale ticket requires, and only someone who has seen the offer can match a ticket's seed.
 */
export function seedOf({ password }: Credentials): string {
  return hash("sha256", password).slice(0, 2 * SEED_BYTES);
}

/** Never 0, which is neither a valid tag nor a safe SSRC. */
const word = (seed: string, index: number): number => Buffer.from(seed, "hex").readUInt32BE(4 * index) || 1;

export const ssrcOf = (seed: string): number => word(seed, 0);
export const initOf = (seed: string): SctpInit => localInit(word(seed, 1), word(seed, 2));

export function checkChannelId(id: number | undefined): void {
  if (id === undefined || (Number.isInteger(id) && id >= 0 && id < 65_535)) return;
  throw new InputError("bad_channel_id", `${id} is not a data channel id. Use a whole number from 0 to 65534.`);
}

/**
 * The DTLS client should be whoever can speak first: with SPED the caller, in its first check, and otherwise we, as
 * soon as that check comes. This depends on the offer alone, since a browser that holds a ticket cannot change roles.
 */
function roleToward({ role, spedOptions }: Description): Terms["role"] {
  if (role === "auto") return spedOptions.length > 0 ? "server" : "client";
  return role === "server" ? "client" : "server";
}

/** Settles the terms with a peer, from its offer or its answer. */
export function negotiate(remote: Description, seed: string, { warp = true, codec, channelId }: Preferences): Terms {
  checkChannelId(channelId);
  const wanted = codec ? [codec] : CODECS;
  const shared = remote.audio?.codecs.filter((offered) => wanted.includes(offered.codec)) ?? [];
  const chosen = shared.find((offered) => offered.codec === "opus") ?? shared[0];
  if (!chosen) {
    throw new InputError(
      "no_codec",
      `The SDP has no audio in ${wanted.join(" or ")}. Add an audio track in that codec.`,
    );
  }
  const { data } = remote;
  // libdatachannel lacks SNAP, yet copies our own INIT into its answer.
  const snap = warp && data?.init?.tag !== initOf(seed).tag;
  return {
    seed,
    role: roleToward(remote),
    fingerprint: remote.fingerprint,
    ...chosen,
    dtls13: warp,
    sped: warp && remote.spedOptions.length > 0,
    data: data && {
      port: data.port,
      maxMessageBytes: data.maxMessageBytes,
      init: snap ? data.init : undefined,
      channelId,
    },
  };
}
