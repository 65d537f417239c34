// The turn-based mode: a detector ends the turn, then the same parts recognise, think and speak, one after another.
import type { EngineEvent, EngineInput } from "../engine.ts";
import { Dialogue, NO_ANSWER, NOT_HEARD } from "./dialogue.ts";
import type { Heard, Words } from "./listener.ts";
import type { Playback } from "./playback.ts";

const MAX_UNANSWERED = 16;

type TellListener = (request: "end" | "clear") => void;

export class TurnBasedDialogue extends Dialogue {
  /** The client ends turns, not the detector. */
  readonly #manual: boolean;
  readonly #tellListener: TellListener;
  /** Turns that have ended and are still being recognised. */
  #recognising = 0;
  /** What the caller has said since the last request. */
  #unanswered: string[] = [];
  #owesReply = false;

  constructor(playback: Playback, emit: (event: EngineEvent) => void, manual: boolean, tellListener: TellListener) {
    super(playback, emit);
    this.#manual = manual;
    this.#tellListener = tellListener;
  }

  override get busy(): boolean {
    return super.busy || this.#recognising > 0 || this.#unanswered.length > 0;
  }

  hear(heard: Heard): void {
    if (heard.type === "speaking") {
      this.hearing = true;
      if (this.#manual) return;
      this.emit({ type: "speech_started", atMs: heard.atMs });
      this.#cancel();
    } else if (heard.type === "stopped") {
      this.hearing = false;
      if (this.#manual) return;
      this.#recognising++;
      this.#owesReply = true;
      this.emit({ type: "speech_stopped", atMs: heard.atMs });
    } else if (heard.type === "cleared") {
      this.hearing = false;
    } else if (heard.type === "ended") {
      this.#recognising = Math.max(0, this.#recognising - 1);
      if (heard.text) this.#note(heard);
      this.#think();
    }
  }

  tell(input: EngineInput): void {
    switch (input.type) {
      case "say":
        return this.playback.say(input.text, "notice");
      case "cancel":
        return this.#cancel();
      case "commit":
        if (!this.#manual) return;
        this.#recognising++;
        return this.#tellListener("end");
      case "clear":
        return this.#tellListener("clear");
      case "withdraw":
        this.#unanswered = this.#unanswered.filter((text) => !text.endsWith(input.text));
        return;
      case "respond":
        if (input.text !== undefined) {
          this.emit({ type: "entry", entry: { role: "user", text: input.text } });
          this.#unanswered.push(input.text);
        } else if (this.request !== undefined) return;
        this.#owesReply = true;
        return this.#think();
      case "result":
        if (input.id !== this.request) return;
        this.request = undefined;
        return this.playback.say(input.text ?? NO_ANSWER, "reply");
    }
  }

  speak(atMs: number): Buffer | undefined {
    return this.hearing && !this.#manual ? undefined : this.playback.next(atMs);
  }

  #note(words: Words): void {
    const request = this.record(words);
    this.#unanswered.push(this.#unanswered.length > 0 ? words.text : request);
    if (this.#unanswered.length > MAX_UNANSWERED) this.#unanswered.shift();
  }

  #cancel(): void {
    this.#owesReply = false;
    this.abandon();
    this.playback.drop();
  }

  #think(): void {
    if (!this.#owesReply || this.#recognising > 0) return;
    this.#owesReply = false;
    this.abandon();
    const text = this.#unanswered.splice(0).join(" ");
    if (text) this.request = this.ask(text, false);
    else this.playback.say(NOT_HEARD, "reply");
  }
}
