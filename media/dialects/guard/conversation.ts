// Restates what a caller does in the conversation for a shadow, whose ids, turns and tool calls are its own.
// Nothing goes out that the shadow would be right to refuse, since its errors count against it.
import type { ClientEvent, ServerEvent, SessionSettings } from "../dialect.ts";
import { asToken } from "../fields.ts";
import { BoundedList } from "./bounded-list.ts";
import { DelegationRelay } from "./delegation-relay.ts";
import type { GuardPort } from "./port.ts";
import type { Pairing } from "./settings.ts";
import { ToolRelay } from "./tool-relay.ts";

/** How long a request for a reply waits for the end of the one in progress. */
const BUSY_WAIT_MS = 10_000;
/** One append to a full-duplex model holds 500 tokens. This allows for 2 bytes a token. */
const APPEND_BYTES = 1000;

type Of<Kind> = Extract<ClientEvent, { kind: Kind }>;

/** Splits at white space where there is any, and never inside a character. */
function* appendSized(text: string): Generator<string> {
  const room = new Uint8Array(APPEND_BYTES);
  const encoder = new TextEncoder();
  for (let at = 0; at < text.length;) {
    const fitting = text.slice(at, at + encoder.encodeInto(text.slice(at, at + APPEND_BYTES + 1), room).read);
    const piece = at + fitting.length === text.length ? fitting : (/^.*\s/s.exec(fitting)?.[0] ?? fitting);
    yield piece;
    at += piece.length;
  }
}

export class Conversation {
  /** The settings in force on each side, which the guard keeps current. */
  primary: SessionSettings = {};
  shadow: SessionSettings = {};

  readonly #pairing: Pairing;
  readonly #port: GuardPort;
  /** False if the shadow's dialect has no message for the event. */
  readonly #emit: (event: ClientEvent) => boolean;
  readonly #tools: ToolRelay;
  readonly #delegations: DelegationRelay;
  /** A client may reuse ids from production in the history that it supplies, so even those get new ones. */
  readonly #aliases = new BoundedList<{ id: string; alias: string }>();
  #aliasCount = 0;
  /** What the caller's next `respond` is about. */
  #lastInput: "speech" | "text" | "tool" | undefined;
  #shadowIs: "idle" | "asked" | "replying" = "idle";
  #nextReply: { request: Of<"respond">; sinceMs?: number } | undefined;

