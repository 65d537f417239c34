// One WebSocket to a remote model, as neutral events in and out.
import { WebSocket } from "ws";
import type { AudioFormat } from "../../media/audio/format.ts";
import { systemClock } from "../../media/clock.ts";
import { DialectClient } from "../../media/dialects/client.ts";
import { audioMessage } from "../../media/dialects/common.ts";
import type { ClientEvent, Dialect, ServerEvent } from "../../media/dialects/dialect.ts";

const HANDSHAKE_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 2000;
const MAX_MESSAGE_BYTES = 4 << 20;
const MAX_UNSENT_BYTES = 1 << 20;

interface LinkListener {
  opened(): void;
  audio(bytes: Uint8Array, format: AudioFormat): void;
  event(event: ServerEvent): void;
  /** The reason holds no address. */
  failed(reason: string): void;
}

export class Link {
  readonly #dialect: Dialect;
  readonly #client: DialectClient;
  readonly #socket: WebSocket;
  #listener: LinkListener | undefined;

  constructor(url: string, headers: Record<string, string>, dialect: Dialect, listener: LinkListener) {
    this.#dialect = dialect;
    this.#client = new DialectClient(dialect, systemClock, {
      ...listener,
      send: (payload, binary) => this.#write(payload, binary),
    });
    this.#listener = listener;
    const limits = {
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
      closeTimeout: CLOSE_TIMEOUT_MS,
      maxPayload: MAX_MESSAGE_BYTES,
    };
    this.#socket = new WebSocket(url, { headers, perMessageDeflate: false, ...limits })
      .on("open", () => this.#listener?.opened())
      .on("message", (buffer: Buffer, binary) =>
        this.#client.receive({ buffer, start: 0, end: buffer.length, text: !binary }, systemClock.now()),
      )
      .on("error", (error: NodeJS.ErrnoException) => this.#listener?.failed(error.code ?? error.message))
      .on("close", (code) => this.#listener?.failed(`the model closed the connection with ${code}`));
  }

  send(event: ClientEvent): void {
    this.#client.send(event);
  }

  sendAudio(audio: Buffer): void {
    this.#write(audioMessage(this.#client.encoder, audio), this.#dialect.binary);
  }

  /** The listener hears nothing more. */
  close(): void {
    this.#listener = undefined;
    this.send({ kind: "close" });
    this.#client.close();
    this.#socket.close(1000);
  }

  #write(message: Buffer, binary: boolean): void {
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    if (this.#socket.bufferedAmount > MAX_UNSENT_BYTES) this.#listener?.failed("the model is not reading");
    else this.#socket.send(message, { binary });
  }
}
