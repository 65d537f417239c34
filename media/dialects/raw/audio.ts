// One direction of a described protocol's audio: bare in binary frames or as base64 in JSON, and plain or Opus.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Converter } from "../../audio/convert.ts";
import { type AudioFormat, PCM_24K, PCMU } from "../../audio/format.ts";
import { OpusDecoder, OpusEncoder } from "../../audio/opus.ts";
import { isObject, type Json, type JsonObject } from "../../json.ts";
import type { ClientEvent, Encoder, ServerEvent } from "../dialect.ts";
import { fieldsOf, layOver } from "../fields.ts";
import {
  type AudioReader,
  audioReader,
  type AudioShape,
  type AudioWriter,
  audioWriter,
  base64Of,
} from "../json-audio.ts";
import type { RawAudio } from "./settings.ts";

const MAX_OPUS_BYTES = 1276;

/** Whether `value` has every field of `pattern`, at any depth. */
export function matches(value: Json | undefined, pattern: Json | undefined): boolean {
  if (!isObject(pattern)) return Array.isArray(pattern) ? isDeepStrictEqual(value, pattern) : value === pattern;
  return isObject(value) && Object.entries(pattern).every(([key, inner]) => matches(value[key], inner));
}

const bare: AudioWriter = {
  audioMessageBytes: (audioBytes) => audioBytes,
  writeAudio(audio, target, offset) {
    target.set(audio, offset);
    return offset + audio.length;
  },
};

/** Absent if a field is null or a list, which the fast path does not match. */
function shapeOf(message: JsonObject, audio: string): AudioShape | undefined {
  const fields = Object.entries(message).map(([key, value]) => {
    if (typeof value === "object") return [key, isObject(value) ? shapeOf(value, audio) : undefined];
    return [key, value === audio ? "audio" : [value]];
  });
  return fields.every(([, field]) => field) ? Object.fromEntries(fields) : undefined;
}

export class RawStream {
  readonly format: AudioFormat;
  readonly read: AudioReader;
  readonly #settings: RawAudio;
  readonly #keys: string[] | undefined;
  readonly #writer: AudioWriter;

  constructor(settings: RawAudio) {
    const { encoding, path, rate = encoding === "opus" ? PCM_24K.rate : PCMU.rate } = settings;
    this.format = { encoding: encoding === "opus" ? "pcm16" : encoding, rate };
    this.#settings = settings;
    this.#keys = path?.split(".");
    if (path === undefined) {
      this.read = (payload, start, end) => payload.subarray(start, end);
      this.#writer = bare;
    } else {
      const place = randomUUID();
      const shape = shapeOf(this.#jsonWith(place), place);
      this.read = shape ? audioReader(shape) : () => undefined;
      this.#writer = audioWriter((base64) => this.#jsonWith(base64));
    }
  }

  /** The base64 in a message, if it is one of audio. */
  audioIn(message: JsonObject): Json | undefined {
    if (!matches(message, this.#settings.fields)) return undefined;
    return this.#keys?.reduce<Json | undefined>((holder, key) => fieldsOf(holder)[key], message);
  }

  /** A packet that is not Opus gives no sound. */
  decompressor(): Converter | undefined {
    if (this.#settings.encoding !== "opus") return undefined;
    const decoder = new OpusDecoder(this.format.rate);
    return { convert: (packet) => decoder.decode(packet) ?? new Uint8Array(), close: () => decoder.close() };
  }

  /** `control` writes every event but audio. Binary audio has no parsed form, so only `writeAudio` writes it. */
  encoder<Event extends ClientEvent | ServerEvent>(control: (event: Event) => JsonObject | undefined): Encoder<Event> {
    const writer = this.#writer;
    const compressed = this.#settings.encoding === "opus";
    let opus: OpusEncoder | undefined;
    const packed = (audio: Buffer): Buffer =>
      compressed ? Buffer.from((opus ??= new OpusEncoder(this.format.rate)).encode(audio)) : audio;
    return {
      encode: (event) => {
        const isJsonAudio = event.kind === "audio" && this.#keys;
        const message = isJsonAudio ? this.#jsonWith(base64Of(packed(Buffer.from(event.audio)))) : control(event);
        return message ? [message] : [];
      },
      audioMessageBytes: (audioBytes) => writer.audioMessageBytes(compressed ? MAX_OPUS_BYTES : audioBytes),
      writeAudio: (audio, target, offset) => writer.writeAudio(packed(audio), target, offset),
      close() {
        opus?.close();
        opus = undefined;
      },
    };
  }

  #jsonWith(base64: string): JsonObject {
    const placed = this.#keys!.reduceRight<Json>((inner, key) => ({ [key]: inner }), base64);
    return layOver(this.#settings.fields, fieldsOf(placed));
  }
}
