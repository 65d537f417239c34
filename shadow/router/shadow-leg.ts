// One session's copy in one shadow: joins the guard, the feed and the meter to the link, and decides how it ends.
import type { IncomingMessage } from "node:http";
import { bytesPerMs, silence, type AudioFormat } from "../../media/audio/format.ts";
import { impliedEcho } from "../../media/dialects/common.ts";
import type { ClientEvent, Dialect, ServerEvent } from "../../media/dialects/dialect.ts";
import { Guard } from "../../media/dialects/guard/guard.ts";
import { Playback } from "../../media/dialects/playback.ts";
import { dialectOf, type Protocol } from "../../media/dialects/registry.ts";
import type { JsonObject } from "../../media/json.ts";
import { MIB } from "../../media/units.ts";
import type { Message } from "../../media/websocket/assembler.ts";
import { CLOSE_CODE, isCleanClose } from "../../media/websocket/frames.ts";
import type { Target } from "../../media/websocket/handshake.ts";
import type { OfferOptions } from "../../media/webrtc/outgoing-peer.ts";
import { meterServerEvent } from "../../telemetry/meters/server-events.ts";
import type { AudioSpan, LegMeter } from "../../telemetry/meters/session.ts";
import type { LegEnd } from "../../telemetry/records.ts";
import { ShadowCall } from "../webrtc/shadow-call.ts";
import type { LegServices } from "./context.ts";
import type { Greeting } from "./echoes.ts";
import { engineOf } from "./engine.ts";
import { Inbox } from "./inbox.ts";
import type { Limits, ShadowSettings } from "./settings.ts";
import { ShadowFeed, type Formats } from "./shadow-feed.ts";
import { ShadowLink, type LinkHandler } from "./shadow-link.ts";
import { ShadowWriter } from "./shadow-writer.ts";
import { isTimingEvent, timingEventIn } from "./timing.ts";

export interface ShadowLegOptions {
  settings: ShadowSettings;
  from: Dialect;
  /** The caller's audio did not come in `from`'s messages, so its format may be one that no backend of it takes. */
  foreignAudio?: boolean;
  protocol: Protocol;
  target: Target;
  /** For a shadow that is reached over WebRTC. */
  offer?: OfferOptions;
  limits: Limits;
  meter: LegMeter;
  /** The engine has become known, or has changed. */
  engineChanged(): void;
  greeted(engine: string, greeting: Greeting): void;
  ended(end: LegEnd): void;
}

/** A shadow is ended for sending this many messages that are not of its protocol. */
const MAX_UNPARSED = 5;
/** For each of the dialect's goodbye and the WebSocket close handshake, and for the call to follow a shadow's hang-up. */
const CLOSE_WAIT_MS = 2000;

export class ShadowLeg {
  readonly settings: ShadowSettings;
  /** As the shadow named it, where the label is bounded. */
  engine: string | undefined;
  readonly #options: ShadowLegOptions;
  readonly #services: LegServices;
  readonly #meter: LegMeter;
  readonly #to: Dialect;
  readonly #playback: Playback;
  readonly #link: ShadowLink | ShadowCall;
  readonly #writer: Pick<ShadowWriter, "message" | "audio" | "close">;
  readonly #guard: Guard;
  readonly #feed: ShadowFeed;
  readonly #inbox: Inbox<"out">;
  /** The guard's opening messages, if they came before the connection did. */
  #opening: JsonObject[] | undefined;
  /** The input format that the opening message names; absent until the guard has made one. */
  #openingFormat: AudioFormat | undefined;
  /** What the shadow's greeting answers. It is let go once that has come. */
  #asked: JsonObject | undefined;
  #ready = false;
  #unparsed = 0;
  /** What the shadow's hanging up would mean now. */
  #hangUpMeans: LegEnd = "abnormal_close";
  #finishing = false;
  #ended = false;
  #timeout: { atMs: number; run: () => void } | undefined;

