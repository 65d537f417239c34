// The WebSocket connection to a shadow. It trusts the shadow with nothing: whatever that does, the link costs bounded
// memory and loop time, and ends exactly once.
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { MessageAssembler, type Message } from "../../media/websocket/assembler.ts";
import { bytesOf, CLOSE_CODE, closeCodeOf, encodeClose, encodeFrame } from "../../media/websocket/frames.ts";
import { frameInPlace, MAX_HEADER_BYTES, OPCODE, payloadOf } from "../../media/websocket/frames.ts";
import type { Bytes, Frame } from "../../media/websocket/frames.ts";
import { dial, type Dial, type Target } from "../../media/websocket/handshake.ts";
import { isOwnPong, Pinger } from "../../media/websocket/pinger.ts";
import { FrameScanner } from "../../media/websocket/scanner.ts";
import { READ_BYTES, Wire } from "../../media/websocket/wire.ts";
import type { LegEnd } from "../../telemetry/records.ts";
import type { LegServices } from "./context.ts";
import { refusalEnd } from "./engine.ts";
import { FloodLimit } from "./read-budget.ts";
import { maxMessageBytes, type Limits } from "./settings.ts";

export interface LinkHandler {
  progress(part: string, endedMs?: number): void;
  opened(response: IncomingMessage): void;
  /** `ended` follows. */
  refused?(response: IncomingMessage): void;
  message(message: Message, readMs: number): void;
  roundTrip(ms: number): void;
  /** `closed` means that the shadow ended the connection, with this close code. */
  ended(end: LegEnd, code: number | undefined): void;
  /** One of the above threw. */
  failed(error: unknown): void;
}

/** A read that holds more frames than this waits for its next turn, as a full one does. */
const FRAMES_PER_TURN = 16;
/** How long a connection outlasts its link, so that its close frame can leave. */
const LINGER_MS = 500;

const outgoing = bytesOf(Buffer.allocUnsafeSlow(128 * 1024));

export class ShadowLink {
  readonly #services: LegServices;
  readonly #limits: Limits;
  readonly #handler: LinkHandler;
  readonly #dial: Dial;
  readonly #assembler = new MessageAssembler();
  readonly #pinger = new Pinger();
  readonly #flood = new FloodLimit();
  #wire: Wire | undefined;
  #readMs = 0;
  #framesInRead = 0;
  #tickMs: number;
  #sentClose = false;
  #ended = false;

  constructor(target: Target, services: LegServices, limits: Limits, handler: LinkHandler) {
    this.#services = services;
    this.#limits = limits;
    this.#handler = handler;
    this.#tickMs = services.clock.now();
    this.#dial = dial(target, {
      progress: (part) => handler.progress(part),
      opened: (response, socket, head) => this.#open(response, socket, head),
      refused: (response) => {
        handler.refused?.(response);
        this.#end(refusalEnd(response.statusCode), response.statusCode);
      },
      failed: () => this.#end("unreachable", undefined),
    });
  }

  get isOpen(): boolean {
    return this.#wire !== undefined;
  }

  get queuedBytes(): number {
    return this.#wire?.queuedBytes ?? 0;
  }

  /** Where to write a message of `length` bytes, from `MAX_HEADER_BYTES` on, before calling `send`. */
  space(length: number): Bytes {
    const needed = MAX_HEADER_BYTES + length;
    return needed <= outgoing.buffer.length ? outgoing : bytesOf(Buffer.allocUnsafe(needed));
  }

  send(space: Bytes, end: number, binary: boolean): void {
    if (this.#sentClose) return;
    this.#wire?.write(space.buffer, frameInPlace(space, end, binary ? OPCODE.binary : OPCODE.text, true), end);
  }

  /** Begins the close handshake. */
  close(code: number): void {
    if (!this.#sentClose) this.#wire?.write(encodeClose(code, "", true));
    this.#sentClose = true;
  }

  tick(nowMs: number): void {
    this.#flood.refill(nowMs - this.#tickMs);
    this.#tickMs = nowMs;
    // The kernel would take a minute of audio for a shadow that has stopped reading. A ping shows it much sooner.
    if (this.#pinger.unansweredMs(nowMs) > this.#limits.shadowStallTimeout) return this.#end("not_reading", undefined);
    const ping = this.#wire && !this.#sentClose && this.#pinger.due(this.#services.clock.now());
    if (ping) this.#wire?.write(ping);
  }

  /** Nothing more is read, and nothing that is queued is sent. */
  destroy(): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#dial.cancel();
    const wire = this.#wire;
    if (!wire || wire.queuedBytes > 0) return wire?.destroy();
    this.close(CLOSE_CODE.goingAway);
    wire.pause();
    wire.end();
    this.#services.clock.after(LINGER_MS, () => wire.destroy());
  }

  #end(end: LegEnd, code: number | undefined): void {
    if (this.#ended) return;
    this.destroy();
    this.#handler.ended(end, code);
  }

  #open(response: IncomingMessage, socket: Socket, head: Buffer): void {
    const scanner = new FrameScanner(false, maxMessageBytes(this.#limits), {
      frames: (bytes, frames, count) => {
        this.#framesInRead += count;
        for (let index = 0; index < count && !this.#ended; index++) this.#frame(bytes, frames[index]!);
      },
      fault: (code) => this.#end("rubbish", code),
    });
    const hungUp = (): void => this.#end("closed", CLOSE_CODE.abnormal);
    const data = (bytes: Bytes, length: number): void => this.#read(scanner, bytes, length);
    this.#wire = new Wire(socket, { data, drained: () => {}, ended: hungUp, closed: hungUp });
    this.#handler.opened(response);
    if (!this.#ended) this.#wire.start(head);
  }

  #read(scanner: FrameScanner, bytes: Bytes, length: number): void {
    if (this.#ended) return;
    this.#readMs = this.#services.clock.now();
    this.#framesInRead = 0;
    try {
      scanner.push(bytes, length);
    } catch (error) {
      return this.#handler.failed(error);
    }
    if (!this.#flood.spend(length, this.#framesInRead)) return this.#end("flooding", undefined);
    if (length < READ_BYTES && this.#framesInRead <= FRAMES_PER_TURN) return;
    this.#wire!.pause();
    this.#services.turns.later(() => this.#ended || this.#wire!.resume());
  }

  #frame(bytes: Bytes, frame: Frame): void {
    if (frame.opcode === OPCODE.close) {
      this.close(CLOSE_CODE.normal);
      this.#end("closed", closeCodeOf(bytes, frame));
    } else if (frame.opcode === OPCODE.ping) {
      this.#wire!.write(encodeFrame(OPCODE.pong, payloadOf(bytes, frame), true));
    } else if (frame.opcode === OPCODE.pong) {
      const roundTripMs = isOwnPong(bytes, frame) ? this.#pinger.answered(this.#readMs) : undefined;
      if (roundTripMs !== undefined) this.#handler.roundTrip(roundTripMs);
    } else {
      const message = this.#assembler.add(bytes, frame);
      if (message) this.#handler.message(message, this.#readMs);
    }
  }
}
