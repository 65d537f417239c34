// One call's transcript in the application server: runs the segmenter on the real clock and feeds the sink.
import { Segmenter, type TurnSettings } from "../turns/segmenter.ts";
import type { Fragment, Turn } from "../turns/transcript.ts";
import type { CallContext, TranscriptSink } from "./application.ts";

const TICK_MS = 100;
/** A sink that is this far behind on a call loses that call's newer turns. */
const MAX_QUEUED_TURNS = 1000;

export interface TurnLogOptions {
  settings: TurnSettings;
  sink: TranscriptSink | undefined;
  context: CallContext;
  committed(turn: Turn): void;
  warn(message: string): void;
}

export class TurnLog {
  readonly #options: TurnLogOptions;
  readonly #segmenter: Segmenter;
  readonly #ticker = setInterval(() => this.#advance(), TICK_MS);
  /** Where the call's timeline was at the latest words, and when those arrived. */
  #anchor: { callMs: number; arrivedMs: number } | undefined;
  #delivery = Promise.resolve();
  #queuedTurns = 0;
  #shownView = "[]";
  #showing = false;

  constructor(options: TurnLogOptions) {
    this.#options = options;
    this.#segmenter = new Segmenter(options.settings, (turn) => this.#commit(turn));
  }

  hear(fragment: Fragment, kind: "transcript" | "partial"): void {
    if (kind === "transcript") this.#segmenter.add(fragment);
    else this.#segmenter.guess(fragment);
    this.#anchor = { callMs: Math.max(fragment.endMs, this.#anchor?.callMs ?? 0), arrivedMs: performance.now() };
    this.#advance();
  }

  view(): Turn[] {
    return this.#segmenter.view();
  }

  /** Commits the open turns. */
  flush(): void {
    this.#segmenter.flush();
    void this.#show();
  }

  /** Resolves when the sink has had every turn. */
  close(): Promise<void> {
    clearInterval(this.#ticker);
    this.flush();
    return this.#delivery;
  }

  #advance(): void {
    if (!this.#anchor) return;
    this.#segmenter.advance(this.#anchor.callMs + performance.now() - this.#anchor.arrivedMs);
    void this.#show();
  }

  #commit(turn: Turn): void {
    const { sink, context, committed, warn } = this.#options;
    committed(turn);
    if (!sink?.turn) return;
    if (this.#queuedTurns >= MAX_QUEUED_TURNS) return warn("dropped a turn: the transcript sink is too slow");
    this.#queuedTurns++;
    this.#delivery = this.#delivery
      .then(() => sink.turn!(turn, context))
      .catch(() => warn("dropped a turn: the transcript sink threw"))
      .finally(() => this.#queuedTurns--);
  }

  /** A slow sink skips views and gets the newest. */
  async #show(): Promise<void> {
    const { sink, context, warn } = this.#options;
    if (!sink?.view || this.#showing) return;
    const turns = this.view();
    const view = JSON.stringify(turns);
    if (view === this.#shownView) return;
    this.#shownView = view;
    this.#showing = true;
    try {
      await sink.view(structuredClone(turns), context);
    } catch {
      warn("dropped a view: the transcript sink threw");
    }
    this.#showing = false;
    await this.#show();
  }
}