  constructor(options: ShadowLegOptions, services: LegServices) {
    const { settings, from, protocol, meter } = options;
    const { clock } = services;
    const to = (this.#to = dialectOf(protocol));
    this.settings = settings;
    this.#options = options;
    this.#services = services;
    this.#meter = meter;
    const handler: LinkHandler = {
      progress: (part, endedMs = clock.now()) => meter.setupPart(part, endedMs),
      opened: (response) => this.#connected(response),
      refused: (response) => response.headers[settings.engineHeader] && this.#learnEngine(response),
      message: (message, readMs) => this.#read(message, readMs),
      roundTrip: (ms) => meter.roundTrip(ms),
      ended: (end, code) => (end === "closed" ? this.#hungUp(code) : this.end(end, code)),
      failed: (error) => this.#failed(error),
    };
    const link = (this.#link =
      settings.transport === "webrtc"
        ? new ShadowCall(options, clock, { ...handler, opened: (response) => this.#learnEngine(response) })
        : new ShadowLink(options.target, services, options.limits, handler));
    // Such a primary gets the same gaps. Filling them would give the shadow alone a pause in mid-speech to answer.
    const sameStream = from === to && !options.foreignAudio && link instanceof ShadowLink;
    // RTP has no way to take a backlog at once.
    this.#feed = new ShadowFeed(to.continuous || link instanceof ShadowCall, clock, {
      audio: (bytes, formats, span, readMs) => this.#writeAudio(bytes, formats, span, readMs),
      message: (payload) => this.#writer.message(payload),
      silence: sameStream ? undefined : (durationMs) => this.#fill(durationMs),
      droppedSilence: () => meter.dropped("silence"),
      caughtUp: () => meter.caughtUp(clock.now()),
    });
    this.#guard = new Guard({
      from,
      to,
      overlay: settings.session,
      parameters: settings.forward.parameters,
      port: {
        open: (messages) => this.#open(messages),
        send: (message) => this.#feed.message(to.serialize(message)),
        ready: () => this.#becameReady(),
        dropped: (cause) => meter.dropped(cause),
        toolAnswered: (name, standIn) => meter.toolAnswered(name, standIn, clock.now()),
        untranslated: (names) => names.forEach((name) => meter.dropped(`untranslated_${name}`)),
      },
    });
    this.#writer = link instanceof ShadowCall ? link.writer : new ShadowWriter(to, this.#guard.encoder, link);
    this.#playback = new Playback(clock, (name) => this.#guard.played(name));
    this.#inbox = new Inbox(protocol, "out", services, {
      audio: (bytes, readMs, _forwardMs, format = this.#guard.outputFormat) => {
        meter.received(bytes, format, readMs, undefined);
        this.#playback.audio(bytes, format, readMs);
      },
      event: (event, readMs) => this.#fromShadow(event, readMs),
      unparsed: (readMs) => {
        meter.error("unparsed_message", readMs);
        if (++this.#unparsed >= MAX_UNPARSED) this.end("rubbish");
      },
      failed: (error) => this.#failed(error),
    });
    this.#awaitSetup();
  }

  get queuedBytes(): number {
    return this.#feed.queuedBytes + this.#link.queuedBytes + this.#inbox.queuedBytes;
  }

  callerAudio(bytes: Uint8Array, format: AudioFormat, span: AudioSpan, readMs: number): void {
    if (this.#finishing) return;
    if (!this.#openingFormat) this.#guard.callerSpoke(readMs);
    const { deaf, inputFormat } = this.#guard;
    const heard = deaf ? silence(format, bytes.length / bytesPerMs(format)) : bytes;
    const keepsFormat = this.#to.labelsAudio && this.#to === this.#options.from && !this.#options.foreignAudio;
    this.#feed.audio(
      heard,
      { from: format, to: keepsFormat ? format : this.#openingFormat && inputFormat },
      span,
      readMs,
    );
    this.#checkQueue();
  }

  fromCaller(event: ClientEvent, readMs: number): void {
    if (this.#finishing) return;
    if (event.kind === "close") return this.finish();
    this.#guard.fromCaller(event, readMs);
    this.#checkQueue();
  }

  fromPrimary(event: ServerEvent, readMs: number): void {
    this.#guard.fromPrimary(event, readMs);
    this.#checkQueue();
  }

  tick(nowMs: number): void {
    this.#guard.tick(nowMs);
    this.#link.tick(nowMs);
    this.#checkQueue();
    if (this.#timeout && nowMs >= this.#timeout.atMs) this.#timeout.run();
  }

  /** The call is over. A shadow that is still starting may finish doing so, and gets the rest of its input. */
  finish(): void {
    if (this.#ready) this.#hangUpMeans = "closed";
    if (this.#finishing) return;
    this.#finishing = true;
    this.#closeOnceFed();
  }

  /** Ends the leg now. Idempotent. */
  end(end: LegEnd, code?: number, atMs: number = this.#services.clock.now()): void {
    if (this.#ended) return;
    this.#ended = this.#finishing = true;
    this.#timeout = undefined;
    this.#feed.close();
    this.#inbox.close();
    this.#playback.close();
    this.#link.destroy();
    this.#writer.close();
    this.#meter.end(end, code, atMs);
    this.#options.ended(end);
  }

  #after(delayMs: number, run: () => void): void {
    this.#timeout = { atMs: this.#services.clock.now() + delayMs, run };
  }

  #awaitSetup(): void {
    this.#after(this.settings.setupTimeout, () => this.end("setup_timeout"));
  }

  #connected(response: IncomingMessage): void {
    this.#timeout = undefined;
    this.#meter.setupPart("upgrade", this.#services.clock.now());
    this.#learnEngine(response);
    if (this.#opening) this.#open(this.#opening);
    if (this.#finishing) this.#closeOnceFed();
  }

  #learnEngine(response: IncomingMessage): void {
    const { id, origin } = engineOf(response, this.settings.engineHeader);
    this.#meter.engine(this.#services.labels.engine.bound(id, this.#services.clock.now()), origin);
    this.#nameEngine(id);
  }

  #nameEngine(id: string): void {
    if (id === this.engine) return;
    this.engine = id;
    this.#options.engineChanged();
  }

  #open(opening: JsonObject[]): void {
    this.#openingFormat ??= this.#guard.inputFormat;
    this.#opening = this.#link.isOpen ? undefined : opening;
    if (this.#opening || this.#ended) return;
    // The wait for the caller's and the primary's settings is no part of the shadow's own time to be ready.
    this.#meter.setupPart("settings", this.#services.clock.now());
    for (const message of opening) this.#writer.message(this.#to.serialize(message));
    this.#asked = opening.at(-1);
    this.#awaitSetup();
    const greeting = impliedEcho(this.#to, "ready");
    if (greeting) this.#guard.fromShadow(greeting, this.#services.clock.now());
  }

  #becameReady(): void {
    this.#ready = true;
    this.#asked = undefined;
    this.#timeout = undefined;
    this.#meter.setupPart("ready", this.#services.clock.now());
    this.#feed.open();
  }

  #writeAudio(bytes: Uint8Array, { from, to }: Formats, span: AudioSpan, readMs: number | undefined): void {
    const { clock, loop } = this.#services;
    this.#writer.audio(bytes, from, to ?? this.#openingFormat!);
    const writtenMs = clock.now();
    this.#meter.sent(span, writtenMs, readMs === undefined ? undefined : writtenMs - readMs + loop.lagMs(readMs));
  }

  #fill(durationMs: number): void {
    const format = this.#guard.inputFormat;
    this.#writer.audio(silence(format, durationMs), format, format);
    this.#meter.sentFill(durationMs, this.#services.clock.now());
  }

  #read(message: Message, readMs: number): void {
    if (!isTimingEvent(message.buffer, message.start, message.end)) return this.#inbox.add(message, readMs, 0);
    const event = timingEventIn(message);
    if (event) this.#meter.timing(event);
    if (event?.engine) this.#nameEngine(event.engine);
  }

  #fromShadow(event: ServerEvent, readMs: number): void {
    meterServerEvent(this.#meter, event, readMs);
    if (event.kind === "ready" && !this.#ready && this.engine) {
      const { from, greeted } = this.#options;
      greeted(this.engine, { echoed: event.settings, opening: this.#asked, from, to: this.#to });
    }
    this.#guard.fromShadow(event, readMs);
    this.#playback.event(event, readMs);
    if (event.kind === "error" && event.quota && !this.#ready) return this.end("quota");
    if (event.kind !== "closed") return;
    // A vendor's limit on a session's length is no fault of the candidate.
    if (event.reason === "expired") this.#hangUpMeans = "closed";
    this.#hangUp();
  }

  #checkQueue(): void {
    const { queuedBytes } = this;
    if (queuedBytes <= this.#options.limits.shadowQueueMiB * MIB) return;
    if (2 * this.#link.queuedBytes > queuedBytes) this.end("not_reading");
    else this.end(2 * this.#inbox.queuedBytes > queuedBytes ? "flooding" : "shed");
  }

  #closeOnceFed(): void {
    if (this.#ended || !this.#link.isOpen) return;
    if (this.#openingFormat) this.#feed.finish(() => this.#sayGoodbye());
    else this.#sayGoodbye();
  }

  #sayGoodbye(): void {
    this.#hangUpMeans = "closed";
    this.#meter.closing(this.#services.clock.now());
    this.#guard.close();
    if (this.#openingFormat && this.#to.reports.includes("closed")) this.#after(CLOSE_WAIT_MS, () => this.#hangUp());
    else this.#hangUp();
  }

  #hangUp(): void {
    this.#finishing = true;
    this.#feed.close();
    this.#after(CLOSE_WAIT_MS, () => this.end("abnormal_close", CLOSE_CODE.abnormal));
    this.#link.close(CLOSE_CODE.normal);
  }

  /** An agent may end a call itself. That is a fault only if production's does not, and either may be the first. */
  #hungUp(code: number | undefined): void {
    if (this.#hangUpMeans === "closed" || !this.#ready || !isCleanClose(code ?? CLOSE_CODE.normal))
      return this.end(this.#hangUpMeans, code);
    const atMs = this.#services.clock.now();
    this.#finishing = true;
    this.#feed.close();
    this.#after(CLOSE_WAIT_MS, () => this.end(this.#hangUpMeans, code, atMs));
  }

  #failed(error: unknown): void {
    this.#services.log.error({ err: error, leg: this.settings.name }, "a fault in the router ended a shadow leg");
    this.end("router_fault");
  }
}
