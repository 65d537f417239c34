// One call whose two directions a media server forks to a pair of UDP ports. Nothing is ever sent back.
import { randomInt } from "node:crypto";
import { createSocket, type Socket } from "node:dgram";
import { once } from "node:events";
import { isIPv6 } from "node:net";
import { FRAME_MS } from "../../media/audio/format.ts";
import { InputError } from "../../media/errors.ts";
import type { Address } from "../../media/units.ts";
import type { Services } from "../router/context.ts";
import { echoOf, type RtpRequest } from "./description.ts";
import { RtpStream, type FrameHandler, type StreamCounts } from "./rtp-stream.ts";
import type { TapSettings } from "./settings.ts";
import type { TappedSession, TapRoute } from "./tapped-session.ts";

const SIDES = ["caller", "agent"] as const;
export type BySide<Value> = Record<(typeof SIDES)[number], Value>;

/** An agent that sends nothing for this long has finished its reply. */
const REPLY_OVER_MS = 100;

/** Starts at a random even port, since other workers share the range. */
async function bindAny({ host, ports }: NonNullable<TapSettings["rtp"]>): Promise<Socket> {
  const lowest = Math.ceil(ports.min / 2);
  const count = Math.floor(ports.max / 2) - lowest + 1;
  const first = randomInt(count);
  for (let tried = 0; tried < count; tried++) {
    const socket = createSocket(isIPv6(host) ? "udp6" : "udp4");
    try {
      await once(
        socket.bind({ address: host, port: 2 * (lowest + ((first + tried) % count)), exclusive: true }),
        "listening",
      );
      return socket;
    } catch (error) {
      socket.close();
      const { code } = error as NodeJS.ErrnoException;
      if (code !== "EADDRINUSE")
        throw new InputError("cannot_listen", `cannot receive on \`tap.rtp.host\`, ${host}: ${code}.`);
    }
  }
  throw new InputError("tap_full", "every port in `tap.rtp.ports` is in use. Widen the range.");
}

export class RtpCall {
  readonly #session: TappedSession;
  readonly #route: TapRoute;
  readonly #request: RtpRequest;
  readonly #services: Services;
  readonly #streams: BySide<RtpStream>;
  readonly #sockets: Socket[] = [];
  #begun = false;
  #closed = false;
  #agentQuietMs = 0;

  constructor(session: TappedSession, route: TapRoute, request: RtpRequest, services: Services) {
    this.#session = session;
    this.#route = route;
    this.#request = request;
    this.#services = services;
    this.#streams = {
      caller: new RtpStream(request.caller.opusPayloadType, this.#callerFrame),
      agent: new RtpStream(request.agent.opusPayloadType, this.#agentFrame),
    };
  }

  get counts(): BySide<StreamCounts> {
    return { caller: this.#streams.caller.counts, agent: this.#streams.agent.counts };
  }

  async listen(): Promise<BySide<Address>> {
    return { caller: await this.#receive("caller"), agent: await this.#receive("agent") };
  }

  tick(nowMs: number): void {
    this.#streams.caller.tick(nowMs);
    this.#streams.agent.tick(nowMs);
  }

  close(): void {
    this.#closed = true;
    for (const socket of this.#sockets.splice(0)) socket.close();
    for (const side of SIDES) {
      const { lost, notAudio, malformed } = this.#streams[side].counts;
      for (const [reason, count] of Object.entries({ packet_lost: lost, not_audio: notAudio, malformed })) {
        if (count > 0) this.#services.metrics.count("tapDrops", { route: this.#route.name, reason }, count);
      }
      this.#streams[side].close();
    }
  }

  /** The socket is connected, so the kernel discards all but the named sender: a stray fork cannot join a call. */
  async #receive(side: keyof BySide<unknown>): Promise<Address> {
    const settings = this.#route.tap.rtp!;
    const { from } = this.#request[side];
    const socket = await bindAny(settings);
    if (this.#closed) {
      socket.close();
      throw new InputError("tap_stopped", "the tap was stopped while it was starting.");
    }
    this.#sockets.push(socket);
    let { port } = from;
    if (port !== 0) {
      await once((socket.connect(port, from.host), socket), "connect").catch(({ code }: NodeJS.ErrnoException) => {
        throw new InputError(
          "bad_body",
          `${side}.from: ${settings.host} cannot receive from it (${code}). Check \`tap.rtp.host\`.`,
        );
      });
    }
    const { clock } = this.#services;
    const receiver = this.#streams[side];
    socket.on("error", ({ message }) => this.#session.lose("connection_lost", message));
    socket.on("message", (datagram, sender) => {
      if (from.port === 0 && (sender.address !== from.host || sender.port !== (port ||= sender.port))) return;
      receiver.push(datagram, clock.now());
    });
    return { host: settings.host, port: socket.address().port };
  }

  readonly #callerFrame: FrameHandler = (frame, format, atMs, origin) => {
    // Only now, so that no shadow is paid for while the phone rings.
    if (!this.#begun) this.#session.begin(echoOf(this.#route, this.#request, format));
    this.#begun = true;
    if (origin === "silence") this.#session.filler(frame, format, atMs);
    else this.#session.audio("caller", frame, format, atMs);
  };

  /** Made-up silence would queue in the simulated player, ahead of the next reply. */
  readonly #agentFrame: FrameHandler = (frame, format, atMs, origin) => {
    this.#agentQuietMs = origin === "silence" ? this.#agentQuietMs + FRAME_MS : 0;
    if (origin !== "silence") this.#session.audio("primary", frame, format, atMs);
    else if (this.#agentQuietMs === REPLY_OVER_MS)
      this.#session.fromPrimary({ kind: "reply_done", interrupted: false }, atMs);
  };
}
