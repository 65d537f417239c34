// Gemini Live's `setup`, to neutral settings and back. What is not listed here never reaches a shadow.
import { isObject, type Json, type JsonObject } from "../../json.ts";
import { allInstructions, removals, unlistedIn } from "../common.ts";
import type { FunctionTool, SessionSettings } from "../dialect.ts";
import { asBoolean, asNumber, asString, asToken, defined, type Filter, fieldsOf, isShallow } from "../fields.ts";
import { layOver, listOf, objectsIn, only, unlessEmpty } from "../fields.ts";

const DEFAULT_MODEL = "models/gemini-2.5-flash-native-audio-preview-09-2025";
const DEEPEST_SETTING = 6;

const camelCase = (key: string): string => key.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());

/** The service takes each key in both spellings. `levels` must stop short of any keys that a user chose. */
export function camel(value: Json | undefined, levels = 1): JsonObject {
  const entries = Object.entries(fieldsOf(value));
  return Object.fromEntries(
    entries.map(([key, inner]) => [camelCase(key), levels > 1 && isObject(inner) ? camel(inner, levels - 1) : inner]),
  );
}

/** The text of a `Content`, without the model's thoughts. */
export function textOf(content: Json | undefined): string {
  const parts = objectsIn(fieldsOf(content).parts).filter((part) => part.thought !== true);
  return asString(content) ?? parts.flatMap((part) => asString(part.text) ?? []).join("\n\n");
}

/** For a feature that an empty object switches on. */
function feature(allowed: Record<string, Filter>): Filter {
  const keep = only(allowed);
  return (value) => (isObject(value) ? (keep(value) ?? {}) : undefined);
}

/** 64-bit counts may be written as strings. */
const asCount: Filter = (value) => asNumber(value) ?? asToken(value);
const transcription = feature({ languageCodes: listOf(asToken), customVocabulary: listOf(asString) });

const nativeFields = only({
  generationConfig: only({
    responseModalities: listOf(asToken),
    temperature: asNumber,
    topP: asNumber,
    topK: asNumber,
    maxOutputTokens: asNumber,
    seed: asNumber,
    presencePenalty: asNumber,
    frequencyPenalty: asNumber,
    mediaResolution: asToken,
    enableAffectiveDialog: asBoolean,
    thinkingConfig: only({ includeThoughts: asBoolean, thinkingBudget: asNumber, thinkingLevel: asToken }),
    speechConfig: only({ languageCode: asToken }),
  }),
  realtimeInputConfig: only({
    activityHandling: asToken,
    turnCoverage: asToken,
    automaticActivityDetection: only({
      disabled: asBoolean,
      startOfSpeechSensitivity: asToken,
      endOfSpeechSensitivity: asToken,
      prefixPaddingMs: asNumber,
    }),
  }),
  contextWindowCompression: feature({ triggerTokens: asCount, slidingWindow: feature({ targetTokens: asCount }) }),
  inputAudioTranscription: transcription,
  outputAudioTranscription: transcription,
  proactivity: only({ proactiveAudio: asBoolean }),
  historyConfig: only({ initialHistoryInClientContent: asBoolean }),
  safetySettings: listOf(only({ category: asToken, threshold: asToken })),
});

/** Fields that have a neutral form, or are counted under a name of their own. */
const ACCOUNTED = [
  ..."model systemInstruction tools sessionResumption generationConfig.speechConfig.voiceConfig".split(" "),
  "realtimeInputConfig.automaticActivityDetection.silenceDurationMs",
];

/** Gemini's own schema language has types in capitals, and `nullable` for a type or null. */
function jsonSchemaOf(schema: Json | undefined): JsonObject {
  const { type, nullable, properties, items, anyOf, propertyOrdering: _order, ...rest } = camel(schema);
  const name = asString(type)?.toLowerCase();
  const fields = Object.entries(fieldsOf(properties)).map(([key, inner]) => [key, jsonSchemaOf(inner)]);
  return defined({
    ...rest,
    type: name && nullable === true ? [name, "null"] : name,
    properties: properties && Object.fromEntries(fields),
    items: items && jsonSchemaOf(items),
    anyOf: anyOf && objectsIn(anyOf).map(jsonSchemaOf),
  });
}

