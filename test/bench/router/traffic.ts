// Callers and both backends of a route, in one process so that they share a clock. They speak and answer in
// synthesised speech, and use the router's own thin WebSocket layer so that the load is not the bottleneck.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext } from "node:tls";
import { prepareRepertoire } from "../../../load/utterances.ts";
import { bytesPerMs } from "../../../media/audio/format.ts";
import { systemClock } from "../../../media/clock.ts";
import { audioMessage, binaryControl } from "../../../media/dialects/common.ts";
import { DIALECTS } from "../../../media/dialects/registry.ts";
import { encodeFrame, isControl, OPCODE, payloadOf } from "../../../media/websocket/frames.ts";
import { dial } from "../../../media/websocket/handshake.ts";
import { FrameScanner } from "../../../media/websocket/scanner.ts";
import { Wire } from "../../../media/websocket/wire.ts";

const TURN_FRAMES = 250;
const repertoires = {};

/** All that each side sends, as frames. A backend answers each frame with one, even where it might keep quiet. */
function scriptsOf(dialect) {
  const [client, server] = [dialect.clientEncoder(), dialect.serverEncoder()];
  const opcode = (binary) => (binary ? OPCODE.binary : OPCODE.text);
  const control = (encoder, event) =>
    encoder
      .encode(event)
      .map((message) => encodeFrame(opcode(binaryControl(dialect)), dialect.serialize(message), encoder === client));
  const echo = (kind) =>
    control(server, { kind, settings: {}, inputFormat: dialect.formats[0], outputFormat: dialect.outputFormat });

  /** Five seconds a turn, in which this side speaks from `startFrame` on. */
  function speech(encoder, format, startFrame) {
    const { utterances, silence } = (repertoires[JSON.stringify(format)] ??= prepareRepertoire(
      { ...dialect, formats: [format] },
      [],
    ));
    const frameOf = (audio) => encodeFrame(opcode(dialect.binary), audioMessage(encoder, audio), encoder === client);
    return utterances.flatMap((spoken) =>
      Array.from({ length: TURN_FRAMES }, (_, at) => frameOf(spoken[at - startFrame] ?? silence)),
    );
  }
  const unasked = dialect.speaksFirst === "server";
  return {
    opening: control(client, { kind: "start", settings: {} }),
    greeting: unasked ? echo("ready") : [],
    answer: echo(unasked ? "updated" : "ready"),
    goodbye: control(server, { kind: "closed", reason: "close_requested" }),
    caller: speech(client, dialect.formats[0], 10),
    agent: speech(server, dialect.outputFormat, 130),
    audioBytes: 20 * bytesPerMs(dialect.formats[0]),
  };
}

function attach(socket, head, fromClient, onMessage) {
  const scanner = new FrameScanner(fromClient, 2 ** 24, {
    frames(bytes, frames, count) {
      for (let index = 0; index < count; index++) {
        const frame = frames[index];
        if (!isControl(frame.opcode)) onMessage(wire, frame.end - frame.payloadStart);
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
  #scripts;
  #servers = [];
  #window = { delaysMs: [], sent: 0, shadowFrames: 0 };

  static async start(tls?, protocol = "openai-live") {
    const traffic = new Traffic();
    traffic.#tls = tls;
    traffic.#scripts = scriptsOf(DIALECTS[protocol]);
    traffic.urls = { primary: await traffic.#backend(true), shadow: await traffic.#backend(false) };
    return traffic;
  }

  /** Adds calls until there are `count`, spread evenly over the 20 ms of a frame. */
  async growTo(count, url) {
    const secureContext = this.#tls && createSecureContext({ ca: this.#tls.cert });
    const { opening, answer, caller } = this.#scripts;
    while (this.calls.length < count) {
      const index = this.calls.length;
      const call: any = { sentMs: [], frames: 0 };
      const headers = { "x-index": index, "x-client-region": `region-${index % 3}`, "x-client-source": "web" };
      const started = (wire) => {
        if (call.timer) return;
        const send = () => {
          call.sentMs.push(systemClock.now());
          this.#window.sent++;
          wire.write(caller[call.frames++ % caller.length]);
        };
        call.timer = systemClock.every(20, send, Math.ceil(systemClock.now() / 20) * 20 + ((index * 7) % 20));
      };
      this.calls.push(call);
      const [socket, head]: any = await new Promise((opened, failed) => {
        const handler = { progress() {}, opened: (_response, ...rest) => opened(rest), refused: failed, failed };
        dial({ origin: new URL(url), path: new URL(url).pathname, headers, secureContext }, handler);
      });
      call.wire = attach(socket, head, false, started);
      for (const frame of opening) call.wire.write(frame);
      if (answer.length === 0) started(call.wire);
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
      const { opening, greeting, answer, goodbye, agent, audioBytes } = this.#scripts;
      const say = (frames) => frames.forEach((frame) => own.write(frame));
      let frames = -opening.length;
      const own = attach(socket, head, true, (wire, length) => {
        if (frames < 0) return ++frames === 0 && say(answer);
        if (length < audioBytes) return say(goodbye);
        if (isPrimary) this.#window.delaysMs.push(systemClock.now() - call.sentMs.shift());
        else this.#window.shadowFrames++;
        wire.write(agent[frames++ % agent.length]);
      });
      say(greeting);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.#servers.push(server);
    return `${this.#tls ? "wss" : "ws"}://127.0.0.1:${(server.address() as any).port}`;
  }
}
