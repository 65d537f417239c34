// GPT-Live's session object, to neutral settings and back. What is not listed here never reaches a shadow.
import { type AudioFormat, PCM_16K, PCM_24K, PCMA, PCMU, sameFormat } from "../../audio/format.ts";
import { isObject, type JsonObject } from "../../json.ts";
import { removals, unlistedIn } from "../common.ts";
import type { SessionSettings } from "../dialect.ts";
import { asBoolean, asNumber, asString, asToken, defined, fieldsOf, layOver, objectsIn } from "../fields.ts";
import { only, unlessEmpty } from "../fields.ts";
import * as wire from "./wire.ts";

export const LIVE_FORMATS: [AudioFormat, ...AudioFormat[]] = [PCM_24K, PCM_16K, PCMU, PCMA];

const DEFAULT_MODEL = "gpt-live-1.1";
/** The Responses model of the official SDK's examples. */
const DEFAULT_DELEGATE_MODEL = "gpt-6.2-sol";
const VOICES = [
  ...wire.REALTIME_VOICES,
  ..."beacon bossa cinder delta gleam meridian quartz ripple shida stone tempo vesper willow".split(" "),
];

const nativeFields = only({
  speech_eagerness: asToken,
  audio: only({ output: only({ gain_db: asNumber }) }),
  delegation: only({
    acknowledgement_delay_ms: asNumber,
    responses: only({
      model: asString,
      include_input_audio: asBoolean,
      max_output_tokens: asNumber,
      parallel_tool_calls: asBoolean,
      reasoning: only({ effort: asToken, summary: asToken }),
      service_tier: asToken,
      text: only({ verbosity: asToken }),
    }),
  }),
});

/** Fields that have a neutral form, are counted under a name of their own, or are the server's bookkeeping. */
const ACCOUNTED = [
  ..."id status expires_at model instructions input store safety_identifier triggers".split(" "),
  ...["format", "output.voice"].map((name) => `audio.${name}`),
  ...["type", "decisions"].map((name) => `delegation.${name}`),
  ...["instructions", "tools", "tool_choice"].map((name) => `delegation.responses.${name}`),
];

export function readSession(session: JsonObject): SessionSettings {
  const audio = fieldsOf(session.audio);
  const { voice } = fieldsOf(audio.output);
  const format = wire.readFormat(audio.format);
  const delegation = fieldsOf(session.delegation);
  const responses = fieldsOf(delegation.type === "responses" ? delegation.responses : undefined);
  const decisions = delegation.type === "decisions" || objectsIn(session.triggers).length > 0;
  const history = objectsIn(session.input).flatMap((item) => wire.readMessage(item) ?? []);
  const native = nativeFields({ ...session, delegation: { ...delegation, responses } });
  return defined({
    model: asString(session.model),
    instructions: asString(session.instructions),
    voice: asString(voice),
    inputFormat: format,
    outputFormat: format,
    history: history.length > 0 ? history : undefined,
    delegation: delegation.type === undefined ? undefined : delegation.type === "responses" ? "server" : "client",
    delegateInstructions: asString(responses.instructions),
    decisions: decisions || undefined,
    ...wire.readTools(responses),
    native,
    ...removals(unlistedIn(session, native, ACCOUNTED), {
      hosted_tool: wire.hasHostedTool(responses),
      store: session.store,
      safety_identifier: session.safety_identifier,
      custom_voice: isObject(voice),
      decisions,
    }),
  });
}

function writeDelegation(settings: SessionSettings): JsonObject | undefined {
  const target = settings.delegation ?? (settings.tools?.length ? "server" : undefined);
  if (target !== "server") return target && { type: "client" };
  const responses = { instructions: settings.delegateInstructions, ...wire.writeTools(settings) };
  return { type: "responses", responses: defined({ model: DEFAULT_DELEGATE_MODEL, ...responses }) };
}

export function writeSession(settings: SessionSettings): JsonObject {
  const format = settings.inputFormat ?? settings.outputFormat;
  const session = {
    model: settings.model ?? DEFAULT_MODEL,
    instructions: settings.instructions,
    input: settings.history?.map((message) => wire.writeMessage(message, "developer")),
    audio: unlessEmpty({ format: format && wire.writeFormat(format), output: unlessEmpty({ voice: settings.voice }) }),
    delegation: writeDelegation(settings),
  };
  const merged = layOver(session, settings.native);
  if (!isObject(merged.delegation) || merged.delegation.type === "responses") return merged;
  // Native fields meant for a delegate would get a session refused that has none.
  const { responses: _unused, ...delegation } = merged.delegation;
  return { ...merged, delegation: { type: "client", ...delegation } };
}

/**
 * Delegates to the server even without tools: the kind of delegation cannot change later, when tools may come, and
 * a foreign client answers no delegations. The delegate calls the tools, so it needs the instructions too.
 */
export function adopt(foreign: SessionSettings): SessionSettings {
  const { instructions, tools, toolChoice, history, model, voice, inputFormat } = foreign;
  const format = LIVE_FORMATS.find((known) => inputFormat && sameFormat(known, inputFormat));
  return defined({
    model: model?.startsWith("gpt-live-") ? model : undefined,
    voice: VOICES.find((known) => known === voice),
    inputFormat: format,
    outputFormat: format,
    delegation: "server",
    delegateInstructions: instructions,
    instructions,
    tools,
    toolChoice,
    history,
  });
}
