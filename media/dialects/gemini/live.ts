// The `gemini-live` dialect: turn-based JSON, in text or binary frames. This file decodes; encode.ts encodes.
import { type AudioFormat, PCM_16K, PCM_24K } from "../../audio/format.ts";
import { isObject, type Json, type JsonObject } from "../../json.ts";
import { jsonText, OTHER, pcmAt, readAudioField, UNKNOWN } from "../common.ts";
import type { ClientEvent, Dialect, ServerEvent } from "../dialect.ts";
import { asNumber, asString, asToken, defined, fieldsOf, isShallow, objectsIn } from "../fields.ts";
import { audioFrom, audioReader, Sole } from "../json-audio.ts";
import { clientEncoder, mimeTypeOf, serverEncoder } from "./encode.ts";
import { adopt, camel, readSetup, textOf } from "./session.ts";

type Audio = { kind: "audio"; audio: Buffer; format?: AudioFormat } | typeof UNKNOWN;

function readAudio({ data, mimeType }: JsonObject, usual: AudioFormat): Audio {
  const match = /^audio\/pcm(?:; ?rate=(\d+))?$/i.exec(asString(mimeType) ?? "audio/pcm");
  const format = match && pcmAt(Number(match[1] ?? usual.rate));
  const event = format ? readAudioField(data) : UNKNOWN;
  return event.kind === "audio" ? { ...event, format: format! } : event;
}

function readBlob(given: Json): ClientEvent {
  const blob = camel(given);
  const mimeType = asToken(blob.mimeType);
  if (!mimeType?.startsWith("image/")) return readAudio(blob, PCM_16K);
  return audioFrom(blob.data) ? { kind: "native", message: { video: { mimeType, data: blob.data } } } : UNKNOWN;
}

function readRealtimeInput(input: JsonObject): ClientEvent[] {
  const { text } = input;
  const events: (ClientEvent | false)[] = [
    isObject(input.activityStart) && { kind: "native", message: { activityStart: {} } },
    ...objectsIn([input.audio ?? null, input.video ?? null, ...objectsIn(input.mediaChunks)]).map(readBlob),
    typeof text === "string" && { kind: "text", role: "user", text, prompts: true },
    input.audioStreamEnd === true && { kind: "native", message: { audioStreamEnd: true } },
    isObject(input.activityEnd) && { kind: "commit" },
    isObject(input.activityEnd) && { kind: "respond" },
  ];
  return events.filter((event) => event !== false);
}

/** Only text passes. Other parts may name a file, or a call, of production's. */
function readClientContent({ turns, turnComplete }: JsonObject): ClientEvent[] {
  const said = objectsIn(turns).flatMap((turn): ClientEvent[] => {
    const text = textOf(turn);
    const role = turn.role === "model" ? "assistant" : turn.role === "system" ? "system" : "user";
    const rest = objectsIn(turn.parts).some((part) => part.text === undefined) ? [OTHER] : [];
    return text === "" ? rest : [{ kind: "text", role, text }, ...rest];
  });
  return turnComplete === true ? [...said, { kind: "respond" }] : said;
}

function readResult({ id, response = {} }: JsonObject): ClientEvent {
  if (typeof id !== "string" || !isShallow(response)) return UNKNOWN;
  const { output, ...rest } = fieldsOf(response);
  const plain = typeof output === "string" && Object.keys(rest).length === 0;
  return { kind: "tool_result", callId: id, output: plain ? output : JSON.stringify(response) };
}

function clientEvents({ setup, contextUpdate, ...message }: JsonObject): ClientEvent[] {
  if (isObject(setup)) return [{ kind: "start", settings: readSetup(setup) }];
  if (isObject(contextUpdate)) {
    const { systemInstruction, tools } = camel(contextUpdate);
    const listed = isObject(tools) ? objectsIn(tools.tools) : tools;
    return [{ kind: "update", settings: readSetup({ systemInstruction, tools: listed }) }];
  }
  return [
    ...readRealtimeInput(camel(message.realtimeInput)),
    ...readClientContent(camel(message.clientContent)),
    ...objectsIn(camel(message.toolResponse).functionResponses).map(readResult),
  ];
}

