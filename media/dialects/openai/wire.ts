// The wire shapes that OpenAI's two voice protocols share: formats, tools, items, errors and URLs.
import { randomBytes } from "node:crypto";
import { unescape } from "node:querystring";
import { type AudioFormat, PCM_24K, PCMA, PCMU } from "../../audio/format.ts";
import { isObject, type Json, type JsonObject } from "../../json.ts";
import { OTHER, pcmAt, UNKNOWN } from "../common.ts";
import type { ClientEvent, Echo, ReplySettings, ServerEvent, SessionSettings } from "../dialect.ts";
import type { TextMessage, ToolCall } from "../events.ts";
import { asBoolean, asNumber, asString, asToken, defined, fieldsOf, isShallow, objectsIn } from "../fields.ts";

export function mintId(prefix: string): string {
  return `${prefix}_${randomBytes(10).toString("hex")}`;
}

/** Errs toward false: it looks at every segment and key, however a server might decode or normalise them. */
export function startsConversation(path: string, query: string | URLSearchParams): boolean {
  const segments = unescape(unescape(path))
    .toLowerCase()
    .split(/[/\\;?#\s]/);
  if (segments.some((segment) => /^(attach|fork|calls|translations|transcription_sessions)$/.test(segment)))
    return false;
  const pairs = unescape(unescape(query.toString())).toLowerCase();
  return !/(^|[?&;])[\s+]*(call_id\b|intent=[\s+]*transcription)/.test(pairs);
}

/** Reads the older flat names too. */
export function readFormat(value: Json | undefined): AudioFormat | undefined {
  const { type = value, rate } = fieldsOf(value);
  if (type === "audio/pcmu" || type === "g711_ulaw") return PCMU;
  if (type === "audio/pcma" || type === "g711_alaw") return PCMA;
  if (type !== "audio/pcm" && type !== "pcm16") return undefined;
  return pcmAt(asNumber(rate) ?? PCM_24K.rate);
}

export function writeFormat({ encoding, rate }: AudioFormat): JsonObject {
  return { type: encoding === "pcm16" ? "audio/pcm" : `audio/${encoding}`, rate };
}

export function echoOf(session: JsonObject, settings: SessionSettings): Echo {
  const { inputFormat = PCM_24K, outputFormat = PCM_24K } = settings;
  return defined({ settings, inputFormat, outputFormat, sessionId: asString(session.id) });
}

function isFunction(tool: JsonObject): tool is JsonObject & { name: string } {
  return (tool.type ?? "function") === "function" && typeof tool.name === "string" && isShallow(tool.parameters);
}

export function hasHostedTool(holder: JsonObject): boolean {
  return !objectsIn(holder.tools).every(isFunction);
}

/** Function tools alone. A choice that the removal of the others has made impossible becomes `auto`. */
export function readTools(holder: JsonObject): Pick<ReplySettings, "tools" | "toolChoice"> {
  const functions = objectsIn(holder.tools).filter(isFunction);
  const tools = Array.isArray(holder.tools)
    ? functions.map(({ name, description, parameters, strict }) =>
        defined({
          name,
          description: asString(description),
          parameters: isObject(parameters) ? parameters : undefined,
          strict: asBoolean(strict),
        }),
      )
    : undefined;
  const choice = holder.tool_choice ?? undefined;
  if (choice === undefined || choice === "none") return { tools, toolChoice: choice };
  if (choice === "required" && tools?.length !== 0) return { tools, toolChoice: choice };
  const { type, name } = fieldsOf(choice);
  const possible = type === "function" && typeof name === "string" && (tools?.some((t) => t.name === name) ?? true);
  return { tools, toolChoice: possible ? { name } : "auto" };
}

export function writeTools({ tools, toolChoice }: ReplySettings): JsonObject {
  return defined({
    tools: tools?.map(({ native: _foreign, ...tool }) => ({ type: "function", ...tool })),
    tool_choice: typeof toolChoice === "object" ? { type: "function", name: toolChoice.name } : toolChoice,
  });
}

function textOf(content: Json | undefined): string {
  if (typeof content === "string") return content;
  return objectsIn(content)
    .flatMap((part) => asString(part.text) ?? asString(part.transcript) ?? [])
    .join("\n");
}

export function readMessage(item: JsonObject): TextMessage | undefined {
  const role = item.role === "developer" ? "system" : item.role;
  if ((item.type ?? "message") !== "message") return undefined;
  return role === "user" || role === "assistant" || role === "system"
    ? { role, text: textOf(item.content) }
    : undefined;
}

export function writeMessage({ role, text }: TextMessage, systemRole: "system" | "developer"): JsonObject {
  const content = [{ type: role === "assistant" ? "output_text" : "input_text", text }];
  return { type: "message", role: role === "system" ? systemRole : role, content };
}

export function readCall({ call_id: callId, name, arguments: text }: JsonObject): ToolCall | undefined {
  if (typeof callId !== "string" || typeof name !== "string") return undefined;
  return { callId, name, arguments: asString(text) ?? "{}" };
}

export function writeCall(call: ToolCall): JsonObject {
  return { type: "function_call", call_id: call.callId, name: call.name, arguments: call.arguments };
}

export function writeResult(result: { callId: string; output: string }): JsonObject {
  return { type: "function_call_output", call_id: result.callId, output: result.output };
}

/** An item that a client adds. Approvals, references and the items of hosted tools are `other`. */
export function readItem(item: JsonObject): ClientEvent {
  if (item.type === "function_call_output") {
    const callId = asString(item.call_id);
    return callId === undefined ? UNKNOWN : { kind: "tool_result", callId, output: textOf(item.output) };
  }
  if (item.type === "function_call") {
    const call = readCall(item);
    return call ? { kind: "tool_call", ...call } : OTHER;
  }
  const message = readMessage(item);
  return message ? defined({ kind: "text", ...message, itemId: asString(item.id) }) : OTHER;
}

export function readError(error: JsonObject, clientEventId?: Json): ServerEvent {
  const code = asToken(error.code) ?? asToken(error.type) ?? "unknown";
  const quota = /quota|rate_limit|billing|too_many|concurren/.test(`${code} ${asToken(error.type)}`);
  const message = asString(error.message) ?? "";
  return defined({ kind: "error", code, message, quota, clientEventId: asString(clientEventId) });
}

export function writeError({ code, message, quota }: Extract<ServerEvent, { kind: "error" }>): JsonObject {
  return { type: quota ? "rate_limit_error" : "invalid_request_error", code, message };
}

export function withEventId(event: ClientEvent, message: JsonObject): ClientEvent[] {
  return [typeof message.event_id === "string" ? { ...event, eventId: message.event_id } : event];
}

/** Puts the event's id on the first of its messages. */
export function stamped(messages: JsonObject[], { eventId }: ClientEvent): JsonObject[] {
  return messages.map((message, index) =>
    defined(index === 0 && eventId ? { ...message, event_id: eventId } : message),
  );
}

export const REALTIME_VOICES = "alloy ash ballad cedar coral echo marin sage shimmer verse".split(" ");
