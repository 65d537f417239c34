// The fast path for audio sent as base64 in JSON: read and written without a JSON tree.
// test/bench/dialects.bench.ts measures it against the alternatives.
import { randomUUID } from "node:crypto";
import type { Json, JsonObject } from "../json.ts";
import type { Encoder } from "./dialect.ts";

/** Longer audio takes the full parse, which a router does off its media loop. */
const scratch = Buffer.allocUnsafeSlow(192 * 1024);
const MAX_BASE64_BYTES = (scratch.length / 3) * 4;
const MAX_ID_BYTES = 128;
const MAX_DIGITS = 15;

const [QUOTE, COMMA, COLON, OPEN, CLOSE, OPEN_LIST, CLOSE_LIST, PAD, ZERO] = new Uint8Array(Buffer.from('",:{}[]=0'));
const byteSet = (pattern: RegExp) =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))));
const ID_BYTES = byteSet(/[\w.:-]/);
const DIGITS = byteSet(/\d/);

const SPACES = byteSet(/[ \t\r\n]/);

/**
 * An `id` is a short plain string and a `count` a whole number; both may be absent. Everything else is required: the
 * `audio`, one of a list of values, an object, or a list that holds a `sole` object.
 */
export interface AudioShape {
  [key: string]: "audio" | "id" | "count" | (string | number | boolean)[] | AudioShape | Sole;
}

export class Sole {
  readonly shape: AudioShape;

  constructor(shape: AudioShape) {
    this.shape = shape;
  }
}

export type AudioReader = (payload: Buffer, start: number, end: number) => Buffer | undefined;

const quoted = (value: Json) => Buffer.from(JSON.stringify(value));

/** The position in `words` of the one that stands at `at`. */
function wordAt(words: Buffer[], payload: Buffer, at: number): number | undefined {
  for (let index = 0; index < words.length; index++) {
    const word = words[index]!;
    let matched = 0;
    while (matched < word.length && payload[at + matched] === word[matched]) matched++;
    if (matched === word.length) return index;
  }
  return undefined;
}

function skip(allowed: Uint8Array, payload: Buffer, from: number, limit: number): number {
  let at = from;
  while (at < limit && allowed[payload[at]!] === 1) at++;
  return at;
}

/** Frames keep their size, so the last view nearly always serves again. */
let view = scratch.subarray(0, 0);

/** Node's decoder skips or stops at whatever is not base64, so a full-length result proves that there was none. */
function decode(payload: Buffer, start: number, end: number): Buffer | undefined {
  const length = end - start;
  if (length % 4 !== 0 || length > MAX_BASE64_BYTES) return undefined;
  const padding = payload[end - 1] !== PAD ? 0 : payload[end - 2] !== PAD ? 1 : 2;
  const bytes = (length / 4) * 3 - padding;
  if (scratch.write(payload.toString("latin1", start, end), "base64") !== bytes) return undefined;
  if (view.length !== bytes) view = scratch.subarray(0, bytes);
  return view;
}

/** Returns where the value at `at` ends, if it is of the expected form. */
type Matcher = (payload: Buffer, at: number, end: number) => number | undefined;

/** Where the latest match found its audio. */
let [audioStart, audioEnd] = [0, 0];

const LEAVES: Record<"audio" | "id" | "count", Matcher> = {
  audio(payload, at) {
    audioStart = at + 1;
    audioEnd = payload[at] === QUOTE ? payload.indexOf(QUOTE!, audioStart) : -1;
    return audioEnd < 0 ? undefined : audioEnd + 1;
  },
  id(payload, at) {
    const after = skip(ID_BYTES, payload, at + 1, at + MAX_ID_BYTES);
    return payload[at] === QUOTE && payload[after] === QUOTE ? after + 1 : undefined;
  },
  count(payload, at) {
    const after = payload[at] === ZERO ? at + 1 : skip(DIGITS, payload, at, at + MAX_DIGITS);
    return after === at ? undefined : after;
  },
};

