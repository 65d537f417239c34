// One conversation: joins the media loop to the engines that serve it and to the application. It has no socket.
import { createHash } from "node:crypto";
import { z } from "zod";
import { sameFormat } from "../media/audio/format.ts";
import type { Timer } from "../media/clock.ts";
import type { Echo, ServerEvent } from "../media/dialects/dialect.ts";
import { asNumber, asString, fieldsOf } from "../media/dialects/fields.ts";
import type { BackendEvent } from "../media/dialects/timing-event.ts";
import type { AppCall, CallSettings } from "./app/call.ts";
import type { Arrival, Backend } from "./backend.ts";
import type { Revision } from "./context.ts";
import { Delegations } from "./delegations.ts";
import type { EngineCall, EngineEvent } from "./engine.ts";
import type { Feature } from "./features.ts";
import { MediaLoop } from "./media-loop.ts";
import { Narrator } from "./narrator.ts";
import { Outbox } from "./outbox.ts";
import { Succession, type SuccessionHost } from "./succession.ts";
import { TimingLog } from "./timing.ts";
import type { Message } from "./turns/transcript.ts";

const DEFAULT_TURN_SILENCE_MS = 500;
const READY_POLL_MS = 2;
const TICK_MS = 1000;
const SAVE_EVERY_TICKS = 5;
const USAGE_EVERY_TICKS = 15;

const savedState = z.object({
  positionMs: z.number(),
  context: z.array(z.object({ role: z.enum(["user", "assistant", "system"]), text: z.string() })),
});

export interface CallPeer {
  send(event: ServerEvent): void;
  sendAudio(frame: Buffer): void;
  sendTiming(text: string): void;
  /** The first engine is ready. Never called from the constructor. */
  ready(): void;
  drained(): void;
  /** Words of the caller's are about to enter the context. */
  spoke(): void;
  /** No engine can serve the call. */
  lost(): void;
}

function appSettingsOf({ settings }: Echo): CallSettings {
  const responses = fieldsOf(fieldsOf(settings.native?.delegation).responses ?? settings.native);
  return {
    instructions: settings.delegateInstructions ?? settings.instructions,
    functions: settings.tools,
    effort: asString(fieldsOf(responses.reasoning).effort),
    maxOutputTokens: asNumber(responses.max_output_tokens),
    clientDelegation: settings.delegation === "client",
  };
}

export class Call {
  readonly engines: Succession;
  readonly app: AppCall;
  loop: MediaLoop;
  readonly #backend: Backend;
  readonly #arrival: Arrival;
  readonly #peer: CallPeer;
  readonly #outbox: Outbox;
  readonly #narrator: Narrator;
  readonly #delegations: Delegations;
  readonly #timing: TimingLog | undefined;
  #spec: EngineCall;
  #timer: Timer;
  #ticks = 0;
  #lastSaved: Message | undefined;
  #closed = false;

