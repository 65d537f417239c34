// One instance of the local engine: a process that listens, a process that synthesises, and the calls they serve.
// On the media loop a call costs one message a frame and a slice of ready audio.
import type { Json } from "../../media/json.ts";
import type { Logger } from "../../telemetry/log.ts";
import { Child } from "../app/child.ts";
import { tokensOf, type Engine, type EngineCall, type EngineEvent, type EngineSession } from "../engine.ts";
import type { Dialogue, DialogueState } from "./dialogue.ts";
import { DuplexDialogue } from "./duplex.ts";
import type { EarsNotice, EarsRequest, StreamRequest } from "./ears.ts";
import type { Ending } from "./listener.ts";
import type { MouthNotice, MouthRequest } from "./mouth.ts";
import { Playback, type Synthesise } from "./playback.ts";
import type { LocalSettings } from "./settings.ts";
import { TurnBasedDialogue } from "./turn-based.ts";

export class LocalEngine implements Engine {
  readonly config: Engine["config"];
  readonly #settings: LocalSettings;
  readonly #log: Logger;
  readonly #ears: Child<EarsRequest, EarsNotice>;
  readonly #mouth: Child<MouthRequest, MouthNotice>;
  readonly #sessions = new Map<number, { dialogue: Dialogue; emit(event: EngineEvent): void }>();
  readonly #synthesising = new Map<number, (audio: Uint8Array) => void>();
  #loading = 2;
  #nextId = 0;
  #failure: string | undefined;

  constructor(settings: LocalSettings, log: Logger) {
    const { transcription, patience, contextTokens } = settings;
    this.config = { engine: "local", recogniser: transcription?.model ?? "pocketsphinx", patience, contextTokens };
    this.#settings = settings;
    this.#log = log;
    this.#ears = new Child<EarsRequest, EarsNotice>(
      "pipeline/local/ears",
      (notice) => this.#receive(notice),
      (reason) => this.#fail(`the listening process ended: ${reason}`),
    );
    this.#mouth = new Child<MouthRequest, MouthNotice>(
      "pipeline/local/mouth",
      (notice) => this.#receive(notice),
      (reason) => this.#fail(`the synthesis process ended: ${reason}`),
    );
    this.#ears.send({ type: "start", settings });
    this.#mouth.send({ type: "start" });
  }

  get state(): "loading" | "ready" | "failed" {
    if (this.#failure !== undefined) return "failed";
    return this.#loading > 0 ? "loading" : "ready";
  }

  open(call: EngineCall, emitToCall: (event: EngineEvent) => void): EngineSession {
    const session = this.#nextId++;
    let tokens = tokensOf({ role: "system", text: call.instructions });
    const emit = (event: EngineEvent): void => {
      if (event.type === "entry") tokens += tokensOf(event.entry);
      if (this.#sessions.has(session)) emitToCall(event);
    };
    const tellEars = (request: StreamRequest): void => this.#ears.send({ ...request, session });
    const synthesise: Synthesise = (text, done) => {
      const id = this.#nextId++;
      this.#synthesising.set(id, done);
      this.#mouth.send({ type: "speak", id, text, format: call.output });
    };

    const ending = this.#endingOf(call);
    const playback = new Playback(call.output, synthesise, emit);
    const dialogue =
      call.mode === "duplex"
        ? new DuplexDialogue(playback, emit)
        : new TurnBasedDialogue(playback, emit, ending.by === "client", (type) => tellEars({ type }));
    this.#sessions.set(session, { dialogue, emit });
    this.#ears.send({ type: "open", session, format: call.input, ending });
    if (this.#failure !== undefined) queueMicrotask(() => emit({ type: "failed", reason: this.#failure! }));

    const isReady = (): boolean => this.state === "ready";
    const { contextTokens } = this.#settings;
    return {
      get ready() {
        return isReady();
      },
      get busy() {
        return dialogue.busy;
      },
      get contextUsed() {
        return Math.min(1, tokens / contextTokens);
      },
      prefill(entries) {
        for (const entry of entries) tokens += tokensOf(entry);
      },
      takeOver(state) {
        if (state !== undefined) dialogue.restore(state as DialogueState);
        tellEars({ type: "attend" });
      },
      snapshot: (): Json => dialogue.snapshot(),
      step(audio, atMs) {
        tellEars({ type: "frame", audio, atMs });
        return dialogue.speak(atMs);
      },
      tell: (input) => dialogue.tell(input),
      close: () => {
        if (this.#sessions.delete(session)) tellEars({ type: "close" });
      },
    };
  }

  close(): void {
    this.#failure ??= "the engine is closed";
    void this.#ears.close();
    void this.#mouth.close();
  }

  #endingOf({ mode, turnSilenceMs }: EngineCall): Ending {
    if (mode === "duplex") return { by: "words", patience: this.#settings.patience };
    return turnSilenceMs === undefined ? { by: "client" } : { by: "silence", silenceMs: turnSilenceMs };
  }

  #receive(notice: EarsNotice | MouthNotice): void {
    if (notice.type === "ready") {
      this.#loading--;
    } else if (notice.type === "spoken") {
      this.#synthesising.get(notice.id)!(notice.audio);
      this.#synthesising.delete(notice.id);
    } else {
      if (notice.type === "ended" && notice.failure) this.#log.warn({ reason: notice.failure }, "recognition failed");
      this.#sessions.get(notice.session)?.dialogue.hear(notice);
    }
  }

  #fail(reason: string): void {
    if (this.#failure !== undefined) return;
    this.#failure = reason;
    this.#log.warn({ reason }, "the engine failed");
    for (const { emit } of this.#sessions.values()) emit({ type: "failed", reason });
  }
}
