// Every kind of dialect, and a voice bot for each that answers any sound with a tone.
import { resolve } from "node:path";
import { convert } from "../../media/audio/convert.ts";
import { bytesPerMs, PCM_16K, silence } from "../../media/audio/format.ts";
import { audioIn, audioMessage, binaryControl } from "../../media/dialects/common.ts";
import { DIALECTS, dialectOf, protocolSettings } from "../../media/dialects/registry.ts";
import { startBackend } from "./peers.ts";

const signals = { start: { op: "hello" }, stop: { op: "bye" }, ready: { op: "go" }, error: { op: "oops" } };

/** As a config would give them. */
export const PROTOCOLS = {
  ...Object.fromEntries(Object.keys(DIALECTS).map((name) => [name, name])),
  "raw JSON": { raw: { input: { encoding: "pcma", path: "chunk.data", fields: { op: "audio" } }, ...signals } },
  "raw Opus": { raw: { input: { encoding: "opus" }, ...signals } },
  module: { moduleFile: resolve("examples/dialect.js") },
};

export const dialectFor = (protocol) => dialectOf(protocolSettings.parse(protocol));

export const HERTZ = 500;

/** In frames of 20 ms. */
export function toneIn(format, durationMs) {
  const samples = Int16Array.from(
    { length: 16 * durationMs },
    (_, at) => 9000 * Math.sin((2 * Math.PI * HERTZ * at) / 16_000),
  );
  const audio = Buffer.from(convert(new Uint8Array(samples.buffer), PCM_16K, format));
  const size = 20 * bytesPerMs(format);
  return Array.from({ length: durationMs / 20 }, (_, index) => audio.subarray(index * size, (index + 1) * size));
}

/** How many loud swings there are in the audio, and how long it is if it has any. A wrong format gets both wrong. */
function soundOf(bytes, format) {
  const samples = new Int16Array(new Uint8Array(convert(bytes, format, { ...format, encoding: "pcm16" })).buffer);
  const loud = samples.filter((sample) => Math.abs(sample) > 2000);
  const swings = loud.filter((sample, at) => at > 0 && sample > 0 !== loud[at - 1] > 0).length;
  return { swings, ms: swings > 0 ? bytes.length / bytesPerMs(format) : 0 };
}

/** The example module has no server side. */
const taggedServer = (dialect) => ({
  encode: (event) => (event.kind === "ready" ? [{ kind: "welcome", body: Buffer.alloc(0) }] : []),
  audioMessageBytes: (bytes) => bytes + 1,
  writeAudio: (body, target) => dialect.serialize({ kind: "audio", body }).copy(target),
});

/**
 * Each peer gains `say(...serverEvents)`, `said` (its wire messages), `heard` (every event but audio), and `sound`.
 * It replies after 200 ms of silence.
 */
export function startBot(protocol, options = {}) {
  const dialect = dialectFor(protocol);
  return startBackend((peer) => {
    const encoder = protocol.moduleFile ? taggedServer(dialect) : dialect.serverEncoder();
    const decompressor = dialect.decompressor?.("in");
    let formats = { inputFormat: dialect.formats[0], outputFormat: dialect.outputFormat };
    let quietMs = Infinity;
    const reply = [];
    Object.assign(peer, { replies: 0, said: [], heard: [], sound: { swings: 0, ms: 0 }, audioSizes: new Set() });

    const write = (payload, binary) => {
      peer.said.push(binary ? payload : String(payload));
      peer.socket.send(payload, { binary });
    };
    const play = (frame) => write(audioMessage(encoder, frame), dialect.binary);
    peer.say = (...events) => {
      for (const message of events.flatMap((event) => encoder.encode(event)))
        write(dialect.serialize(message), binaryControl(dialect));
    };

    function hear(received, format = formats.inputFormat) {
      const audio = decompressor?.convert(received) ?? received;
      const durationMs = audio.length / bytesPerMs(format);
      const { swings, ms } = soundOf(audio, format);
      peer.audioSizes.add(audio.length);
      peer.sound = { swings: peer.sound.swings + swings, ms: peer.sound.ms + ms };
      const answers = quietMs < 200 && quietMs + durationMs >= 200 && ms === 0;
      quietMs = ms > 0 ? 0 : quietMs + durationMs;
      if (answers) peer.replies++;
      if (answers && dialect.reports.includes("audio")) reply.push(...toneIn(formats.outputFormat, 400));
      if (dialect.continuous) return play(reply.shift() ?? silence(formats.outputFormat, 20));
      if (reply.length === 0) return;
      peer.say({ kind: "reply_started" });
      reply.splice(0).forEach(play);
      peer.say({ kind: "reply_done", interrupted: false });
    }

    function handle(event) {
      if (event.kind === "audio") return hear(event.audio, event.format);
      peer.heard.push(event);
      if (event.kind === "close") peer.say({ kind: "closed", reason: "close_requested" });
      if (event.kind !== "start" && event.kind !== "update") return;
      const { inputFormat = formats.inputFormat, outputFormat = formats.outputFormat } = event.settings;
      formats = { inputFormat, outputFormat };
      peer.say({ kind: event.kind === "start" ? "ready" : "updated", settings: event.settings, ...formats });
    }

    if (dialect.speaksFirst === "server") peer.say({ kind: "ready", settings: {}, ...formats });
    peer.socket.on("message", (buffer, binary) => {
      const audio = audioIn(dialect, "in", { buffer, start: 0, end: buffer.length, text: !binary });
      if (audio) return hear(audio);
      const message = dialect.parse(buffer);
      for (const event of message ? dialect.decodeClient(message) : [{ kind: "unknown" }]) handle(event);
    });
  }, options);
}
