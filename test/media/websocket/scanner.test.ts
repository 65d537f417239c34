import fc from "fast-check";
import { expect, test } from "vitest";
import { Receiver, Sender } from "ws";
import { MessageAssembler } from "../../../media/websocket/assembler.ts";
import { bytesOf, encodeFrame, isControl, payloadOf } from "../../../media/websocket/frames.ts";
import { FrameScanner } from "../../../media/websocket/scanner.ts";

const LIMIT = 200_000;

const payload = fc
  .tuple(fc.oneof(fc.nat(300), fc.constantFrom(0, 125, 126, 127, 65_535, 65_536, 70_000)), fc.nat(255))
  .map(([length, seed]) => Buffer.from(Uint8Array.from({ length }, (_, index) => (index * 7 + seed) % 128)));
const control = fc.record({ opcode: fc.constantFrom(9, 10), data: fc.uint8Array({ maxLength: 125 }) });
const fragment = fc.record({ data: payload, before: fc.array(control, { maxLength: 2 }) });
const message = fc.record({
  opcode: fc.constantFrom(1, 2),
  fragments: fc.array(fragment, { minLength: 1, maxLength: 4 }),
});
const stream = fc.record({ masked: fc.boolean(), messages: fc.array(message, { maxLength: 5 }) });
const cuts = fc.array(fc.oneof(fc.integer({ min: 1, max: 16 }), fc.integer({ min: 1, max: 40_000 })), { minLength: 1 });

function framed({ masked, messages }) {
  const frame = (data, opcode, fin) => Sender.frame(Buffer.from(data), { opcode, fin, mask: masked, readOnly: true });
  return Buffer.concat(
    messages.flatMap(({ opcode, fragments }) =>
      fragments.flatMap(({ data, before }, index) => [
        ...before.flatMap((ping) => frame(ping.data, ping.opcode, true)),
        ...frame(data, index === 0 ? opcode : 0, index === fragments.length - 1),
      ]),
    ),
  );
}

async function readByWs(bytes, masked) {
  const seen = [];
  const receiver = new Receiver({ isServer: masked, maxPayload: LIMIT, skipUTF8Validation: true });
  for (const kind of ["message", "ping", "pong"]) receiver.on(kind, (data) => seen.push(data.toString("latin1")));
  receiver.on("error", () => seen.push("fault"));
  await new Promise((done) => receiver.on("close", done).end(Buffer.from(bytes)));
  return seen;
}

function readByScanner(bytes, masked, sizes) {
  const seen = [];
  const forwarded = [];
  const assembler = new MessageAssembler();
  const scanner = new FrameScanner(masked, LIMIT, {
    frames(from, frames, count) {
      for (const frame of frames.slice(0, count)) {
        const whole = isControl(frame.opcode) ? undefined : assembler.add(from, frame);
        if (whole) seen.push(whole.buffer.toString("latin1", whole.start, whole.end));
        if (isControl(frame.opcode)) seen.push(payloadOf(from, frame).toString("latin1"));
      }
      forwarded.push(Buffer.from(from.buffer.subarray(frames[0].start, frames[count - 1].end)));
    },
    fault: () => seen.push("fault"),
  });
  const reused = bytesOf(Buffer.alloc(40_000));
  for (let at = 0, read = 0; at < bytes.length; read++) {
    // Tiny reads all the way through a large stream would only make the test slow.
    const length = bytes.copy(reused.buffer, 0, at, at + (read < 2000 ? sizes[read % sizes.length] : 40_000));
    scanner.push(reused, length);
    at += length;
  }
  return { seen, forwarded: Buffer.concat(forwarded) };
}

test("under any split, fragmentation and control frames, it reads what ws reads and changes no byte", async () => {
  const property = fc.asyncProperty(stream, cuts, async (sent, sizes) => {
    const bytes = framed(sent);
    const { seen, forwarded } = readByScanner(bytes, sent.masked, sizes);
    expect(seen).toEqual(await readByWs(bytes, sent.masked));
    const expected = seen.includes("fault") ? bytes.subarray(0, forwarded.length) : bytes;
    expect(forwarded.equals(expected)).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test("it refuses the frame headers that ws refuses, and no others", async () => {
  const opening = [Buffer.alloc(0), Buffer.of(0x01, 0x00)];
  for (let first = 0; first < 256; first++) {
    // A close frame ends the stream for ws, while a relay leaves its content to the far end.
    if ((first & 0x0f) === 8) continue;
    for (const [before, second] of opening.flatMap((bytes) => [2, 126, 0x82].map((byte) => [bytes, byte] as const))) {
      const bytes = Buffer.concat([before, Buffer.of(first, second, 0, 0, ...(second > 127 ? [0, 0, 0, 0] : []))]);
      expect(readByScanner(bytes, false, [1]).seen, `${first} ${second}`).toEqual(await readByWs(bytes, false));
    }
  }
});

test("a header that claims too much is refused before any payload", () => {
  expect(readByScanner(Buffer.of(0x82, 127, ...Array(8).fill(0xff)), false, [3]).seen).toEqual(["fault"]);
});

test("ws reads the frames that we write", async () => {
  const property = fc.asyncProperty(payload, fc.boolean(), async (data, masked) => {
    expect(await readByWs(encodeFrame(1, data, masked), masked)).toEqual([data.toString("latin1")]);
  });
  await fc.assert(property, { seed: 2, numRuns: 60 });
});
