// Realtime's session and response objects, to neutral settings and back. What is not listed here never reaches a
// shadow. The older beta shapes are read, and the current ones written.
import { type AudioFormat, PCM_24K, PCMA, PCMU, sameFormat } from "../../audio/format.ts";
import { isObject, type Json, type JsonObject } from "../../json.ts";
import { allInstructions, removals, unlistedIn } from "../common.ts";
import type { ReplySettings, SessionSettings } from "../dialect.ts";
import { asBoolean, asNumber, asString, asToken, defined, fieldsOf, layOver, objectsIn } from "../fields.ts";
import { type Filter, listOf, only, orNull, unlessEmpty } from "../fields.ts";
import * as wire from "./wire.ts";

export const REALTIME_FORMATS: [AudioFormat, ...AudioFormat[]] = [PCM_24K, PCMU, PCMA];

const replyFields: Record<string, Filter> = {
  output_modalities: (value) => (Array.isArray(value) ? [value.includes("audio") ? "audio" : "text"] : undefined),
  max_output_tokens: (value) => (value === "inf" ? value : asNumber(value)),
  parallel_tool_calls: asBoolean,
  reasoning: only({ effort: asToken }),
};

const retention = only({
  type: asToken,
  retention_ratio: asNumber,
  token_limits: only({ post_instructions: asNumber }),
});

const transcription = only({
  model: asString,
  language: asToken,
  languages: listOf(asToken),
  keywords: listOf(asString),
  prompt: asString,
  delay: asToken,
});

const turnDetection = only({
  type: asToken,
  threshold: asNumber,
  prefix_padding_ms: asNumber,
  silence_duration_ms: asNumber,
  idle_timeout_ms: orNull(asNumber),
  eagerness: asToken,
  create_response: asBoolean,
  interrupt_response: asBoolean,
});

const sessionFields = only({
  ...replyFields,
  include: listOf(asToken),
  truncation: (value) => asToken(value) ?? retention(value),
  audio: only({
    input: only({
      noise_reduction: orNull(only({ type: asToken })),
      transcription: orNull(transcription),
      turn_detection: orNull(turnDetection),
    }),
    output: only({ speed: asNumber }),
  }),
});

/** Moves the beta protocol's flat fields to where they now live. */
function modernised(flat: JsonObject): JsonObject {
  const input = {
    format: flat.input_audio_format,
    noise_reduction: flat.input_audio_noise_reduction,
    transcription: flat.input_audio_transcription,
    turn_detection: flat.turn_detection,
  };
  const output = { format: flat.output_audio_format, voice: flat.voice, speed: flat.speed };
  const audio = fieldsOf(flat.audio);
  return {
    output_modalities: flat.modalities,
    max_output_tokens: flat.max_response_output_tokens,
    ...flat,
    audio: { input: { ...input, ...fieldsOf(audio.input) }, output: { ...output, ...fieldsOf(audio.output) } },
  };
}

/** Fields that have a neutral form, are counted under a name of their own, or are the server's bookkeeping. */
const ACCOUNTED = [
  ..."id object type expires_at model instructions tools tool_choice tracing prompt".split(" "),
  ...["input.format", "output.format", "output.voice"].map((name) => `audio.${name}`),
  ..."modalities max_response_output_tokens voice speed turn_detection output_audio_format".split(" "),
  ...["format", "noise_reduction", "transcription"].map((name) => `input_audio_${name}`),
];
const ACCOUNTED_IN_REPLY = "instructions tools tool_choice prompt metadata input conversation modalities".split(" ");

export function readSession(received: JsonObject): SessionSettings {
  const session = modernised(received);
  const input = fieldsOf(fieldsOf(session.audio).input);
  const output = fieldsOf(fieldsOf(session.audio).output);
  const native = sessionFields(session);
  return defined({
    model: asString(session.model),
    instructions: asString(session.instructions),
    voice: asString(output.voice),
    inputFormat: wire.readFormat(input.format),
    outputFormat: wire.readFormat(output.format),
    manualTurns: input.turn_detection === undefined ? undefined : input.turn_detection === null,
    silenceMs: asNumber(fieldsOf(input.turn_detection).silence_duration_ms),
    ...wire.readTools(session),
    native,
    ...removals(unlistedIn(session, native, ACCOUNTED), {
      hosted_tool: wire.hasHostedTool(session),
      tracing: session.tracing,
      prompt: session.prompt,
      custom_voice: isObject(output.voice),
    }),
  });
}

