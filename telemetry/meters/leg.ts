// Measures one leg, from its setup to its end. Made by `SessionMeter.leg`; once it has ended, it ignores every call.
import type { AudioFormat } from "../../media/audio/format.ts";
import type { Hop } from "../../media/calls/hop.ts";
import type { TimingEvent } from "../../media/dialects/timing-event.ts";
import { type EngineOrigin, FRAME_COLUMNS, type LegEnd, type LegLabels, type LegScoped } from "../records.ts";
import { Backlog } from "./backlog.ts";
import type { AudioSpan, CallerMeter } from "./caller.ts";
import type { SessionContext } from "./context.ts";
import { isEvidence } from "./errors.ts";
import { LegEvents } from "./events.ts";
import { OutputMeter, wholeFrames } from "./output.ts";
import { FrameRows } from "./rows.ts";

const UPLINK = FRAME_COLUMNS.in.indexOf("uplink");
const ROUTER = FRAME_COLUMNS.in.indexOf("router");
const MAX_TOOL_TIMES = 32;

export interface LegOptions {
  protocol: string;
  /** The backend sends a frame for each that it gets, silent or not. */
  continuous: boolean;
  step: string;
  /** Its setup and teardown happened out of sight, so its record has no times for them. */
  unseen?: boolean;
}

export class LegMeter {
  // The rest of the meters read these.
  readonly index: number;
  readonly scope: LegScoped;
  readonly output: OutputMeter;
  readonly openedMs: number;
  caughtUpMs: number | undefined;
  closingMs: number | undefined;
  ended: { end: LegEnd; atMs: number } | undefined;
  engineOrigin: EngineOrigin | undefined;
  errors = 0;
  /** When the latest tool calls were made or answered. */
  readonly toolTimesMs: number[] = [];
  /** A WebRTC transport sets this. It is read when the leg ends. */
  hops: (() => Hop[]) | undefined;

  readonly #context: SessionContext;
  readonly #caller: CallerMeter;
  readonly #input: FrameRows;
  readonly #backlog: Backlog | undefined;
  readonly #events: LegEvents;
  readonly #protocol: string;
  readonly #unseen: boolean;
  readonly #setupParts: Record<string, number> = {};
  #partEndMs: number;
  /** The caller's audio, and that together with the silence made up for this leg. */
  #sentMs = 0;
  #fedMs = 0;
  #delegatedMs: number | undefined;
  #sendsTiming = false;

