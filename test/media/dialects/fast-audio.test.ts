import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DIALECTS } from "../../../media/dialects/registry.ts";

const { "openai-live": live, "openai-realtime": realtime } = DIALECTS;
const place = { response_id: "resp_1", item_id: "item_1", output_index: 0, content_index: 10 };
const SHAPES = [
  [live, "in", "session.input_audio.append", "audio", { event_id: "e-1" }],
  [live, "out", "session.output_audio.delta", "delta", { start_ms: 0, end_ms: 200 }],
  [realtime, "in", "input_audio_buffer.append", "audio", { event_id: "e-1" }],
  [realtime, "out", "response.output_audio.delta", "delta", { event_id: "event_1", ...place }],
  [realtime, "out", "response.audio.delta", "delta", { event_id: "event_1", ...place }],
] as const;

describe.each(SHAPES.map((shape) => [shape[2], ...shape] as const))("%s", (_, dialect, direction, type, key, extra) => {
  /** Between other bytes, as it is in a socket's buffer. */
  function read(text: string) {
    const payload = Buffer.from(`"}${text}"}`, "latin1");
    return dialect.readAudio(direction, payload, 2, payload.length - 2);
  }

  const valid = fc
    .tuple(fc.uint8Array({ maxLength: 40 }), fc.subarray(Object.entries(extra)), fc.constantFrom("", " "))
    .chain(([bytes, optional, space]) => {
      const audio = Buffer.from(bytes);
      const fields = [["type", type], [key, audio.toString("base64")], ...optional];
      return fc.shuffledSubarray(fields, { minLength: fields.length }).map((order) => {
        const pairs = order.map(([name, value]) => `"${name}":${space}${JSON.stringify(value)}`);
        return { audio, text: `{${pairs.join(`,${space}`)}}` };
      });
    });

  test("is read in any key order, with or without spaces", () => {
    const property = fc.property(valid, ({ audio, text }) => void expect(read(text)).toEqual(audio));
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("once damaged, is either declined or read just as a full parse reads it", () => {
    const fields = [`"type":"${type}"`, '"type":"session.update"', `"${key}":"AAAA"`, '"event_id":"x"', '"tools":[]'];
    const insert = fc.oneof(
      fc.constantFrom("", '"', "\\", '\\"', "\\/", "\\u0041", "=", "====", "    ", "\n", ",", "}", "{", "0", "AAAA"),
      fc.constantFrom(...fields.flatMap((field) => [`,${field}`, `${field},`, `",${field.slice(0, -1)}`])),
      fc.nat(255).map((byte) => String.fromCharCode(byte)),
    );
    const edits = fc.array(fc.tuple(fc.nat(), fc.constantFrom(0, 0, 1, 4), insert), { minLength: 1, maxLength: 2 });
    let accepted = 0;
    const property = fc.property(valid, edits, (original, changes) => {
      const text = changes.reduce((before, [seed, cut, added]) => {
        const at = seed % (before.length + 1);
        return before.slice(0, at) + added + before.slice(at + cut);
      }, original.text);
      const audio = read(text);
      if (!audio) return;
      accepted++;
      const message = JSON.parse(text);
      const [event] = direction === "in" ? dialect.decodeClient(message) : dialect.decodeServer(message);
      expect(event).toMatchObject({ kind: "audio", audio });
      // Writing it again gives the same text, so no key was repeated and nothing escaped.
      expect(JSON.stringify(message)).toBe(text.replace(/\s/g, ""));
      expect(["type", key, "event_id", ...Object.keys(extra)]).toEqual(expect.arrayContaining(Object.keys(message)));
    });
    fc.assert(property, { seed: 2, numRuns: 8000 });
    expect(accepted).toBeGreaterThan(50);
  });

  test("is declined for any one byte that is not base64, wherever it stands", () => {
    const strays = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(byte)).filter(
      (c) => !/[\w+/-]/.test(c),
    );
    const accepted = [];
    for (const ending of ["AAAA", "AAA=", "AA=="]) {
      const base64 = "A".repeat(128) + ending;
      for (let at = 0; at < base64.length; at++) {
        for (const stray of strays) {
          const damaged = base64.slice(0, at) + stray + base64.slice(at + 1);
          if (!/^A+={1,2}$/.test(damaged) && read(`{"type":"${type}","${key}":"${damaged}"}`)) accepted.push(damaged);
        }
      }
    }
    expect(accepted).toEqual([]);
  });

  test("is left to the full parse when it is longer than the scratch space", () => {
    const message = (bytes: number) => JSON.stringify({ type, [key]: Buffer.alloc(bytes, 7).toString("base64") });
    expect(read(message(192 * 1024))?.length).toBe(192 * 1024);
    expect(read(message(192 * 1024 + 1))).toBeUndefined();
  });
});

describe.each([live, realtime])("$name", (dialect) => {
  test.each(["in", "out"] as const)("writes audio %s at the stated size, as `encode` would", (direction) => {
    const encoder = direction === "in" ? dialect.clientEncoder() : dialect.serverEncoder();
    for (let bytes = 950; bytes < 965; bytes++) {
      const audio = Buffer.alloc(bytes, bytes);
      const target = Buffer.alloc(3 + encoder.audioMessageBytes(bytes));
      expect(encoder.writeAudio(audio, target, 3)).toBe(target.length);
      expect(dialect.readAudio(direction, target, 3, target.length)).toEqual(audio);
      const { event_id: _, ...written } = dialect.parse(target.subarray(3))!;
      expect(encoder.encode({ kind: "audio", audio })).toMatchObject([written]);
    }
    expect(() => encoder.writeAudio(Buffer.alloc(960), Buffer.alloc(960), 0)).toThrow(RangeError);
  });
});
