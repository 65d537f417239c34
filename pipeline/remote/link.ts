// One WebSocket to a remote model, as neutral events in and out.
import { WebSocket } from "ws";
import type { ClientEvent, Dialect, Encoder, ServerEvent } from "../../media/dialects/dialect.ts";

const HANDSHAKE_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 2000;
const MAX_MESSAGE_BYTES = 4 << 20;
const MAX_UNSENT_BYTES = 1 << 20;

interface LinkListener {
  opened(): void;
  event(event: ServerEvent): void;
  /** The reason holds no address. */
  failed(reason: string): void;
}

export class Link {
  readonly #dialect: Dialect;
  readonly #encoder: Encoder<ClientEvent>;
  readonly #socket: WebSocket;
  #listener: LinkListener | undefined;

  constructor(url: string, headers: Record<string, string>, dialect: Dialect, listener: LinkListener) {
    this.#dialect = dialect;
    this.#encoder = dialect.clientEncoder();
    this.#listener = listener;
    const limits = {
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
      closeTimeout: CLOSE_TIMEOUT_MS,
      maxPayload: MAX_MESSAGE_BYTES,
    };
    this.#socket = new WebSocket(url, { headers, perMessageDeflate: false, ...limits })
      .on("open", () => this.#listener?.opened())
      .on("message", (message: Buffer) => this.#receive(message))
      .on("error", (error: NodeJS.ErrnoException) => this.#listener?.failed(error.code ?? error.message))
      .on("close", (code) => this.#listener?.failed(`the model closed the connection with ${code}`));
  }

  send(event: ClientEvent): void {
    for (const message of this.#encoder.encode(event)) this.#write(this.#dialect.serialize(message));
  }

  sendAudio(audio: Buffer): void {
    const message = Buffer.allocUnsafe(this.#encoder.audioMessageBytes(audio.length));
    this.#encoder.writeAudio(audio, message, 0);
    this.#write(message);
  }

  /** The listener hears nothing more. */
  close(): void {
    this.#listener = undefined;
    this.send({ kind: "close" });
    this.#socket.close(1000);
  }

  #write(message: Buffer): void {
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    if (this.#socket.bufferedAmount > MAX_UNSENT_BYTES) this.#listener?.failed("the model is not reading");
    else this.#socket.send(message, { binary: this.#dialect.binary });
  }

  #receive(message: Buffer): void {
    const audio = this.#dialect.readAudio("out", message, 0, message.length);
    if (audio) return this.#listener?.event({ kind: "audio", audio });
    const parsed = this.#dialect.parse(message);
    for (const event of parsed ? this.#dialect.decodeServer(parsed) : []) this.#listener?.event(event);
  }
}
