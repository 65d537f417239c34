// Listens in on one GPT-Live session. A sideband could steer or end the call, so this never sends a message.
import { bytesPerMs, FRAME_MS, PCM_24K } from "../../media/audio/format.ts";
import type { Timer } from "../../media/clock.ts";
import { live } from "../../media/dialects/openai/live.ts";
import type { Message } from "../../media/websocket/assembler.ts";
import type { Target } from "../../media/websocket/handshake.ts";
import type { LoadedConfig, Services } from "../router/context.ts";
import { engineOf } from "../router/engine.ts";
import { ShadowLink } from "../router/shadow-link.ts";
import type { TappedSession, TapRoute } from "./tapped-session.ts";

/** Messages are parsed on the media loop. */
const MAX_MESSAGE_MIB = 2;
const RETRY_MS = 500;
/** How a session that has yet to be accepted is refused. */
const NOT_YET = [404, 409];
const FRAME_BYTES = FRAME_MS * bytesPerMs(PCM_24K);

export class Sideband {
  /** Resolves once the socket is open, or to the reason why it will not be. */
  readonly attached: Promise<string | undefined>;
  readonly #session: TappedSession;
  readonly #connect: () => ShadowLink;
  #settle!: (failure: string | undefined) => void;
  #link: ShadowLink;
  #retry: Timer | undefined;
  #started = false;
  #callerMs = -Infinity;
  #muted = false;
  /** The sideband reflects a muted caller too. A chunk that production may not have heard all of becomes silence. */
  #chunkMuted = false;

  /** A `pending` session is asked for until it has been accepted, or the tap's idle timeout has passed. */
  constructor(
    session: TappedSession,
    { tap }: TapRoute,
    wanted: { sessionId: string; pending: boolean },
    config: LoadedConfig,
    services: Services,
  ) {
    const { url, headers, caFile, engineHeader } = tap.sideband!;
    const origin = new URL(url);
    const base = origin.pathname.replace(/\/$/, "") || live.defaultPath;
    const path = `${base}/${wanted.sessionId}/attach${origin.search}`;
    const target: Target = {
      origin,
      path,
      headers,
      lookup: services.shadowLookup,
      secureContext: config.trust.get(caFile),
    };
    const limits = { ...config.settings.limits, maxMessageMiB: MAX_MESSAGE_MIB };
    this.#session = session;
    this.attached = new Promise((settle) => (this.#settle = settle));
    this.#connect = () =>
      new ShadowLink(target, services, limits, {
        progress() {},
        roundTrip() {},
        opened: (response) => {
          session.setup.engine = engineOf(response, engineHeader);
          this.#settle(undefined);
        },
        message: (message, readMs) => this.#read(message, readMs),
        ended: (end, code) => {
          if (wanted.pending && NOT_YET.includes(code!)) {
            this.#retry = services.clock.after(RETRY_MS, () => (this.#link = this.#connect()));
          } else session.lose(this.#started ? "connection_lost" : "attach_failed", `${end} ${code ?? ""}`.trim());
        },
        failed: (error) => session.observer.watch?.fail(error),
      });
    this.#link = this.#connect();
  }

  tick(nowMs: number): void {
    this.#link.tick(nowMs);
  }

  close(reason: string): void {
    this.#settle(reason);
    this.#retry?.cancel();
    this.#link.destroy();
  }

  #read({ buffer, start, end }: Message, readMs: number): void {
    const session = this.#session;
    const message = live.parse(buffer.subarray(start, end));
    if (!message) return session.lose("malformed", "the sideband sent what is not JSON");
    const { type } = message;
    if (type === "session.input_audio.muted" || type === "session.input_audio.unmuted") {
      this.#muted = type === "session.input_audio.muted";
      this.#chunkMuted ||= this.#muted;
      return;
    }
    // The caller's audio is reflected in the shape of the command that a client would send it with.
    if (type === "session.input_audio.append") {
      for (const event of live.decodeClient(message)) if (event.kind === "audio") this.#spread(event.audio, readMs);
      return;
    }
    for (const event of live.decodeServer(message)) {
      if (event.kind === "audio") {
        session.audio("primary", event.audio, PCM_24K, readMs);
      } else if (event.kind === "ready" && !this.#started) {
        this.#started = true;
        session.begin(event);
      } else if (event.kind === "closed") {
        this.#link.destroy();
        session.finish(readMs);
      } else {
        session.fromPrimary(event, readMs, end - start);
      }
    }
  }

  /** A chunk comes when its last frame has been spoken, so the frames before that were spoken earlier. */
  #spread(chunk: Uint8Array, readMs: number): void {
    const audio = this.#chunkMuted ? new Uint8Array(chunk.length) : chunk;
    this.#chunkMuted = this.#muted;
    for (let at = 0; at < audio.length; at += FRAME_BYTES) {
      const frame = audio.subarray(at, at + FRAME_BYTES);
      const spokenMs = readMs - (audio.length - at - frame.length) / bytesPerMs(PCM_24K);
      this.#callerMs = Math.max(this.#callerMs, spokenMs);
      this.#session.audio("caller", frame, PCM_24K, this.#callerMs);
    }
  }
}
