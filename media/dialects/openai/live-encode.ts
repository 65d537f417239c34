// Writes both sides of a GPT-Live connection.
import type { JsonObject } from "../../json.ts";
import type { ClientEvent, Echo, Encoder, ServerEvent } from "../dialect.ts";
import { defined, fieldsOf, unlessEmpty } from "../fields.ts";
import { audioWriter, base64Of } from "../json-audio.ts";
import { writeSession } from "./live-session.ts";
import * as wire from "./wire.ts";

export const AUDIO_IN = "session.input_audio.append";
export const AUDIO_OUT = "session.output_audio.delta";

const SESSION_SECONDS = 2 * 60 * 60;

const writeIn = audioWriter((audio) => ({ type: AUDIO_IN, audio }));
const writeOut = audioWriter((delta) => ({ type: AUDIO_OUT, delta }));

export function clientEncoder(): Encoder<ClientEvent> {
  /** Items and `response.create` are refused without Responses delegation. */
  let hasDelegate = false;
  const item = (body: JsonObject) => (hasDelegate ? [{ type: "response.item.create", item: body }] : []);

  function messages(event: ClientEvent): JsonObject[] {
    switch (event.kind) {
      case "start": {
        const session = writeSession(event.settings);
        hasDelegate = fieldsOf(session.delegation).type === "responses";
        return [{ type: "session.start", session }];
      }
      case "update": {
        const { delegation, triggers } = writeSession(event.settings);
        const { include_input_audio: _fixed, ...responses } = fieldsOf(fieldsOf(delegation).responses);
        const changeable = delegation && defined({ ...fieldsOf(delegation), responses: unlessEmpty(responses) });
        const session = unlessEmpty({ delegation: changeable, triggers });
        return session ? [{ type: "session.update", session }] : [];
      }
      case "audio":
        return [{ type: AUDIO_IN, audio: base64Of(event.audio) }];
      case "mute":
        return [{ type: `session.input_audio.${event.muted ? "mute" : "unmute"}` }];
      case "context": {
        const type = `session.${event.channel}.append`;
        return [{ type, content: event.text, delegation_id: event.delegationId ?? null }];
      }
      case "text":
        return item(wire.writeMessage(event, "developer"));
      case "tool_call":
        return item(wire.writeCall(event));
      case "tool_result":
        return item(wire.writeResult(event));
      case "respond":
        return hasDelegate ? [{ type: "response.create" }] : [];
      case "native":
        return [event.needsDecisions ? { ...event.message, event_id: wire.mintId("event") } : event.message];
      case "close":
        return [{ type: "session.close" }];
      default:
        return [];
    }
  }

  return { ...writeIn, encode: (event) => wire.stamped(messages(event), event) };
}

function acknowledgement(of: ClientEvent, atMs = 0): JsonObject | undefined {
  const client_event_id = of.eventId;
  if (of.kind === "mute") return { type: `session.input_audio.${of.muted ? "muted" : "unmuted"}`, client_event_id };
  if (of.kind !== "context") return undefined;
  return { type: `session.${of.channel}.appended`, start_ms: atMs, end_ms: atMs, client_event_id };
}

export function serverEncoder(): Encoder<ServerEvent> {
  const identity = { id: wire.mintId("live"), expires_at: Math.floor(Date.now() / 1000) + SESSION_SECONDS };
  let session: JsonObject = identity;
  let responseId = wire.mintId("resp");

  function remember({ settings, inputFormat, sessionId }: Echo): JsonObject {
    identity.id = sessionId ?? identity.id;
    session = { ...identity, status: "active", ...writeSession({ ...settings, inputFormat }) };
    return session;
  }

  function nested(delegationId: string | undefined, event: JsonObject): JsonObject {
    return { type: "response.event", delegation_id: delegationId ?? null, event };
  }

  function message(event: ServerEvent): JsonObject | undefined {
    switch (event.kind) {
      case "ready":
        return { type: "session.started", session: remember(event) };
      case "updated":
        return { type: "session.updated", session: remember(event) };
      case "ack":
        return acknowledgement(event.of, event.atMs);
      case "transcript": {
        if (event.final) return undefined;
        const { speaker, text, startMs = 0, endMs = startMs } = event;
        const type = `session.${speaker === "caller" ? "input" : "output"}_transcript.delta`;
        return { type, delta: text, start_ms: startMs, end_ms: endMs };
      }
      case "delegation": {
        const target = event.target === "client" ? "client" : "responses";
        const delegation = { id: event.delegationId, type: "delegation", target };
        return { type: "session.delegation.created", offset_ms: event.atMs ?? 0, delegation };
      }
      case "delegate_started":
        responseId = wire.mintId("resp");
        return nested(event.delegationId, {
          type: "response.created",
          response: { id: responseId, status: "in_progress" },
        });
      case "tool_call": {
        const item = { id: wire.mintId("fc"), status: "completed", ...wire.writeCall(event) };
        return nested(event.delegationId, { type: "response.output_item.done", output_index: 0, item });
      }
      case "delegate_done":
        return nested(event.delegationId, {
          type: "response.completed",
          response: { id: responseId, status: "completed" },
        });
      case "usage": {
        const context_window = unlessEmpty({ usage_ratio: event.contextRatio });
        return { type: "session.usage.updated", usage: { seconds: event.seconds ?? 0 }, context_window };
      }
      case "error":
        return { type: "error", error: defined({ ...wire.writeError(event), client_event_id: event.clientEventId }) };
      case "closed":
        return { type: "session.closed", reason: event.reason, session, usage: { seconds: event.usage?.seconds ?? 0 } };
      default:
        return undefined;
    }
  }

  return {
    ...writeOut,
    encode(event) {
      if (event.kind === "audio") return [{ type: AUDIO_OUT, delta: base64Of(event.audio) }];
      const body = message(event);
      if (!body) return [];
      const client_event_id = body.client_event_id ?? event.clientEventId;
      return [defined({ ...body, event_id: wire.mintId("event"), client_event_id })];
    },
  };
}
