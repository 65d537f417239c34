// The cost of reading and writing one 20 ms audio message, beside the other ways to do it.
import { bytesPerMs } from "../../media/audio/format.ts";
import { audioMessage } from "../../media/dialects/common.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { seeded } from "../../media/random.ts";

const random = seeded(1);
const audio = Buffer.from(Array.from({ length: 960 }, () => random() * 256));
const target = Buffer.alloc(2048);

/** The best of several rounds, which is the one least disturbed by other work. */
function microseconds(run: () => unknown, calls = 50_000) {
  const rounds = Array.from({ length: 7 }, () => {
    const startMs = performance.now();
    for (let call = 0; call < calls; call++) if (!run()) throw new Error("The message was not read");
    return ((performance.now() - startMs) * 1000) / calls;
  });
  return Number(Math.min(...rounds).toFixed(2));
}

const SIXTETS = new Int8Array(256).fill(-1);
Buffer.from("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/").forEach((c, i) => (SIXTETS[c] = i));

function tableDecode(text: Buffer) {
  let invalid = 0;
  for (let at = 0, out = 0; at < text.length; at += 4) {
    const bits =
      (SIXTETS[text[at]!]! << 18) |
      (SIXTETS[text[at + 1]!]! << 12) |
      (SIXTETS[text[at + 2]!]! << 6) |
      SIXTETS[text[at + 3]!]!;
    invalid |= bits;
    target[out++] = bits >> 16;
    target[out++] = bits >> 8;
    target[out++] = bits;
  }
  return invalid >= 0;
}

const rows = Object.values(DIALECTS).flatMap((dialect) =>
  (dialect.reports.includes("audio") ? (["in", "out"] as const) : []).map((direction) => {
    const encoder = direction === "in" ? dialect.clientEncoder() : dialect.serverEncoder();
    const frame = audio.subarray(0, 20 * bytesPerMs(direction === "in" ? dialect.formats[0] : dialect.outputFormat));
    const message = audioMessage(encoder, frame);
    const decode = direction === "in" ? dialect.decodeClient : dialect.decodeServer;
    const parses = dialect.parse(message) !== undefined;
    return {
      message: `${dialect.name} ${direction}`,
      bytes: message.length,
      "read µs": microseconds(() => dialect.readAudio(direction, message, 0, message.length)),
      "by a full parse": parses ? microseconds(() => decode(dialect.parse(message)!), 5000) : undefined,
      "write µs": microseconds(() => encoder.writeAudio(frame, target, 0)),
    };
  }),
);
console.table(rows);
const base64 = Buffer.from(audio.toString("base64"));
console.log(`The base64 alone, by a table in JavaScript: ${microseconds(() => tableDecode(base64))} µs`);
