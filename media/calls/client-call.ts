// A WebRTC call for a client that would otherwise have a WebSocket: it sends the same messages, and its audio apart.
import type { IncomingMessage } from "node:http";
import type { AudioFormat } from "../audio/format.ts";
import type { Clock } from "../clock.ts";
import type { Dialect } from "../dialects/dialect.ts";
import { fieldsOf, unlessEmpty } from "../dialects/fields.ts";
import { InputError } from "../errors.ts";
import type { JsonObject } from "../json.ts";
import type { RtpAudio } from "../rtp/packet.ts";
import type { OfferOptions } from "../webrtc/outgoing-peer.ts";
import type { Target } from "../websocket/handshake.ts";
import { formOf } from "./forms.ts";
import { hopOf, type Hop } from "./hop.ts";
import { causeOf } from "./http.ts";
import type { Line } from "./line.ts";
import { placeCall, type Accepted } from "./outgoing-call.ts";
import { Hearing, Voice } from "./sound.ts";

export type Ending =
  | { how: "refused"; status: number }
  | { how: "unreachable" | "bad_answer" | "lost" | "not_reading"; cause: string }
  | { how: "hung_up" };

type Send = (packet: RtpAudio, nowMs: number) => void;

export interface ClientCallPort {
  progress(part: string, endedMs: number): void;
  answered(response: IncomingMessage): void;
  message(payload: Buffer): void;
  /** Loss is concealed. Nothing comes while the backend sends nothing. */
  audio(frame: Uint8Array, format: AudioFormat): void;
  roundTrip(roundTripMs: number): void;
  /** At most once, and never after `close`. */
  ended(ending: Ending): void;
  /** Stands between the codec and the connection, once for each direction. */
  carry?(deliver: Send): Send;
}

export class ClientCall {
  readonly #dialect: Dialect;
  readonly #target: Target;
  readonly #options: OfferOptions;
  readonly #clock: Clock;
  readonly #port: ClientCallPort;
  readonly #abort = new AbortController();
  #dialled = false;
  /** Messages sent before the answer came. */
  readonly #unsent: string[] = [];
  #up: { line: Line; hearing: Hearing; voice: Voice } | undefined;

  /** A dialect whose client speaks first is dialled with its first message. */
  constructor(dialect: Dialect, target: Target, options: OfferOptions, clock: Clock, port: ClientCallPort) {
    this.#dialect = dialect;
    this.#target = target;
    this.#options = options;
    this.#clock = clock;
    this.#port = port;
    if (dialect.speaksFirst === "server") this.#dial(undefined);
  }

  get queuedBytes(): number {
    return this.#up?.line.peer.backlogBytes ?? 0;
  }

  hops(): Hop[] {
    return this.#up ? [hopOf("backend", this.#up.line.peer)] : [];
  }

  /** False if the message is larger than the data channel takes. */
  send(payload: Buffer): boolean {
    if (this.#up) return this.#up.line.peer.send(payload.toString());
    if (this.#dialled) return this.#unsent.push(payload.toString()) > 0;
    const session = fieldsOf(this.#dialect.parse(payload)?.session);
    // The codec is the format, and a session that names one is refused.
    this.#dial({ ...session, audio: unlessEmpty({ ...fieldsOf(session.audio), format: undefined }) });
    return true;
  }

  sendAudio(audio: Uint8Array, format: AudioFormat): void {
    if (this.#abort.signal.aborted || this.#up?.voice.say(audio, format) !== false) return;
    this.#end({ how: "not_reading", cause: "audio came faster than real time" });
  }

  /** Idempotent. */
  close(): void {
    this.#abort.abort();
    this.#up?.hearing.close();
    this.#up?.voice.close();
    this.#up?.line.peer.close();
  }

  #end(ending: Ending): void {
    if (this.#abort.signal.aborted) return;
    this.close();
    this.#port.ended(ending);
  }

  #dial(session: JsonObject | undefined): void {
    const form = formOf(this.#dialect.name)!;
    const { progress, answered } = this.#port;
    const [target, options, { signal }] = [this.#target, this.#options, this.#abort];
    this.#dialled = true;
    placeCall({ form, target, options, signal, progress, answered, wrap: (sdp) => form.write(sdp, session) }).then(
      ({ reply, accepted }) =>
        accepted ? this.#connect(accepted) : this.#end({ how: "refused", status: reply.status }),
      (error: unknown) =>
        this.#end({ how: error instanceof InputError ? "bad_answer" : "unreachable", cause: causeOf(error) }),
    );
  }

  #connect({ line, laterParts }: Accepted): void {
    if (this.#abort.signal.aborted) return line.peer.close();
    const [port, clock, { codec }] = [this.#port, this.#clock, line.peer];
    const { carry = (deliver) => deliver } = port;
    const up = carry((packet) => line.sendAudio(packet));
    const voice = new Voice(codec, clock, (packet) => up(packet, clock.now()));
    const hearing = new Hearing(codec, clock, (frame, format, origin) => {
      if (origin !== "silence") port.audio(frame, format);
    });
    this.#up = { line, hearing, voice };
    for (const message of this.#unsent.splice(0)) line.peer.send(message);
    line.listen({
      audio: carry((packet, nowMs) => hearing.push(packet, nowMs)),
      message: (data) => port.message(Buffer.from(data)),
      channelOpen: () => laterParts().forEach(([part, endedMs]) => port.progress(part, endedMs)),
      roundTrip: port.roundTrip,
      closed: (reason, cause = reason) =>
        this.#end(reason === "remote" ? { how: "hung_up" } : { how: line.connected ? "lost" : "unreachable", cause }),
    });
  }
}
