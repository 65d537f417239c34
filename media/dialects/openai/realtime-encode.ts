// Writes both sides of a Realtime connection. The server side mints the ids that tie a reply's messages together.
import type { JsonObject } from "../../json.ts";
import type { ClientEvent, Echo, Encoder, ServerEvent, TextMessage, ToolCall, Usage } from "../dialect.ts";
import { defined, layOver } from "../fields.ts";
import { audioHead, audioMessageBytes, base64Of, writeAudioMessage } from "../json-audio.ts";
import { writeResponse, writeSession } from "./realtime-session.ts";
import * as wire from "./wire.ts";

export const AUDIO_IN = "input_audio_buffer.append";
export const AUDIO_OUT = "response.output_audio.delta";

const HEAD_IN = audioHead({ type: AUDIO_IN }, "audio");

function itemOf(event: ClientEvent): JsonObject | undefined {
  if (event.kind === "tool_call") return wire.writeCall(event);
  if (event.kind === "tool_result") return wire.writeResult(event);
  if (event.kind === "context") return wire.writeMessage({ role: "system", text: event.text }, "system");
  if (event.kind !== "text") return undefined;
  return layOver(wire.writeMessage(event, "system"), { id: event.itemId, content: event.parts });
}

function clientMessages(event: ClientEvent): JsonObject[] {
  switch (event.kind) {
    case "start": {
      const history = (event.settings.history ?? []).flatMap((said) => clientMessages({ kind: "text", ...said }));
      return [{ type: "session.update", session: writeSession(event.settings) }, ...history];
    }
    case "update":
      return [{ type: "session.update", session: writeSession(event.settings) }];
    case "audio":
      return [{ type: AUDIO_IN, audio: base64Of(event.audio) }];
    case "commit":
    case "clear":
      return [{ type: `input_audio_buffer.${event.kind}` }];
    case "respond":
      return [{ type: "response.create", response: event.settings && writeResponse(event.settings) }];
    case "cancel":
      return [{ type: "response.cancel" }];
    case "truncate": {
      const audio_end_ms = Math.floor(event.audioEndMs);
      return [{ type: "conversation.item.truncate", item_id: event.itemId, content_index: 0, audio_end_ms }];
    }
    case "delete":
      return [{ type: "conversation.item.delete", item_id: event.itemId }];
    default: {
      const item = itemOf(event);
      return item ? [{ type: "conversation.item.create", item }] : [];
    }
  }
}

export function clientEncoder(): Encoder<ClientEvent> {
  return {
    encode: (event) => wire.stamped(clientMessages(event), event),
    audioMessageBytes: (audioBytes) => audioMessageBytes(HEAD_IN, audioBytes),
    writeAudio: (audio, target, offset) => writeAudioMessage(HEAD_IN, audio, target, offset),
  };
}

function newReply() {
  const place = { response_id: wire.mintId("resp"), item_id: wire.mintId("item"), output_index: 0, content_index: 0 };
  const headAfterEventId = audioHead(place, "delta").slice(1);
  return { place, headAfterEventId, transcript: "", calls: [] as JsonObject[] };
}

const stored = (id: string, body: JsonObject) => ({ id, object: "realtime.item", status: "completed", ...body });
const spoken = (role: TextMessage["role"], content: JsonObject[]) => ({ type: "message", role, content });

class ServerEncoder implements Encoder<ServerEvent> {
  #sessionId = wire.mintId("sess");
  readonly #eventPrefix = wire.mintId("event");
  #events = 0;
  #callerItemId = wire.mintId("item");
  #committedItemId: string | undefined;
  #lastItemId: string | null = null;
  #reply = newReply();

  encode(event: ServerEvent): JsonObject[] {
    return this.#messages(event).map(({ type, ...fields }) => {
      const message = defined({ type, event_id: this.#eventId(), ...fields });
      this.#events++;
      return message;
    });
  }

  audioMessageBytes(audioBytes: number): number {
    return audioMessageBytes(this.#audioHead(), audioBytes);
  }

  writeAudio(audio: Buffer, target: Buffer, offset: number): number {
    const end = writeAudioMessage(this.#audioHead(), audio, target, offset);
    this.#events++;
    return end;
  }

  #eventId(): string {
    return `${this.#eventPrefix}${this.#events}`;
  }

  #audioHead(): string {
    return `{"type":"${AUDIO_OUT}","event_id":"${this.#eventId()}",${this.#reply.headAfterEventId}`;
  }

