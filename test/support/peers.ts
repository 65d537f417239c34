// Scripted backends and callers on `ws`, which note everything that they are sent.
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { onTestFinished, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";

export const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

function noted(socket) {
  const peer = {
    socket,
    /** Text as strings, binary as buffers. */
    messages: [],
    closed: new Promise((done) => socket.on("close", (code, reason) => done({ code, reason: String(reason) }))),
    events: (type?) => peer.messages.map((text) => JSON.parse(text)).filter((event) => !type || event.type === type),
    pieces: () => peer.events().flatMap(({ audio }) => (audio ? Buffer.from(audio, "base64") : [])),
    audio: () => Buffer.concat(peer.pieces()),
    /** The audio without the silence that a shadow is fed whenever a busy machine delays the caller. */
    sound: () => Buffer.concat(peer.pieces().filter((piece) => piece.some((byte) => byte !== piece[0]))),
    send: (event) => socket.send(JSON.stringify(event)),
  };
  socket.on("message", (data, binary) => peer.messages.push(binary ? data : String(data)));
  socket.on("error", () => socket.terminate());
  return peer;
}

/** Answers the opening of a Live session, and its closing. */
export function speakLive(peer) {
  peer.socket.on("message", (data) => {
    if (data.length > 10_000 || !String(data).startsWith('{"type":"session.')) return;
    const { type, session } = JSON.parse(data);
    if (type === "session.start") peer.send({ type: "session.started", session: { id: "live_1", ...session } });
    if (type === "session.close") peer.send({ type: "session.closed", reason: "close_requested" });
  });
}

/** `behave` is given each connection. `upgrade` and `request` replace the server's own handling. */
export async function startBackend(behave: any = speakLive, { upgrade, request, tls, headers = [] }: any = {}) {
  const server = tls ? createSecureServer(tls, request) : createServer(request);
  const sockets = new WebSocketServer({ noServer: true, maxPayload: 0, perMessageDeflate: true });
  const peers = [];
  const open = new Set<any>();
  sockets.on("headers", (lines) => lines.push(...headers));
  server.on("connection", (socket) => {
    open.add(socket);
    socket.on("close", () => open.delete(socket)).on("error", () => socket.destroy());
  });
  server.on("upgrade", (message, raw, head) => {
    const accept = () =>
      sockets.handleUpgrade(message, raw, head, (socket) => {
        const peer = Object.assign(noted(socket), { request: message, raw });
        peers.push(peer);
        behave(peer);
      });
    if (upgrade) upgrade(raw, accept);
    else accept();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of open) socket.destroy();
    server.close();
  });
  const url = `${tls ? "wss" : "ws"}://127.0.0.1:${(server.address() as any).port}`;
  const peer = (index = 0) => eventually(() => peers[index] ?? Promise.reject(new Error("No connection came.")));
  return { url, peers, peer, open };
}

export async function call(url, { protocols, ...options }: any = {}) {
  const socket = new WebSocket(url, protocols, { maxPayload: 0, ...options });
  const peer = noted(socket);
  onTestFinished(() => socket.terminate());
  await once(socket, "open");
  return peer;
}

/** A Live call whose session has started. */
export async function liveCall(url, { session, ...options }: any = {}) {
  const caller = await call(`${url}/v1/live/sessions`, options);
  caller.send({ type: "session.start", session: { model: "gpt-live-1.1", ...session } });
  await eventually(() => caller.messages[0].length);
  return caller;
}

/** A loud 24 kHz tone, in which no two frames are alike. */
export function tone(frames) {
  const samples = Int16Array.from({ length: frames * 480 }, (_, at) => 9000 * Math.sin(at / 9) + ((at / 480) % 200));
  return Buffer.from(samples.buffer);
}

export function speak(caller, audio, type = "session.input_audio.append") {
  for (let at = 0; at < audio.length; at += 960) caller.send({ type, audio: audio.toString("base64", at, at + 960) });
}
