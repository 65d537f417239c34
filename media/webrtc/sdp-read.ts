// Reads what this transport needs from a peer's offer or answer. It looks up no name and contacts no address.
import { isIP } from "node:net";
import { descriptionIceOptions, SessionDescription, type MediaDescription } from "werift";
import { InputError, messageOf } from "../errors.ts";
import { CODECS, PAYLOAD_TYPES, type Codec } from "../rtp/codec-names.ts";
import type { Address } from "../units.ts";
import { readInit, type SctpInit } from "./snap.ts";

export interface Credentials {
  ufrag: string;
  password: string;
}

export interface Fingerprint {
  /** As `node:crypto` names it. */
  algorithm: string;
  hex: string;
}

export interface Section {
  kind: string;
  profile: string;
  format: string;
  mid: string | undefined;
}

export interface Description {
  sections: Section[];
  bundled: boolean;
  credentials: Credentials;
  fingerprint: Fingerprint;
  /** The peer's DTLS role; `auto` leaves the choice to us. */
  role: "auto" | "client" | "server";
  /** UDP candidates with an IP address, best first. */
  candidates: Address[];
  /** The ICE options that announce SPED. */
  spedOptions: string[];
  /** `index` is the place in `sections`. Codecs are in the peer's order. */
  audio?: { index: number; direction: string; codecs: { codec: Codec; payloadType: number }[] };
  data?: { index: number; port: number; maxMessageBytes: number; init: SctpInit | undefined };
}

export const SPED_OPTIONS = ["sped", "googspedv1", "goog-sped-v1"];
const MAX_SDP_BYTES = 64 * 1024;

const MAX_CANDIDATES = 8;
const DIGESTS = ["sha-256", "sha-384", "sha-512", "sha-224", "sha-1"];
/** What RFC 8841 assumes when `a=max-message-size` is missing. */
const DEFAULT_MESSAGE_BYTES = 65_536;
const ICE_TEXT = /^[!-9;-~]{1,256}$/;
const TOKEN = /^[!-~]{1,64}$/;

export function badSdp(problem: string): InputError {
  return new InputError("bad_sdp", `The SDP ${problem}. Send the description that RTCPeerConnection made, unchanged.`);
}

function parse(sdp: string): SessionDescription {
  if (sdp.length > MAX_SDP_BYTES) throw badSdp("is over 64 KiB");
  try {
    return SessionDescription.parse(sdp);
  } catch (error) {
    throw badSdp(`does not parse (${messageOf(error)})`);
  }
}

function codecsOf({ fmt, rtp }: MediaDescription): { codec: Codec; payloadType: number }[] {
  return fmt.map(Number).flatMap((payloadType) => {
    const name = rtp.codecs.find((mapped) => mapped.payloadType === payloadType)?.name.toLowerCase();
    const codec = CODECS.find((known) =>
      name ? known === name : known !== "opus" && PAYLOAD_TYPES[known] === payloadType,
    );
    return codec && payloadType >= 0 && payloadType < 128 ? [{ codec, payloadType }] : [];
  });
}

function fingerprintOf({ dtlsParams }: MediaDescription): Fingerprint {
  for (const digest of DIGESTS) {
    const value = dtlsParams?.fingerprints.find(({ algorithm }) => algorithm?.toLowerCase() === digest)?.value ?? "";
    const hex = value.replaceAll(":", "").toLowerCase();
    if (/^[\da-f]{40,128}$/.test(hex)) return { algorithm: digest.replace("-", ""), hex };
  }
  throw badSdp("lacks a=setup or a SHA a=fingerprint");
}

function dataOf(media: MediaDescription, index: number, text: string): Description["data"] {
  const init = /^a=sctp-init:([\dA-Za-z+/]+={0,2})\r?$/m.exec(text)?.[1];
  const port = media.sctpPort ?? 5000;
  if (!(port > 0 && port <= 65_535)) throw badSdp("has an a=sctp-port that is not a port");
  const limit = media.sctpCapabilities?.maxMessageSize ?? DEFAULT_MESSAGE_BYTES;
  const maxMessageBytes = limit > 0 ? Math.min(limit, 2 ** 30) : 2 ** 30;
  return { index, port, maxMessageBytes, init: init ? readInit(Buffer.from(init, "base64")) : undefined };
}

function sectionOf({ kind, profile, fmt, rtp }: MediaDescription): Section {
  const section = { kind, profile, format: String(fmt[0]), mid: rtp.muxId };
  // An answer repeats these, so they must not be able to add lines to it.
  if (![kind, section.format, section.mid ?? "0"].every((text) => TOKEN.test(text)))
    throw badSdp("has a bad m= or a=mid line");
  return section;
}

export function readDescription(sdp: string): Description {
  const session = parse(sdp);
  const bundle = session.group.find(({ semantic }) => semantic === "BUNDLE")?.items ?? [];
  const inBundle = (media: MediaDescription): boolean => bundle.includes(media.rtp.muxId ?? "");
  const usable = session.media.filter((media) => media.port !== 0 || media.bundleOnly);
  const audio = usable.find(({ kind }) => kind === "audio");
  // Everything shares one port, so a data channel beside audio must be bundled with it.
  const data = usable.find(
    (media) => media.fmt[0] === "webrtc-datachannel" && (!audio || (inBundle(audio) && inBundle(media))),
  );
  const main = audio ?? data ?? usable[0];
  if (!main) throw badSdp("has no media section in use");
  const transport = (inBundle(main) && usable.find((media) => media.rtp.muxId === bundle[0])) || main;

  const { usernameFragment: ufrag = "", password = "" } = transport.iceParams ?? {};
  if (!ICE_TEXT.test(ufrag) || !ICE_TEXT.test(password)) throw badSdp("lacks a valid a=ice-ufrag or a=ice-pwd");
  const candidates = transport.iceCandidates
    .filter(({ protocol, component }) => protocol?.toLowerCase() === "udp" && component === 1)
    .filter(({ ip, port }) => isIP(ip) && port > 0 && port <= 65_535)
    .sort((a, b) => Number(b.priority) - Number(a.priority));
  const dataIndex = data && session.media.indexOf(data);
  return {
    sections: session.media.map(sectionOf),
    bundled: inBundle(main),
    credentials: { ufrag, password },
    fingerprint: fingerprintOf(transport),
    role: transport.dtlsParams!.role,
    candidates: candidates.slice(0, MAX_CANDIDATES).map(({ ip, port }) => ({ host: ip, port })),
    spedOptions: SPED_OPTIONS.filter((option) => descriptionIceOptions(session).includes(option)),
    audio: audio && {
      index: session.media.indexOf(audio),
      direction: audio.direction ?? "sendrecv",
      codecs: codecsOf(audio),
    },
    data: data && dataOf(data, dataIndex!, sdp.split(/^m=/m)[dataIndex! + 1] ?? ""),
  };
}
