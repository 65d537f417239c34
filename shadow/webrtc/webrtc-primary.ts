// A primary that is reached over WebRTC. Packets pass both ways as they come, undecoded and with their gaps; only then
// are they decoded, for the meters and the shadows.
import { formOf } from "../../media/calls/forms.ts";
import { hopOf, type Hop } from "../../media/calls/hop.ts";
import { causeOf } from "../../media/calls/http.ts";
import type { Line } from "../../media/calls/line.ts";
import { placeCall, type Accepted } from "../../media/calls/outgoing-call.ts";
import { Hearing } from "../../media/calls/sound.ts";
import type { Echo } from "../../media/dialects/dialect.ts";
import { asString } from "../../media/dialects/fields.ts";
import { InputError } from "../../media/errors.ts";
import type { RtpAudio } from "../../media/rtp/packet.ts";
import type { OfferOptions } from "../../media/webrtc/outgoing-peer.ts";
import { primaryRefusalEnd } from "../router/engine.ts";
import type { Party } from "../router/relay.ts";
import { isTimingEvent } from "../router/timing.ts";
import { deliver } from "./deliver.ts";
import { whole, type Primary, type PrimaryPort } from "./primary.ts";

/** A session may hide its greeting from the data channel. Shadows then start from the settings in the offer. */
const GREETING_WAIT_MS = 3000;

export class WebRtcPrimary implements Primary {
  readonly #port: PrimaryPort;
  readonly #abort = new AbortController();
  #line: Line | undefined;
  #hearing: Record<Party, Hearing> | undefined;
  /** What forwarding the packet that is being decoded took. */
  #forwardMs = 0;
  #greetingDueMs = Infinity;

  /** `unusable` is told if the primary's answer is beyond the router, though the caller may manage it. */
  constructor(port: PrimaryPort, options: OfferOptions, unusable: (error: InputError) => void) {
    const { ask, target, progress, answered } = port;
    const { signal } = this.#abort;
    const form = formOf(port.dialect.name)!;
    this.#port = port;
    placeCall({ form, target, options, signal, progress, answered, wrap: ask.replaced }).then(
      ({ reply, accepted }) => {
        if (!accepted) return port.end(primaryRefusalEnd(reply.status), { code: reply.status, reply });
        const { line, answer } = accepted;
        if (signal.aborted) return line.peer.close();
        this.#line = line;
        const callId = asString(answer.session?.id) ?? reply.headers.location?.split("/").at(-1);
        const caller = port.accepted(callId, line.peer.codec, reply, answer.replaced);
        if (!caller) return;
        // The request has what the echo leaves out, such as history. A server that speaks first echoes it all.
        if (port.dialect.speaksFirst === "client")
          this.#observe("caller", port.dialect.serialize(form.opening(ask.session ?? {})), port.clock.now());
        this.#relay(accepted, caller);
      },
      (error: unknown) => {
        if (signal.aborted) return;
        if (error instanceof InputError) unusable(error);
        else port.unreachable(causeOf(error));
      },
    );
  }

  get connected(): boolean {
    return this.#line?.connected ?? false;
  }

  audio(packet: RtpAudio, nowMs: number): void {
    this.#line!.sendAudio(packet);
    this.#hear("caller", packet, nowMs);
  }

  message(data: string | Buffer): void {
    const readMs = this.#port.clock.now();
    deliver(this.#line!, data, this.#port, "not_reading");
    this.#observe("caller", Buffer.from(data), readMs);
  }

  hops(): Hop[] {
    return this.#line ? [hopOf("backend", this.#line.peer)] : [];
  }

  tick(nowMs: number): void {
    const { observer, dialect } = this.#port;
    if (!observer.watching) this.#stopHearing();
    if (nowMs < this.#greetingDueMs) return;
    this.#greetingDueMs = Infinity;
    const echo: Echo = { settings: {}, inputFormat: dialect.formats[0], outputFormat: dialect.outputFormat };
    if (observer.watch?.meter.caughtUpMs === undefined) observer.fromPrimary({ kind: "ready", ...echo }, nowMs);
  }

  async close(): Promise<void> {
    this.#abort.abort();
    this.#stopHearing();
    this.#line?.peer.close();
    await this.#line?.peer.released;
  }

  #relay({ line, laterParts }: Accepted, caller: Line): void {
    const port = this.#port;
    const { clock, observer } = port;
    const hearing = (from: Party): Hearing =>
      new Hearing(
        line.peer.codec,
        clock,
        (frame, format, origin) => {
          // To fill the primary's gaps would hide them from the player that finds late frames.
          if (from === "caller" || origin !== "silence")
            observer.audio(from, frame, format, clock.now(), this.#forwardMs);
        },
        from === "caller" && port.keepsPackets,
      );
    this.#hearing = { caller: hearing("caller"), primary: hearing("primary") };
    line.listen({
      audio: (packet, nowMs) => {
        caller.sendAudio(packet);
        this.#hear("primary", packet, nowMs);
      },
      message: (data) => {
        const [readMs, bytes] = [clock.now(), Buffer.from(data)];
        if (!port.takesTiming || !isTimingEvent(bytes, 0, bytes.length)) port.toCaller(data);
        this.#observe("primary", bytes, readMs);
      },
      channelOpen: () => {
        for (const [part, endedMs] of laterParts()) port.progress(part, endedMs);
        this.#greetingDueMs = clock.now() + GREETING_WAIT_MS;
      },
      roundTrip: (roundTripMs) => observer.roundTrip(roundTripMs),
      closed: (how, reason) => {
        if (how === "remote" || how === "local") port.end("closed");
        else port.end(line.connected ? "abnormal_close" : "unreachable", { reason });
      },
    });
  }

  #hear(from: Party, packet: RtpAudio, nowMs: number): void {
    this.#forwardMs = this.#port.clock.now() - nowMs;
    this.#hearing?.[from].push(packet, nowMs);
  }

  #observe(from: Party, bytes: Buffer, readMs: number): void {
    const { observer, clock } = this.#port;
    if (observer.watching) observer.message(from, whole(bytes), readMs, clock.now());
  }

  #stopHearing(): void {
    for (const hearing of Object.values(this.#hearing ?? {})) hearing.close();
    this.#hearing = undefined;
  }
}
