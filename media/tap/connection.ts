// The tap library's one connection: gathers the records of all its calls into batches, and gives up rather than wait.
import type { Socket } from "node:net";
import { WebSocket } from "ws";
import { parseObject } from "../json.ts";
import { BATCH_HEADER_BYTES, RECORD_HEADER_BYTES, SUBPROTOCOL, writeRecord } from "./format.ts";

export interface ConnectionOptions {
  url: string;
  token: string;
  maxQueueBytes: number;
  problem(message: string): void;
}

/** Records carry their own times, so waiting costs no accuracy, and many frames share one system call. */
const FLUSH_MS = 100;
const BATCH_BYTES = 256 * 1024;
export const MAX_PAYLOAD_BYTES = BATCH_BYTES - BATCH_HEADER_BYTES - RECORD_HEADER_BYTES;
const CONNECT_WAIT_MS = 5000;
const CLOSE_WAIT_MS = 1000;

export class Connection {
  /** The calls that are being copied. One that has left never comes back, since its copy would have a hole. */
  readonly calls = new Set<number>();
  /** When it failed or was closed. */
  endedMs: number | undefined;
  readonly #options: ConnectionOptions;
  readonly #socket: WebSocket;
  readonly #batch = Buffer.allocUnsafeSlow(BATCH_BYTES);
  readonly #timer: NodeJS.Timeout;
  #length = BATCH_HEADER_BYTES;
  /** Batches that filled while connecting. */
  readonly #early: Buffer[] = [];
  #lastCall = 0;

  constructor(options: ConnectionOptions) {
    this.#options = options;
    this.#socket = new WebSocket(options.url, SUBPROTOCOL, {
      headers: { authorization: `Bearer ${options.token}` },
      perMessageDeflate: false,
      handshakeTimeout: CONNECT_WAIT_MS,
      maxPayload: 64 * 1024,
      // Neither the socket nor the timer keeps the host running.
      finishRequest: (request) => request.once("socket", (socket: Socket) => socket.unref()).end(),
    });
    this.#timer = setInterval(() => this.#flush(), FLUSH_MS).unref();
    this.#socket
      .on("open", () => this.#flush())
      .on("message", (data) => this.#stopped(String(data)))
      .on("error", (error) => this.#fail(error.message))
      .on("close", (code, reason) => this.#fail(`closed with ${code} ${reason}`.trim()));
  }

  newCall(): number {
    this.calls.add(++this.#lastCall);
    return this.#lastCall;
  }

  add(type: number, call: number, payload: Uint8Array): void {
    if (this.#length + RECORD_HEADER_BYTES + payload.length > BATCH_BYTES) this.#makeRoom();
    if (this.endedMs !== undefined) return;
    this.#length = writeRecord(this.#batch, this.#length, type, call, performance.now(), payload);
  }

  /** Resolves when what is queued has been sent, or after a second. */
  close(): Promise<void> {
    if (this.endedMs !== undefined) return Promise.resolve();
    const socket = this.#socket;
    const finish = (): void => {
      this.#flush();
      this.#end();
      socket.close(1000);
    };
    if (socket.readyState === WebSocket.OPEN) finish();
    else socket.once("open", finish);
    const deadline = setTimeout(() => socket.terminate(), CLOSE_WAIT_MS);
    return new Promise((done) => socket.once("close", () => done(clearTimeout(deadline))));
  }

  #makeRoom(): void {
    if (this.#socket.readyState === WebSocket.OPEN) return this.#flush();
    this.#early.push(Buffer.from(this.#take()));
    if (this.#early.length * BATCH_BYTES > this.#options.maxQueueBytes) this.#fail("the queue filled while connecting");
  }

  #take(): Buffer {
    const batch = this.#batch.subarray(0, this.#length);
    this.#length = BATCH_HEADER_BYTES;
    return batch;
  }

  #flush(): void {
    const socket = this.#socket;
    if (socket.readyState !== WebSocket.OPEN || this.#length === BATCH_HEADER_BYTES) return;
    for (const batch of [...this.#early.splice(0), this.#take()]) {
      batch.writeDoubleLE(performance.now());
      // Masking copies the batch, so its memory can be used again at once.
      socket.send(batch);
    }
    if (socket.bufferedAmount > this.#options.maxQueueBytes) this.#fail("the queue is full");
  }

  #stopped(text: string): void {
    const { stop, reason } = parseObject(text) ?? {};
    if (this.calls.delete(stop as number)) this.#options.problem(`Understudy does not copy a call: ${reason}`);
  }

  #end(): void {
    this.endedMs = performance.now();
    this.calls.clear();
    this.#early.length = 0;
    clearInterval(this.#timer);
  }

  #fail(cause: string): void {
    if (this.endedMs !== undefined) return;
    this.#end();
    this.#socket.terminate();
    this.#options.problem(`The connection to Understudy failed, so its calls are no longer copied: ${cause}`);
  }
}