function matcherFor(field: AudioShape[string]): Matcher {
  if (typeof field === "string") return LEAVES[field];
  if (Array.isArray(field)) {
    const words = field.map(quoted);
    return (payload, at) => {
      const index = wordAt(words, payload, at);
      return index === undefined ? undefined : at + words[index]!.length;
    };
  }
  if (!(field instanceof Sole)) return objectMatcher(field);
  const item = objectMatcher(field.shape);
  return (payload, from, end) => {
    const after = payload[from] === OPEN_LIST ? item(payload, skip(SPACES, payload, from + 1, end), end) : undefined;
    if (after === undefined) return undefined;
    const at = skip(SPACES, payload, after, end);
    return payload[at] === CLOSE_LIST ? at + 1 : undefined;
  };
}

/** Accepts the shape's keys in any order, each at most once. */
function objectMatcher(shape: AudioShape): Matcher {
  const keys = Object.keys(shape).map(quoted);
  const fields = Object.values(shape);
  const values = fields.map(matcherFor);
  const required = fields.reduce(
    (bits, field, key) => (field === "id" || field === "count" ? bits : bits | (1 << key)),
    0,
  );

  return (payload, from, end) => {
    if (payload[from] !== OPEN) return undefined;
    let seen = 0;
    for (let at = from; at < end;) {
      at = skip(SPACES, payload, at + 1, end);
      const key = wordAt(keys, payload, at);
      if (key === undefined || seen & (1 << key)) return undefined;
      seen |= 1 << key;
      at += keys[key]!.length;
      if (payload[at] !== COLON) return undefined;
      const after = values[key]!(payload, skip(SPACES, payload, at + 1, end), end);
      if (after === undefined) return undefined;
      at = skip(SPACES, payload, after, end);
      if (payload[at] !== COMMA) return payload[at] === CLOSE && (seen & required) === required ? at + 1 : undefined;
    }
    return undefined;
  };
}

/** Reads a message that is wholly of one of the shapes. */
export function audioReader(...shapes: AudioShape[]): AudioReader {
  const matchers = shapes.map(objectMatcher);
  return (payload, start, end) => {
    for (const match of matchers) {
      const after = match(payload, start, end);
      if (after !== undefined && skip(SPACES, payload, after, end) === end)
        return decode(payload, audioStart, audioEnd);
    }
    return undefined;
  };
}

/** The audio in a parsed field; absent unless it is base64. */
export function audioFrom(value: Json | undefined): Buffer | undefined {
  return typeof value === "string" && /^[\w+/-]*={0,2}$/.test(value) ? Buffer.from(value, "base64") : undefined;
}

export function base64Of(audio: Uint8Array): string {
  return Buffer.from(audio.buffer, audio.byteOffset, audio.length).toString("base64");
}

/** The start of a message, up to the quote that opens its audio. The fields must be ASCII. */
export function audioHead(fields: Record<string, string | number>, audioKey: string): string {
  return JSON.stringify({ ...fields, [audioKey]: "" }).slice(0, -2);
}

/** `head` ends with the quote that opens the audio, and `tail` begins with the one that closes it. Both are Latin-1. */
export function audioMessageBytes(head: string, audioBytes: number, tail = '"}'): number {
  return head.length + Math.ceil(audioBytes / 3) * 4 + tail.length;
}

export function writeAudioMessage(head: string, audio: Buffer, target: Buffer, offset: number, tail = '"}'): number {
  const end = offset + audioMessageBytes(head, audio.length, tail);
  if (end > target.length) throw new RangeError(`An audio message needs ${end} bytes; the buffer has ${target.length}`);
  target.write(head, offset, "latin1");
  target.write(audio.toString("base64"), offset + head.length, "latin1");
  for (let at = 0; at < tail.length; at++) target[end - tail.length + at] = tail.charCodeAt(at);
  return end;
}

export type AudioWriter = Pick<Encoder<never>, "audioMessageBytes" | "writeAudio">;

/** For messages that differ in nothing but their audio. */
export function audioWriter(messageWith: (base64: string) => JsonObject): AudioWriter {
  const place = randomUUID();
  const [head = "", tail] = Buffer.from(JSON.stringify(messageWith(place)))
    .toString("latin1")
    .split(place);
  return {
    audioMessageBytes: (audioBytes) => audioMessageBytes(head, audioBytes, tail),
    writeAudio: (audio, target, offset) => writeAudioMessage(head, audio, target, offset, tail),
  };
}
