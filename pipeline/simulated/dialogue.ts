// When the simulated engine speaks: it finds the caller's speech in the sound, asks the helper service, and plays a
// prepared reply. It stops when the caller speaks over it.
import { FRAME_MS } from "../../media/audio/format.ts";
import { SpeechDetector } from "../../media/audio/speech.ts";
import type { EngineCall, EngineEvent, EngineInput } from "../engine.ts";
import { repliesIn, type Reply } from "./replies.ts";
import type { SimulatedSettings } from "./settings.ts";

/** In full duplex the helper is asked this long before the reply is due, which hides a healthy helper's time. */
const ASK_AHEAD_MS = 100;

/** All that a successor needs. */
export type DialogueState = {
  /** The caller's turn so far. `lastMs` is the start of its last frame of speech. */
  turn?: { startMs: number; lastMs: number };
  /** A reply that is owed. It waits for `dueMs`, and for the result of `request`. */
  owed?: { dueMs: number; request?: string };
  playing?: { reply: number; frame: number };
  replies: number;
};

export class Dialogue {
  state: DialogueState = { replies: 0 };
  readonly #call: EngineCall;
  readonly #settings: SimulatedSettings;
  readonly #emit: (event: EngineEvent) => void;
  readonly #extraDelayMs: () => number;
  readonly #replies: Reply[];
  readonly #detector = new SpeechDetector();
  #atMs = 0;

  constructor(
    call: EngineCall,
    settings: SimulatedSettings,
    emit: (event: EngineEvent) => void,
    extraDelayMs: () => number,
  ) {
    this.#call = call;
    this.#settings = settings;
    this.#emit = emit;
    this.#extraDelayMs = extraDelayMs;
    this.#replies = repliesIn(call.output);
  }

  get hearsSound(): boolean {
    return this.#detector.speaking || this.#detector.voiced;
  }

  hear(input: Buffer, atMs: number): void {
    this.#atMs = atMs;
    this.#detector.push(input, this.#call.input);
  }

  /** The frame that goes with the one just heard. */
  speak(): Buffer | undefined {
    const { state } = this;
    if (this.#detector.speaking && this.#detector.voiced) this.#callerSpeaks();
    else if (state.turn) this.#callerPauses(state.turn.lastMs);
    const { owed } = state;
    if (owed && owed.request === undefined && this.#atMs >= owed.dueMs && !state.playing) this.#startReply();
    if (!state.playing) return undefined;
    const frame = this.#replies[state.playing.reply]!.frames[state.playing.frame++];
    if (!frame) this.#endReply(false);
    return frame;
  }

  tell(input: EngineInput): void {
    const { state } = this;
    if (input.type === "result" && state.owed?.request === input.id) state.owed.request = undefined;
    if (input.type === "say") state.owed ??= { dueMs: this.#atMs };
    if (input.type === "commit") this.#endTurn();
    if (input.type === "clear") state.turn = undefined;
    if (input.type === "cancel") this.#yield();
    if (input.type !== "respond") return;
    if (input.text !== undefined) this.#emit({ type: "entry", entry: { role: "user", text: input.text } });
    if (!state.owed) this.#owe(this.#atMs + this.#settings.thinkTime);
  }

  #callerSpeaks(): void {
    if (this.state.turn) {
      this.state.turn.lastMs = this.#atMs;
      return;
    }
    const startMs = Math.max(0, this.#atMs + FRAME_MS - (this.#detector.positionMs - this.#detector.startMs));
    this.state.turn = { startMs, lastMs: this.#atMs };
    if (this.#clientEndsTurns()) return;
    this.#emit({ type: "speech_started", atMs: startMs });
    this.#yield();
  }

  #callerPauses(lastMs: number): void {
    if (this.#clientEndsTurns()) return;
    const { replyDelay, thinkTime } = this.#settings;
    const silenceMs = this.#call.turnSilenceMs;
    if (this.#atMs - lastMs < (silenceMs ?? replyDelay - ASK_AHEAD_MS)) return;
    this.#emit({ type: "speech_stopped", atMs: this.#atMs });
    this.#endTurn();
    this.#owe(lastMs + (silenceMs === undefined ? replyDelay : silenceMs + thinkTime));
  }

  #clientEndsTurns(): boolean {
    return this.#call.mode === "turns" && this.#call.turnSilenceMs === undefined;
  }

  #endTurn(): void {
    const { turn } = this.state;
    this.state.turn = undefined;
    if (turn) this.#record("user", "(speech)", turn.startMs, turn.lastMs + FRAME_MS);
  }

  #owe(dueMs: number): void {
    const request = `turn_${this.#atMs}`;
    this.state.owed = { dueMs: dueMs + this.#extraDelayMs(), request };
    this.#emit({ type: "delegate", id: request, text: "(speech)" });
  }

  #yield(): void {
    const request = this.state.owed?.request;
    this.state.owed = undefined;
    if (request !== undefined) this.#emit({ type: "abandon", id: request });
    if (this.state.playing) this.#endReply(true);
  }

  #startReply(): void {
    const reply = this.state.replies++ % this.#replies.length;
    const { text, frames } = this.#replies[reply]!;
    this.state.owed = undefined;
    this.state.playing = { reply, frame: 0 };
    this.#record("assistant", text, this.#atMs, this.#atMs + frames.length * FRAME_MS);
  }

  #endReply(interrupted: boolean): void {
    this.state.playing = undefined;
    this.#emit({ type: "reply_ended", interrupted });
  }

  #record(speaker: "user" | "assistant", text: string, startMs: number, endMs: number): void {
    this.#emit({ type: "transcript", fragment: { speaker, text, startMs, endMs } });
    this.#emit({ type: "entry", entry: { role: speaker, text } });
  }
}
