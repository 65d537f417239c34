// Splices a caller to the primary. Frames are forwarded first, byte for byte, and only then shown to an observer.
// Nothing here knows of shadows, dialects or meters.
import type { Socket } from "node:net";
import type { Clock } from "../../media/clock.ts";
import { MessageAssembler, type Message } from "../../media/websocket/assembler.ts";
import { CLOSE_CODE, closeCodeOf, encodeClose, isCleanClose, isControl, OPCODE } from "../../media/websocket/frames.ts";
import type { Bytes, Frame } from "../../media/websocket/frames.ts";
import { isOwnPong, Pinger } from "../../media/websocket/pinger.ts";
import { FrameScanner } from "../../media/websocket/scanner.ts";
import { Wire } from "../../media/websocket/wire.ts";
import type { LegEnd } from "../../telemetry/records.ts";
import { maxMessageBytes, type Limits } from "./settings.ts";
import { isTimingEvent } from "./timing.ts";

export type Party = "caller" | "primary";

/** Must not throw. */
export interface RelayObserver {
  /** When false, messages are neither unmasked nor shown, and nobody is pinged. */
  readonly watching: boolean;
  message(from: Party, message: Message, readMs: number, writtenMs: number): void;
  roundTrip(ms: number): void;
  /** The round trip to the caller. Told at most once, and never of a caller that answers no pings. */
  distance(ms: number): void;
  /** The primary was not read for this time, because the caller was not reading. */
  lagged(fromMs: number, toMs: number): void;
  /** Called once, at the first sign that the call is over. `reason` is given when the router ended it. */
  closing(end: LegEnd, code: number, reason: string | undefined): void;
  closed(): void;
}

/** Reading from one party stops while this much waits for the other. */
const HIGH_WATER_BYTES = 256 * 1024;
/** How long a party that has been sent everything may take to hang up. */
const LINGER_MS = 2000;
/**
 * The quickest is the caller's distance. They all go at the start, well before the primary's keepalives: a client may
 * answer only one of two pings that come together.
 */
const CALLER_PINGS = 3;

/** Which frames of the scan in progress the router itself asked for. */
const own: boolean[] = [];

interface End {
  readonly party: Party;
  readonly wire: Wire;
  readonly assembler: MessageAssembler;
  /** Since when this party has not been read, because the other is not reading. */
  pausedMs: number | undefined;
  /** It has sent a frame, so it is done with the handshake. */
  heard: boolean;
  sentClose: boolean;
  closed: boolean;
}

export class Relay {
  readonly #clock: Clock;
  readonly #limits: Limits;
  readonly #observer: RelayObserver;
  readonly #takesTiming: boolean;
  readonly #caller: End;
  readonly #primary: End;
  readonly #pinger = new Pinger();
  readonly #callerPinger = new Pinger("client", 0);
  readonly #callerTripsMs: number[] = [];
  #inTimingEvent = false;
  #aborted = false;
  /** Set once closing has begun. */
  #deadlineMs: number | undefined;

  /** `takesTiming` says that the router, not the caller, asked the primary for timing events. */
  constructor(
    sockets: Record<Party, Socket>,
    options: { clock: Clock; limits: Limits; takesTiming: boolean },
    observer: RelayObserver,
  ) {
    this.#clock = options.clock;
    this.#limits = options.limits;
    this.#takesTiming = options.takesTiming;
    this.#observer = observer;
    this.#caller = this.#attach("caller", sockets.caller);
    this.#primary = this.#attach("primary", sockets.primary);
  }

  get closed(): boolean {
    return this.#caller.closed && this.#primary.closed;
  }

  /** `heads` are the bytes that came in with each side's handshake. */
  start(acceptance: Buffer, heads: Record<Party, Buffer>): void {
    this.#caller.wire.write(acceptance);
    this.#primary.wire.start(heads.primary);
    this.#caller.wire.start(heads.caller);
  }

