// A simulated person on a call. The conversation is a generator that yields what to send in each frame.
import { type AudioFormat, FRAME_MS } from "../media/audio/format.ts";
import { SPEECH_PAUSE_MS } from "../media/audio/speech.ts";
import type { Echo, ServerEvent, SessionSettings } from "../media/dialects/dialect.ts";
import { type Random, seeded } from "../media/random.ts";
import { drawMs, type Length } from "./draw.ts";
import { Ear } from "./ear.ts";
import type { CallerPlan } from "./plan.ts";
import type { Line, Script } from "./script.ts";
import { ToolAnswers } from "./tool-answers.ts";
import type { Repertoire } from "./utterances.ts";

/** After so long without an answer, the caller goes on. */
const PATIENCE_MS = 8000;
/** The agent counts as speaking for this long after a sound, which bridges the gaps between words. */
const BETWEEN_WORDS_MS = 100;

type Frames<Result = void> = Generator<Buffer | undefined, Result>;

export class Caller implements Script {
  readonly format: AudioFormat;
  readonly settings: SessionSettings;

  readonly #plan: CallerPlan;
  readonly #repertoire: Repertoire;
  readonly #random: Random;
  readonly #ear = new Ear();
  readonly #frames = this.#converse();
  #line!: Line;
  #tools!: ToolAnswers;
  #nowMs = 0;
  #leaveAtMs: number | undefined;
  #waitingSinceMs = 0;

  constructor(plan: CallerPlan, repertoire: Repertoire, settings: SessionSettings) {
    this.format = repertoire.format;
    this.settings = settings;
    this.#plan = plan;
    this.#repertoire = repertoire;
    this.#random = seeded(plan.seed);
  }

  begin(line: Line, _echo: Echo, nowMs: number): void {
    const { behaviour, lengthMs, seed } = this.#plan;
    // Tools have a stream of their own, so that the target's choice to call one changes no other draw.
    const random = seeded(seed + 1);
    this.#line = line;
    this.#tools = new ToolAnswers(line, behaviour.toolResult, () => drawMs(behaviour.toolTime, random));
    this.#leaveAtMs ??= nowMs + lengthMs;
    this.#ear.clear(nowMs);
    this.#ear.quietAtMs = nowMs;
  }

