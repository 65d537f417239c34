// Callers and backends that each do what a call's plan says, most of it wrong. The plan travels in a header.
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket, WebSocketServer } from "ws";
import { speakLive, tone } from "../peers.ts";

export const PLAN_HEADER = "x-plan";
export const MAX_MESSAGE_MIB = 0.25;
/** The router's patience with a handshake or a close. On a starved machine even a sound call may outlast it. */
export const TIMEOUT_MS = 4000;

const AUDIO = tone(1).toString("base64");
const sayAudio = (socket, type, key) => socket.send(JSON.stringify({ type, [key]: AUDIO }));

/** Any party may do these in mid-call. One that stops reading never hangs up, so the router must. */
const ENDINGS = {
  close: ({ socket }) => socket.close(1000),
  closeWithError: ({ socket }) => socket.close(1011),
  closeAndStay: ({ socket }) => (socket.close(1000), socket.pause()),
  halfClose: ({ raw }) => raw.pause().end(),
  hangUp: ({ raw }) => raw.destroy(),
  reset: ({ raw }) => raw.resetAndDestroy(),
  cutFrame: ({ raw }) => raw.end(Buffer.of(0x81)),
  brokenFrame: ({ raw }) => raw.write(Buffer.alloc(20, 0xff)),
  oversize: ({ socket }) => socket.send(Buffer.alloc(MAX_MESSAGE_MIB * 2 ** 20 + 1)),
};
const IN_CALL = {
  ...ENDINGS,
  deaf: ({ socket }) => socket.pause(),
  rubbish: ({ socket }) => Array.from({ length: 8 }, () => socket.send("{{{")),
  flood: ({ socket }) => Array.from({ length: 300 }, () => sayAudio(socket, "session.output_audio.delta", "delta")),
};
const AT_HANDSHAKE = {
  refuse: (raw) => raw.end("HTTP/1.1 503 No\r\n\r\n"),
  refuseAndStay: (raw) => raw.write("HTTP/1.1 429 No\r\nContent-Length: 9\r\n\r\n"),
  notHttp: (raw) => raw.write("rubbish\r\n\r\n"),
  drop: (raw) => raw.resetAndDestroy(),
  neverAnswer: () => {},
};

export function drawPlan(id, random, shadows) {
  const pick = (names) => names[Math.floor(random() * names.length)];
  const someMs = (most) => Math.floor(most * random() ** 2);
  const backend = (faulty) => ({
    fault: random() < faulty ? pick([...Object.keys({ ...IN_CALL, ...AT_HANDSHAKE }), "neverStart"]) : undefined,
    acceptMs: someMs(60),
    afterMs: someMs(300),
  });
  const ending = random() < 0.35 ? "orderly" : pick([...Object.keys(ENDINGS), "duringHandshake"]);
  const backends = Object.fromEntries([["primary", backend(0.35)], ...shadows.map((name) => [name, backend(0.6)])]);
  return { id, ending, frames: someMs(15), afterMs: someMs(ending === "duringHandshake" ? 60 : 300), ...backends };
}

/** `open` gets every socket. Nothing here closes one unless its plan says so, which would hide the router's leaks. */
export async function startBackend(role, open: Set<any>) {
  const reached: string[] = [];
  const sockets = new WebSocketServer({ noServer: true });
  const server = createServer().on("upgrade", async (request, raw: any, head) => {
    const plan = JSON.parse(request.headers[PLAN_HEADER] as string);
    const { fault, acceptMs = 0, afterMs } = plan[role] ?? {};
    reached.push(plan.id);
    open.add(raw.on("error", () => raw.destroy()));
    await sleep(acceptMs);
    if (fault in AT_HANDSHAKE) return raw.destroyed || AT_HANDSHAKE[fault](raw);
    sockets.handleUpgrade(request, raw, head, async (socket) => {
      socket.on("error", () => socket.terminate());
      if (fault === "neverStart") return;
      speakLive({ socket, send: (event) => socket.send(JSON.stringify(event)) });
      socket.on(
        "message",
        (data) => data.includes("append") && sayAudio(socket, "session.output_audio.delta", "delta"),
      );
      await sleep(afterMs);
      if (raw.writable) IN_CALL[fault]?.({ socket, raw });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `ws://127.0.0.1:${(server.address() as any).port}`, reached, close: () => server.close() };
}

/** Resolves once the caller has done all that it will. False if a sound call to a sound primary lost anything. */
export async function call(url, plan, open: Set<any>) {
  const headers = { "x-call-id": plan.id, [PLAN_HEADER]: JSON.stringify(plan) };
  const socket = new WebSocket(`${url}/v1/live/sessions`, { headers });
  const closed = new Promise((done) => socket.on("close", done).on("error", () => {}));
  const startMs = performance.now();
  let raw;
  let heard = 0;
  socket.on("upgrade", (response) => open.add((raw = response.socket))).on("message", () => heard++);
  if (plan.ending === "duringHandshake") return sleep(plan.afterMs).then(() => (socket.terminate(), true));

  await Promise.race([closed, new Promise((done) => socket.on("open", done))]);
  if (socket.readyState === socket.OPEN) socket.send(JSON.stringify({ type: "session.start", session: {} }));
  for (let frame = 0; frame < plan.frames && socket.readyState === socket.OPEN; frame++) {
    sayAudio(socket, "session.input_audio.append", "audio");
    await sleep(20);
  }
  await sleep(plan.afterMs);
  if (plan.ending !== "orderly") {
    if (raw?.writable) ENDINGS[plan.ending]({ socket, raw });
    return true;
  }
  if (socket.readyState === socket.OPEN) socket.send(JSON.stringify({ type: "session.close" }));
  socket.close(1000);
  if (plan.primary.fault !== undefined) return true;
  return ((await closed) === 1000 && heard === plan.frames + 2) || performance.now() - startMs > TIMEOUT_MS;
}