  constructor(pairing: Pairing, port: GuardPort, emit: (event: ClientEvent) => boolean) {
    this.#pairing = pairing;
    this.#port = port;
    this.#emit = emit;
    this.#delegations = new DelegationRelay(emit, port);
    this.#tools = new ToolRelay(({ callId, name, output, standIn }) => {
      emit({ kind: "tool_result", callId, name, output });
      port.toolAnswered(asToken(name) ?? "other", standIn);
      this.#nextReply ??= { request: { kind: "respond" } };
    });
  }

  fromCaller(event: ClientEvent, nowMs: number): void {
    this.#restate(event, nowMs);
    this.#askIfFree();
  }

  fromPrimary(event: ServerEvent, nowMs: number): void {
    if (event.kind === "tool_call") this.#tools.primaryCalled(event, nowMs);
    else if (event.kind === "speech_stopped") this.#lastInput ??= "speech";
    else if (event.kind === "reply_started" && this.#lastInput === "speech") this.#lastInput = undefined;
    else if (event.kind === "delegation" && event.target === "client") {
      this.#delegations.primaryDelegated(event.delegationId, nowMs);
    }
  }

  fromShadow(event: ServerEvent, nowMs: number): void {
    if (event.kind === "tool_call") this.#tools.shadowCalled(event, nowMs);
    else if (event.kind === "reply_started" || event.kind === "delegate_started") this.#shadowIs = "replying";
    else if (event.kind === "reply_done" || event.kind === "delegate_done") this.#shadowIs = "idle";
    else if (event.kind === "delegation" && event.target === "client") {
      this.#delegations.shadowDelegated(event.delegationId, nowMs);
    }
    this.#askIfFree();
  }

  tick(nowMs: number): void {
    this.#tools.tick(nowMs);
    this.#delegations.tick(nowMs);
    if (this.#nextReply) {
      this.#nextReply.sinceMs ??= nowMs;
      if (nowMs - this.#nextReply.sinceMs >= BUSY_WAIT_MS) this.#shadowIs = "idle";
    }
    this.#askIfFree();
  }

  /** Gives a full-duplex shadow text of any length. */
  append(channel: Of<"context">["channel"], text: string): void {
    for (const piece of appendSized(text)) this.#pass({ kind: "context", channel, text: piece });
  }

  get #crossesToDuplex(): boolean {
    return this.#pairing.to.continuous && this.#pairing.from !== this.#pairing.to;
  }

  #pass(event: ClientEvent): void {
    if (!this.#emit(event)) this.#port.dropped("untranslatable");
  }

  #alias(id: string, prefix: string): string {
    const alias = `${prefix}_shadow_${++this.#aliasCount}`;
    this.#aliases.add({ id, alias });
    return alias;
  }

  #takeAlias(id: string): string | undefined {
    return this.#aliases.takeFirst((known) => known.id === id)?.alias;
  }

  #restate(event: ClientEvent, nowMs: number): void {
    switch (event.kind) {
      case "text":
        this.#text(event);
        return event.prompts && this.#pairing.from !== this.#pairing.to
          ? this.#respond({ kind: "respond" })
          : undefined;
      case "context":
        return this.#context(event);
      case "respond":
        return this.#respond(event);
      case "commit":
        this.#lastInput = "speech";
        return this.#detectsTurnsAlone() ? this.#port.dropped("own_turns") : this.#pass(event);
      case "cancel":
        if (!this.#pairing.to.continuous) this.#nextReply = undefined;
        if (this.#pairing.to.continuous || this.#shadowIs === "idle") return this.#port.dropped("own_turns");
        this.#shadowIs = "idle";
        return this.#pass(event);
      case "tool_call":
        return this.#pass({ ...event, callId: this.#alias(event.callId, "call") });
      case "tool_result": {
        const callId = this.#takeAlias(event.callId);
        if (callId !== undefined) return this.#pass({ ...event, callId });
        if (this.#lastInput !== "text") this.#lastInput = "tool";
        if (!this.#tools.primaryAnswered(event.callId, event.output, nowMs)) this.#port.dropped("production_id");
        return;
      }
      case "delete": {
        const itemId = this.#takeAlias(event.itemId);
        return itemId === undefined ? this.#port.dropped("production_id") : this.#pass({ kind: "delete", itemId });
      }
      case "truncate":
        return this.#port.dropped("production_id");
      case "native":
        if (this.#pairing.from !== this.#pairing.to) return this.#port.dropped("untranslatable");
        return event.needsDecisions && !this.shadow.decisions ? this.#port.dropped("decisions") : this.#pass(event);
      case "clear":
        return this.#pass(event);
      default:
        return this.#port.dropped("not_allowed");
    }
  }

  /** The caller ends turns by hand, and the shadow ends them by itself. */
  #detectsTurnsAlone(): boolean {
    return this.#pairing.to.continuous || (this.primary.manualTurns === true && this.shadow.manualTurns === false);
  }

  #text(event: Of<"text">): void {
    const { role, text, itemId, parts } = event;
    if (text === "" && (!parts || this.#crossesToDuplex)) return this.#port.dropped("untranslatable");
    if (role === "user") this.#lastInput = "text";
    if (!this.#crossesToDuplex) return this.#pass({ ...event, itemId: itemId && this.#alias(itemId, "item") });
    if (parts) this.#port.dropped("untranslatable");
    if (role === "system") return this.append("instructions", text);
    if (this.shadow.delegation === "server") return this.#pass({ kind: "text", role, text });
    this.append("thinking", `${role === "user" ? "The user typed" : "You said earlier"}: ${text}`);
  }

  #context(event: Of<"context">): void {
    const { channel, text, delegationId } = event;
    const { continuous } = this.#pairing.to;
    const delegatesToClient = continuous && this.shadow.delegation !== "server";
    if (delegationId !== undefined && delegatesToClient) return this.#delegations.replied(event);
    this.#pass({ kind: "context", channel, text });
    // A turn-based model speaks only when asked. It has already answered whatever the primary delegated.
    if (!continuous && channel === "commentary" && delegationId === undefined) {
      this.#nextReply ??= { request: { kind: "respond" } };
    }
  }

  #respond(request: Of<"respond">): void {
    if (request.outOfBand) return this.#crossesToDuplex ? this.#port.dropped("untranslatable") : this.#pass(request);
    const about = this.#lastInput;
    this.#lastInput = undefined;
    // The shadow is asked to go on when its own calls have been answered.
    if (about === "tool") return this.#port.dropped("tool_followup");
    if (about === "speech" && this.#detectsTurnsAlone()) return this.#port.dropped("own_turns");
    if (!this.#crossesToDuplex) {
      if (this.#nextReply) this.#port.dropped("own_turns");
      this.#nextReply = { request };
      return;
    }
    const instructions = request.settings?.instructions;
    if (about === "text" && this.shadow.delegation === "server") {
      if (instructions) this.append("instructions", `For your next reply only: ${instructions}`);
      this.#nextReply ??= { request: { kind: "respond" } };
    } else {
      this.append("instructions", `Speak now, without waiting for the user. ${instructions ?? ""}`.trim());
    }
  }

  #askIfFree(): void {
    if (!this.#nextReply || this.#shadowIs === "replying" || this.#tools.waiting) return;
    const { request } = this.#nextReply;
    this.#nextReply = undefined;
    this.#shadowIs = "asked";
    // A dialect with no such request replies by itself.
    this.#emit(request);
  }
}
