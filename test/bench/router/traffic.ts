// Callers and both backends of a Live route, in one process so that they share a clock. They speak and answer in
// synthesised speech, and use the router's own thin WebSocket layer so that the load is not the bottleneck.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext } from "node:tls";
import { prepareRepertoire } from "../../../load/utterances.ts";
import { systemClock } from "../../../media/clock.ts";
import { DIALECTS } from "../../../media/dialects/registry.ts";
import { encodeFrame, OPCODE, payloadOf } from "../../../media/websocket/frames.ts";
import { dial } from "../../../media/websocket/handshake.ts";
import { FrameScanner } from "../../../media/websocket/scanner.ts";
import { Wire } from "../../../media/websocket/wire.ts";

const json = (message, masked) => encodeFrame(OPCODE.text, Buffer.from(JSON.stringify(message)), masked);
const { utterances, silence } = prepareRepertoire(DIALECTS["openai-live"], []);
const TURN_FRAMES = 250;

/** Five seconds a turn, in which this side speaks from `startFrame` on. */
function script(startFrame, toFrame) {
  return utterances.flatMap((spoken) =>
    Array.from({ length: TURN_FRAMES }, (_, at) => toFrame((spoken[at - startFrame] ?? silence).toString("base64"))),
  );
}
const callerScript = script(10, (audio) => json({ type: "session.input_audio.append", audio }, true));
const agentScript = script(130, (delta) => json({ type: "session.output_audio.delta", delta }, false));
const AUDIO_BYTES = 1280;

function attach(socket, head, fromClient, onText) {
  const scanner = new FrameScanner(fromClient, 2 ** 24, {
    frames(bytes, frames, count) {
      for (let index = 0; index < count; index++) {
        const frame = frames[index];
        if (frame.opcode === OPCODE.text) onText(wire, frame.end - frame.payloadStart);
        if (frame.opcode === OPCODE.ping) wire.write(encodeFrame(OPCODE.pong, payloadOf(bytes, frame), !fromClient));
        if (frame.opcode === OPCODE.close) wire.destroy();
      }
    },
    fault: (_code, reason) => console.error(reason),
  });
  const data = (bytes, length) => scanner.push(bytes, length);
  const wire = new Wire(socket, { data, drained() {}, ended: () => wire.destroy(), closed() {} });
  wire.start(head);
  return wire;
}

export class Traffic {
  readonly calls = [];
  urls;
  #tls;
  #servers = [];
  #window = { delaysMs: [], sent: 0, shadowFrames: 0 };

  static async start(tls?) {
    const traffic = new Traffic();
    traffic.#tls = tls;
    traffic.urls = { primary: await traffic.#backend(true), shadow: await traffic.#backend(false) };
    return traffic;
  }

  /** Adds calls until there are `count`, spread evenly over the 20 ms of a frame. */
  async growTo(count, url) {
    const secureContext = this.#tls && createSecureContext({ ca: this.#tls.cert });
    while (this.calls.length < count) {
      const index = this.calls.length;
      const call: any = { sentMs: [], frames: 0 };
      const headers = { "x-index": index, "x-client-region": `region-${index % 3}`, "x-client-source": "web" };
      const started = (wire, length) => {
        if (length > AUDIO_BYTES || call.timer) return;
        const send = () => {
          call.sentMs.push(systemClock.now());
          this.#window.sent++;
          wire.write(callerScript[call.frames++ % callerScript.length]);
        };
        call.timer = systemClock.every(20, send, Math.ceil(systemClock.now() / 20) * 20 + ((index * 7) % 20));
      };
      this.calls.push(call);
      const [socket, head]: any = await new Promise((opened, failed) => {
        const handler = { progress() {}, opened: (_response, ...rest) => opened(rest), refused: failed, failed };
        dial({ origin: new URL(url), path: "/v1/live/sessions", headers, secureContext }, handler);
      });
      call.wire = attach(socket, head, false, started);
      call.wire.write(json({ type: "session.start", session: { model: "gpt-live-1.1" } }, true));
      await sleep(3);
    }
  }

  /** A delay runs from a caller's write to the primary's read. */
  async measure(during: () => Promise<unknown>) {
    const window = (this.#window = { delaysMs: [], sent: 0, shadowFrames: 0 });
    await during();
    this.#window = { delaysMs: [], sent: 0, shadowFrames: 0 };
    const sorted = Float64Array.from(window.delaysMs).sort();
    const delayMs = (share) => sorted[Math.floor(share * sorted.length)];
    return { ticks: window.sent, copied: window.shadowFrames / window.sent, delayMs };
  }

  async hangUp() {
    for (const { timer, wire } of this.calls) {
      timer?.cancel();
      wire.destroy();
    }
    await sleep(500);
    this.calls.length = 0;
  }

  close() {
    for (const server of this.#servers) server.close();
  }

  async #backend(isPrimary) {
    const server = this.#tls ? createSecureServer(this.#tls) : createServer();
    server.on("upgrade", ({ headers }, socket, head) => {
      const key = `${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
      const accept = createHash("sha1").update(key).digest("base64");
      const lines = ["Connection: Upgrade", "Upgrade: websocket", `Sec-WebSocket-Accept: ${accept}`, "X-Engine-Id: e1"];
      socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("\r\n")}\r\n\r\n`);
      const call = this.calls[Number(headers["x-index"])];
      let frames = 0;
      attach(socket, head, true, (wire, length) => {
        if (length < AUDIO_BYTES) {
          const started = { type: "session.started", session: { id: "live_1", model: "gpt-live-1.1" } };
          return wire.write(
            json(frames === 0 ? started : { type: "session.closed", reason: "close_requested" }, false),
          );
        }
        if (isPrimary) this.#window.delaysMs.push(systemClock.now() - call.sentMs.shift());
        else this.#window.shadowFrames++;
        wire.write(agentScript[frames++ % agentScript.length]);
      });
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.#servers.push(server);
    return `${this.#tls ? "wss" : "ws"}://127.0.0.1:${(server.address() as any).port}`;
  }
}