  #messages(event: ServerEvent): JsonObject[] {
    switch (event.kind) {
      case "ready":
        return [{ type: "session.created", session: this.#session(event) }];
      case "updated":
        return [{ type: "session.updated", session: this.#session(event) }];
      case "audio":
        return [{ type: AUDIO_OUT, ...this.#reply.place, delta: base64Of(event.audio) }];
      case "ack":
        return this.#acknowledge(event.of);
      case "speech_started": {
        const audio_start_ms = Math.round(event.atMs ?? 0);
        return [{ type: "input_audio_buffer.speech_started", audio_start_ms, item_id: this.#callerItemId }];
      }
      case "speech_stopped": {
        const stopped = { audio_end_ms: Math.round(event.atMs ?? 0), item_id: this.#callerItemId };
        return [{ type: "input_audio_buffer.speech_stopped", ...stopped }, ...this.#commit()];
      }
      case "reply_started":
        return this.#startReply();
      case "reply_done":
        return this.#endReply(event.interrupted, event.usage);
      case "transcript":
        return event.speaker === "caller" ? [this.#heard(event)] : this.#said(event);
      case "tool_call":
        return this.#call(event);
      case "error":
        return [{ type: "error", error: { ...wire.writeError(event), event_id: event.clientEventId ?? null } }];
      default:
        return [];
    }
  }

  #session({ settings, inputFormat, outputFormat, sessionId }: Echo): JsonObject {
    this.#sessionId = sessionId ?? this.#sessionId;
    const session = writeSession({ manualTurns: false, ...settings, inputFormat, outputFormat });
    return defined({ object: "realtime.session", id: this.#sessionId, model: settings.model, ...session });
  }

  #add(item: JsonObject & { id: string }): JsonObject[] {
    const previous_item_id = this.#lastItemId;
    this.#lastItemId = item.id;
    return ["added", "done"].map((stage) => ({ type: `conversation.item.${stage}`, previous_item_id, item }));
  }

  #commit(): JsonObject[] {
    const item_id = this.#callerItemId;
    this.#committedItemId = item_id;
    this.#callerItemId = wire.mintId("item");
    return [
      { type: "input_audio_buffer.committed", previous_item_id: this.#lastItemId, item_id },
      ...this.#add(stored(item_id, spoken("user", [{ type: "input_audio", transcript: null }]))),
    ];
  }

  #acknowledge(of: ClientEvent): JsonObject[] {
    if (of.kind === "commit") return this.#commit();
    if (of.kind === "clear") return [{ type: "input_audio_buffer.cleared" }];
    if (of.kind === "delete") return [{ type: "conversation.item.deleted", item_id: of.itemId }];
    if (of.kind === "truncate") return [{ ...clientMessages(of)[0], type: "conversation.item.truncated" }];
    const item = itemOf(of);
    return item ? this.#add(stored(wire.mintId("item"), item)) : [];
  }

  #heard({ text, final }: { text: string; final: boolean }): JsonObject {
    const type = `conversation.item.input_audio_transcription.${final ? "completed" : "delta"}`;
    const item_id = this.#committedItemId ?? this.#callerItemId;
    return { type, item_id, content_index: 0, [final ? "transcript" : "delta"]: text };
  }

  /** The whole transcript goes out when the reply ends. */
  #said({ text, final }: { text: string; final: boolean }): JsonObject[] {
    this.#reply.transcript = final ? text : this.#reply.transcript + text;
    return final ? [] : [{ type: "response.output_audio_transcript.delta", ...this.#reply.place, delta: text }];
  }

  #startReply(): JsonObject[] {
    this.#reply = newReply();
    const { place } = this.#reply;
    const { response_id, item_id } = place;
    const item = { ...stored(item_id, spoken("assistant", [])), status: "in_progress" };
    const response = { object: "realtime.response", id: response_id, status: "in_progress", output: [] };
    return [
      { type: "response.created", response },
      { type: "response.output_item.added", response_id, output_index: 0, item },
      ...this.#add(item).slice(0, 1),
      { type: "response.content_part.added", ...place, part: { type: "audio", transcript: "" } },
    ];
  }

  #call(call: ToolCall): JsonObject[] {
    const item = stored(wire.mintId("item"), wire.writeCall(call));
    const place = { response_id: this.#reply.place.response_id, output_index: this.#reply.calls.push(item) };
    return [
      { type: "response.output_item.added", ...place, item: { ...item, status: "in_progress", arguments: "" } },
      { ...wire.writeCall(call), type: "response.function_call_arguments.done", ...place, item_id: item.id },
      ...this.#add(item),
      { type: "response.output_item.done", ...place, item },
    ];
  }

  #endReply(interrupted: boolean, { inputTokens = 0, outputTokens = 0 }: Usage = {}): JsonObject[] {
    const { place, transcript, calls } = this.#reply;
    const { response_id, item_id } = place;
    const item = stored(item_id, spoken("assistant", [{ type: "output_audio", transcript }]));
    if (interrupted) item.status = "incomplete";
    const response = {
      object: "realtime.response",
      id: response_id,
      status: interrupted ? "cancelled" : "completed",
      status_details: interrupted ? { type: "cancelled", reason: "turn_detected" } : null,
      output: [item, ...calls],
      usage: { total_tokens: inputTokens + outputTokens, input_tokens: inputTokens, output_tokens: outputTokens },
    };
    return [
      { type: "response.output_audio.done", ...place },
      { type: "response.output_audio_transcript.done", ...place, transcript },
      { type: "response.content_part.done", ...place, part: { type: "audio", transcript } },
      { type: "conversation.item.done", item },
      { type: "response.output_item.done", response_id, output_index: 0, item },
      { type: "response.done", response },
    ];
  }
}

export function serverEncoder(): Encoder<ServerEvent> {
  return new ServerEncoder();
}
