// The `openai-live` dialect: full duplex, with no turns. This file decodes; live-encode.ts encodes.
import { PCM_24K } from "../../audio/format.ts";
import { isObject, type JsonObject } from "../../json.ts";
import { jsonText, OTHER, readAudioField, UNKNOWN } from "../common.ts";
import type { ClientEvent, Dialect, ServerEvent } from "../dialect.ts";
import { asNumber, asString, asToken, defined, fieldsOf } from "../fields.ts";
import { audioFrom, audioReader } from "../json-audio.ts";
import { AUDIO_IN, AUDIO_OUT, clientEncoder, serverEncoder } from "./live-encode.ts";
import { adopt, LIVE_FORMATS, readSession } from "./live-session.ts";
import * as wire from "./wire.ts";

function readContext(channel: "instructions" | "thinking" | "commentary", message: JsonObject): ClientEvent {
  const text = asString(message.content);
  if (text === undefined) return UNKNOWN;
  return defined({ kind: "context", channel, text, delegationId: asString(message.delegation_id) });
}

function clientEvent(message: JsonObject): ClientEvent {
  const { type, session } = message;
  switch (type) {
    case AUDIO_IN:
      return readAudioField(message.audio);
    case "session.start":
      return isObject(session) ? { kind: "start", settings: readSession(session) } : UNKNOWN;
    case "session.update":
      return isObject(session) ? { kind: "update", settings: readSession(session) } : UNKNOWN;
    case "session.input_audio.mute":
      return { kind: "mute", muted: true };
    case "session.input_audio.unmute":
      return { kind: "mute", muted: false };
    case "session.instructions.append":
      return readContext("instructions", message);
    case "session.thinking.append":
      return readContext("thinking", message);
    case "session.commentary.append":
      return readContext("commentary", message);
    case "response.item.create":
      return wire.readItem(fieldsOf(message.item));
    case "response.create":
      return { kind: "respond" };
    case "session.output_audio.fixture.play":
      return audioFrom(message.audio) ? { kind: "native", message: { type, audio: message.audio } } : UNKNOWN;
    case "decision.create":
      return { kind: "native", message: { type }, needsDecisions: true };
    case "decision.item.create": {
      const said = wire.readMessage(fieldsOf(message.item));
      if (!said) return OTHER;
      return { kind: "native", message: { type, item: wire.writeMessage(said, "developer") }, needsDecisions: true };
    }
    case "session.close":
      return { kind: "close" };
    case "decision.item.delete":
    case "transport.dtmf.send":
      return OTHER;
    default:
      return UNKNOWN;
  }
}

function readTranscript(speaker: "caller" | "agent", { delta, start_ms, end_ms }: JsonObject): ServerEvent {
  const text = asString(delta) ?? "";
  return { kind: "transcript", speaker, text, final: false, startMs: asNumber(start_ms), endMs: asNumber(end_ms) };
}

/** An event of the Responses stream that the server's delegate runs on. */
function readDelegateEvent(event: JsonObject, delegationId: string | undefined): ServerEvent {
  switch (event.type) {
    case "response.created":
      return { kind: "delegate_started", delegationId };
    case "response.output_text.delta":
      return { kind: "delegate_output", delegationId };
    case "response.completed":
    case "response.incomplete":
    case "response.failed":
      return { kind: "delegate_done", delegationId };
    case "response.output_item.done": {
      const item = fieldsOf(event.item);
      const call = item.type === "function_call" && wire.readCall(item);
      return call ? { kind: "tool_call", ...call, delegationId } : OTHER;
    }
    default:
      return OTHER;
  }
}

const OTHER_SERVER_TYPES = /^(info$|decision\.|transport\.|session\.)/;

function serverEvent(message: JsonObject): ServerEvent {
  const session = fieldsOf(message.session);
  const seconds = asNumber(fieldsOf(message.usage).seconds);
  switch (message.type) {
    case AUDIO_OUT:
      return readAudioField(message.delta);
    case "session.started":
      return { kind: "ready", ...wire.echoOf(session, readSession(session)) };
    case "session.updated":
      return { kind: "updated", ...wire.echoOf(session, readSession(session)) };
    case "session.input_transcript.delta":
      return readTranscript("caller", message);
    case "session.output_transcript.delta":
      return readTranscript("agent", message);
    case "session.delegation.created": {
      const { id, target } = fieldsOf(message.delegation);
      if (typeof id !== "string") return UNKNOWN;
      const atMs = asNumber(message.offset_ms);
      return { kind: "delegation", delegationId: id, target: target === "client" ? "client" : "server", atMs };
    }
    case "response.event":
      return readDelegateEvent(fieldsOf(message.event), asString(message.delegation_id));
    case "session.usage.updated":
      return { kind: "usage", seconds, contextRatio: asNumber(fieldsOf(message.context_window).usage_ratio) };
    case "error":
      return wire.readError(fieldsOf(message.error), fieldsOf(message.error).client_event_id);
    case "session.closed":
      return { kind: "closed", reason: asToken(message.reason) ?? "unknown", usage: defined({ seconds }) };
    default:
      return OTHER_SERVER_TYPES.test(asString(message.type) ?? "") ? OTHER : UNKNOWN;
  }
}

const readIn = audioReader({ type: [AUDIO_IN], audio: "audio", event_id: "id" });
const readOut = audioReader({ type: [AUDIO_OUT], delta: "audio", event_id: "id", start_ms: "count", end_ms: "count" });

export const live: Dialect = {
  name: "openai-live",
  continuous: true,
  defaultPath: "/v1/live/sessions",
  speaksFirst: "client",
  reports: ["ready", "updated", "audio", "error", "closed"],
  formats: LIVE_FORMATS,
  outputFormat: PCM_24K,
  fixedAtStart: true,
  ...jsonText,
  withholds: "hosted tools, store, safety_identifier, custom voices, Decisions, ids and unlisted fields",
  shadowable: wire.startsConversation,
  readAudio: (direction, payload, start, end) => (direction === "in" ? readIn : readOut)(payload, start, end),
  decodeClient: (message) => wire.withEventId(clientEvent(message), message),
  decodeServer: (message) => [defined(serverEvent(message))],
  clientEncoder,
  serverEncoder,
  adopt,
};
