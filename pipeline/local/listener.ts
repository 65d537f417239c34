// Finds one caller's utterances in a stream of windows, has them recognised, and decides when each has ended.
// Its only time is that of the audio, so falling behind makes it late but never impatient.
import { messageOf } from "../../media/errors.ts";
import { completenessOf } from "./completeness.ts";
import type { Recogniser, Recognition } from "./recogniser.ts";
import type { Patience } from "./settings.ts";
import { WINDOW_MS } from "./voice-detector.ts";

/** Speech starts before the detector is sure of it, so this much earlier audio is recognised too. */
const LEAD_WINDOWS = 10;
/** By this far into a pause, the recogniser has all of the last word: its search runs about 80 ms behind its input. */
const SETTLE_MS = 5 * WINDOW_MS;
const READ_EVERY_MS = 8 * WINDOW_MS;
/** A pause this long inside an utterance has room for an acknowledgement. */
const ROOM_MS = 12 * WINDOW_MS;
const MAX_UTTERANCE_MS = 30_000;

export interface Words {
  text: string;
  startMs: number;
  endMs: number;
}

export type Heard =
  /** The caller has begun, or has gone on after a pause. */
  | { type: "speaking"; atMs: number }
  /** `paused`: the caller is silent, and these are all the words so far. */
  | ({ type: "partial" | "paused" } & Words)
  /** The caller has been silent for a moment, in the middle of a sentence. */
  | { type: "waiting" }
  /** The turn is over. Turn-based listening recognises it only now. */
  | { type: "stopped"; atMs: number }
  /** The utterance in progress was discarded. */
  | { type: "cleared" }
  /** `failure` says why the recogniser could not give the words. */
  | ({ type: "ended"; failure?: string } & Words);

/** By the words and the silence; by silence alone; or only when told to. */
export type Ending = { by: "words"; patience: Patience } | { by: "silence"; silenceMs: number } | { by: "client" };

interface Reading {
  text: string;
  failure?: string;
}

interface Utterance {
  startMs: number;
  /** Of the speech in it so far. */
  endMs: number;
  /** Made at the first use, so that a turn-based utterance holds no decoder while it is spoken. */
  recognition?: Recognition;
  unfed: Int16Array[];
  fedMs: number;
  /** The read that began in the current pause. */
  pause?: { reading: Promise<Reading>; patienceMs?: number; waiting?: boolean };
}

export class Listener {
  readonly #recogniser: Recogniser;
  readonly #ending: Ending;
  readonly #emit: (heard: Heard) => void;
  #lead: Int16Array[] = [];
  #utterance: Utterance | undefined;
  #nowMs = 0;
  /** Utterances are reported in order, even if a later one is recognised sooner. */
  #reported = Promise.resolve();

  constructor(recogniser: Recogniser, ending: Ending, emit: (heard: Heard) => void) {
    this.#recogniser = recogniser;
    this.#ending = ending;
    this.#emit = emit;
  }

  /** Takes in a window without acting on it, so that words begun just before a handoff are not clipped. */
  overhear(window: Int16Array): void {
    if (this.#lead.push(window) > LEAD_WINDOWS) this.#lead.shift();
  }

  hear(window: Int16Array, voiced: boolean, atMs: number): void {
    this.#nowMs = atMs + WINDOW_MS;
    this.overhear(window);
    if (voiced) this.#voice(atMs);
    const utterance = this.#utterance;
    if (!utterance) return;

    // Of a long pause, the recogniser gets only the two ends.
    const silenceMs = this.#nowMs - utterance.endMs;
    if (silenceMs <= SETTLE_MS) {
      utterance.fedMs += WINDOW_MS * this.#lead.length;
      utterance.unfed.push(...this.#lead.splice(0));
    }
    const ending = this.#ending;
    if (utterance.fedMs >= MAX_UTTERANCE_MS) this.end();
    else if (ending.by === "words") this.#follow(utterance, silenceMs, ending.patience);
    else if (ending.by === "silence" && silenceMs >= ending.silenceMs) this.end();
  }

  end(): void {
    const utterance = this.#utterance;
    this.#utterance = undefined;
    const reading = utterance && (utterance.pause?.reading ?? this.#read(utterance));
    utterance?.recognition?.close();
    const { startMs = this.#nowMs, endMs = this.#nowMs } = utterance ?? {};
    this.#emit({ type: "stopped", atMs: this.#nowMs });
    this.#reported = this.#reported.then(async () => {
      this.#emit({ type: "ended", startMs, endMs, text: "", ...(await reading) });
    });
  }

  clear(): void {
    this.close();
    this.#lead = [];
    this.#emit({ type: "cleared" });
  }

  close(): void {
    this.#utterance?.recognition?.close();
    this.#utterance = undefined;
  }

  #voice(atMs: number): void {
    if (!this.#utterance || this.#utterance.pause) this.#emit({ type: "speaking", atMs });
    this.#utterance ??= { startMs: atMs, endMs: atMs, unfed: [], fedMs: 0 };
    this.#utterance.endMs = this.#nowMs;
    this.#utterance.pause = undefined;
  }

  #follow(utterance: Utterance, silenceMs: number, patience: Patience): void {
    const { pause, startMs, endMs } = utterance;
    const current = (): boolean => this.#utterance === utterance;
    if (silenceMs < SETTLE_MS) {
      this.#feed(utterance);
      if (!this.#recogniser.streams || (this.#nowMs - startMs) % READ_EVERY_MS >= WINDOW_MS) return;
      void this.#read(utterance).then(({ text }) => current() && this.#emit({ type: "partial", text, startMs, endMs }));
    } else if (!pause) {
      const began: Utterance["pause"] = (utterance.pause = { reading: this.#read(utterance) });
      void began.reading.then(({ text }) => {
        if (!current() || utterance.pause !== began) return;
        const completeness = completenessOf(text);
        began.patienceMs = patience[completeness];
        began.waiting = completeness === "unfinished";
        this.#emit({ type: "paused", text, startMs, endMs });
        if (this.#nowMs - endMs >= began.patienceMs) this.end();
      });
    } else if (silenceMs >= (pause.patienceMs ?? patience.unfinished)) {
      this.end();
    } else if (pause.waiting && silenceMs >= ROOM_MS) {
      pause.waiting = false;
      this.#emit({ type: "waiting" });
    }
  }

  #feed(utterance: Utterance): Recognition {
    utterance.recognition ??= this.#recogniser.start();
    for (const window of utterance.unfed.splice(0)) utterance.recognition.feed(window);
    return utterance.recognition;
  }

  #read(utterance: Utterance): Promise<Reading> {
    return this.#feed(utterance)
      .read()
      .then(
        (text) => ({ text }),
        (error: unknown) => ({ text: "", failure: messageOf(error) }),
      );
  }
}