/** G.711 takes no rate here. */
function writeFormat(format: AudioFormat | undefined): JsonObject | undefined {
  if (!format) return undefined;
  const written = wire.writeFormat(format);
  return format.encoding === "pcm16" ? written : { type: written.type };
}

function writeTurnDetection({ manualTurns, silenceMs }: SessionSettings): Json | undefined {
  if (manualTurns) return null;
  if (manualTurns === undefined && silenceMs === undefined) return undefined;
  return defined({ type: "server_vad", silence_duration_ms: silenceMs });
}

function writeShared(settings: ReplySettings): JsonObject {
  const tools = settings.tools?.map(({ strict: _unsupported, ...tool }) => tool);
  return { instructions: settings.instructions, ...wire.writeTools({ ...settings, tools }) };
}

/** Leaves the model out: the URL chooses it, and an update that names another is refused. */
export function writeSession(settings: SessionSettings): JsonObject {
  const audio = unlessEmpty({
    input: unlessEmpty({ format: writeFormat(settings.inputFormat), turn_detection: writeTurnDetection(settings) }),
    output: unlessEmpty({ format: writeFormat(settings.outputFormat), voice: settings.voice }),
  });
  return layOver({ type: "realtime", ...writeShared(settings), audio }, settings.native);
}

/** A message's content, if it holds inline audio or images. An image behind a URL stays out: the URL may be signed. */
export function readMediaParts(item: JsonObject): JsonObject[] | undefined {
  const parts = objectsIn(item.content).flatMap(({ type, text, audio, image_url, detail }): JsonObject[] => {
    if (type === "input_text" && typeof text === "string") return [{ type, text }];
    if (type === "input_audio" && typeof audio === "string") return [{ type, audio }];
    if (type !== "input_image" || !asString(image_url)?.startsWith("data:")) return [];
    return [defined({ type, image_url, detail: asToken(detail) })];
  });
  return parts.some((part) => part.type !== "input_text") ? parts : undefined;
}

const responseFields = only({ ...replyFields, conversation: (value) => (value === "none" ? value : undefined) });

export function readResponse(response: JsonObject): ReplySettings {
  const given = objectsIn(response.input);
  const input = given.flatMap((item) => {
    const message = wire.readMessage(item);
    return message ? [layOver(wire.writeMessage(message, "system"), { content: readMediaParts(item) })] : [];
  });
  // With nothing left of its own input, the reply falls back on the conversation, where the referenced items are.
  const keepsInput = Array.isArray(response.input) && (input.length > 0 || given.length === 0);
  const native = responseFields(modernised(response));
  return defined({
    instructions: asString(response.instructions),
    ...wire.readTools(response),
    native: unlessEmpty({ ...native, input: keepsInput ? input : undefined }),
    ...removals(unlistedIn(response, native, ACCOUNTED_IN_REPLY), {
      hosted_tool: wire.hasHostedTool(response),
      prompt: response.prompt,
      metadata: response.metadata,
      production_id: input.length < given.length,
    }),
  });
}

export function writeResponse(settings: ReplySettings): JsonObject | undefined {
  return unlessEmpty(layOver(writeShared(settings), settings.native));
}

/** One model both speaks and calls tools here, so it gets both sets of instructions. */
export function adopt(foreign: SessionSettings): SessionSettings {
  const { tools, toolChoice, history, manualTurns, silenceMs } = foreign;
  const supported = (format?: AudioFormat) => REALTIME_FORMATS.find((known) => format && sameFormat(known, format));
  return defined({
    instructions: allInstructions(foreign),
    voice: wire.REALTIME_VOICES.find((known) => known === foreign.voice),
    inputFormat: supported(foreign.inputFormat),
    outputFormat: supported(foreign.outputFormat),
    tools,
    toolChoice,
    history,
    manualTurns,
    silenceMs,
  });
}