  speak(nowMs: number): Buffer | undefined {
    this.#nowMs = nowMs;
    if (this.#tools.advance(nowMs)) this.#expectAnswer();
    const { leaving } = this.#plan;
    const overdueMs = nowMs - this.#leaveAtMs!;
    if (overdueMs < 0 || (leaving === "midReply" && overdueMs < PATIENCE_MS && !this.#agentSpeaks())) {
      const { done, value } = this.#frames.next();
      if (!done) return value;
    }
    if (leaving === "midReply" && this.#agentSpeaks()) this.#line.count("left_mid_reply");
    this.#line.leave(leaving === "reset" || leaving === "halfOpen" ? leaving : "clean");
    return undefined;
  }

  hear(audio: Uint8Array, format: AudioFormat, nowMs: number): void {
    this.#ear.hear(audio, format, nowMs);
  }

  event(event: ServerEvent, nowMs: number): void {
    if (event.kind === "speech_started" || (event.kind === "reply_done" && event.interrupted)) this.#ear.clear(nowMs);
    this.#tools.event(event, nowMs);
  }

  *#converse(): Frames {
    const { behaviour, turns, leaving } = this.#plan;
    const { utterances } = this.#repertoire;
    const first = Math.floor(this.#random() * utterances.length);
    let bargesIn = false;
    yield* this.#hearOut(this.#draw(behaviour.gap));
    for (let turn = 0; turn < turns; turn++) {
      yield* this.#dawdle(bargesIn || turn === 0);
      yield* this.#say(utterances[(first + turn) % utterances.length]!);
      const isLast = turn === turns - 1;
      const interrupts = this.#chance(behaviour.bargeIn);
      bargesIn = yield* this.#listen(isLast ? leaving === "midReply" : interrupts);
      if (bargesIn && !isLast) this.#line.count("barged_in");
    }
  }

  /** What may come before a turn. The draws are made even when it is `hurried`, so that a seed repeats later ones. */
  *#dawdle(hurried: boolean): Frames {
    const { behaviour: does } = this.#plan;
    const reconnectMs = this.#maybe(does.reconnect, does.reconnectAfter);
    const muteMs = this.#maybe(does.mute, does.muteFor);
    const silentMs = this.#maybe(does.fallSilent, does.silentFor);
    if (hurried) return;
    if (reconnectMs) {
      this.#line.reconnect(reconnectMs);
      yield undefined;
      yield* this.#hearOut(SPEECH_PAUSE_MS);
    }
    if (muteMs) {
      this.#line.count("muted");
      this.#line.send({ kind: "mute", muted: true });
      yield* this.#wait(muteMs, this.#repertoire.muted);
      this.#line.send({ kind: "mute", muted: false });
    }
    if (silentMs) {
      this.#line.count("fell_silent");
      yield* this.#wait(silentMs, this.#repertoire.silence);
    }
  }

  *#say(utterance: Buffer[]): Frames {
    const { hesitate, hesitateFor } = this.#plan.behaviour;
    const pauseMs = this.#maybe(hesitate, hesitateFor);
    const middle = utterance.length >> 1;
    yield* utterance.slice(0, middle);
    if (pauseMs) {
      this.#line.count("hesitated");
      yield* this.#wait(pauseMs, this.#repertoire.silence);
    }
    yield* utterance.slice(middle);
  }

  /** True if it `interrupts`, and the agent is still speaking when it does. */
  *#listen(interrupts: boolean): Frames<boolean> {
    const { acknowledge, interruptAfter, gap } = this.#plan.behaviour;
    const { silence, acknowledgement } = this.#repertoire;
    let acknowledges = this.#chance(acknowledge);
    const afterMs = this.#draw(interruptAfter);
    const gapMs = Math.max(SPEECH_PAUSE_MS, this.#draw(gap));
    const ear = this.#ear;
    this.#expectAnswer();
    for (; ; yield silence) {
      if (ear.answerAtMs === undefined) {
        if (this.#nowMs - this.#waitingSinceMs < PATIENCE_MS) continue;
        this.#line.count("gave_up");
        yield* this.#hearOut(gapMs);
        return false;
      }
      if (this.#nowMs >= ear.quietAtMs + gapMs) return false;
      if (this.#nowMs < ear.answerAtMs + afterMs || !this.#agentSpeaks()) continue;
      if (interrupts) return true;
      if (!acknowledges) continue;
      acknowledges = false;
      this.#line.count("acknowledged");
      yield* acknowledgement;
      ear.quietAtMs = Math.max(ear.quietAtMs, this.#nowMs);
    }
  }

  *#hearOut(gapMs: number): Frames {
    while (this.#nowMs < this.#ear.quietAtMs + gapMs) yield this.#repertoire.silence;
  }

  *#wait(forMs: number, frame: Buffer | undefined): Frames {
    for (let waitedMs = 0; waitedMs < forMs; waitedMs += FRAME_MS) yield frame;
  }

  /** Also after a tool's result, when the real answer is still to come. */
  #expectAnswer(): void {
    this.#waitingSinceMs = this.#nowMs;
    this.#ear.expectAnswer();
  }

  #agentSpeaks(): boolean {
    const { answerAtMs = Infinity, quietAtMs } = this.#ear;
    return answerAtMs <= this.#nowMs && this.#nowMs < quietAtMs + BETWEEN_WORDS_MS;
  }

  #chance(percent: number): boolean {
    return 100 * this.#random() < percent;
  }

  #draw(length: Length): number {
    return drawMs(length, this.#random);
  }

  #maybe(percent: number, length: Length): number | undefined {
    return this.#chance(percent) ? this.#draw(length) : undefined;
  }
}
