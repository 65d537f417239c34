// The `pipecat` dialect: protobuf frames of audio, and of RTVI messages. A bot need not speak RTVI, so no greeting is
// awaited.
import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { AudioFormat } from "../../audio/format.ts";
import { isObject, type Json, type JsonObject, parseObject } from "../../json.ts";
import { OTHER, pcmAt, readAudioField, removals, UNKNOWN, unlistedIn } from "../common.ts";
import type { ClientEvent, Dialect, ServerEvent } from "../dialect.ts";
import { asNumber, asString, asToken, defined, fieldsOf, isShallow, layOver } from "../fields.ts";
import { base64Of } from "../json-audio.ts";
import { sampleRate } from "../sample-rate.ts";
import { audioFrameWriter, parse, readAudioFrame, samplesOf, serialize } from "./frames.ts";

export const pipecatSettings = z.strictObject({
  inputRate: sampleRate.default(16_000).describe("The bot's `audio_in_sample_rate`."),
  outputRate: sampleRate.default(24_000).describe("The bot's `audio_out_sample_rate`."),
});

const LABEL = "rtvi-ai";
const RTVI_VERSION = "2.1.0";

function readAudio(frame: JsonObject): { kind: "audio"; audio: Buffer; format: AudioFormat } | typeof UNKNOWN {
  const format = frame.numChannels === 1 ? pcmAt(asNumber(frame.sampleRate) ?? 0) : undefined;
  const event = readAudioField(frame.audio ?? "");
  return format && event.kind === "audio" ? { kind: "audio", audio: samplesOf(event.audio), format } : UNKNOWN;
}

const jsonOf = (value: Json | undefined): string => JSON.stringify(isShallow(value) ? (value ?? {}) : {});

function clientEvent({ audio, message, ...frame }: JsonObject): ClientEvent {
  if (isObject(audio)) return readAudio(audio);
  if (!isObject(message)) return Object.keys(frame).length > 0 ? OTHER : UNKNOWN;
  const data = fieldsOf(message.data);
  switch (message.label === LABEL && message.type) {
    case "client-ready":
      return { kind: "start", settings: removals(unlistedIn(data, undefined, ["version"]), {}) };
    case "send-text": {
      const prompts = fieldsOf(data.options).run_immediately !== false;
      return typeof data.content === "string" ? { kind: "text", role: "user", text: data.content, prompts } : UNKNOWN;
    }
    case "llm-function-call-result": {
      const callId = asString(data.tool_call_id);
      const output = asString(data.result) ?? jsonOf(data.result);
      return callId === undefined ? UNKNOWN : { kind: "tool_result", callId, output };
    }
    case "disconnect-bot":
      return { kind: "close" };
    // The application's own commands may do anything at all.
    case "client-message":
    case "dtmf":
      return OTHER;
    default:
      return UNKNOWN;
  }
}

function serverEvent({ audio, message, interruption, ...frame }: JsonObject): ServerEvent {
  if (isObject(audio)) return readAudio(audio);
  if (interruption) return { kind: "reply_done", interrupted: true };
  if (!isObject(message)) return Object.keys(frame).length > 0 ? OTHER : UNKNOWN;
  const data = fieldsOf(message.data);
  const text = asString(data.text) ?? "";
  switch (message.label === LABEL && message.type) {
    case "user-started-speaking":
      return { kind: "speech_started" };
    case "user-stopped-speaking":
      return { kind: "speech_stopped" };
    case "bot-started-speaking":
      return { kind: "reply_started" };
    case "bot-stopped-speaking":
    case "bot-interrupted":
      return { kind: "reply_done", interrupted: message.type === "bot-interrupted" };
    case "user-transcription":
      return data.final === true ? { kind: "transcript", speaker: "caller", text, final: true } : OTHER;
    case "bot-tts-text":
      return { kind: "transcript", speaker: "agent", text, final: false };
    case "llm-function-call":
    case "llm-function-call-in-progress": {
      const call = { name: asString(data.function_name) ?? "", arguments: jsonOf(data.args ?? data.arguments) };
      return typeof data.tool_call_id === "string"
        ? { kind: "tool_call", callId: data.tool_call_id, ...call }
        : UNKNOWN;
    }
    case "error": {
      const code = data.fatal === true ? "fatal" : "error";
      return { kind: "error", code, message: asString(data.error) ?? "", quota: false };
    }
    default:
      return asToken(message.type) ? OTHER : UNKNOWN;
  }
}

