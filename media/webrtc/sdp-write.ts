// Writes our offers and answers: one audio section and one data section, bundled on one port.
import { isIPv6 } from "node:net";
import { PAYLOAD_TYPES, type Codec } from "../rtp/codec-names.ts";
import type { Address } from "../units.ts";
import { identity } from "./identity.ts";
import { SPED_OPTIONS, type Credentials, type Description, type Section } from "./sdp-read.ts";
import { writeInit } from "./snap.ts";
import { initOf, MAX_MESSAGE_BYTES, SCTP_PORT, ssrcOf, type Terms } from "./terms.ts";

const RTP_MAPS = { opus: "opus/48000/2", pcmu: "PCMU/8000", pcma: "PCMA/8000" };
const OPPOSITE: Record<string, string> = { sendonly: "recvonly", recvonly: "sendonly" };
const HOST_PRIORITY = 2_130_706_431;
const AUDIO: Section = { kind: "audio", profile: "UDP/TLS/RTP/SAVPF", format: "", mid: "0" };
const DATA: Section = { kind: "application", profile: "UDP/DTLS/SCTP", format: "webrtc-datachannel", mid: "1" };

function sessionLines(seed: string, version: number, bundle: Section[]): string[] {
  const group = bundle.length > 0 ? [`a=group:BUNDLE ${bundle.map(({ mid }) => mid).join(" ")}`] : [];
  return ["v=0", `o=- ${ssrcOf(seed)} ${version} IN IP4 0.0.0.0`, "s=-", "t=0 0", ...group];
}

function sectionLines({ kind, profile, format, mid }: Section, { host, port }: Address): string[] {
  const connection = `c=IN ${isIPv6(host) ? "IP6" : "IP4"} ${host}`;
  return [`m=${kind} ${port} ${profile} ${format}`, connection, ...(mid === undefined ? [] : [`a=mid:${mid}`])];
}

function transportLines({ ufrag, password }: Credentials, setup: string, iceOptions: string[]): string[] {
  return [
    `a=ice-ufrag:${ufrag}`,
    `a=ice-pwd:${password}`,
    ...(iceOptions.length > 0 ? [`a=ice-options:${iceOptions.join(" ")}`] : []),
    `a=fingerprint:sha-256 ${identity.fingerprint}`,
    `a=setup:${setup}`,
  ];
}

function audioLines(seed: string, direction: string, codecs: { codec: Codec; payloadType: number }[]): string[] {
  const ssrc = ssrcOf(seed);
  const codecLines = codecs.flatMap(({ codec, payloadType }) => [
    `a=rtpmap:${payloadType} ${RTP_MAPS[codec]}`,
    ...(codec === "opus" ? [`a=fmtp:${payloadType} minptime=10;useinbandfec=1`] : []),
  ]);
  return [`a=${direction}`, "a=rtcp-mux", ...codecLines, "a=msid:understudy audio", `a=ssrc:${ssrc} cname:${ssrc}`];
}

function dataLines(seed: string, snap: boolean): string[] {
  const init = snap ? [`a=sctp-init:${writeInit(initOf(seed)).toString("base64")}`] : [];
  return [`a=sctp-port:${SCTP_PORT}`, `a=max-message-size:${MAX_MESSAGE_BYTES}`, ...init];
}

const join = (lines: string[]): string => `${lines.join("\r\n")}\r\n`;

/** An offer names no candidate: the answerer learns our address from our first check. */
export function writeOffer(
  seed: string,
  credentials: Credentials,
  codecs: readonly Codec[],
  warp: boolean,
  version: number,
): string {
  const nowhere = { host: "0.0.0.0", port: 9 };
  const transport = transportLines(credentials, "actpass", ["trickle", ...(warp ? SPED_OPTIONS : [])]);
  const offered = codecs.map((codec) => ({ codec, payloadType: PAYLOAD_TYPES[codec] }));
  return join([
    ...sessionLines(seed, version, [AUDIO, DATA]),
    ...sectionLines({ ...AUDIO, format: offered.map(({ payloadType }) => payloadType).join(" ") }, nowhere),
    ...transport,
    ...audioLines(seed, "sendrecv", offered),
    ...sectionLines(DATA, nowhere),
    ...transport,
    ...dataLines(seed, warp),
  ]);
}

/** Sections other than the offer's first audio and data sections are declined. `version` grows with each answer. */
export function writeAnswer(
  offer: Description,
  terms: Terms,
  credentials: Credentials,
  addresses: Address[],
  version: number,
): string {
  const { seed, data } = terms;
  const isAccepted = (index: number): boolean =>
    index === offer.audio?.index || (!!data && index === offer.data?.index);
  const transport = [
    ...transportLines(credentials, terms.role === "server" ? "passive" : "active", terms.sped ? offer.spedOptions : []),
    ...addresses.map(
      ({ host, port }, index) =>
        `a=candidate:${index + 1} 1 udp ${HOST_PRIORITY - 256 * index} ${host} ${port} typ host`,
    ),
    "a=end-of-candidates",
  ];
  const sections = offer.sections.flatMap((section, index) => {
    if (!isAccepted(index)) return sectionLines(section, { host: "0.0.0.0", port: 0 });
    if (index !== offer.audio?.index) {
      return [...sectionLines(section, addresses[0]!), ...transport, ...dataLines(seed, data!.init !== undefined)];
    }
    const { direction } = offer.audio;
    return [
      ...sectionLines({ ...section, format: String(terms.payloadType) }, addresses[0]!),
      ...transport,
      ...audioLines(seed, OPPOSITE[direction] ?? direction, [terms]),
    ];
  });
  const bundle = offer.bundled ? offer.sections.filter((_, index) => isAccepted(index)) : [];
  return join([...sessionLines(seed, version, bundle), "a=ice-lite", ...sections]);
}
