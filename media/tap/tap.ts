// `understudy-voice/tap`: what a voice server calls to copy its calls to Understudy. Nothing here blocks or throws.
import { messageOf } from "../errors.ts";
import { Connection, MAX_PAYLOAD_BYTES } from "./connection.ts";
import { RECORD, type CallEvent, type CallStart } from "./format.ts";

export type { CallEvent, CallStart };

export interface TapOptions {
  /** The tap route, such as `ws://understudy.internal:8080/tap`. */
  url: string;
  /** The route's `tap.library.token`. */
  token: string;
  /** Past this much unsent, the calls in progress are no longer copied. 8 MiB by default. */
  maxQueueBytes?: number;
  /** Hears why calls are not copied, at most once in ten seconds. By default that is a process warning. */
  onProblem?(message: string): unknown;
}

export interface TappedCall {
  /** Give it audio when it comes from the caller. It is copied, so the memory may be reused. */
  callerAudio(audio: ArrayBufferView): void;
  /** Give it audio when the agent produces it, before any pacing. */
  agentAudio(audio: ArrayBufferView): void;
  event(event: CallEvent): void;
  end(): void;
  /** False once the call has ended or been given up. Its methods then do nothing. */
  readonly copying: boolean;
}

export interface Tap {
  call(start: CallStart): TappedCall;
  /** Ends every call's copy. Resolves within a second, and never rejects. */
  close(): Promise<void>;
}

const RECONNECT_AFTER_MS = 1000;
const PROBLEM_EVERY_MS = 10_000;
/** Whole samples in every format. */
const PIECE_BYTES = 96_000;
const NOTHING = new Uint8Array();

class Call implements TappedCall {
  readonly #connection: Connection | undefined;
  readonly #number: number;
  readonly #problem: (message: string) => void;

  constructor(connection: Connection | undefined, start: CallStart, problem: (message: string) => void) {
    this.#connection = connection;
    this.#number = connection?.newCall() ?? 0;
    this.#problem = problem;
    this.#json(RECORD.start, start);
  }

  get copying(): boolean {
    return this.#connection?.calls.has(this.#number) ?? false;
  }

  // These are bound, so that they can be passed as listeners.
  readonly callerAudio = (audio: ArrayBufferView): void => this.#audio(RECORD.callerAudio, audio);
  readonly agentAudio = (audio: ArrayBufferView): void => this.#audio(RECORD.agentAudio, audio);
  readonly event = (event: CallEvent): void => this.#json(RECORD.event, event);
  readonly end = (): void => this.#finish(RECORD.end);

  #audio(type: number, audio: ArrayBufferView): void {
    if (!this.copying) return;
    try {
      if (!ArrayBuffer.isView(audio)) throw new TypeError("audio must be a Buffer or a typed array");
      const bytes =
        audio instanceof Uint8Array ? audio : new Uint8Array(audio.buffer, audio.byteOffset, audio.byteLength);
      if (bytes.length <= PIECE_BYTES) return this.#connection!.add(type, this.#number, bytes);
      for (let at = 0; at < bytes.length; at += PIECE_BYTES) this.#audio(type, bytes.subarray(at, at + PIECE_BYTES));
    } catch (error) {
      this.#giveUp(error);
    }
  }

  #json(type: number, value: object): void {
    if (!this.copying) return;
    try {
      const bytes = Buffer.from(JSON.stringify(value));
      if (bytes.length > MAX_PAYLOAD_BYTES)
        throw new RangeError(`its JSON may take ${MAX_PAYLOAD_BYTES} bytes at most`);
      this.#connection!.add(type, this.#number, bytes);
    } catch (error) {
      this.#giveUp(error);
    }
  }

  #finish(type: number): void {
    if (this.#connection?.calls.delete(this.#number)) this.#connection.add(type, this.#number, NOTHING);
  }

  #giveUp(error: unknown): void {
    this.#finish(RECORD.abandon);
    this.#problem(`A call is no longer copied: ${messageOf(error)}`);
  }
}

export function createTap(options: TapOptions): Tap {
  let connection: Connection | undefined;
  let closed = false;
  let problemMs = -Infinity;

  function problem(message: string): void {
    if (performance.now() - problemMs < PROBLEM_EVERY_MS) return;
    problemMs = performance.now();
    const warn = (): void => process.emitWarning(message, "UnderstudyTap");
    // Later, and behind a promise, so that the host's own handler cannot throw into a call.
    Promise.resolve(message)
      .then(options?.onProblem ?? warn)
      .catch(warn);
  }

  function connected(): Connection | undefined {
    const due = !connection || performance.now() - (connection.endedMs ?? Infinity) >= RECONNECT_AFTER_MS;
    try {
      const { url, token, maxQueueBytes = 8 * 2 ** 20 } = options;
      if (due && !closed) connection = new Connection({ url, token, maxQueueBytes, problem });
    } catch (error) {
      problem(`The tap's options cannot be used, so no call is copied: ${messageOf(error)}`);
    }
    return connection?.endedMs === undefined && !closed ? connection : undefined;
  }

  connected();
  return {
    call: (start) => new Call(connected(), start, problem),
    async close() {
      closed = true;
      for (const call of connection?.calls ?? []) connection!.add(RECORD.end, call, NOTHING);
      connection?.calls.clear();
      await connection?.close();
    },
  };
}
