// Decodes large messages in a thread, started on first need: parsing 11 MiB of JSON can block a loop for a second.
import { Worker } from "node:worker_threads";
import type { Direction } from "../../media/dialects/dialect.ts";
import { entryPath } from "../../media/entry.ts";
import type { DecodeRequest } from "./decode-thread.ts";
import type { EventsBy } from "./decode.ts";

export class LargeDecoder {
  #thread: Worker | undefined;
  /** The thread answers in the order it was asked. */
  readonly #waiting: ((events: never[] | undefined) => void)[] = [];

  /** Takes the payload over. If the thread dies, its messages count as not parsing. */
  decode<D extends Direction>(
    request: DecodeRequest & { direction: D },
    done: (events: EventsBy[D][] | undefined) => void,
  ): void {
    this.#waiting.push(done);
    this.#thread ??= this.#start();
    this.#thread.postMessage(request, [request.payload.buffer]);
  }

  async close(): Promise<void> {
    await this.#thread?.terminate();
  }

  #start(): Worker {
    const thread = new Worker(entryPath("shadow/router/decode-thread"));
    const lost = (): void => {
      if (this.#thread !== thread) return;
      this.#thread = undefined;
      for (const done of this.#waiting.splice(0)) done(undefined);
    };
    thread.on("message", (events: never[] | undefined) => this.#waiting.shift()?.(events));
    thread.on("messageerror", () => this.#waiting.shift()?.(undefined));
    return thread.on("error", lost).on("exit", lost);
  }
}
