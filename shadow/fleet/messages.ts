// What routers say to each other.
import type { AuditEntry } from "../launch/audit.ts";
import type { Commands, View } from "../launch/ports.ts";
import type { Switches } from "../launch/switches.ts";
import type { Parcel } from "./outbox.ts";
import type { Member } from "./roster.ts";

/** The address of every router. Each also has its id as an address. */
export const ALL = "all";

export interface Announcement extends View {
  /** Of the leader's last stored write. Only a higher one renews a router's lease. */
  revision: number;
  /** The stored kills that a router must have before it does. */
  switchesRevision: number;
}

export type Body =
  | { kind: "hello" | "goodbye" | "resigned" | "blessed" }
  | { kind: "change"; switches?: Switches; announcement?: Announcement }
  | { kind: "audit"; entry: AuditEntry }
  | { kind: "claim"; shadow: string; maxSessions: number }
  | { kind: "forget"; ids: string[] }
  | { kind: "records"; parcel: Parcel }
  | { kind: "command"; name: keyof Commands; parameters: unknown[] };

export type Message = Body & { from: Member };

export interface Answer {
  from: Member;
  result?: unknown;
  refused?: { code: string; message: string };
}

/** What one router has erased of a call. */
export interface Erased {
  /** The session ids and hashes that it knows to be the call's. */
  ids: string[];
  sessions: string[];
  recordings: number;
  /** What may remain, and what to do about it. */
  unfinished: string[];
}
