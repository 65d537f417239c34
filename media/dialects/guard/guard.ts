// The read-only guard: decides every message, other than audio, that one shadow leg is sent.
// Each is encoded afresh from neutral events, so nothing that a decoder does not know can pass.
import type { AudioFormat } from "../../audio/format.ts";
import type { ClientEvent, Echo, Encoder, ServerEvent, SessionSettings } from "../dialect.ts";
import { BoundedList, isTooLarge } from "./bounded-list.ts";
import { Conversation } from "./conversation.ts";
import type { GuardPort } from "./port.ts";
import { mergeSettings, type Pairing, translate, type Translation } from "./settings.ts";

export type { GuardPort } from "./port.ts";

/** How long to wait for a caller to send settings, and for the primary to echo them. */
const SETTLE_WAIT_MS = 2000;
/** Appending more than a full-duplex model takes at its start would only fill its context. */
const MAX_APPENDED_INSTRUCTIONS = 64 * 1024;

export class Guard {
  /** The shadow's formats. They are settled when `open` is called, and change only if its dialect allows. */
  inputFormat: AudioFormat;
  outputFormat: AudioFormat;
  /** The caller is muted and the shadow's dialect cannot say so: it must be fed silence. */
  deaf = false;
  /** The shadow's audio must go through this one too, as some dialects number their messages. */
  readonly encoder: Encoder<ClientEvent>;

  readonly #pairing: Pairing;
  readonly #port: GuardPort;
  readonly #conversation: Conversation;
  /** Settings that the caller sent and the primary has yet to echo. */
  readonly #requests = new BoundedList<{ settings: SessionSettings; eventId?: string; atMs: number }>();
  /** What the caller sent after those, which must not reach the shadow ahead of them. */
  readonly #held = new BoundedList<ClientEvent>(() => this.#port.dropped("overflow"));
  readonly #reported = new Set<string>();
  #state: "waiting" | "opened" | "ready" | "closed" = "waiting";
  #primaryReadyAtMs: number | undefined;
  /** No more settings are expected before the conversation begins. */
  #configured = false;
  #shadowGreeted = false;
  #lastUpdate = "";

  constructor({ port, ...pairing }: Pairing & { port: GuardPort }) {
    this.#pairing = pairing;
    this.#port = port;
    this.encoder = pairing.to.clientEncoder();
    this.#conversation = new Conversation(pairing, port, (event) => this.#emit(event));
    this.inputFormat = pairing.to.formats[0];
    this.outputFormat = pairing.to.outputFormat;
  }

