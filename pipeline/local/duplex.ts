// When the full-duplex engine speaks, acknowledges and yields. It falls silent at the first sound of the caller's
// voice, and learns from the words whether to carry on. At every pause it prepares an answer in case that is the end.
import type { EngineInput } from "../engine.ts";
import { acknowledgementIn, wordsOf } from "../turns/acknowledgement.ts";
import { completenessOf, isHalt } from "./completeness.ts";
import { Dialogue, NO_ANSWER, NOT_HEARD } from "./dialogue.ts";
import type { Heard, Words } from "./listener.ts";
import type { Speech } from "./playback.ts";

/** A caller who has held the floor for this long gets an acknowledgement at the next pause. */
const ACKNOWLEDGE_AFTER_MS = 3000;
const FIRST_FILLER_MS = 700;
const FILLER_EVERY_MS = 6000;
const CHECKING_IN = /^(hello|are you (still )?there|take your time)$/;

export class DuplexDialogue extends Dialogue {
  /** A speculative request, and its answer once there is one. */
  #guess: { id: string; text: string; answer?: Speech } | undefined;
  /** An acknowledgement is the one thing said while the caller has the floor. */
  #acknowledging = false;
  /** The caller has begun an utterance and has not ended it. */
  #callerHasFloor = false;
  #acknowledgeAtMs = Infinity;
  #filler: { dueMs: number; text: string } | undefined;
  /** The last reply asked something, so "yes" is an answer. */
  #askedCaller = false;
  #nowMs = 0;

  hear(heard: Heard): void {
    switch (heard.type) {
      case "speaking":
        return this.#yield();
      case "partial":
      case "paused": {
        const { text, startMs, endMs } = heard;
        this.emit({ type: "partial", fragment: { speaker: "user", text, startMs, endMs } });
        if (heard.type === "paused") this.#speculate(heard);
        return;
      }
      case "waiting":
        return this.#acknowledge();
      case "stopped":
        this.#callerHasFloor = false;
        return;
      case "ended":
        this.hearing = this.#callerHasFloor;
        if (heard.failure !== undefined) this.playback.say(NOT_HEARD, "reply");
        else if (heard.text) this.#answer(heard);
        return this.#dropGuess();
    }
  }

  tell(input: EngineInput): void {
    if (input.type === "say") this.playback.say(input.text, "notice");
    if (input.type === "cancel") this.#dropReply();
    if (input.type === "respond" && input.text !== undefined) {
      this.#dropReply();
      this.emit({ type: "entry", entry: { role: "user", text: input.text } });
      this.#request(input.text);
    }
    if (input.type !== "result") return;
    if (input.id === this.#guess?.id) this.#guess.answer = this.playback.prepare(input.text ?? NO_ANSWER, "reply");
    if (input.id === this.request) this.#reply(this.playback.prepare(input.text ?? NO_ANSWER, "reply"));
  }

  speak(atMs: number): Buffer | undefined {
    this.#nowMs = atMs;
    this.#acknowledging &&= this.playback.current === "aside";
    if (this.hearing && !this.#acknowledging) return undefined;
    if (this.request !== undefined && this.#filler && atMs >= this.#filler.dueMs && this.playback.idle) {
      this.playback.say(this.#filler.text, "aside");
      this.#filler = { dueMs: atMs + FILLER_EVERY_MS, text: "Still working on it." };
    }
    return this.playback.next(atMs);
  }

  #yield(): void {
    if (!this.hearing) {
      this.playback.rewind();
      this.#acknowledgeAtMs = this.#nowMs + ACKNOWLEDGE_AFTER_MS;
    }
    this.hearing = this.#callerHasFloor = true;
  }

  #acknowledge(): void {
    if (this.#nowMs < this.#acknowledgeAtMs || !this.playback.idle) return;
    this.#acknowledgeAtMs = this.#nowMs + ACKNOWLEDGE_AFTER_MS;
    this.#acknowledging = true;
    this.playback.say("Uh huh.", "aside");
  }

  /** What the words are for, given what the voice is doing. */
  #purposeOf(text: string): "request" | "halt" | "attention" {
    const words = wordsOf(text);
    const engaged = !this.playback.idle || this.request !== undefined;
    if (!engaged && this.#askedCaller && acknowledgementIn(text) !== "noise") return "request";
    if (isHalt(text)) return "halt";
    // A lone word over a reply is most often a hum that the recogniser has made a word of.
    if (acknowledgementIn(text) || (engaged && words.length === 1)) return "attention";
    return this.request !== undefined && CHECKING_IN.test(words.join(" ")) ? "attention" : "request";
  }

  #speculate(words: Words): void {
    const text = this.requestIn(words);
    if (text === this.#guess?.text) return;
    this.#dropGuess();
    if (this.#purposeOf(text) !== "request" || completenessOf(text) === "unfinished") return;
    this.#guess = { text, id: this.ask(text, true) };
  }

  #dropGuess(): void {
    if (this.#guess) this.emit({ type: "abandon", id: this.#guess.id });
    this.#guess = undefined;
  }

  #dropReply(): void {
    this.abandon();
    this.playback.drop();
  }

  #answer(words: Words): void {
    const purpose = this.#purposeOf(this.requestIn(words));
    if (purpose !== "attention") this.#dropReply();
    const text = this.record(words);
    if (purpose === "request") this.#request(text);
  }

  #request(text: string): void {
    this.#askedCaller = false;
    this.#filler = { dueMs: this.#nowMs + FIRST_FILLER_MS, text: "One moment." };
    const guess = this.#guess;
    if (guess?.text !== text) {
      this.request = this.ask(text, false);
      return;
    }
    this.#guess = undefined;
    this.request = guess.id;
    this.emit({ type: "confirm", id: guess.id });
    if (guess.answer) this.#reply(guess.answer);
  }

  #reply(speech: Speech): void {
    this.request = undefined;
    this.#askedCaller = speech.sentences.at(-1)?.words.at(-1)?.endsWith("?") ?? false;
    this.playback.play(speech);
  }
}
