// Carries a call over a WebSocket, through its simulated network if it has one.
import { WebSocket } from "ws";
import type { Clock } from "../media/clock.ts";
import type { Random } from "../media/random.ts";
import type { Call, Wire } from "./call.ts";
import { createLink, type Network } from "./network.ts";

/** A caller never waits for its target, so this is what bounds its memory: about a minute of audio. */
const MAX_UNSENT_BYTES = 4 * 2 ** 20;
const MAX_MESSAGE_BYTES = 24 * 2 ** 20;
const MAX_ENGINE_LENGTH = 64;

export interface Dialling {
  url: URL;
  headers: Record<string, string>;
  binary: boolean;
  network: Network | undefined;
  clock: Clock;
  random: Random;
}

/** A message, or a rare step such as a close that must keep its place among the messages. */
type Item = Buffer | (() => void);

export function connectWebSocket(call: Call, { url, headers, binary, network, clock, random }: Dialling): Wire {
  const socket = new WebSocket(url, {
    headers,
    perMessageDeflate: false,
    autoPong: false,
    maxPayload: MAX_MESSAGE_BYTES,
  });
  const framing = { binary };
  let opened = false;
  let destroyed = false;

  const up = createLink<Item>(network, clock, random, (item) => {
    if (typeof item === "function") item();
    else if (socket.readyState !== WebSocket.OPEN) return;
    else if (socket.bufferedAmount > MAX_UNSENT_BYTES) call.fail({ end: "not_reading", cause: "stopped reading" });
    else socket.send(item, framing);
  });
  const down = createLink<Item>(network, clock, random, (item, arrivedMs) => {
    if (typeof item === "function") item();
    else call.received(item, arrivedMs);
  });
  const arrive = (item: Item): void => {
    if (!destroyed) down.send(item, clock.now());
  };

  socket.once("upgrade", (response) => {
    const engine = response.headers["x-engine-id"];
    if (typeof engine === "string") call.leg.engine(engine.slice(0, MAX_ENGINE_LENGTH), "header");
  });
  socket.once("open", () => {
    opened = true;
    call.opened(clock.now());
  });
  socket.once("unexpected-response", (_request, { statusCode: code }) => {
    call.fail({ end: code === 429 ? "quota" : "refused", cause: `refused with HTTP status ${code}`, code });
  });
  socket.on("error", (error: NodeJS.ErrnoException) => {
    const cause = error.code ?? error.message;
    if (opened) call.fail({ end: "rubbish", cause: `broke the WebSocket protocol (${cause})` });
    else call.fail({ end: "unreachable", cause: `could not connect (${cause})` });
  });
  socket.on("message", (message: Buffer) => arrive(message));
  socket.on("ping", (data) => arrive(() => up.send(() => socket.pong(data), clock.now())));
  socket.once("close", (code) => arrive(() => call.closed(code)));

  return {
    send: up.send,
    close: () => up.send(() => socket.close(1000), clock.now()),
    destroy() {
      destroyed = true;
      up.close();
      down.close();
      socket.terminate();
    },
  };
}
