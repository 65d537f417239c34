// The messages between a media process and its application server. `call` is a handle for one opening of a call,
// since a reconnect reuses the call's id.
import type { Json } from "../../media/json.ts";
import type { Fragment, Message, Turn } from "../turns/transcript.ts";
import type { CallListener, CallMemory, CallOptions, CallSettings, DelegationTiming, SavedCall } from "./call.ts";
import type { AppSettings } from "./settings.ts";

export type CallRequest =
  | { type: "transcript" | "partial"; fragment: Fragment }
  | { type: "note"; message: Message }
  | { type: "rewrite"; history: Message[] }
  | { type: "delegate"; id: string; text: string; speculative: boolean }
  | { type: "confirm" | "cancel"; id: string }
  | { type: "client_result"; id: string; output: string }
  | { type: "update"; settings: CallSettings }
  | { type: "summarise"; id: string; messages: Message[]; maxChars: number }
  | { type: "save"; state: Json }
  | { type: "close" };

export type Request =
  | { type: "start"; settings: AppSettings }
  | { type: "ping" }
  | { type: "load"; id: string; callId: string }
  | { type: "open"; call: number; options: CallOptions }
  | (CallRequest & { call: number });

/** The server's share of a delegation's timing. `heldMs` was spent waiting for its confirmation. */
export type Work = Omit<DelegationTiming, "totalMs" | "routingMs"> & { heldMs?: number };

export interface Answer {
  text: string;
  work: Work;
}

export type Reply = { type: "reply"; id: string } & ({ value?: Answer | SavedCall | string } | { error: string });

export type CallEvent =
  | { type: "memory"; memory: CallMemory }
  | { type: "committed"; turn: Turn }
  /** Follows the turns that a `rewrite` committed, which its history already holds. */
  | { type: "rewritten"; history: Message[] }
  | { type: "announce"; text: string }
  | { type: "function_call"; functionCall: Parameters<CallListener["functionCall"]>[0] };

export type Notice =
  | { type: "ready" | "pong" }
  | { type: "refused"; code: string; message: string }
  /** Something for the log. It holds nothing that was said. */
  | { type: "warning"; message: string }
  | Reply
  | (CallEvent & { call: number });