function readContent(content: JsonObject, usage: JsonObject): ServerEvent[] {
  const transcript = (speaker: "caller" | "agent", text: Json | undefined): ServerEvent[] =>
    typeof text === "string" ? [{ kind: "transcript", speaker, text, final: false }] : [];
  const parts = objectsIn(fieldsOf(content.modelTurn).parts).map((part) => camel(part, 2));
  const tokens = { inputTokens: asNumber(usage.promptTokenCount), outputTokens: asNumber(usage.responseTokenCount) };
  const interrupted = content.interrupted === true;
  return [
    ...transcript("caller", fieldsOf(content.inputTranscription).text),
    ...transcript("agent", fieldsOf(content.outputTranscription).text ?? (textOf(content.modelTurn) || undefined)),
    ...parts.flatMap(({ inlineData }) => (isObject(inlineData) ? [readAudio(inlineData, PCM_24K)] : [])),
    ...(interrupted || content.turnComplete === true
      ? [{ kind: "reply_done", interrupted, usage: defined(tokens) } as const]
      : []),
  ];
}

function readCall({ id, name, args = {} }: JsonObject): ServerEvent {
  if (typeof name !== "string" || !isShallow(args)) return UNKNOWN;
  return { kind: "tool_call", callId: asString(id) ?? name, name, arguments: JSON.stringify(args) };
}

const OTHER_SERVER_KEYS = /^(serverContent|toolCall|usageMetadata|sessionResumptionUpdate|voiceActivity)/;

function serverEvents(message: JsonObject): ServerEvent[] {
  if (message.setupComplete) return [{ kind: "ready", settings: {}, inputFormat: PCM_16K, outputFormat: PCM_24K }];
  // The warning that the connection has reached its age limit, and the only goodbye that there is.
  if (message.goAway) return [{ kind: "closed", reason: "expired" }];
  const events = [
    ...readContent(camel(message.serverContent), camel(message.usageMetadata)),
    ...objectsIn(camel(message.toolCall).functionCalls).map(readCall),
  ];
  if (events.length > 0) return events;
  return [Object.keys(message).some((key) => OTHER_SERVER_KEYS.test(key)) ? OTHER : UNKNOWN];
}

const spoken = [mimeTypeOf(PCM_16K), "audio/pcm"];
const readIn = audioReader(
  { realtimeInput: { audio: { data: "audio", mimeType: spoken } } },
  { realtime_input: { audio: { data: "audio", mimeType: spoken } } },
  { realtime_input: { audio: { data: "audio", mime_type: spoken } } },
  { realtimeInput: { mediaChunks: new Sole({ data: "audio", mimeType: spoken }) } },
);
const readOut = audioReader({
  serverContent: { modelTurn: { parts: new Sole({ inlineData: { mimeType: [mimeTypeOf(PCM_24K)], data: "audio" } }) } },
});

export const geminiLive: Dialect = {
  name: "gemini-live",
  continuous: false,
  defaultPath: "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent",
  speaksFirst: "client",
  reports: ["ready", "audio"],
  formats: [PCM_16K],
  outputFormat: PCM_24K,
  labelsAudio: true,
  fixedAtStart: false,
  ...jsonText,
  withholds: "hosted tools, resumption handles, custom voices, file references, ids and unlisted fields",
  shadowable: (path) => !/BidiGenerateMusic/i.test(path),
  readAudio: (direction, payload, start, end) => (direction === "in" ? readIn : readOut)(payload, start, end),
  decodeClient(message) {
    const events = clientEvents(camel(message));
    return events.length > 0 ? events : [UNKNOWN];
  },
  decodeServer: (message) => serverEvents(camel(message)),
  clientEncoder,
  serverEncoder,
  adopt,
};
