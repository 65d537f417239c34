// What the media loop and the secure thread say to each other about one connection.
import type { SrtpKeys } from "./srtp-profiles.ts";
import type { Terms } from "./terms.ts";

/** `local` and `remote` say who hung up. `timeout` is a setup that took too long, or a peer that fell silent. */
export type CloseReason = "local" | "remote" | "timeout" | "failed";

export type Command =
  | { type: "open"; terms: Terms; label: string | undefined }
  /** `signed` if it came inside a check, and so from someone who knows the ICE password. */
  | { type: "datagram"; bytes: Uint8Array; signed: boolean }
  | { type: "message"; data: string | Uint8Array }
  | { type: "close" };

export type Notice =
  | { type: "datagram"; bytes: Uint8Array }
  /** Comes once `verified`, and before that too if early data may be sent. */
  | { type: "keys"; keys: SrtpKeys; dtls13: boolean; verified: boolean }
  | { type: "channel"; open: boolean }
  | { type: "message"; data: string | Uint8Array }
  | { type: "backlog"; leftBytes: number }
  | { type: "closed"; reason: CloseReason; detail?: string };

export const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** A view would take the whole of its pool along to the other thread. */
export const portable = (data: string | Uint8Array): string | Uint8Array =>
  typeof data === "string" ? data : new Uint8Array(data);
