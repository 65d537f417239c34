// The STUN Binding messages of ICE (RFC 8445), which may carry SPED's attributes.
import { randomBytes } from "node:crypto";
import { classes, Message, methods, parseMessage } from "werift";
import type { Address } from "../units.ts";
import type { Credentials } from "./sdp-read.ts";

export type Stun = Message;
export type Attribute = [type: number, value: Uint8Array];

/** What a peer-reflexive candidate of ours would have. */
const PRIORITY = 1_862_270_975;
const TIE_BREAKER = randomBytes(8).readBigUInt64BE();

/** Tells STUN from DTLS and RTP on a shared port (RFC 7983). */
export const isStun = (bytes: Buffer): boolean => bytes[0]! < 4;
export const isRequest = (message: Stun): boolean => message.messageClass === classes.REQUEST;
export const nominates = (message: Stun): boolean => message.attributesKeys.includes("USE-CANDIDATE");

/** A Binding request or success response. Given a password, nothing unless the message is signed with it. */
export function readStun(bytes: Buffer, password?: string): Stun | undefined {
  const message = parseMessage(bytes, password === undefined ? undefined : Buffer.from(password));
  const isKnown =
    message?.messageMethod === methods.BINDING && (isRequest(message) || message.messageClass === classes.RESPONSE);
  return isKnown ? message : undefined;
}

/** The receiver's half of a request's user name. */
export function addresseeOf(request: Stun): string {
  return String(request.getAttributeValue("USERNAME")).split(":", 1)[0]!;
}

export function randomCredentials(): Credentials {
  return { ufrag: randomBytes(6).toString("base64"), password: randomBytes(18).toString("base64") };
}

function sign(message: Stun, attributes: Attribute[], password: string): Buffer {
  for (const [type, value] of attributes) message.appendRawAttribute(type, Buffer.from(value));
  return message.addMessageIntegrity(Buffer.from(password)).addFingerprint().bytes;
}

export function newRequest(): Stun {
  return new Message(methods.BINDING, classes.REQUEST);
}

export function writeCheck(
  localUfrag: string,
  remote: Credentials,
  role: "controlled" | "controlling" | "nominating",
  attributes: Attribute[],
): { id: string; bytes: Buffer } {
  const request = newRequest();
  request.setAttribute("USERNAME", `${remote.ufrag}:${localUfrag}`).setAttribute("PRIORITY", PRIORITY);
  request.setAttribute(role === "controlled" ? "ICE-CONTROLLED" : "ICE-CONTROLLING", TIE_BREAKER);
  if (role === "nominating") request.setAttribute("USE-CANDIDATE", null);
  return { id: request.transactionIdHex, bytes: sign(request, attributes, remote.password) };
}

export function writeResponse(
  request: Stun,
  { host, port }: Address,
  password: string,
  attributes: Attribute[],
): Buffer {
  const response = new Message(methods.BINDING, classes.RESPONSE, request.transactionId);
  response.setAttribute("XOR-MAPPED-ADDRESS", [host, port]);
  return sign(response, attributes, password);
}