  tick(nowMs: number): void {
    const { stallTimeout } = this.#limits;
    if (nowMs > (this.#deadlineMs ?? Infinity)) return this.#destroy();
    if (nowMs - (this.#primary.pausedMs ?? nowMs) > stallTimeout) {
      this.abort("caller_fault", CLOSE_CODE.policy, "the caller stopped reading");
    } else if (nowMs - (this.#caller.pausedMs ?? nowMs) > stallTimeout) {
      this.abort("not_reading", CLOSE_CODE.policy, "the backend stopped reading");
    }
    if (this.#deadlineMs !== undefined || !this.#observer.watching) return;
    this.#ping(this.#primary, this.#pinger);
    if (this.#caller.heard && this.#callerTripsMs.length < CALLER_PINGS) this.#ping(this.#caller, this.#callerPinger);
  }

  /** Ends the call on the router's own account, telling both parties why. */
  abort(end: LegEnd, code: number, reason: string): void {
    if (this.#aborted) return;
    this.#aborted = true;
    for (const to of [this.#caller, this.#primary]) {
      if (!this.#other(to).sentClose) to.wire.write(encodeClose(code, reason, to === this.#primary));
      to.wire.end();
      // Reading on, and discarding, keeps a reset from overtaking the close frame.
      to.wire.resume();
    }
    this.#closing(end, code, reason);
    this.#hangUpWithin(LINGER_MS);
  }

  #ping(to: End, pinger: Pinger): void {
    const ping = pinger.due(this.#clock.now());
    if (ping) to.wire.write(ping);
  }

  #ponged(from: End, readMs: number): void {
    const tripMs = (from === this.#primary ? this.#pinger : this.#callerPinger).answered(readMs);
    if (tripMs === undefined) return;
    if (from === this.#primary) return this.#observer.roundTrip(tripMs);
    if (this.#callerTripsMs.push(tripMs) === CALLER_PINGS) this.#observer.distance(Math.min(...this.#callerTripsMs));
  }

  #destroy(): void {
    this.#caller.wire.destroy();
    this.#primary.wire.destroy();
  }

  #attach(party: Party, socket: Socket): End {
    let readMs = 0;
    const scanner = new FrameScanner(party === "caller", maxMessageBytes(this.#limits), {
      frames: (bytes, frames, count) => {
        from.heard = true;
        this.#forward(from, bytes, frames, count);
        this.#observe(from, bytes, frames, count, readMs);
      },
      fault: (code, reason) => this.abort(party === "caller" ? "caller_fault" : "rubbish", code, reason),
    });
    const wire = new Wire(socket, {
      data: (bytes, length) => {
        readMs = this.#clock.now();
        if (!this.#aborted) scanner.push(bytes, length);
      },
      drained: () => this.#resume(this.#other(from)),
      ended: () => this.#hungUp(from),
      closed: () => {
        from.closed = true;
        this.#hungUp(from);
        this.#resume(this.#other(from));
        if (this.closed) this.#observer.closed();
      },
    });
    const assembler = new MessageAssembler();
    const from: End = { party, wire, assembler, pausedMs: undefined, heard: false, sentClose: false, closed: false };
    return from;
  }

  #other(end: End): End {
    return end === this.#caller ? this.#primary : this.#caller;
  }

  #forward(from: End, bytes: Bytes, frames: readonly Frame[], count: number): void {
    const to = this.#other(from).wire;
    let start = frames[0]!.start;
    for (let index = 0; index < count; index++) {
      const frame = frames[index]!;
      if (!(own[index] = this.#isOwn(from, bytes, frame))) continue;
      if (start < frame.start) to.write(bytes.buffer, start, frame.start);
      start = frame.end;
    }
    const end = frames[count - 1]!.end;
    if (start < end) to.write(bytes.buffer, start, end);
    if (to.queuedBytes > HIGH_WATER_BYTES && from.pausedMs === undefined) {
      from.pausedMs = this.#clock.now();
      from.wire.pause();
    }
  }

  #isOwn(from: End, bytes: Bytes, frame: Frame): boolean {
    if (isControl(frame.opcode)) return isOwnPong(bytes, frame);
    if (from === this.#caller) return false;
    if (frame.opcode === OPCODE.continuation) return this.#inTimingEvent;
    this.#inTimingEvent = this.#takesTiming && isTimingEvent(bytes.buffer, frame.payloadStart, frame.end);
    return this.#inTimingEvent;
  }

  #observe(from: End, bytes: Bytes, frames: readonly Frame[], count: number, readMs: number): void {
    const observer = this.#observer;
    const writtenMs = this.#clock.now();
    for (let index = 0; index < count; index++) {
      const frame = frames[index]!;
      if (frame.opcode === OPCODE.close) {
        this.#sawClose(from, closeCodeOf(bytes, frame));
      } else if (isControl(frame.opcode)) {
        if (own[index]) this.#ponged(from, readMs);
      } else if (observer.watching) {
        const message = from.assembler.add(bytes, frame);
        if (message) observer.message(from.party, message, readMs, writtenMs);
      }
    }
  }

  #resume(end: End): void {
    if (end.pausedMs === undefined) return;
    if (end === this.#primary) this.#observer.lagged(end.pausedMs, this.#clock.now());
    end.pausedMs = undefined;
    end.wire.resume();
  }

  #sawClose(from: End, code: number): void {
    from.sentClose = true;
    const clean = from === this.#caller || isCleanClose(code);
    this.#closing(clean ? "closed" : "abnormal_close", code, undefined);
  }

  /** The other party is hung up on in turn, after all that is queued for it. */
  #hungUp(from: End): void {
    this.#closing(from === this.#caller ? "caller_left" : "abnormal_close", CLOSE_CODE.abnormal, undefined);
    this.#other(from).wire.end();
  }

  #closing(end: LegEnd, code: number, reason: string | undefined): void {
    if (this.#deadlineMs !== undefined) return;
    this.#hangUpWithin(this.#limits.stallTimeout);
    this.#observer.closing(end, code, reason);
  }

  #hangUpWithin(delayMs: number): void {
    this.#deadlineMs = Math.min(this.#deadlineMs ?? Infinity, this.#clock.now() + delayMs);
  }
}
