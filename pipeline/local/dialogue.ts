// What the full-duplex and the turn-based ways of holding a conversation have in common.
import { randomUUID } from "node:crypto";
import { builtInTools } from "../app/built-in-tools.ts";
import type { EngineEvent, EngineInput } from "../engine.ts";
import { toolFor } from "./completeness.ts";
import type { Heard, Words } from "./listener.ts";
import type { Playback, SpeechKind } from "./playback.ts";

export const NO_ANSWER = "Sorry, I could not get an answer.";
export const NOT_HEARD = "Sorry, I could not make that out.";

/** Words that begin within this time of a request's end may be the rest of it. */
const CONTINUES_WITHIN_MS = 2500;

/** All that a successor needs. */
export type DialogueState = { request?: string; unsaid: { kind: SpeechKind; text: string }[] };

export abstract class Dialogue {
  protected readonly playback: Playback;
  protected readonly emit: (event: EngineEvent) => void;
  /** The id of the request whose answer the caller is waiting for. */
  protected request: string | undefined;
  /** From the start of an utterance until its words are known. */
  protected hearing = false;
  #previous: Words | undefined;

  constructor(playback: Playback, emit: (event: EngineEvent) => void) {
    this.playback = playback;
    this.emit = emit;
  }

  abstract hear(heard: Heard): void;
  abstract tell(input: EngineInput): void;
  abstract speak(atMs: number): Buffer | undefined;

  /** A successor has neither the words in progress nor the synthesised audio. */
  get busy(): boolean {
    return this.hearing || !this.playback.idle;
  }

  snapshot(): DialogueState {
    return { request: this.request, unsaid: this.playback.remaining() };
  }

  restore({ request, unsaid }: DialogueState): void {
    this.request = request;
    for (const { text, kind } of unsaid) this.playback.say(text, kind);
  }

  protected ask(text: string, speculative: boolean): string {
    const id = randomUUID();
    this.emit({ type: "delegate", id, text, speculative });
    return id;
  }

  protected abandon(): void {
    if (this.request !== undefined) this.emit({ type: "abandon", id: this.request });
    this.request = undefined;
  }

  /** "Times four", just after "what is two plus three", asks for the whole sum. A request with effects is not redone. */
  protected requestIn({ text, startMs }: Words): string {
    const previous = this.#previous;
    if (!previous || startMs - previous.endMs > CONTINUES_WITHIN_MS || toolFor(text)) return text;
    const whole = `${previous.text} ${text}`;
    const done = toolFor(previous.text);
    return toolFor(whole) && !(done && builtInTools[done]!.effects) ? whole : text;
  }

  /** Enters the caller's words in the transcript and the context, and returns the request that they make. */
  protected record(words: Words): string {
    const { text, startMs, endMs } = words;
    const request = this.requestIn(words);
    this.#previous = { text: request, startMs, endMs };
    this.emit({ type: "transcript", fragment: { speaker: "user", text, startMs, endMs } });
    this.emit({ type: "entry", entry: { role: "user", text } });
    return request;
  }
}
