// Carries a call over a WebSocket, through its simulated network if it has one.
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import type { Timer } from "../media/clock.ts";
import { MIB } from "../media/units.ts";
import { type Message, MessageAssembler } from "../media/websocket/assembler.ts";
import { type Bytes, bytesOf, CLOSE_CODE, closeCodeOf, encodeClose, encodeFrame } from "../media/websocket/frames.ts";
import { type Frame, frameInPlace, isControl, MAX_HEADER_BYTES, OPCODE, payloadOf } from "../media/websocket/frames.ts";
import { type Dial, dial } from "../media/websocket/handshake.ts";
import { isOwnPong, Pinger } from "../media/websocket/pinger.ts";
import { FrameScanner } from "../media/websocket/scanner.ts";
import { Wire } from "../media/websocket/wire.ts";
import {
  type Connect,
  type Connection,
  type Dialling,
  engineNamedIn,
  type Listener,
  refusedWith,
} from "./connection.ts";
import { type Link, Path } from "./network.ts";

/** A caller never waits for its target, so this is what bounds its memory: about a minute of audio. */
const MAX_UNSENT_BYTES = 4 * MIB;
const MAX_MESSAGE_BYTES = 24 * MIB;

/** Where each audio message is written and masked. */
let scratch = bytesOf(Buffer.allocUnsafeSlow(16 * 1024));

/** Something rare, such as a close, that must keep its place among the messages. */
type Step = (dueMs: number) => void;

class WebSocketConnection implements Connection {
  readonly #listener: Listener;
  readonly #dialling: Dialling;
  readonly #opcode: number;
  readonly #assembler = new MessageAssembler();
  readonly #pinger = new Pinger();
  /** Both are absent without a simulated network. */
  readonly #up: Link<Buffer | Step> | undefined;
  readonly #down: Link<Message | Step> | undefined;
  readonly #dialTimer: Timer;
  #dial: Dial | undefined;
  #socket: Socket | undefined;
  #wire: Wire | undefined;
  #sentClose = false;
  #closeCode: number | undefined;
  #deaf = false;