  constructor(backend: Backend, arrival: Arrival, echo: Echo, peer: CallPeer) {
    const { clock, pool, settings, log } = backend;
    this.#backend = backend;
    this.#arrival = arrival;
    this.#peer = peer;
    this.#spec = this.#specOf(echo);
    this.#timing = arrival.timing ? new TimingLog(peer.sendTiming) : undefined;
    this.#narrator = new Narrator(this.#spec.mode === "turns", peer.send);
    this.#outbox = new Outbox(clock, (frame) => this.#sendFrame(frame), this.#timing);

    const saved = savedState.safeParse(arrival.saved?.state).data;
    const history = saved?.context ?? echo.settings.history ?? [];
    this.app = backend.app.open(
      { ...appSettingsOf(echo), id: arrival.id, shadow: arrival.shadow, history, memory: arrival.saved?.memory },
      {
        announce: (text) => this.engines.tell({ type: "say", text }),
        functionCall: (call) => this.#outbox.after(() => this.#narrator.toolCall(call, this.loop.positionMs)),
        delegated: (delegationId) =>
          peer.send({ kind: "delegation", delegationId, target: "client", atMs: this.loop.positionMs }),
      },
    );
    this.#delegations = new Delegations(this.app, {
      allowed: () => this.#allows("delegation"),
      tell: (input) => this.engines.tell(input),
      report: (event) => this.#timing?.event(event),
    });
    const host: SuccessionHost = {
      pool,
      compaction: settings.compaction,
      allows: (feature) => this.#allows(feature),
      summarise: (messages, maxChars) => this.app.summarise(messages, maxChars),
      emit: (event) => this.#engineEvent(event),
      report: (event) => this.#moved(event),
      interrupted: (failure) => {
        if (failure !== undefined) log.warn({ engine: this.engineName, reason: failure }, "an engine failed a call");
        this.#delegations.orphanAll();
        this.#outbox.after(() => this.#narrator.closeReply(true));
      },
      lost: peer.lost,
    };
    this.engines = new Succession(host, arrival.seat, this.#spec, history, clock.now());
    this.loop = this.#newLoop(saved?.positionMs ?? 0);
    this.#timer = clock.every(READY_POLL_MS, () => this.#awaitReady(), clock.now());
  }

  get engineName(): string {
    return this.engines.current.seat.instance.name;
  }

  update(echo: Echo): void {
    const [old, spec] = [this.#spec, this.#specOf(echo)];
    const sameAudio = sameFormat(old.input, spec.input) && sameFormat(old.output, spec.output);
    const sameTurns = sameAudio && old.turnSilenceMs === spec.turnSilenceMs;
    this.app.update(appSettingsOf(echo));
    if (sameTurns && old.instructions === spec.instructions) return;
    this.#spec = spec;
    const underWay = this.engines.current.busy || this.engines.context.entries.length > 0;
    if (sameTurns && underWay) return this.engines.changeGently(spec);
    if (!sameAudio) {
      this.loop.close();
      this.loop = this.#newLoop(this.loop.positionMs);
    }
    this.engines.restart(spec, this.#backend.clock.now());
  }

  /** Context from the client, for the engine and for delegations. */
  note(entry: Message): void {
    this.engines.note(entry);
    this.app.note(entry);
  }

  revise(revision: Revision): void {
    const context = this.engines.context.revised(revision);
    if (!context) return;
    if (revision.old.role === "user") this.engines.tell({ type: "withdraw", text: revision.old.text });
    this.engines.rewrite(context, this.#backend.clock.now());
    this.app.rewrite(context.entries);
    this.#save();
  }

  /** Sends an event behind the audio that is already on its way. */
  sendInOrder(event: ServerEvent): void {
    this.#outbox.after(() => this.#peer.send(event));
  }

  /** Stops listening, sends what is already on its way, then calls `done`. */
  finish(done: () => void): void {
    this.loop.close();
    this.#outbox.after(() => {
      this.#timing?.flush();
      done();
    });
  }

  /** Idempotent. */
  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#timer.cancel();
    this.loop.close();
    this.#outbox.close();
    this.engines.close();
    this.#save();
    this.app.close();
  }

  #specOf({ settings, inputFormat, outputFormat }: Echo): EngineCall {
    const { dialect, region, shadow } = this.#arrival;
    const detectsTurns = !dialect.continuous && !settings.manualTurns;
    return {
      mode: dialect.continuous ? "duplex" : "turns",
      input: inputFormat,
      output: outputFormat,
      instructions: settings.instructions ?? "",
      turnSilenceMs: detectsTurns ? (settings.silenceMs ?? DEFAULT_TURN_SILENCE_MS) : undefined,
      region,
      shadow,
    };
  }

  #newLoop(positionMs: number): MediaLoop {
    const { clock } = this.#backend;
    const parts = { clock, engines: this.engines, outbox: this.#outbox, drained: this.#peer.drained };
    return new MediaLoop(parts, this.#spec, positionMs);
  }

  #sendFrame(frame: Buffer): void {
    this.#narrator.openReply();
    this.#peer.sendAudio(frame);
  }

  #allows(feature: Feature): boolean {
    const { region, source } = this.#arrival;
    return this.#backend.features.allows(feature, { region, source, engine: this.engineName });
  }

  #engineEvent(event: EngineEvent): void {
    if (event.type === "transcript" && event.fragment.speaker === "user") this.#peer.spoke();
    if (event.type === "delegate") void this.#delegations.start(event.id, event.text, event.speculative ?? false);
    else if (event.type === "confirm") this.#delegations.confirm(event.id);
    else if (event.type === "abandon") this.#delegations.abandon(event.id);
    else if (event.type === "partial") this.app.partial(event.fragment);
    else this.#outbox.after(() => this.#narrator.engineEvent(event));
    if (event.type === "transcript") this.app.transcript(event.fragment);
  }

  #moved(event: BackendEvent): void {
    this.#outbox.after(() => {
      this.#identify();
      this.#timing?.event(event);
    });
  }

  #identify(): void {
    if (!this.#timing) return;
    const config = JSON.stringify(this.#backend.pool.configOf(this.engines.current.seat.instance));
    const configHash = createHash("sha256").update(config).digest("hex").slice(0, 12);
    this.#timing.identify({ engine: this.engineName, configHash });
  }

  #awaitReady(): void {
    const { clock } = this.#backend;
    this.engines.settle(clock.now());
    if (!this.engines.current.live) return;
    this.#timer.cancel();
    this.#timer = clock.every(TICK_MS, () => this.#tick());
    this.#peer.ready();
    this.#identify();
  }

  #tick(): void {
    this.engines.settle(this.#backend.clock.now());
    if (this.#closed) return;
    this.#timing?.flush();
    this.#identify();
    if (++this.#ticks % SAVE_EVERY_TICKS === 0 && this.engines.context.entries.at(-1) !== this.#lastSaved) this.#save();
    if (this.#ticks % USAGE_EVERY_TICKS !== 0) return;
    const contextRatio = this.engines.current.contextUsed;
    this.#peer.send({ kind: "usage", seconds: this.loop.positionMs / 1000, contextRatio });
  }

  /** During a compaction this is still the whole of the old context, so a reconnect loses nothing. */
  #save(): void {
    if (this.#arrival.shadow) return;
    this.#lastSaved = this.engines.context.entries.at(-1);
    const context = this.engines.context.entries.map(({ role, text }) => ({ role, text }));
    this.app.save({ positionMs: this.loop.positionMs, context });
  }
}
