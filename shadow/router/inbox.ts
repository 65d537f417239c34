// Decodes one connection's messages, in order. Small ones are handled at once. A large one is decoded off the media
// loop and handed over in slices, and what follows it waits its turn.
import type { Converter } from "../../media/audio/convert.ts";
import type { AudioFormat } from "../../media/audio/format.ts";
import { audioIn } from "../../media/dialects/common.ts";
import type { Dialect, Direction } from "../../media/dialects/dialect.ts";
import { dialectOf, type Protocol } from "../../media/dialects/registry.ts";
import type { Message } from "../../media/websocket/assembler.ts";
import { decode, type EventsBy } from "./decode.ts";
import type { LargeDecoder } from "./large-decoder.ts";
import type { LoopTurns } from "./read-budget.ts";

export interface InboxHandler<Event> {
  /** `bytes` is reused once this returns. `forwardMs` is what forwarding it took. `format` is the message's own. */
  audio(bytes: Uint8Array, readMs: number, forwardMs: number, format?: AudioFormat): void;
  event(event: Event, readMs: number): void;
  /** The message was not of this protocol at all. */
  unparsed(readMs: number): void;
  /** One of the above threw, later than the call that delivered its message. */
  failed(error: unknown): void;
}

export const LARGE_BYTES = 128 * 1024;
/** Whole frames in every format: one second of 24 kHz PCM. */
const SLICE_BYTES = 48_000;
/** Small messages that waited are handled this many at a time. */
const STEPS_PER_TURN = 16;
const ENTRY_BYTES = 256;

export class Inbox<D extends Direction> {
  queuedBytes = 0;
  readonly #protocol: Protocol;
  readonly #dialect: Dialect;
  readonly #direction: D;
  readonly #decompressor: Converter | undefined;
  readonly #helpers: { decoder: LargeDecoder; turns: LoopTurns };
  readonly #handler: InboxHandler<EventsBy[D]>;
  /** Each step calls `next` when the one after it may run. The first is the one in progress. */
  #steps: { bytes: number; run: (next: () => void) => void }[] = [];
  #closed = false;

  constructor(
    protocol: Protocol,
    direction: D,
    helpers: { decoder: LargeDecoder; turns: LoopTurns },
    handler: InboxHandler<EventsBy[D]>,
  ) {
    this.#protocol = protocol;
    this.#dialect = dialectOf(protocol);
    this.#direction = direction;
    this.#decompressor = this.#dialect.decompressor?.(direction);
    this.#helpers = helpers;
    this.#handler = handler;
  }

  add(message: Message, readMs: number, forwardMs: number): void {
    const { buffer, start, end, text } = message;
    if (this.#closed) return;
    if (this.#steps.length === 0 && end - start <= LARGE_BYTES) this.#handle(message, readMs, forwardMs);
    else this.#defer(new Uint8Array(buffer.subarray(start, end)), text, readMs, forwardMs);
  }

  /** Runs `done` once every message added so far has been handled. */
  whenEmpty(done: () => void): void {
    if (this.#steps.length === 0) return done();
    this.#enqueue(0, (next) => {
      done();
      next();
    });
  }

  close(): void {
    if (!this.#closed) this.#decompressor?.close();
    this.#closed = true;
    this.#steps = [];
    this.queuedBytes = 0;
  }

  #audio(bytes: Uint8Array, readMs: number, forwardMs: number, format?: AudioFormat): void {
    if (this.#closed) return;
    const audio = this.#decompressor?.convert(bytes) ?? bytes;
    if (audio.length > 0) this.#handler.audio(audio, readMs, forwardMs, format);
    else if (bytes.length > 0) this.#handler.unparsed(readMs);
  }

  #handle(message: Message, readMs: number, forwardMs: number): void {
    const audio = audioIn(this.#dialect, this.#direction, message);
    if (audio) return this.#audio(audio, readMs, forwardMs);
    const events = decode(this.#dialect, this.#direction, message.buffer.subarray(message.start, message.end));
    for (const piece of this.#pieces(events, readMs, forwardMs)) piece();
  }

  #defer(payload: Uint8Array<ArrayBuffer>, text: boolean | undefined, readMs: number, forwardMs: number): void {
    const { length } = payload;
    this.#enqueue(ENTRY_BYTES + length, (next) => {
      if (length <= LARGE_BYTES) {
        this.#handle({ buffer: Buffer.from(payload.buffer), start: 0, end: length, text }, readMs, forwardMs);
        return next();
      }
      this.#helpers.decoder.decode(
        { protocol: this.#protocol, direction: this.#direction, payload, text },
        (events) => {
          const pieces = this.#pieces(events, readMs, forwardMs);
          const handOver = (): void => {
            pieces.shift()?.();
            this.#later(pieces.length > 0 ? handOver : next);
          };
          this.#later(handOver);
        },
      );
    });
  }

  #pieces(events: EventsBy[D][] | undefined, readMs: number, forwardMs: number): (() => void)[] {
    const handler = this.#handler;
    if (!events) return [() => handler.unparsed(readMs)];
    return events.flatMap((event) => {
      if (event.kind !== "audio") return () => handler.event(event, readMs);
      return Array.from({ length: Math.ceil(event.audio.length / SLICE_BYTES) }, (_, index) => {
        const slice = event.audio.subarray(index * SLICE_BYTES, (index + 1) * SLICE_BYTES);
        return () => this.#audio(slice, readMs, forwardMs, event.format);
      });
    });
  }

  #enqueue(bytes: number, run: (next: () => void) => void): void {
    this.queuedBytes += bytes;
    if (this.#steps.push({ bytes, run }) === 1) this.#runFirst(0);
  }

  #runFirst(stepsThisTurn: number): void {
    this.#steps[0]?.run(() => {
      this.queuedBytes -= this.#steps.shift()?.bytes ?? 0;
      if (stepsThisTurn < STEPS_PER_TURN) this.#runFirst(stepsThisTurn + 1);
      else if (this.#steps.length > 0) this.#later(() => this.#runFirst(0));
    });
  }

  #later(job: () => void): void {
    this.#helpers.turns.later(() => {
      try {
        if (!this.#closed) job();
      } catch (error) {
        this.#handler.failed(error);
      }
    });
  }
}
