// What a client's events, other than those that start and end a session, do to a call.
import type { ClientEvent } from "../media/dialects/dialect.ts";
import type { Call } from "./call.ts";
import type { Items } from "./items.ts";

export interface Refusal {
  code: string;
  message: string;
}

/** One message must not be able to push everything else out of the context. */
const MAX_TEXT_CHARS = 65_536;
const TOO_LONG = { code: "text_too_long", message: `Send at most ${MAX_TEXT_CHARS} characters in one message.` };
const UNKNOWN_ID = { code: "unknown_id", message: "Nothing waits for a result with this id. It may have gone stale." };
const NO_ITEM = { code: "item_not_found", message: "No item has this id. Only a reply can be truncated." };

export class Commands {
  readonly #call: Call;
  readonly #items: Items;
  readonly #turnBased: boolean;
  /** The user's latest typed message, until a reply is asked for. */
  #typed: string | undefined;
  /** A delegation goes on by itself once it has its tool's result, so the request to reply after one is not needed. */
  #afterToolResult = false;

  constructor(call: Call, items: Items, turnBased: boolean) {
    this.#items = items;
    this.#call = call;
    this.#turnBased = turnBased;
  }

  run(event: ClientEvent): Refusal | undefined {
    const refusal = "text" in event && event.text.length > MAX_TEXT_CHARS ? TOO_LONG : this.#apply(event);
    if (!refusal) this.#call.sendInOrder({ kind: "ack", of: event, atMs: this.#call.loop.positionMs });
    return refusal;
  }

  /** Something else came before a reply was asked for, so the typed message is only context. */
  settleTyped(): void {
    if (this.#typed !== undefined) this.#call.note({ role: "user", text: this.#typed });
    this.#typed = undefined;
  }

  #apply(event: ClientEvent): Refusal | undefined {
    const { engines, app, loop } = this.#call;
    switch (event.kind) {
      case "mute":
        loop.muted = event.muted;
        break;
      case "text":
        this.settleTyped();
        if (event.role === "user") this.#typed = event.text;
        else this.#call.note({ role: event.role, text: event.text });
        break;
      case "context":
        if (event.channel !== "commentary") this.#call.note({ role: "system", text: event.text });
        else if (event.delegationId === undefined) engines.tell({ type: "say", text: event.text });
        else if (!app.clientResult(event.delegationId, event.text)) return UNKNOWN_ID;
        break;
      case "tool_result":
        this.#afterToolResult = app.clientResult(event.callId, event.output);
        return this.#afterToolResult ? undefined : UNKNOWN_ID;
      case "respond":
        if (!this.#afterToolResult) this.#respond();
        this.#afterToolResult = false;
        break;
      case "delete":
      case "truncate":
        return this.#revise(event);
      case "commit":
      case "clear":
      case "cancel":
        engines.tell({ type: event.kind });
        break;
      case "unknown":
        return { code: "unknown_event", message: "The event's type is not known, or one of its fields is malformed." };
    }
    return undefined;
  }

  #respond(): void {
    const { engines, app, loop } = this.#call;
    const text = this.#typed;
    this.#typed = undefined;
    if (text === undefined && !this.#turnBased) return;
    if (text !== undefined) app.transcript({ speaker: "user", text, startMs: loop.positionMs, endMs: loop.positionMs });
    engines.tell({ type: "respond", text });
  }

  #revise(event: Extract<ClientEvent, { kind: "delete" | "truncate" }>): Refusal | undefined {
    const { itemId } = event;
    if (itemId === this.#items.speaking) this.#call.engines.tell({ type: "cancel" });
    const revision =
      event.kind === "delete" ? this.#items.delete(itemId) : this.#items.truncate(itemId, event.audioEndMs);
    if (!revision) return NO_ITEM;
    // The newest typed message is not in the context yet.
    const typed = revision.old.role === "user" && revision.old.text === this.#typed;
    if (typed && revision.fromEnd === 1) this.#typed = undefined;
    else this.#call.revise({ ...revision, fromEnd: revision.fromEnd - Number(typed) });
    return undefined;
  }
}