const rtvi = (type: string, data: JsonObject = {}): JsonObject[] => [
  { message: { label: LABEL, type, id: randomUUID().slice(0, 8), data } },
];

const audioFrame = (audio: Uint8Array, { rate }: AudioFormat): JsonObject[] => [
  { audio: { audio: base64Of(audio), sampleRate: rate, numChannels: 1 } },
];

function clientMessages(event: ClientEvent, usual: AudioFormat): JsonObject[] {
  switch (event.kind) {
    case "start":
      return rtvi(
        "client-ready",
        layOver({ version: RTVI_VERSION, about: { library: "understudy" } }, event.settings.native),
      );
    case "audio":
      return audioFrame(event.audio, event.format ?? usual);
    case "text": {
      const options = { run_immediately: event.prompts ?? true };
      return event.role === "user" ? rtvi("send-text", { content: event.text, options }) : [];
    }
    case "tool_result": {
      const parsed = parseObject(event.output);
      const result = parsed && isShallow(parsed) ? parsed : event.output;
      const call = { function_name: event.name ?? "", tool_call_id: event.callId, arguments: {} };
      return rtvi("llm-function-call-result", { ...call, result });
    }
    case "close":
      return rtvi("disconnect-bot");
    default:
      return [];
  }
}

function serverMessages(event: ServerEvent, usual: AudioFormat): JsonObject[] {
  switch (event.kind) {
    case "ready":
      return rtvi("bot-ready", { version: RTVI_VERSION });
    case "audio":
      return audioFrame(event.audio, event.format ?? usual);
    case "speech_started":
      return rtvi("user-started-speaking");
    case "speech_stopped":
      return rtvi("user-stopped-speaking");
    case "reply_started":
      return rtvi("bot-started-speaking");
    case "reply_done":
      return rtvi(event.interrupted ? "bot-interrupted" : "bot-stopped-speaking");
    case "tool_call": {
      const call = { function_name: event.name, tool_call_id: event.callId, args: parseObject(event.arguments) };
      return rtvi("llm-function-call", defined(call));
    }
    case "error":
      return rtvi("error", { error: event.message, fatal: false });
    default:
      return [];
  }
}

export function pipecat({ inputRate, outputRate }: z.output<typeof pipecatSettings>): Dialect {
  const formats = { in: pcmAt(inputRate)!, out: pcmAt(outputRate)! };
  return {
    name: "pipecat",
    continuous: false,
    defaultPath: "/",
    speaksFirst: "client",
    binary: true,
    reports: ["audio", "error"],
    formats: [formats.in],
    outputFormat: formats.out,
    labelsAudio: true,
    fixedAtStart: false,
    parse,
    serialize,
    withholds: "the client's own data, client-message, DTMF and tool call ids",
    shadowable: () => true,
    readAudio: (direction, payload, start, end) => readAudioFrame(payload.subarray(start, end), formats[direction]),
    decodeClient: (message) => [clientEvent(message)],
    decodeServer: (message) => [serverEvent(message)],
    clientEncoder: () => ({ ...audioFrameWriter(formats.in), encode: (event) => clientMessages(event, formats.in) }),
    serverEncoder: () => ({ ...audioFrameWriter(formats.out), encode: (event) => serverMessages(event, formats.out) }),
    adopt: () => ({}),
  };
}
