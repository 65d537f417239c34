// What a session may ask of the application server. No method blocks or throws, and no promise rejects:
// a slow or dead server shows as a late or failed result.
import type { Json, JsonObject } from "../../media/json.ts";
import type { Fragment, Message } from "../turns/transcript.ts";

export interface App {
  /** Makes and prefills the call's delegation session, and warms its tools. */
  open(options: CallOptions, listener: CallListener): AppCall;
  /** What the call with this id last saved. Absent if nothing was, or if the server does not answer in time. */
  load(callId: string): Promise<SavedCall | undefined>;
  /** Of the server's process. Absent while it waits to be restarted. */
  readonly pid: number | undefined;
  close(): Promise<void>;
}

/** A tool that the client declared and runs itself. */
export interface FunctionTool {
  name: string;
  description?: string;
  /** JSON Schema. */
  parameters?: JsonObject;
}

/** What a session may set for itself. The server's own limits still apply. */
export interface CallSettings {
  instructions?: string;
  functions?: FunctionTool[];
  effort?: string;
  maxOutputTokens?: number;
  /** The client answers delegations itself, through `CallListener.delegated` and `AppCall.clientResult`. */
  clientDelegation?: boolean;
}

export interface CallOptions extends CallSettings {
  id: string;
  /** No tool with effects runs, the transcript sink hears nothing and nothing is saved. */
  shadow: boolean;
  /** What was said before the call opened, or before it reconnected. */
  history?: Message[];
  /** From `SavedCall`, on a reconnect. */
  memory?: CallMemory;
}

/** What tools keep for the length of a call. It outlives compactions, reconnects and restarts of the server. */
export interface CallMemory {
  facts: Record<string, string>;
  /** Speech that is due at a time, in milliseconds since the epoch. */
  announcements: { text: string; dueAt: number }[];
}

export interface SavedCall {
  /** As given to `AppCall.save`. */
  state: Json;
  memory: CallMemory;
}

export interface CallListener {
  /** Something to say unprompted, such as that a timer has ended. */
  announce(text: string): void;
  /** The client is to run one of its `functions`. Answer with `clientResult(callId, output)`. */
  functionCall(call: { delegationId: string; callId: string; name: string; arguments: string }): void;
  /** Under `clientDelegation`, the client is to answer a request. Answer with `clientResult(delegationId, text)`. */
  delegated(delegationId: string): void;
}

export interface AppCall {
  /** Feeds turn segmentation, the transcript sink and the context of later delegations. */
  transcript(fragment: Fragment): void;
  /** A guess at words in progress, for the speculative view. The speaker's next guess or fragment replaces it. */
  partial(fragment: Fragment): void;
  /** Adds to the context of later delegations something that was not spoken. */
  note(message: Message): void;
  /** Commits the open turns, and replaces the context of later delegations. The sink keeps what it has had. */
  rewrite(history: readonly Message[]): void;
  /**
   * Asks for the answer to a request. A `speculative` one is a guess at what the caller is saying: until it is
   * confirmed it stops short of any tool with effects, and the client hears nothing of it.
   */
  delegate(request: string, options?: { speculative: boolean }): Delegation;
  /** The output of a function call, or the answer to a client delegation. False if nothing waits for this id. */
  clientResult(id: string, output: string): boolean;
  update(settings: CallSettings): void;
  /** Absent if the server fails or does not answer in time. */
  summarise(messages: Message[], maxChars: number): Promise<string | undefined>;
  /** Keeps the session's state, with the call's memory, for `App.load`. The newest save wins. */
  save(state: Json): void;
  /** Commits the last turns and cancels what is in flight. What was saved stays. Idempotent. */
  close(): void;
}

export interface Delegation {
  readonly id: string;
  readonly outcome: Promise<Outcome>;
  confirm(): void;
  /** The outcome becomes `stale` at once, and a result that still arrives is dropped. */
  cancel(): void;
}

export type Outcome =
  | { status: "answered"; text: string; timing: DelegationTiming }
  | { status: "stale" }
  | { status: "failed"; reason: string };

/** The parts of one delegation. A part that did not happen, or cannot be seen, is absent. */
export interface DelegationTiming {
  /** From the request, or from its confirmation if it had to wait for one, to the outcome. */
  totalMs: number;
  /** Crossing to the application server and back, and attempts on workers that failed. */
  routingMs?: number;
  /** From asking the model to its first token, summed over rounds. */
  prefillMs?: number;
  /** From the first token to the last, summed over rounds. */
  inferenceMs?: number;
  /** Running tools, and waiting for them to finish warming. */
  toolsMs?: number;
}
