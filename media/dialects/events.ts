// The neutral events and session settings that all dialects share.
import type { AudioFormat } from "../audio/format.ts";
import type { JsonObject } from "../json.ts";

/** A tool that the client runs. Tools that a server runs itself have no neutral form. */
export interface FunctionTool {
  name: string;
  description?: string;
  parameters?: JsonObject;
  strict?: boolean;
  /** The declaration as the dialect that read it would write it, where that says more. */
  native?: JsonObject;
}

export type ToolChoice = "auto" | "none" | "required" | { name: string };

export interface TextMessage {
  role: "user" | "assistant" | "system";
  text: string;
}

/** What a session and a single reply can both set. An absent field is left as it was. */
export interface ReplySettings {
  instructions?: string;
  tools?: FunctionTool[];
  toolChoice?: ToolChoice;
  /** Fields of one dialect, in its wire shape. Decoders fill it by allow-list; encoders lay it over the rest. */
  native?: JsonObject;
  /** What the decoder left out, as fixed tokens such as `hosted_tool`. */
  removed?: string[];
  /** The dotted names behind the token `unlisted_field`. They come from outside, so they are never labels. */
  unlisted?: string[];
}

export interface SessionSettings extends ReplySettings {
  model?: string;
  voice?: string;
  inputFormat?: AudioFormat;
  outputFormat?: AudioFormat;
  history?: TextMessage[];
  /** The client ends each turn with `commit`. */
  manualTurns?: boolean;
  /** The silence after which a turn-based server ends the caller's turn. */
  silenceMs?: number;
  /** Who does the work that the voice model hands off. Tools need `server`, which is then the default. */
  delegation?: "client" | "server";
  /** For the model that takes delegated work and calls the tools. */
  delegateInstructions?: string;
  /** The session evaluates Decisions questions. Encoders ignore it. */
  decisions?: boolean;
  /** The application's own values for the call. A shadow gets those that its `forward.parameters` lists. */
  parameters?: Record<string, string>;
}

export interface ToolCall {
  callId: string;
  name: string;
  /** JSON text, as the model wrote it. */
  arguments: string;
}

/** `audio` is a plain Uint8Array once it has crossed threads. */
interface Audio {
  kind: "audio";
  audio: Uint8Array;
  /** Present if the message names one. */
  format?: AudioFormat;
}

/** `other` is known to the protocol and has no neutral meaning. `unknown` is not known, or is malformed. */
type Undecoded = { kind: "other" } | { kind: "unknown" };

export type ClientEvent = { eventId?: string } &
  /** Comes before `start`, and says nothing about the call. */
  (
    | { kind: "preamble" }
    | { kind: "start"; settings: SessionSettings }
    | { kind: "update"; settings: SessionSettings }
    | Audio
    /** What the caller is hearing, which a fork of a phone call carries beside the caller's own audio. */
    | { kind: "heard"; audio: Uint8Array }
    /** The audio before the backend's `mark` has been played, or cleared. */
    | { kind: "played"; name: string }
    | { kind: "mute"; muted: boolean }
    /** A message for the conversation. `parts` is its wire content, when that holds inline audio or images. */
    | ({
        kind: "text";
        itemId?: string;
        parts?: JsonObject[];
        /** The backend replies to it without a `respond`. */
        prompts?: boolean;
      } & TextMessage)
    /** Guidance, silent context, or something to say. With `delegationId` it answers a client delegation. */
    | { kind: "context"; channel: "instructions" | "thinking" | "commentary"; text: string; delegationId?: string }
    | { kind: "commit" }
    /** Discards the audio that has not been committed. */
    | { kind: "clear" }
    /** An `outOfBand` reply stays out of the conversation, and may run beside another. */
    | { kind: "respond"; settings?: ReplySettings; outOfBand?: boolean }
    | { kind: "cancel" }
    | { kind: "truncate"; itemId: string; audioEndMs: number }
    | { kind: "delete"; itemId: string }
    /** A past call that the client puts in the history. */
    | ({ kind: "tool_call" } & ToolCall)
    | { kind: "tool_result"; callId: string; output: string; name?: string }
    /** An allow-listed message that only its own dialect understands. */
    | { kind: "native"; message: JsonObject; needsDecisions?: boolean }
    | { kind: "close" }
    | Undecoded
  );

/** The settings in force. A format that the server did not state is the dialect's default. */
export interface Echo {
  settings: SessionSettings;
  inputFormat: AudioFormat;
  outputFormat: AudioFormat;
  sessionId?: string;
}

export interface Usage {
  /** Since the session began. */
  seconds?: number;
  /** The share of the context window in use. */
  contextRatio?: number;
  /** Of one reply. */
  inputTokens?: number;
  outputTokens?: number;
}

export type ServerEvent = { clientEventId?: string } & (
  | ({ kind: "ready" } & Echo)
  /** Answers an update, which may have changed the formats. */
  | ({ kind: "updated" } & Echo)
  | (Audio & { itemId?: string })
  /** Confirms a mute, text, context, commit, clear, truncate, delete or tool result. Decoded as `other`. */
  | { kind: "ack"; of: ClientEvent; atMs?: number }
  /** The caller's speech, in milliseconds of input audio. */
  | { kind: "speech_started"; atMs?: number }
  | { kind: "speech_stopped"; atMs?: number }
  | { kind: "reply_started" }
  /** Asks to be told, with `played`, when the audio so far has been heard. */
  | { kind: "mark"; name: string }
  /** Decoded with the id of the item that holds the reply's audio, which `truncate` needs. */
  | { kind: "reply_audio_item"; itemId: string }
  | { kind: "reply_done"; interrupted: boolean; usage?: Usage }
  /** A `final` transcript repeats the whole of its deltas. Full-duplex dialects have deltas only. */
  | { kind: "transcript"; speaker: "caller" | "agent"; text: string; final: boolean; startMs?: number; endMs?: number }
  | ({ kind: "tool_call"; delegationId?: string } & ToolCall)
  /** The voice model hands off work. The client answers one aimed at it with `context` events. */
  | { kind: "delegation"; delegationId: string; target: "client" | "server"; atMs?: number }
  /** One run of the server's own delegate. A run that calls tools ends, and `respond` starts the next. */
  | { kind: "delegate_started"; delegationId?: string }
  /** The delegate has words for the voice model, as opposed to a call of a tool. */
  | { kind: "delegate_output"; delegationId?: string }
  | { kind: "delegate_done"; delegationId?: string }
  | ({ kind: "usage" } & Usage)
  /** `code` is a short token, safe as a label. `message` may quote content. `quota` covers rate limits too. */
  | { kind: "error"; code: string; message: string; quota: boolean }
  | { kind: "closed"; reason: string; usage?: Usage }
  | Undecoded
);