const schemaFilter: Filter = (value) => (isObject(value) ? value : undefined);
const declarationFields = only({
  behavior: asToken,
  parameters: schemaFilter,
  parametersJsonSchema: schemaFilter,
  response: schemaFilter,
  responseJsonSchema: schemaFilter,
});

function readDeclaration(given: JsonObject): FunctionTool[] {
  const declaration = camel(given);
  const { name, description, parameters, parametersJsonSchema } = declaration;
  if (typeof name !== "string" || !isShallow(given)) return [];
  const schema = isObject(parameters) ? jsonSchemaOf(parameters) : parametersJsonSchema;
  const tool = { name, description: asString(description), parameters: isObject(schema) ? schema : undefined };
  return [defined({ ...tool, native: declarationFields(declaration) })];
}

/** Reads a `contextUpdate` too, once its tools are unwrapped. */
export function readSetup(given: JsonObject): SessionSettings {
  const setup = camel(given, DEEPEST_SETTING);
  const tools = objectsIn(setup.tools).map((tool) => camel(tool));
  const { prebuiltVoiceConfig, ...customVoice } = fieldsOf(
    fieldsOf(fieldsOf(setup.generationConfig).speechConfig).voiceConfig,
  );
  const detection = fieldsOf(fieldsOf(setup.realtimeInputConfig).automaticActivityDetection);
  const native = nativeFields(setup);
  return defined({
    model: asString(setup.model),
    instructions: setup.systemInstruction === undefined ? undefined : textOf(setup.systemInstruction),
    voice: asToken(fieldsOf(prebuiltVoiceConfig).voiceName),
    manualTurns: setup.model === undefined ? undefined : detection.disabled === true,
    silenceMs: asNumber(detection.silenceDurationMs),
    tools: Array.isArray(setup.tools)
      ? tools.flatMap((tool) => objectsIn(tool.functionDeclarations).flatMap(readDeclaration))
      : undefined,
    native,
    ...removals(unlistedIn(setup, native, ACCOUNTED), {
      hosted_tool: tools.some((tool) => Object.keys(tool).some((key) => key !== "functionDeclarations")),
      resumption: setup.sessionResumption,
      custom_voice: Object.keys(customVoice).length > 0,
    }),
  });
}

/** Neutral `manualTurns` is not written: only a Gemini client marks the start of each turn, as that mode needs. */
export function writeSetup(settings: SessionSettings): JsonObject {
  const { model = DEFAULT_MODEL, instructions, voice, silenceMs, tools } = settings;
  const functionDeclarations = tools?.map(({ name, description, parameters, native }) =>
    defined({ name, description, ...(native ?? { parametersJsonSchema: parameters }) }),
  );
  const speechConfig = voice && { voiceConfig: { prebuiltVoiceConfig: { voiceName: voice } } };
  const detection = unlessEmpty({ silenceDurationMs: silenceMs });
  const written = {
    model,
    generationConfig: defined({ responseModalities: ["AUDIO"], speechConfig }),
    systemInstruction: instructions === undefined ? undefined : { parts: [{ text: instructions }] },
    tools: functionDeclarations?.length ? [{ functionDeclarations }] : functionDeclarations,
    realtimeInputConfig: unlessEmpty({ automaticActivityDetection: detection }),
  };
  const setup = layOver(written, camel(settings.native, DEEPEST_SETTING));
  // As in Google's clients, a bare name is one of the developer API's models.
  return typeof setup.model === "string" && !setup.model.includes("/")
    ? { ...setup, model: `models/${setup.model}` }
    : setup;
}

export function adopt(foreign: SessionSettings): SessionSettings {
  const { tools, history, silenceMs } = foreign;
  return defined({ instructions: allInstructions(foreign), tools, history, silenceMs });
}
