// An engine whose model runs elsewhere, behind any dialect. Each session is one connection to it.
import { createConverter, type Converter } from "../../media/audio/convert.ts";
import { type AudioFormat, FRAME_MS, sameFormat, silence } from "../../media/audio/format.ts";
import { SpeechDetector } from "../../media/audio/speech.ts";
import type { Dialect, Echo, ServerEvent, SessionSettings } from "../../media/dialects/dialect.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import type { EngineCall, EngineEvent, EngineInput, EngineSession, StartEngine } from "../engine.ts";
import type { Message } from "../turns/transcript.ts";
import { Link } from "./link.ts";
import { Playout } from "./playout.ts";
import type { RemoteSettings } from "./settings.ts";
import { Words } from "./words.ts";

/** The most history that GPT-Live takes. */
const MAX_HISTORY = 128;
/** A continuous model that has been sent this much audio without sending any is open but mute. */
const MUTE_AFTER_MS = 5000;
/** The exchange is over once nobody has made a sound or a transcript for this long. */
const SETTLED_AFTER_MS = 1500;

export function remoteEngine(settings: RemoteSettings): StartEngine {
  const { protocol, model, voice } = settings;
  return () => ({
    config: { engine: "remote", protocol: dialectOf(protocol).name, model, voice },
    open: (call, emit) => new RemoteSession(settings, call, emit),
    close() {},
  });
}

class RemoteSession implements EngineSession {
  contextUsed = 0;
  readonly #call: EngineCall;
  readonly #emit: (event: EngineEvent) => void;
  readonly #dialect: Dialect;
  readonly #link: Link;
  readonly #playout: Playout;
  readonly #silentInput: Buffer;
  readonly #silentOutput: Buffer;
  readonly #sound = { caller: new SpeechDetector(), agent: new SpeechDetector() };
  readonly #words: Record<"caller" | "agent", Words>;
  readonly #openRequests = new Set<string>();
  /** Context that the model has not been sent yet. */
  readonly #unsent: Message[] = [];
  /** Present once the model has said which formats it uses. */
  #converters: { up: Converter; down: Converter; downFrom: AudioFormat } | undefined;
  #live = false;
  #atMs = 0;
  #muteForMs = 0;
  #quietForMs = Infinity;