  fromCaller(event: ClientEvent, nowMs: number): void {
    if (this.#state === "closed" || event.kind === "preamble") return;
    if (event.kind === "unknown") return this.#port.dropped("unknown");
    if (event.kind === "other") return this.#port.dropped("not_allowed");
    if (event.kind === "played") return this.#port.dropped("playback_mark");
    if (event.kind === "heard") return void (this.#state === "ready" && this.#emit(event));
    // Encoding it again would hold up the media loop.
    if (isTooLarge(event)) return this.#port.dropped("overflow");
    if (event.kind === "start" || event.kind === "update") {
      this.#reportRemoved(event.settings);
      return this.#requests.add({ settings: event.settings, eventId: event.eventId, atMs: nowMs });
    }
    if (event.kind === "respond") this.#reportRemoved(event.settings);
    // Audio does not wait here, so neither may what silences it.
    if (event.kind === "mute") return this.#mute(event.muted);
    this.#configured = true;
    this.#advance(nowMs);
    if (this.#mustHold()) this.#held.add(event);
    else this.#restate(event, nowMs);
  }

  callerSpoke(nowMs: number): void {
    this.#configured = true;
    this.#advance(nowMs);
  }

  fromPrimary(event: ServerEvent, nowMs: number): void {
    if (this.#state === "closed") return;
    if (event.kind === "ready" || event.kind === "updated") {
      this.#primaryReadyAtMs ??= nowMs;
      const asked = event.kind === "updated" || this.#pairing.from.speaksFirst === "client";
      this.#configured ||= asked;
      this.#echoed(event, asked ? this.#requests.takeFirst()?.settings : undefined);
    } else if (event.kind === "error") {
      this.#requests.takeFirst((request) => request.eventId === event.clientEventId);
    } else {
      return this.#conversation.fromPrimary(event, nowMs);
    }
    this.#advance(nowMs);
  }

  fromShadow(event: ServerEvent, nowMs: number): void {
    if (this.#state === "closed") return;
    if (event.kind === "ready" || event.kind === "updated") {
      // A greeting that came unasked shows the settings from before ours.
      const answersUs = event.kind === "updated" || this.#pairing.to.speaksFirst === "client";
      if (answersUs) this.outputFormat = event.settings.outputFormat ?? this.outputFormat;
      this.#shadowGreeted = true;
      this.#advance(nowMs);
    } else if (event.kind === "closed") {
      this.#state = "closed";
    } else {
      this.#conversation.fromShadow(event, nowMs);
    }
  }

  tick(nowMs: number): void {
    if (this.#state === "closed") return;
    this.#requests.takeAll((request) => nowMs - request.atMs >= SETTLE_WAIT_MS && this.#primaryReadyAtMs !== undefined);
    this.#configured ||= nowMs - (this.#primaryReadyAtMs ?? nowMs) >= SETTLE_WAIT_MS;
    this.#advance(nowMs);
    this.#conversation.tick(nowMs);
  }

  /** Answers one of the shadow's own marks. */
  played(name: string): void {
    this.#emit({ kind: "played", name });
  }

  /** Asks the shadow to end its session, unless the caller already has. Nothing is sent afterwards. */
  close(): void {
    if (this.#state !== "waiting") this.#emit({ kind: "close" });
    this.#state = "closed";
  }

  #emit(event: ClientEvent): boolean {
    if (this.#state === "closed") return true;
    const messages = this.encoder.encode({ ...event, eventId: undefined });
    for (const message of messages) this.#port.send(message);
    return messages.length > 0;
  }

  #mute(muted: boolean): void {
    if (!this.#emit({ kind: "mute", muted })) this.deaf = muted;
  }

  #restate(event: ClientEvent, nowMs: number): void {
    if (event.kind === "close") this.close();
    else this.#conversation.fromCaller(event, nowMs);
  }

  #mustHold(): boolean {
    if (this.#state !== "waiting") return this.#requests.length > 0;
    // The port puts all messages after the opening one anyway, and there a commit keeps its place in the audio.
    const { from, to } = this.#pairing;
    return from !== to || to.fixedAtStart;
  }

  #advance(nowMs: number): void {
    const settled = this.#configured && this.#primaryReadyAtMs !== undefined && this.#requests.length === 0;
    if (this.#state === "waiting" && settled) this.#open();
    if (!this.#mustHold()) for (const event of this.#held.takeAll()) this.#restate(event, nowMs);
    if (this.#state === "opened" && this.#shadowGreeted) {
      this.#state = "ready";
      this.#port.ready();
    }
  }

  /** The echo wins. The request fills in what a server does not repeat, such as history. */
  #echoed(echo: Echo, request: SessionSettings = {}): void {
    this.#reportRemoved(echo.settings);
    const usable = !isTooLarge(echo.settings);
    if (!usable) this.#port.dropped("overflow");
    const { inputFormat, outputFormat } = echo;
    const stated = [request, usable ? echo.settings : {}].reduce(mergeSettings, this.#conversation.primary);
    this.#conversation.primary = { inputFormat, outputFormat, ...stated };
    if (this.#state !== "waiting") this.#update();
  }

  #translate(): Translation {
    const translation = translate(this.#pairing, this.#conversation.primary);
    this.#reportUntranslated(translation.untranslated);
    this.#reportRemoved({ removed: translation.removed });
    this.#conversation.shadow = translation.effective;
    return translation;
  }

  #open(): void {
    const { settings, effective } = this.#translate();
    this.#state = "opened";
    this.inputFormat = effective.inputFormat ?? this.inputFormat;
    this.outputFormat = effective.outputFormat ?? this.outputFormat;
    const messages = this.encoder.encode({ kind: "start", settings });
    // A shadow that says when it is ready takes nothing before that but its setup.
    const rest = this.#pairing.to.reports.includes("ready") ? messages.splice(1) : [];
    this.#lastUpdate = JSON.stringify(this.encoder.encode({ kind: "update", settings }));
    this.#port.open(messages);
    for (const message of rest) this.#port.send(message);
  }

  #update(): void {
    const before = this.#conversation.shadow;
    const { settings, effective } = this.#translate();
    const update = JSON.stringify(this.encoder.encode({ kind: "update", settings }));
    if (update !== this.#lastUpdate) this.#emit({ kind: "update", settings });
    this.#lastUpdate = update;
    if (!this.#pairing.to.fixedAtStart) {
      this.inputFormat = effective.inputFormat ?? this.inputFormat;
      return;
    }
    if (effective.voice !== before.voice) this.#reportUntranslated(["voice"]);
    this.#amendInstructions(before.instructions ?? "", effective.instructions ?? "");
  }

  /** Instructions that are fixed at the start can still be added to. */
  #amendInstructions(before: string, after: string): void {
    const added = after.startsWith(before) ? after.slice(before.length).trim() : undefined;
    if (added === undefined) this.#reportUntranslated(["replaced_instructions"]);
    const text = added ?? `Your earlier instructions no longer apply. ${after}`;
    if (text.length > MAX_APPENDED_INSTRUCTIONS) this.#port.dropped("overflow");
    else this.#conversation.append("instructions", text);
  }

  /** Names come from the dialects' own lists, so there are few. */
  #unreported(names: string[]): string[] {
    const fresh = names.filter((name) => !this.#reported.has(name));
    for (const name of fresh) this.#reported.add(name);
    return fresh;
  }

  #reportRemoved({ removed = [] }: SessionSettings = {}): void {
    for (const cause of this.#unreported(removed)) this.#port.dropped(cause);
  }

  #reportUntranslated(names: string[]): void {
    const fresh = this.#unreported(names);
    if (fresh.length > 0) this.#port.untranslated(fresh);
  }
}
