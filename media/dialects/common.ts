// Pieces that every dialect is built from.
import type { AudioFormat } from "../audio/format.ts";
import { isObject, type Json, type JsonObject, parseObject } from "../json.ts";
import type { Message } from "../websocket/assembler.ts";
import type { Dialect, Direction, ReplySettings, ServerEvent, SessionSettings } from "./dialect.ts";
import { asToken, fieldsOf } from "./fields.ts";
import { audioFrom, type AudioWriter } from "./json-audio.ts";

export const UNKNOWN = { kind: "unknown" } as const;
export const OTHER = { kind: "other" } as const;

const MAX_UNLISTED = 32;

export const jsonText: Pick<Dialect, "binary" | "parse" | "serialize"> = {
  binary: false,
  parse: (payload) => parseObject(payload.toString()),
  serialize: (message) => Buffer.from(JSON.stringify(message)),
};

export function readAudioField(value: Json | undefined): { kind: "audio"; audio: Buffer } | typeof UNKNOWN {
  const audio = audioFrom(value);
  return audio ? { kind: "audio", audio } : UNKNOWN;
}

/** Absent for a rate that has no whole number of samples in a millisecond, or is out of the range of speech. */
export function pcmAt(rate: number): AudioFormat | undefined {
  return rate >= 8000 && rate <= 48_000 && rate % 1000 === 0 ? { encoding: "pcm16", rate } : undefined;
}

/** The dotted names of what `given` sets, and is neither in `kept` nor one of the `accounted` names. */
export function unlistedIn(given: JsonObject, kept: Json | undefined, accounted: string[], above = ""): string[] {
  return Object.entries(given).flatMap(([key, value]) => {
    const name = above + (asToken(key) ?? "?");
    const inner = Object.hasOwn(fieldsOf(kept), key) ? fieldsOf(kept)[key] : undefined;
    if (value === undefined || value === null || accounted.includes(name)) return [];
    if (!isObject(value)) return inner === undefined ? [name] : [];
    const opened = inner !== undefined || accounted.some((known) => known.startsWith(`${name}.`));
    if (opened) return unlistedIn(value, inner, accounted, `${name}.`);
    return Object.keys(value).length > 0 ? [name] : [];
  });
}

/** What a decoder left out: the tokens whose value is set, and the fields that it does not know. */
export function removals(unlisted: string[], found: JsonObject): Pick<ReplySettings, "removed" | "unlisted"> {
  const removed = Object.keys(found).filter((token) => found[token]);
  if (unlisted.length === 0) return removed.length > 0 ? { removed } : {};
  return { removed: [...removed, "unlisted_field"], unlisted: unlisted.slice(0, MAX_UNLISTED) };
}

/** The answer to assume when settings have been sent, if the dialect's backends give none. */
export function impliedEcho(dialect: Dialect, kind: "ready" | "updated"): ServerEvent | undefined {
  if (dialect.reports.includes(kind)) return undefined;
  return { kind, settings: {}, inputFormat: dialect.formats[0], outputFormat: dialect.outputFormat };
}

/** Whether the messages other than audio travel in binary frames. */
export function binaryControl(dialect: Dialect): boolean {
  return dialect.binary && !dialect.textControl;
}

/** The fast path. Where audio is binary, a text frame is never taken for it. */
export function audioIn(
  dialect: Dialect,
  direction: Direction,
  { buffer, start, end, text }: Message,
): Buffer | undefined {
  return text && dialect.binary ? undefined : dialect.readAudio(direction, buffer, start, end);
}

/** For a dialect in which one model both speaks and calls tools. */
export function allInstructions({ instructions, delegateInstructions }: SessionSettings): string | undefined {
  return [...new Set([instructions, delegateInstructions])].filter(Boolean).join("\n\n") || undefined;
}

/** For writers that have no buffer of their own to write into. */
export function audioMessage(encoder: AudioWriter, audio: Buffer): Buffer {
  const message = Buffer.allocUnsafe(encoder.audioMessageBytes(audio.length));
  return message.subarray(0, encoder.writeAudio(audio, message, 0));
}
