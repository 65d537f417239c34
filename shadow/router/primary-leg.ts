// Measures what passes between the caller and the primary, and hands it on to the session's shadows.
import type { AudioFormat } from "../../media/audio/format.ts";
import { impliedEcho } from "../../media/dialects/common.ts";
import type { ClientEvent, Dialect, ServerEvent } from "../../media/dialects/dialect.ts";
import { BoundedList } from "../../media/dialects/guard/bounded-list.ts";
import { dialectOf, type Protocol } from "../../media/dialects/registry.ts";
import type { Message } from "../../media/websocket/assembler.ts";
import { meterServerEvent } from "../../telemetry/meters/server-events.ts";
import type { LegMeter, SessionMeter } from "../../telemetry/meters/session.ts";
import type { Recording } from "../recorder/recording.ts";
import type { Services } from "./context.ts";
import { Inbox } from "./inbox.ts";
import type { Party } from "./relay.ts";
import type { ShadowLeg } from "./shadow-leg.ts";
import { isTimingEvent, timingEventIn } from "./timing.ts";

export interface PrimaryLegOptions {
  protocol: Protocol;
  session: SessionMeter;
  meter: LegMeter;
  /** The shadows that are live now. */
  shadows(): readonly ShadowLeg[];
  recording: Recording | undefined;
  failed(error: unknown): void;
}

export class PrimaryLeg {
  /** The primary turned the session down for want of quota, after accepting the socket. */
  refusedForQuota = false;
  readonly #options: PrimaryLegOptions;
  readonly #services: Services;
  readonly #dialect: Dialect;
  readonly #meter: LegMeter;
  readonly #caller: Inbox<"in">;
  readonly #primary: Inbox<"out">;
  readonly #toolCalls = new BoundedList<{ callId: string; name: string }>();
  #inputFormat: AudioFormat;
  #outputFormat: AudioFormat;
  #callerChoseFormat = false;
  #ready = false;

  constructor(options: PrimaryLegOptions, services: Services) {
    const { protocol, meter, failed } = options;
    this.#options = options;
    this.#services = services;
    this.#dialect = dialectOf(protocol);
    this.#meter = meter;
    this.#inputFormat = this.#dialect.formats[0];
    this.#outputFormat = this.#dialect.outputFormat;
    this.#caller = new Inbox(protocol, "in", services, {
      audio: (bytes, readMs, forwardMs, format = this.#inputFormat) => {
        if (!this.#ready) this.#imply("ready", readMs);
        this.audio("caller", bytes, format, readMs, forwardMs);
      },
      event: (event, readMs) => this.fromCaller(event, readMs),
      unparsed: (readMs) => this.fromCaller({ kind: "unknown" }, readMs),
      failed,
    });
    this.#primary = new Inbox(protocol, "out", services, {
      audio: (bytes, readMs, forwardMs, format = this.#outputFormat) =>
        this.audio("primary", bytes, format, readMs, forwardMs),
      event: (event, readMs) => this.fromPrimary(event, readMs),
      unparsed: (readMs) => meter.error("unparsed_message", readMs),
      failed,
    });
  }

  get queuedBytes(): number {
    return this.#caller.queuedBytes + this.#primary.queuedBytes;
  }

  message(from: Party, message: Message, readMs: number, writtenMs: number): void {
    if (from === "caller") return this.#caller.add(message, readMs, writtenMs - readMs);
    if (!isTimingEvent(message.buffer, message.start, message.end)) {
      return this.#primary.add(message, readMs, writtenMs - readMs);
    }
    const event = timingEventIn(message);
    if (event) this.#meter.timing(event);
  }

  /** Runs `done` once every message so far has been measured and handed on. */
  whenCaughtUp(done: () => void): void {
    this.#caller.whenEmpty(() => this.#primary.whenEmpty(done));
  }

  close(): void {
    this.#caller.close();
    this.#primary.close();
  }

  /** `forwardMs` is absent for audio that did not pass through the router. */
  audio(from: Party, bytes: Uint8Array, format: AudioFormat, readMs: number, forwardMs: number | undefined): void {
    const routerMs = forwardMs === undefined ? undefined : forwardMs + this.#services.loop.lagMs(readMs);
    this.#options.recording?.audio(from === "primary" ? "agent" : "caller", bytes, format, readMs);
    if (from === "primary") return this.#meter.received(bytes, format, readMs, routerMs);
    const span = this.#options.session.callerAudio(bytes, format, readMs);
    this.#meter.sent(span, readMs + (forwardMs ?? 0), routerMs);
    for (const shadow of this.#options.shadows()) shadow.callerAudio(bytes, format, span, readMs);
  }

  fromCaller(event: ClientEvent, readMs: number): void {
    if (event.kind === "start") this.#meter.setupPart("settings", readMs);
    if ((event.kind === "start" || event.kind === "update") && event.settings.inputFormat) {
      // A caller need not wait for the echo before it sends audio in the format it has asked for.
      this.#inputFormat = event.settings.inputFormat;
      this.#callerChoseFormat = true;
    } else if (event.kind === "tool_result") {
      const call = this.#toolCalls.takeFirst(({ callId }) => callId === event.callId);
      if (call) this.#meter.toolAnswered(call.name, false, readMs);
    } else if (event.kind === "context" && event.delegationId) {
      // It sets the turn apart, as the copy of this answer does on a shadow.
      const call = this.#toolCalls.takeFirst(({ callId }) => callId === event.delegationId);
      if (call) this.#meter.toolAnswered(call.name, false, readMs);
      this.#meter.delegationAnswered(readMs);
    } else if (event.kind === "heard" && !this.#dialect.reports.includes("audio")) {
      // On a two-way route this is a fork by mistake, whose far-end timing would be judged against the shadow's.
      this.audio("primary", event.audio, this.#outputFormat, readMs, undefined);
    } else if (event.kind === "close") {
      this.#meter.closing(readMs);
    }
    for (const shadow of this.#options.shadows()) shadow.fromCaller(event, readMs);
    if (event.kind !== "heard") this.#options.recording?.fromCaller(event, readMs);
    if (event.kind === "start" || event.kind === "update")
      this.#imply(event.kind === "start" ? "ready" : "updated", readMs);
  }

  fromPrimary(event: ServerEvent, readMs: number): void {
    meterServerEvent(this.#meter, event, readMs);
    if (event.kind === "ready" || event.kind === "updated") {
      const unasked = event.kind === "ready" && this.#dialect.speaksFirst === "server";
      if (!unasked || !this.#callerChoseFormat) this.#inputFormat = event.inputFormat;
      this.#outputFormat = event.outputFormat;
      this.#ready = true;
      this.#meter.setupPart("ready", readMs);
      this.#meter.caughtUp(readMs);
    } else if (event.kind === "tool_call") {
      this.#toolCalls.add({ callId: event.callId, name: event.name });
    } else if (event.kind === "delegation" && event.target === "client") {
      this.#toolCalls.add({ callId: event.delegationId, name: "delegation" });
    } else if (event.kind === "error") {
      this.refusedForQuota ||= event.quota && !this.#ready;
    }
    for (const shadow of this.#options.shadows()) shadow.fromPrimary(event, readMs);
    this.#options.recording?.fromPrimary(event, readMs);
  }

  #imply(kind: "ready" | "updated", readMs: number): void {
    const echo = impliedEcho(this.#dialect, kind);
    if (echo) this.fromPrimary(echo, readMs);
  }
}
