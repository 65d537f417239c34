// The one interface behind which every engine sits: a frame in and a frame out every 20 ms, events out, results in.
// No call here may block or return a promise. Heavy work runs elsewhere and shows in a later frame or event.
import type { AudioFormat } from "../media/audio/format.ts";
import type { Json, JsonObject } from "../media/json.ts";
import type { Fragment, Message } from "./turns/transcript.ts";

/** What is fixed for as long as an engine serves a call. */
export interface EngineCall {
  /**
   * `duplex` listens while it speaks. `turns` detects the end of a turn, recognises, thinks and speaks, in that order.
   */
  mode: "duplex" | "turns";
  /** The wire formats: an engine converts only if it has to. */
  input: AudioFormat;
  output: AudioFormat;
  instructions: string;
  /** In `turns` mode, the silence that ends a turn. Absent when the client ends turns itself, with `commit`. */
  turnSilenceMs?: number;
  /** Empty when not known. */
  region: string;
  /** The call is a shadow leg: nothing may have effects or be saved. */
  shadow: boolean;
}

/** Times are on the call's timeline, the one that `step` is given. */
export type EngineEvent =
  /** New words only, never a revision of earlier ones. */
  | { type: "transcript"; fragment: Fragment }
  /** A guess at the words in progress, which may be revised. It never reaches the client. */
  | { type: "partial"; fragment: Fragment }
  /** The context grew. The call keeps these entries, so that they outlive the engine. */
  | { type: "entry"; entry: Message }
  /** Asks the stronger model. The `id` is unique within the call, and comes back in at most one `result`. */
  | { type: "delegate"; id: string; text: string; speculative?: boolean }
  /** A speculative request turned out to be what the caller said. */
  | { type: "confirm"; id: string }
  /** The caller moved on, so the result of this request is no longer wanted. */
  | { type: "abandon"; id: string }
  /** Required in `turns` mode: the edges of the caller's turn. */
  | { type: "speech_started" | "speech_stopped"; atMs: number }
  /** Required in `turns` mode: sent after the last frame of a reply, or when the reply is cut short. */
  | { type: "reply_ended"; interrupted: boolean }
  /** The engine can no longer serve the call, which moves to another. */
  | { type: "failed"; reason: string };

export type EngineInput =
  /** The answer to a `delegate` event, with no text if it failed. After a handoff it reaches the successor. */
  | { type: "result"; id: string; text?: string }
  /** Something to say that no request is waiting for, such as a timer going off. */
  | { type: "say"; text: string }
  /** From a client in `turns` mode: end the caller's turn; discard the turn so far; stop replying. */
  | { type: "commit" | "clear" | "cancel" }
  /** The client deleted these words of the caller's, so they are not to be answered. */
  | { type: "withdraw"; text: string }
  /** Reply now, to typed `text` if given. */
  | { type: "respond"; text?: string };

/** Compute time that is simulated, not spent: the media loop holds the frame back for this long. */
export interface SimulatedCost {
  queueMs: number;
  inferenceMs: number;
  encodeMs: number;
}

/**
 * One engine's hold on one call. It begins on standby: it takes context and hears frames, but starts no reply, and its
 * audio and every event but `failed` are discarded. `takeOver` makes it the voice.
 */
export interface EngineSession {
  /** Adds to the context, with no `entry` event. Called at the start, to catch up, and for the client's notes. */
  prefill(entries: readonly Message[]): void;
  /** True once it has loaded and has taken in everything given to `prefill`. */
  readonly ready: boolean;
  /** `state` is the `snapshot` of the engine before it, of the same kind; absent at the start and after a death. */
  takeOver(state: Json | undefined): void;
  /** What a successor needs besides the context, such as open requests or the place in a sentence. Small and quick. */
  snapshot(): Json;
  /** True while `snapshot` would lose something, such as half-recognised words. A handoff waits for this to pass. */
  readonly busy: boolean;
  /**
   * Hears the 20 ms that begin at `atMs`, and returns the 20 ms to play, or nothing for silence. The engine may keep
   * `input`, and must not change a frame that it has returned. To throw is to fail.
   */
  step(input: Buffer, atMs: number): Buffer | undefined;
  /** Of the latest step. Only an engine that simulates its compute has it. */
  readonly cost?: SimulatedCost;
  /** The share of the context limit in use, from 0 to 1. */
  readonly contextUsed: number;
  tell(input: EngineInput): void;
  /** Idempotent. No event follows it. */
  close(): void;
}

/** One instance in the pool. It serves many calls. */
export interface Engine {
  open(call: EngineCall, emit: (event: EngineEvent) => void): EngineSession;
  /** The settings that it really runs, with no secrets. */
  readonly config: JsonObject;
  /** Absent means `ready`. New calls go to a ready instance if there is one, and a failed one is replaced. */
  readonly state?: "loading" | "ready" | "failed";
  /** Called once its last session has closed. */
  close(): void;
}

/** Returns at once. An instance that takes time to load keeps its sessions' `ready` false until it has. */
export type StartEngine = (name: string) => Engine;

/** The usual estimate for English: four characters a token. */
export function tokensOf(entry: Message): number {
  return Math.ceil(entry.text.length / 4);
}
