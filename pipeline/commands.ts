// What a client's events, other than those that start and end a session, do to a call.
import type { ClientEvent } from "../media/dialects/dialect.ts";
import type { Call } from "./call.ts";

export interface Refusal {
  code: string;
  message: string;
}

/** One message must not be able to push everything else out of the context. */
const MAX_TEXT_CHARS = 65_536;
const TOO_LONG = { code: "text_too_long", message: `Send at most ${MAX_TEXT_CHARS} characters in one message.` };
const UNKNOWN_ID = { code: "unknown_id", message: "Nothing waits for a result with this id. It may have gone stale." };

export class Commands {
  readonly #call: Call;
  readonly #turnBased: boolean;
  /** The user's latest typed message, until a reply is asked for. */
  #typed: string | undefined;
  /** A delegation goes on by itself once it has its tool's result, so the request to reply after one is not needed. */
  #afterToolResult = false;

  constructor(call: Call, turnBased: boolean) {
    this.#call = call;
    this.#turnBased = turnBased;
  }

  run(event: ClientEvent): Refusal | undefined {
    const refusal = "text" in event && event.text.length > MAX_TEXT_CHARS ? TOO_LONG : this.#apply(event);
    if (!refusal) this.#call.sendInOrder({ kind: "ack", of: event, atMs: this.#call.loop.positionMs });
    return refusal;
  }

  #apply(event: ClientEvent): Refusal | undefined {
    const { engines, app, loop } = this.#call;
    switch (event.kind) {
      case "mute":
        loop.muted = event.muted;
        break;
      case "text":
        if (this.#typed !== undefined) engines.note({ role: "user", text: this.#typed });
        this.#typed = event.role === "user" && this.#turnBased ? event.text : undefined;
        if (this.#typed === undefined) engines.note({ role: event.role, text: event.text });
        break;
      case "context":
        if (event.channel !== "commentary") engines.note({ role: "system", text: event.text });
        else if (event.delegationId === undefined) engines.tell({ type: "say", text: event.text });
        else if (!app.clientResult(event.delegationId, event.text)) return UNKNOWN_ID;
        break;
      case "tool_result":
        this.#afterToolResult = app.clientResult(event.callId, event.output);
        return this.#afterToolResult ? undefined : UNKNOWN_ID;
      case "respond":
        if (this.#turnBased && !this.#afterToolResult) engines.tell({ type: "respond", text: this.#typed });
        if (!this.#afterToolResult) this.#typed = undefined;
        this.#afterToolResult = false;
        break;
      case "commit":
      case "cancel":
        engines.tell({ type: event.kind });
        break;
      case "unknown":
        return { code: "unknown_event", message: "The event's type is not known, or one of its fields is malformed." };
    }
    return undefined;
  }
}
