// Tells the client what the engine and the application do, as the neutral events of a dialect. For a turn-based
// client it wraps each reply in a start and an end.
import type { ServerEvent, ToolCall } from "../media/dialects/dialect.ts";
import type { EngineEvent } from "./engine.ts";

export class Narrator {
  readonly #turnBased: boolean;
  readonly #send: (event: ServerEvent) => void;
  #replying = false;
  #lastDelegationId: string | undefined;
  /** Fragments are whole words, and clients join deltas as they are, so all but the first need a space. */
  readonly #continues = { user: false, assistant: false };

  constructor(turnBased: boolean, send: (event: ServerEvent) => void) {
    this.#turnBased = turnBased;
    this.#send = send;
  }

  /** Call before sending a frame. */
  openReply(): void {
    if (!this.#turnBased || this.#replying) return;
    this.#replying = true;
    this.#continues.assistant = false;
    this.#send({ kind: "reply_started" });
  }

  closeReply(interrupted: boolean): void {
    if (this.#replying) this.#send({ kind: "reply_done", interrupted });
    this.#replying = false;
  }

  engineEvent(event: EngineEvent): void {
    if (event.type === "transcript") {
      const { speaker, text, startMs, endMs } = event.fragment;
      if (speaker === "assistant") this.openReply();
      const delta = this.#continues[speaker] ? ` ${text}` : text;
      this.#continues[speaker] = true;
      const who = speaker === "user" ? "caller" : "agent";
      this.#send({ kind: "transcript", speaker: who, text: delta, final: false, startMs, endMs });
    } else if (event.type === "entry" && event.entry.role === "user" && this.#turnBased && this.#continues.user) {
      this.#continues.user = false;
      this.#send({ kind: "transcript", speaker: "caller", text: event.entry.text, final: true });
    } else if (event.type === "speech_started" || event.type === "speech_stopped") {
      this.#send({ kind: event.type, atMs: event.atMs });
    } else if (event.type === "reply_ended") {
      // A client that asked for a reply waits for its end, even if there was nothing to say.
      if (!event.interrupted) this.openReply();
      this.closeReply(event.interrupted);
    }
  }

  /** A client runs a tool only once the reply or run that called it has ended. */
  toolCall(call: ToolCall & { delegationId: string }, atMs: number): void {
    const { delegationId } = call;
    if (delegationId !== this.#lastDelegationId)
      this.#send({ kind: "delegation", delegationId, target: "server", atMs });
    this.#lastDelegationId = delegationId;
    this.openReply();
    this.#send({ kind: "delegate_started", delegationId });
    this.#send({ kind: "tool_call", ...call });
    this.#send({ kind: "delegate_done", delegationId });
    this.closeReply(false);
  }
}