  constructor(settings: RemoteSettings, call: EngineCall, emit: (event: EngineEvent) => void) {
    this.#call = call;
    this.#emit = emit;
    this.#dialect = dialectOf(settings.protocol);
    this.#playout = new Playout(call.output, this.#dialect.continuous);
    this.#silentInput = silence(call.input, FRAME_MS);
    this.#silentOutput = silence(call.output, FRAME_MS);
    this.#words = { caller: new Words("user", emit), agent: new Words("assistant", emit) };
    const headers = call.shadow ? { ...settings.headers, "x-understudy-shadow": "1" } : settings.headers;
    this.#link = new Link(settings.url, headers, this.#dialect, {
      opened: () => this.#link.send({ kind: "start", settings: this.#sessionSettings(settings) }),
      audio: (bytes, format) => this.#hear(bytes, format),
      event: (event) => this.#receive(event),
      failed: (reason) => emit({ type: "failed", reason }),
    });
  }

  get ready(): boolean {
    return this.#converters !== undefined;
  }

  /** A remote model's place in an exchange cannot be carried over, so a handoff waits for a lull. */
  get busy(): boolean {
    return this.#quietForMs < SETTLED_AFTER_MS || this.#openRequests.size > 0;
  }

  prefill(entries: readonly Message[]): void {
    this.#unsent.push(...entries);
    if (!this.ready) return;
    for (const { role, text } of this.#unsent.splice(0)) {
      this.#link.send({ kind: "context", channel: "thinking", text: role === "system" ? text : `${role}: ${text}` });
    }
  }

  takeOver(): void {
    this.#live = true;
  }

  snapshot(): null {
    return null;
  }

  step(input: Buffer, atMs: number): Buffer | undefined {
    this.#atMs = atMs;
    if (!this.#converters) return undefined;
    // A model cannot be told to keep quiet, so on standby it is given nothing to answer.
    this.#link.sendAudio(Buffer.from(this.#converters.up.convert(this.#live ? input : this.#silentInput)));
    this.#muteForMs += FRAME_MS;
    if (this.#dialect.continuous && this.#muteForMs > MUTE_AFTER_MS) throw new Error("the model sends no audio");

    const { caller, agent } = this.#sound;
    const [callerSpoke, agentSpoke] = [caller.speaking, agent.speaking];
    const output = this.#playout.next();
    caller.push(input, this.#call.input);
    agent.push(output ?? this.#silentOutput, this.#call.output);
    if (caller.speaking !== callerSpoke && this.#call.turnSilenceMs !== undefined) {
      this.#emit({ type: caller.speaking ? "speech_started" : "speech_stopped", atMs });
    }
    this.#quietForMs = caller.speaking || agent.speaking ? 0 : this.#quietForMs + FRAME_MS;
    const settled = this.#quietForMs === SETTLED_AFTER_MS;
    if (settled) this.#endMessages();
    // A transcript may come after its sound, and opens a reply that no sound will end.
    if ((agentSpoke && !agent.speaking) || settled) {
      this.#words.agent.end(atMs);
      this.#emit({ type: "reply_ended", interrupted: settled || caller.speaking });
    }
    return this.#call.mode === "duplex" || agent.speaking || agent.voiced ? output : undefined;
  }

  tell(input: EngineInput): void {
    const link = this.#link;
    if (input.type === "result" || input.type === "say") {
      const delegationId = input.type === "result" && this.#openRequests.delete(input.id) ? input.id : undefined;
      link.send({ kind: "context", channel: "commentary", text: input.text ?? "That did not work.", delegationId });
      if (!this.#dialect.continuous) link.send({ kind: "respond" });
      return;
    }
    if (input.type === "withdraw") return;
    if (input.type === "cancel") this.#playout.clear();
    if (input.type === "respond" && input.text !== undefined) {
      this.#emit({ type: "entry", entry: { role: "user", text: input.text } });
      link.send(
        this.#dialect.continuous
          ? { kind: "context", channel: "instructions", text: `Answer this typed message: ${input.text}` }
          : { kind: "text", role: "user", text: input.text },
      );
    }
    link.send({ kind: input.type });
  }

  close(): void {
    this.#link.close();
    this.#converters?.up.close();
    this.#converters?.down.close();
  }

  #sessionSettings({ model, voice }: RemoteSettings): SessionSettings {
    const { input, instructions, mode, turnSilenceMs } = this.#call;
    const format = this.#dialect.formats.find((known) => sameFormat(known, input));
    return {
      model,
      voice,
      instructions: instructions || undefined,
      inputFormat: format,
      outputFormat: format,
      history: this.#unsent.splice(0).slice(-MAX_HISTORY),
      delegation: "client",
      manualTurns: mode === "turns" && turnSilenceMs === undefined,
      silenceMs: turnSilenceMs,
    };
  }

  #hear(bytes: Uint8Array, format: AudioFormat): void {
    const converters = this.#converters;
    this.#muteForMs = 0;
    if (!converters) return;
    if (!sameFormat(format, converters.downFrom)) {
      converters.down.close();
      Object.assign(converters, { down: createConverter(format, this.#call.output), downFrom: format });
    }
    this.#playout.push(Buffer.from(converters.down.convert(bytes)));
  }

  #receive(event: ServerEvent): void {
    switch (event.kind) {
      case "ready":
      case "updated":
        if (event.kind === "updated" || this.#dialect.speaksFirst === "client") this.#begin(event);
        return;
      case "reply_done":
        return event.interrupted ? this.#playout.clear() : undefined;
      case "speech_started":
        return this.#playout.clear();
      case "transcript":
        this.#quietForMs = 0;
        if (event.speaker === "agent") this.#words.caller.end(this.#atMs);
        return this.#words[event.speaker].add(event.text, event.final, this.#atMs);
      case "delegation":
        if (event.target !== "client" || !this.#live) return;
        this.#openRequests.add(event.delegationId);
        this.#endMessages();
        return this.#emit({ type: "delegate", id: event.delegationId, text: this.#words.caller.latest });
      case "usage":
        this.contextUsed = event.contextRatio ?? this.contextUsed;
        return;
      case "error":
        if (!this.ready) this.#emit({ type: "failed", reason: `the model refused the session: ${event.code}` });
        return;
      case "closed":
        return this.#emit({ type: "failed", reason: `the model ended the session: ${event.reason}` });
    }
  }

  #begin({ inputFormat, outputFormat }: Echo): void {
    this.#converters ??= {
      up: createConverter(this.#call.input, inputFormat),
      down: createConverter(outputFormat, this.#call.output),
      downFrom: outputFormat,
    };
    this.prefill([]);
  }

  #endMessages(): void {
    this.#words.caller.end(this.#atMs);
    this.#words.agent.end(this.#atMs);
  }
}
