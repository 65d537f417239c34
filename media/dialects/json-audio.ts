// The fast path for audio sent as base64 in a flat JSON object: read and written without a JSON tree.
// test/bench/dialects.bench.ts measures it against the alternatives.
import type { Json } from "../json.ts";

/** Longer audio takes the full parse, which a router does off its media loop. */
const scratch = Buffer.allocUnsafeSlow(192 * 1024);
const MAX_BASE64_BYTES = (scratch.length / 3) * 4;
const MAX_ID_BYTES = 128;
const MAX_DIGITS = 15;

const [QUOTE, COMMA, COLON, SPACE, OPEN, CLOSE, PAD, ZERO] = new Uint8Array(Buffer.from('",: {}=0'));
const byteSet = (pattern: RegExp) =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))));
const ID_BYTES = byteSet(/[\w.:-]/);
const DIGITS = byteSet(/\d/);

export interface AudioShape {
  /** The values that `type` may have. */
  types: string[];
  audioKey: string;
  /** Optional fields that hold a short plain string, and ones that hold a whole number. */
  idKeys: string[];
  countKeys?: string[];
}

export type AudioReader = (payload: Buffer, start: number, end: number) => Buffer | undefined;

const quoted = (text: string) => Buffer.from(JSON.stringify(text));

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

/** Accepts the shape's keys in any order, each at most once, with at most one space after a colon or comma. */
export function audioReader({ types, audioKey, idKeys, countKeys = [] }: AudioShape): AudioReader {
  const keys = ["type", audioKey, ...idKeys, ...countKeys].map(quoted);
  const typeWords = types.map(quoted);
  const [TYPE, AUDIO, firstCount] = [0, 1, 2 + idKeys.length];
  const required = (1 << TYPE) | (1 << AUDIO);

  return (payload, start, end) => {
    if (payload[start] !== OPEN || payload[end - 1] !== CLOSE) return undefined;
    let seen = 0;
    let audioStart = start;
    let audioEnd = start;
    let at = start + 1;
    while (at < end) {
      const key = wordAt(keys, payload, at);
      if (key === undefined || seen & (1 << key)) return undefined;
      seen |= 1 << key;
      at += keys[key]!.length;
      if (payload[at++] !== COLON) return undefined;
      if (payload[at] === SPACE) at++;

      if (key === TYPE) {
        const type = wordAt(typeWords, payload, at);
        if (type === undefined) return undefined;
        at += typeWords[type]!.length;
      } else if (key >= firstCount) {
        const after = payload[at] === ZERO ? at + 1 : skip(DIGITS, payload, at, at + MAX_DIGITS);
        if (after === at) return undefined;
        at = after;
      } else {
        if (payload[at++] !== QUOTE) return undefined;
        if (key === AUDIO) {
          audioStart = at;
          at = audioEnd = payload.indexOf(QUOTE!, at);
        } else at = skip(ID_BYTES, payload, at, at + MAX_ID_BYTES);
        if (payload[at++] !== QUOTE) return undefined;
      }

      if (at === end - 1) return (seen & required) === required ? decode(payload, audioStart, audioEnd) : undefined;
      if (payload[at++] !== COMMA) return undefined;
      if (payload[at] === SPACE) at++;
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

export function audioMessageBytes(head: string, audioBytes: number): number {
  return head.length + Math.ceil(audioBytes / 3) * 4 + 2;
}

export function writeAudioMessage(head: string, audio: Buffer, target: Buffer, offset: number): number {
  const end = offset + audioMessageBytes(head, audio.length);
  if (end > target.length) throw new RangeError(`An audio message needs ${end} bytes; the buffer has ${target.length}`);
  target.write(head, offset, "latin1");
  target.write(audio.toString("base64"), offset + head.length, "latin1");
  target[end - 2] = QUOTE!;
  target[end - 1] = CLOSE!;
  return end;
}
