// The calling side of signalling: to a primary, to a shadow, or from a simulated caller.
import type { IncomingMessage } from "node:http";
import { systemClock } from "../clock.ts";
import type { OfferOptions, OutgoingPeer } from "../webrtc/outgoing-peer.ts";
import type { Target } from "../websocket/handshake.ts";
import { signallingPath, type Content, type Described, type Form } from "./forms.ts";
import { post, type Reply } from "./http.ts";
import { Line } from "./line.ts";

export interface Dialling {
  form: Form;
  /** With the path of the dialect's WebSocket, or that of its signalling. */
  target: Target;
  options: OfferOptions;
  signal: AbortSignal;
  wrap(offer: string): Content;
  /** `connect`, `tls` and `signalling`, as each ends. */
  progress(part: string, endedMs: number): void;
  answered(response: IncomingMessage): void;
}

export interface Accepted {
  line: Line;
  answer: Described;
  /** The rest of setup as far as it has come, as parts that follow `signalling`. */
  laterParts(): [name: string, endedMs: number][];
}

/** Loads werift, which takes long enough to be heard on a busy media loop. Whoever has one loads it beforehand. */
export const loadTransport = (): Promise<{ OutgoingPeer: typeof OutgoingPeer }> => import("../webrtc/outgoing-peer.ts");

/** `accepted` is absent if the backend refused. Rejects with an `InputError` if its answer cannot be used. */
export async function placeCall(dialling: Dialling): Promise<{ reply: Reply; accepted?: Accepted }> {
  const { form, target, signal, progress, answered } = dialling;
  const peer = await (await loadTransport()).OutgoingPeer.create(dialling.options);
  const line = new Line(peer);
  let accepted: Accepted | undefined;
  try {
    const headers = { ...target.headers, "accept-encoding": "identity" };
    const reply = await post(
      { ...target, headers, path: signallingPath(form, target.path) },
      dialling.wrap(peer.offer()),
      {
        signal,
        answered,
        progress: (part) => progress(part, systemClock.now()),
      },
    );
    if (reply.status < 200 || reply.status >= 300) return { reply };
    const answer = await form.read(reply);
    signal.throwIfAborted();
    const answeredMs = systemClock.now();
    peer.accept(answer.sdp);
    progress("signalling", answeredMs);
    const laterParts: Accepted["laterParts"] = () => {
      const { iceMs, dtlsMs, sctpMs } = peer.setup();
      let endedMs = answeredMs;
      const lengths = Object.entries({ ice: iceMs, dtls: dtlsMs, sctp: sctpMs });
      return lengths.flatMap(([name, lengthMs]) => (lengthMs === undefined ? [] : [[name, (endedMs += lengthMs)]]));
    };
    return { reply, accepted: (accepted = { line, answer, laterParts }) };
  } finally {
    if (!accepted) peer.close();
  }
}
