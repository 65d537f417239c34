// Writes both sides of a Gemini Live connection, always with keys in camel case.
import { type AudioFormat, PCM_16K, PCM_24K } from "../../audio/format.ts";
import { type JsonObject, parseObject } from "../../json.ts";
import type { ClientEvent, Encoder, ServerEvent, TextMessage } from "../dialect.ts";
import { defined, fieldsOf, isShallow, unlessEmpty } from "../fields.ts";
import { type AudioWriter, audioWriter, base64Of } from "../json-audio.ts";
import { writeSetup } from "./session.ts";

export const mimeTypeOf = ({ rate }: AudioFormat): string => `audio/pcm;rate=${rate}`;

const audioIn = (data: string, format: AudioFormat): JsonObject => ({
  realtimeInput: { audio: { data, mimeType: mimeTypeOf(format) } },
});
const audioOut = (data: string): JsonObject => ({
  serverContent: { modelTurn: { parts: [{ inlineData: { mimeType: mimeTypeOf(PCM_24K), data } }] } },
});
const writeOut = audioWriter(audioOut);
const writersByRate = new Map<number, AudioWriter>();

function writerFor(format = PCM_16K): AudioWriter {
  const writer = writersByRate.get(format.rate) ?? audioWriter((data) => audioIn(data, format));
  writersByRate.set(format.rate, writer);
  return writer;
}

/** There is no system role in a conversation. */
function said(messages: TextMessage[], turnComplete: boolean): JsonObject[] {
  const turns = messages.map(({ role, text }) => ({
    role: role === "assistant" ? "model" : "user",
    parts: [{ text }],
  }));
  return [{ clientContent: defined({ turns: turns.length > 0 ? turns : undefined, turnComplete }) }];
}

function objectIn(text: string): JsonObject | undefined {
  const parsed = parseObject(text);
  return isShallow(parsed) ? parsed : undefined;
}

export function clientEncoder(): Encoder<ClientEvent> {
  let manualTurns = false;
  /** What a `respond` would be about. The model answers speech and tool results without being asked. */
  let latest: "text" | "self-answering" | undefined;

  function respond(instructions: string | undefined): JsonObject[] {
    const about = latest;
    latest = undefined;
    if (about === "self-answering") return [];
    const text = instructions ?? (about ? undefined : "Speak now, without waiting for the user.");
    return said(text === undefined ? [] : [{ role: "user", text }], true);
  }

  function encode(event: ClientEvent): JsonObject[] {
    switch (event.kind) {
      case "start": {
        const { history = [] } = event.settings;
        const setup = writeSetup(event.settings);
        manualTurns = fieldsOf(fieldsOf(setup.realtimeInputConfig).automaticActivityDetection).disabled === true;
        return [{ setup }, ...(history.length > 0 ? said(history, false) : [])];
      }
      case "update": {
        const { systemInstruction, tools } = writeSetup(event.settings);
        const contextUpdate = unlessEmpty({ systemInstruction, tools: tools && { tools } });
        return contextUpdate ? [{ contextUpdate }] : [];
      }
      case "audio":
        return [audioIn(base64Of(event.audio), event.format ?? PCM_16K)];
      case "text":
        latest = event.prompts ? "self-answering" : "text";
        return event.prompts ? [{ realtimeInput: { text: event.text } }] : said([event], false);
      case "context":
        latest = "text";
        return said([{ role: "system", text: event.text }], false);
      case "commit":
        latest = "self-answering";
        return manualTurns ? [{ realtimeInput: { activityEnd: {} } }] : [];
      case "respond":
        return event.outOfBand ? [] : respond(event.settings?.instructions);
      case "tool_result": {
        const { callId: id, name, output } = event;
        latest = "self-answering";
        return [
          { toolResponse: { functionResponses: [defined({ id, name, response: objectIn(output) ?? { output } })] } },
        ];
      }
      case "native": {
        // Each of these two is an error in the other way of taking turns.
        const refused = manualTurns ? event.message.audioStreamEnd : event.message.activityStart;
        return refused ? [] : [{ realtimeInput: event.message }];
      }
      default:
        return [];
    }
  }

  return {
    encode,
    audioMessageBytes: (audioBytes, format) => writerFor(format).audioMessageBytes(audioBytes),
    writeAudio: (audio, target, offset, format) => writerFor(format).writeAudio(audio, target, offset),
  };
}

function serverMessages(event: ServerEvent): JsonObject[] {
  switch (event.kind) {
    case "ready":
      return [{ setupComplete: {} }];
    case "audio":
      return [audioOut(base64Of(event.audio))];
    case "transcript": {
      const key = event.speaker === "caller" ? "inputTranscription" : "outputTranscription";
      return event.final ? [] : [{ serverContent: { [key]: { text: event.text } } }];
    }
    case "tool_call": {
      const { callId: id, name } = event;
      return [{ toolCall: { functionCalls: [{ id, name, args: objectIn(event.arguments) ?? {} }] } }];
    }
    case "reply_done": {
      const { inputTokens, outputTokens } = event.usage ?? {};
      const usageMetadata = unlessEmpty({ promptTokenCount: inputTokens, responseTokenCount: outputTokens });
      return [
        { serverContent: { [event.interrupted ? "interrupted" : "generationComplete"]: true } },
        defined({ serverContent: { turnComplete: true }, usageMetadata }),
      ];
    }
    case "closed":
      return event.reason === "expired" ? [{ goAway: { timeLeft: "0s" } }] : [];
    default:
      return [];
  }
}

export function serverEncoder(): Encoder<ServerEvent> {
  return { ...writeOut, encode: serverMessages };
}
