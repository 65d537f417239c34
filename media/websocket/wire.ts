// An upgraded TCP or TLS connection, read and written without Node's stream machinery. Every use of Node's internals
// is here: reads land in one shared buffer, and plain TCP writes go straight to the descriptor while nothing is
// queued. `npm run bench -- router` shows what that saves.
import { writeSync } from "node:fs";
import { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import { bytesOf, type Bytes } from "./frames.ts";

export interface WireHandler {
  /** `bytes` is reused once this returns. */
  data(bytes: Bytes, length: number): void;
  /** Everything that was queued has gone to the kernel. */
  drained(): void;
  /** The peer will send no more. */
  ended(): void;
  closed(): void;
}

/** One read takes at most this much, which bounds the work that a single read can cause. */
export const READ_BYTES = 16 * 1024;
const readBuffer = bytesOf(Buffer.allocUnsafeSlow(READ_BYTES));

const KEEPALIVE_MS = 30_000;

interface Handle {
  fd: number;
  useUserBuffer(buffer: Buffer): void;
}

const socketSymbols = Object.getOwnPropertySymbols(new Socket());

function socketSymbol(name: string): symbol {
  const symbol = socketSymbols.find((candidate) => candidate.description === name);
  if (!symbol) throw new Error(`Node ${process.version} keeps no ${name} on a socket. Use Node 20 or 24.`);
  return symbol;
}

/** Where Node keeps the `onread` option, which it otherwise takes only for a socket that has not connected yet. */
const ONREAD_BUFFER = socketSymbol("kBuffer");
const ONREAD_CALLBACK = socketSymbol("kBufferCb");

export class Wire {
  readonly #socket: Socket;
  readonly #handler: WireHandler;
  /** Absent for TLS, and once nothing more may be written. */
  #fd: number | undefined;
  #writesInFlight = 0;

  constructor(socket: Socket, handler: WireHandler) {
    this.#socket = socket;
    this.#handler = handler;
    socket.allowHalfOpen = true;
    socket.setNoDelay(true).setKeepAlive(true, KEEPALIVE_MS).setTimeout(0);
    socket.on("end", () => handler.ended()).on("close", () => handler.closed());
    socket.on("error", () => socket.destroy());
    if (!(socket instanceof TLSSocket) && socket.writable) this.#fd = this.#handle()?.fd;
  }

  get queuedBytes(): number {
    return this.#socket.writableLength;
  }

  /** Starts reading. `head` is what was read along with the handshake. */
  start(head: Buffer): void {
    const socket = this.#socket;
    const early = Buffer.concat([head, socket.read() ?? Buffer.alloc(0)]);
    const onRead = (length: number): void => this.#handler.data(readBuffer, length);
    Object.assign(socket, { [ONREAD_BUFFER]: readBuffer.buffer, [ONREAD_CALLBACK]: onRead });
    this.#handle()?.useUserBuffer(readBuffer.buffer);
    socket.resume();
    if (early.length > 0) this.#handler.data(bytesOf(early), early.length);
    // A peer may have hung up before anyone listened for that, while its handshake waited for an answer.
    if (socket.readableEnded) this.#handler.ended();
  }

  /** Never blocks, and copies whatever it has to queue, so the caller may reuse `buffer`. */
  write(buffer: Buffer, start: number = 0, end: number = buffer.length): void {
    if (this.#fd !== undefined && this.#writesInFlight === 0 && !this.#socket.destroyed) {
      try {
        start += writeSync(this.#fd, buffer, start, end - start);
      } catch {
        // The kernel's buffer is full or the connection broke. The stream below waits or reports, as fits.
      }
    }
    if (start === end || !this.#socket.writable) return;
    this.#writesInFlight++;
    this.#socket.write(Buffer.copyBytesFrom(buffer, start, end - start), this.#written);
  }

  readonly #written = (): void => {
    if (--this.#writesInFlight === 0) this.#handler.drained();
  };

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    this.#socket.resume();
  }

  /** Sends what is queued, then the end of the stream. Reading goes on. */
  end(): void {
    this.#fd = undefined;
    this.#socket.end();
  }

  destroy(): void {
    this.#socket.destroy();
  }

  #handle(): Handle | null {
    return (this.#socket as Socket & { _handle: Handle | null })._handle;
  }
}