  constructor(listener: Listener, dialling: Dialling) {
    const { url, network, clock, random, dialect } = dialling;
    this.#listener = listener;
    this.#dialling = dialling;
    this.#opcode = dialect.binary ? OPCODE.binary : OPCODE.text;
    const path = network && new Path(network, clock, random);
    this.#up = path?.link((item, dueMs) => (typeof item === "function" ? item(dueMs) : this.#write(item)));
    this.#down = path?.link((item, dueMs) =>
      typeof item === "function" ? item(dueMs) : listener.received(item, dueMs),
    );
    // The round trips of TCP and TLS, and the request's way there.
    const handshakeMs = (network?.roundTripMs ?? 0) * (url.protocol === "wss:" ? 2.5 : 1.5);
    this.#dialTimer = clock.after(handshakeMs, () => this.#connect());
  }

  send(message: Buffer, dueMs: number, binary: boolean): void {
    this.#sendFrame(encodeFrame(binary ? OPCODE.binary : OPCODE.text, message, true), dueMs);
  }

  sendAudio(audio: Buffer, dueMs: number): void {
    const { encoder } = this.#dialling;
    const neededBytes = MAX_HEADER_BYTES + encoder.audioMessageBytes(audio.length);
    if (neededBytes > scratch.buffer.length) scratch = bytesOf(Buffer.allocUnsafeSlow(neededBytes));
    const end = encoder.writeAudio(audio, scratch.buffer, MAX_HEADER_BYTES);
    const start = frameInPlace(scratch, end, this.#opcode, true);
    if (this.#up) this.#sendFrame(Buffer.from(scratch.buffer.subarray(start, end)), dueMs);
    else if (!this.#sentClose) this.#write(scratch.buffer, start, end);
    const ping = this.#pinger.due(dueMs);
    if (ping) this.#sendFrame(ping, dueMs);
  }

  close(): void {
    this.#sendFrame(encodeClose(CLOSE_CODE.normal, "", true), this.#dialling.clock.now());
    this.#sentClose = true;
  }

  abandon(): void {
    this.#deaf = true;
    this.#dialTimer.cancel();
    this.#dial?.cancel();
    this.#up?.close();
    this.#down?.close();
    this.#wire?.pause();
  }

  destroy(reset: boolean): void {
    this.abandon();
    const socket = this.#socket;
    // Node cannot reset a TLS socket. The target then sees the stream end without a close.
    if (reset && !(socket instanceof TLSSocket) && !socket?.destroyed) socket?.resetAndDestroy();
    else socket?.destroy();
  }

  #connect(): void {
    const { url, headers, clock } = this.#dialling;
    const listener = this.#listener;
    this.#dial = dial(
      { origin: url, path: url.pathname + url.search, headers },
      {
        progress: (part) => listener.leg.setupPart(part, clock.now()),
        opened: (response, socket, head) => this.#open(response, socket, head),
        refused: ({ statusCode }) => listener.fail(refusedWith(statusCode)),
        failed: (cause) => listener.fail({ end: "unreachable", cause: `could not connect (${cause})` }),
      },
    );
  }

  #open(response: IncomingMessage, socket: Socket, head: Buffer): void {
    const listener = this.#listener;
    engineNamedIn(response, listener.leg);
    const scanner = new FrameScanner(false, MAX_MESSAGE_BYTES, {
      frames: (bytes, frames, count) => {
        const nowMs = this.#dialling.clock.now();
        for (let index = 0; index < count && !this.#deaf; index++) this.#read(bytes, frames[index]!, nowMs);
      },
      fault: (_code, reason) =>
        this.#arrive(() => listener.fail({ end: "rubbish", cause: `broke the WebSocket protocol: ${reason}` })),
    });
    const gone = (): void => this.#arrive(() => listener.closed(this.#closeCode ?? CLOSE_CODE.abnormal));
    this.#socket = socket;
    this.#wire = new Wire(socket, {
      data: (bytes, length) => scanner.push(bytes, length),
      drained() {},
      ended: gone,
      closed: gone,
    });
    this.#arrive((nowMs) => listener.opened(nowMs));
    if (!socket.destroyed) this.#wire.start(head);
  }

  #read(bytes: Bytes, frame: Frame, nowMs: number): void {
    if (isControl(frame.opcode)) return this.#readControl(bytes, frame);
    const message = this.#assembler.add(bytes, frame);
    if (!message) return;
    if (!this.#down) return this.#listener.received(message, nowMs);
    const { buffer, start, end, text } = message;
    this.#down.send({ buffer: Buffer.from(buffer.subarray(start, end)), start: 0, end: end - start, text }, nowMs);
  }

  #readControl(bytes: Bytes, frame: Frame): void {
    if (frame.opcode === OPCODE.ping) {
      const pong = encodeFrame(OPCODE.pong, payloadOf(bytes, frame), true);
      this.#arrive((nowMs) => this.#sendFrame(pong, nowMs));
    } else if (frame.opcode === OPCODE.close) {
      const code = (this.#closeCode = closeCodeOf(bytes, frame));
      this.#arrive(() => {
        if (!this.#sentClose) this.#write(encodeClose(CLOSE_CODE.normal, "", true));
        this.#listener.closed(code);
      });
    } else if (isOwnPong(bytes, frame)) {
      this.#arrive((nowMs) => {
        const roundTripMs = this.#pinger.answered(nowMs);
        if (roundTripMs !== undefined) this.#listener.leg.roundTrip(roundTripMs);
      });
    }
  }

  #arrive(step: (nowMs: number) => void): void {
    if (this.#deaf) return;
    const nowMs = this.#dialling.clock.now();
    if (this.#down) this.#down.send(step, nowMs);
    else step(nowMs);
  }

  #sendFrame(frame: Buffer, dueMs: number): void {
    if (this.#sentClose || this.#deaf) return;
    if (this.#up) this.#up.send(frame, dueMs);
    else this.#write(frame);
  }

  #write(buffer: Buffer, start?: number, end?: number): void {
    const wire = this.#wire!;
    if (wire.queuedBytes > MAX_UNSENT_BYTES) this.#listener.fail({ end: "not_reading", cause: "stopped reading" });
    else wire.write(buffer, start, end);
  }
}

export const connectWebSocket: Connect = (listener, dialling) => new WebSocketConnection(listener, dialling);
