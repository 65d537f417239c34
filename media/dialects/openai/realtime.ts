// The `openai-realtime` dialect: turn-based. This file decodes, beta names included; realtime-encode.ts encodes.
import { PCM_24K } from "../../audio/format.ts";
import { isObject, type JsonObject } from "../../json.ts";
import { jsonText, OTHER, readAudioField, UNKNOWN } from "../common.ts";
import type { ClientEvent, Dialect, ServerEvent } from "../dialect.ts";
import { asNumber, asString, defined, fieldsOf } from "../fields.ts";
import { audioReader } from "../json-audio.ts";
import { AUDIO_IN, AUDIO_OUT, clientEncoder, serverEncoder } from "./realtime-encode.ts";
import { adopt, readMediaParts, readResponse, readSession, REALTIME_FORMATS } from "./realtime-session.ts";
import * as wire from "./wire.ts";

const BETA_AUDIO_OUT = "response.audio.delta";

function clientEvent(message: JsonObject): ClientEvent {
  const itemId = asString(message.item_id);
  switch (message.type) {
    case AUDIO_IN:
      return readAudioField(message.audio);
    case "session.update":
      return isObject(message.session) ? { kind: "update", settings: readSession(message.session) } : UNKNOWN;
    case "input_audio_buffer.commit":
      return { kind: "commit" };
    case "input_audio_buffer.clear":
      return { kind: "clear" };
    case "conversation.item.create": {
      const item = fieldsOf(message.item);
      const event = wire.readItem(item);
      return event.kind === "text" ? defined({ ...event, parts: readMediaParts(item) }) : event;
    }
    case "conversation.item.truncate": {
      const audioEndMs = asNumber(message.audio_end_ms);
      return itemId === undefined || audioEndMs === undefined ? UNKNOWN : { kind: "truncate", itemId, audioEndMs };
    }
    case "conversation.item.delete":
      return itemId === undefined ? UNKNOWN : { kind: "delete", itemId };
    case "response.create": {
      const { response } = message;
      if (!isObject(response)) return { kind: "respond" };
      return { kind: "respond", settings: readResponse(response), outOfBand: response.conversation === "none" };
    }
    case "response.cancel":
      return { kind: "cancel" };
    case "conversation.item.retrieve":
    case "output_audio_buffer.clear":
      return OTHER;
    default:
      return UNKNOWN;
  }
}

function transcript(speaker: "caller" | "agent", message: JsonObject): ServerEvent {
  const delta = asString(message.delta);
  const text = delta ?? asString(message.transcript) ?? asString(message.text) ?? "";
  return { kind: "transcript", speaker, text, final: delta === undefined };
}

/** A reply that fails, as one does at a rate limit, gets no error event of its own. */
function replyDone(response: JsonObject): ServerEvent[] {
  const { input_tokens, output_tokens } = fieldsOf(response.usage);
  const usage = defined({ inputTokens: asNumber(input_tokens), outputTokens: asNumber(output_tokens) });
  const done: ServerEvent = { kind: "reply_done", interrupted: response.status === "cancelled", usage };
  if (response.status !== "failed") return [done];
  return [wire.readError(fieldsOf(fieldsOf(response.status_details).error)), done];
}

const OTHER_SERVER_TYPES = /^(conversation|response|(in|out)put_audio_buffer|rate_limits|mcp_list_tools)\./;

function serverEvent(message: JsonObject): ServerEvent {
  const session = fieldsOf(message.session);
  const itemId = asString(message.item_id);
  switch (message.type) {
    case AUDIO_OUT:
    case BETA_AUDIO_OUT: {
      const event = readAudioField(message.delta);
      return event.kind === "audio" ? { ...event, itemId } : event;
    }
    case "session.created":
      return { kind: "ready", ...wire.echoOf(session, readSession(session)) };
    case "session.updated":
      return { kind: "updated", ...wire.echoOf(session, readSession(session)) };
    case "input_audio_buffer.speech_started":
      return { kind: "speech_started", atMs: asNumber(message.audio_start_ms) };
    case "input_audio_buffer.speech_stopped":
      return { kind: "speech_stopped", atMs: asNumber(message.audio_end_ms) };
    case "response.created":
      return { kind: "reply_started" };
    case "response.content_part.added":
      return itemId !== undefined && fieldsOf(message.part).type !== "text"
        ? { kind: "reply_audio_item", itemId }
        : OTHER;
    case "conversation.item.input_audio_transcription.delta":
    case "conversation.item.input_audio_transcription.completed":
      return transcript("caller", message);
    case "response.output_audio_transcript.delta":
    case "response.output_audio_transcript.done":
    case "response.audio_transcript.delta":
    case "response.audio_transcript.done":
    case "response.output_text.delta":
    case "response.output_text.done":
    case "response.text.delta":
    case "response.text.done":
      return transcript("agent", message);
    case "response.function_call_arguments.done": {
      const call = wire.readCall({ name: "", ...message });
      return call ? { kind: "tool_call", ...call } : UNKNOWN;
    }
    case "error":
      return wire.readError(fieldsOf(message.error), fieldsOf(message.error).event_id);
    default:
      return OTHER_SERVER_TYPES.test(asString(message.type) ?? "") ? OTHER : UNKNOWN;
  }
}

const readIn = audioReader({ type: [AUDIO_IN], audio: "audio", event_id: "id" });
const readOut = audioReader({
  type: [AUDIO_OUT, BETA_AUDIO_OUT],
  delta: "audio",
  event_id: "id",
  response_id: "id",
  item_id: "id",
  obfuscation: "id",
  output_index: "count",
  content_index: "count",
});

export const realtime: Dialect = {
  name: "openai-realtime",
  continuous: false,
  defaultPath: "/v1/realtime",
  speaksFirst: "server",
  reports: ["ready", "updated", "audio", "error"],
  formats: REALTIME_FORMATS,
  outputFormat: PCM_24K,
  fixedAtStart: false,
  ...jsonText,
  withholds: "hosted tools, tracing, prompt, metadata, custom voices, ids and unlisted fields",
  shadowable: wire.startsConversation,
  readAudio: (direction, payload, start, end) => (direction === "in" ? readIn : readOut)(payload, start, end),
  decodeClient: (message) => wire.withEventId(clientEvent(message), message),
  decodeServer: (message) =>
    message.type === "response.done" ? replyDone(fieldsOf(message.response)) : [defined(serverEvent(message))],
  clientEncoder,
  serverEncoder,
  adopt,
};