  constructor(
    context: SessionContext,
    caller: CallerMeter,
    { index, labels, protocol, continuous, unseen = false }: LegOptions & { index: number; labels: LegLabels },
    nowMs: number,
  ) {
    this.index = index;
    this.scope = { session: context.session, labels };
    this.openedMs = nowMs;
    this.#context = context;
    this.#caller = caller;
    this.#protocol = protocol;
    this.#unseen = unseen;
    this.#partEndMs = nowMs;
    this.#input = new FrameRows("in", context, this.scope);
    this.#backlog = continuous ? new Backlog() : undefined;
    this.output = new OutputMeter(context, this.scope, this.#backlog);
    this.#events = new LegEvents(context, this.scope);
    const { callHash } = context;
    context.sink.event({ ...this.scope, ...context.stamp(nowMs), kind: "open", name: "", count: 1, callHash });
  }

  get setupMs(): number | undefined {
    return this.caughtUpMs === undefined ? undefined : this.caughtUpMs - this.openedMs;
  }

  /** The named part of setup has just finished. */
  setupPart(name: string, nowMs: number): void {
    if (this.ended || this.caughtUpMs !== undefined) return;
    this.#setupParts[name] = (this.#setupParts[name] ?? 0) + nowMs - this.#partEndMs;
    this.#partEndMs = nowMs;
  }

  /** Setup is over: the leg hears the caller live. */
  caughtUp(nowMs: number): void {
    if (this.ended) return;
    if (nowMs > this.#partEndMs) this.setupPart("catchup", nowMs);
    this.caughtUpMs ??= nowMs;
  }

  /** Whoever calls this bounds the number of ids. An address never replaces a name that the backend gave. */
  engine(id: string, origin: EngineOrigin): void {
    if (this.ended || (origin === "address" && (this.engineOrigin ?? origin) !== origin)) return;
    this.engineOrigin = origin;
    if (id === this.scope.labels.engine) return;
    this.scope.labels = { ...this.scope.labels, engine: id };
  }

  /** `span` is what `callerAudio` returned, or a copy of it if the audio was queued. */
  sent(span: AudioSpan, writtenMs: number, routerMs: number | undefined): void {
    if (this.ended) return;
    const caller = this.#caller;
    const rows = this.#input;
    const live = span.positionMs === caller.span.positionMs;
    if (!span.quiet) caller.written(span, this.index, writtenMs);
    this.sentFill(span.durationMs, writtenMs);
    const frames = wholeFrames(this.#sentMs + span.durationMs) - wholeFrames(this.#sentMs);
    this.#sentMs += span.durationMs;
    for (let frame = 0; frame < frames; frame++) {
      if (rows.full) rows.flush();
      const row = rows.add(writtenMs, live ? caller.voiced : !span.quiet);
      if (live) rows.values[row + UPLINK] = caller.uplinkMs;
      rows.values[row + ROUTER] = routerMs ?? NaN;
    }
  }

  /** Silence that was made up for this leg. It moves the leg's clock, but is no frame of the caller's. */
  sentFill(durationMs: number, nowMs: number): void {
    if (!this.#backlog || this.ended) return;
    const frames = wholeFrames(this.#fedMs + durationMs) - wholeFrames(this.#fedMs);
    this.#fedMs += durationMs;
    // The wait behind a burst of queued audio belongs to setup.
    this.#backlog.write(frames, durationMs, this.caughtUpMs === undefined ? NaN : nowMs);
  }

  received(bytes: Uint8Array, format: AudioFormat, arrivedMs: number, routerMs: number | undefined): void {
    if (this.ended || bytes.length === 0) return;
    this.output.receive(bytes, format, arrivedMs, routerMs ?? NaN, this.#caller.spokeMs);
  }

  /** Whether the leg's player is in speech, or has some queued. */
  isSpeaking(nowMs: number): boolean {
    return this.output.player.isSpeaking(nowMs);
  }

  roundTrip(durationMs: number): void {
    this.output.roundTrip(durationMs);
  }

  /** The round trip between the caller and the router. It is kept with the primary's leg. */
  distance(durationMs: number): void {
    if (!this.ended) this.#events.timed("distance", "", durationMs);
  }

  timing(event: TimingEvent): void {
    if (this.ended) return;
    this.#sendsTiming = true;
    if (event.engine) this.engine(this.#context.boundEngine(event.engine), "event");
    this.output.timing(event);
    for (const reported of event.events ?? []) this.#events.reported(reported);
  }

  /** A turn-based client would now clear its player. */
  interrupted(nowMs: number): void {
    if (!this.ended) this.output.player.clear(nowMs);
  }

  /** The reply's audio is complete, so the silence until the next is no stall. */
  replyDone(): void {
    if (!this.ended) this.output.player.replyDone();
  }

  toolCall(name: string, nowMs: number): void {
    this.#tool("tool_call", name, nowMs);
  }

  toolAnswered(name: string, standIn: boolean, nowMs: number): void {
    this.#tool(standIn ? "stand_in" : "tool_result", name, nowMs);
  }

  /** The backend handed a request to another model. */
  delegated(nowMs: number): void {
    this.#endDelegation();
    this.#delegatedMs = nowMs;
  }

  /** The first useful result of the latest delegation has come. */
  delegationAnswered(nowMs: number): void {
    this.#endDelegation(nowMs);
  }

  error(code: string, nowMs: number): void {
    if (this.ended) return;
    if (isEvidence(code, this.index === 0)) this.errors++;
    this.#events.count("error", code, nowMs);
  }

  dropped(cause: string): void {
    if (!this.ended) this.#events.count("drop", cause);
  }

  /** Either side has asked to close. */
  closing(nowMs: number): void {
    if (!this.ended) this.closingMs ??= nowMs;
  }

  end(end: LegEnd, code: number | undefined, nowMs: number): void {
    if (this.ended) return;
    this.#endDelegation();
    this.ended = { end, atMs: nowMs };
    this.#input.flush();
    this.output.flush();
    this.#events.flush(nowMs);
    this.#context.sink.leg({
      ...this.scope,
      protocol: this.#protocol,
      at: this.#context.stamp(this.openedMs).at,
      durationMs: nowMs - this.openedMs,
      setupParts: this.#setupParts,
      setupMs: this.setupMs,
      teardownMs: this.closingMs === undefined ? undefined : nowMs - this.closingMs,
      ...(this.#unseen && { setupParts: {}, setupMs: undefined, teardownMs: undefined }),
      end,
      code,
      framesIn: wholeFrames(this.#sentMs),
      framesOut: this.output.frames,
      ...(this.hops && { hops: this.hops() }),
    });
  }

  spoilFrom(timeMs: number): void {
    this.#input.spoilFrom(timeMs);
    this.output.spoilFrom(timeMs);
  }

  tick(nowMs: number): void {
    this.#input.flush();
    this.output.tick(nowMs);
    this.#events.flush(nowMs);
  }

  #tool(kind: "tool_call" | "tool_result" | "stand_in", name: string, nowMs: number): void {
    if (this.ended) return;
    if (this.toolTimesMs.push(nowMs) > MAX_TOOL_TIMES) this.toolTimesMs.shift();
    this.#events.count(kind, name, nowMs);
  }

  /** A backend that sends timing events reports its delegations itself. */
  #endDelegation(answeredMs?: number): void {
    const askedMs = this.#delegatedMs;
    this.#delegatedMs = undefined;
    if (askedMs === undefined || this.#sendsTiming || this.ended) return;
    if (answeredMs === undefined) this.#events.count("delegation", "", askedMs);
    else this.#events.timed("delegation", "", answeredMs - askedMs, askedMs);
  }
}
