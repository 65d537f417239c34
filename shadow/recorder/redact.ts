// Decides what of an event may be recorded. Events come from the dialects' decoders, which copy by allow-list, so
// hosted tools and their credentials are gone already. What is left to find are secrets inside free text.
import type { ClientEvent, ServerEvent, SessionSettings } from "../../media/dialects/dialect.ts";
import type { CallerRequest } from "../router/request.ts";

const REMOVED = "[removed]";
const SECRET_NAME = String.raw`(?:authorization|cookie|password|passcode|passwd|secret|token|credentials?|signature|(?:api|access|private|secret)[-_ ]?key)`;
const SECRET_KEY = new RegExp(`${SECRET_NAME}$`, "i");
/** `"token": "…"`, also with escaped quotes, and `token=…`. */
const QUOTED_SECRET = new RegExp(String.raw`(${SECRET_NAME}(\\*["'])\s*:\s*\2)(?:(?!\2)(?:\\.|[^\\])){0,4096}`, "gi");
const NUMERIC_SECRET = new RegExp(String.raw`(${SECRET_NAME}(\\*")\s*:\s*)\d+`, "gi");
const BARE_SECRET = new RegExp(String.raw`(${SECRET_NAME}(?:=|: ?)(?:Bearer |Basic )?)[^\s&;"'\\]+`, "gi");
/** Bearer tokens, vendors' keys, JSON web tokens and passwords in URLs. */
const KNOWN_SHAPES =
  /(?<=\bBearer )[\w.~+/=-]{8,}|\b(?:sk-|ek_|AIza)[\w-]{16,}|(?<![\w-])eyJ[\w-]{8,}\.[\w.-]+|(?<=:\/\/)[^\s/:@]+:[^\s/@]+(?=@)/g;

const CREDENTIAL_NAME = /auth|cookie|credential|jwt|key|pass|protocol|secret|sig|token/i;
/** A shorter word of a header, such as `Bearer` or `realtime`, may as well be ordinary text. */
const CREDENTIAL_LENGTH = 12;
const MAX_CREDENTIALS = 16;

/** What the caller authenticated with, in case it turns up in a message too. */
export function credentialsOf({ headers, query }: CallerRequest): string[] {
  return [...Object.entries(headers), ...query]
    .flatMap(([name, value]) => (CREDENTIAL_NAME.test(name) ? String(value).split(/[\s,;=]+/) : []))
    .filter((word) => word.length >= CREDENTIAL_LENGTH)
    .slice(0, MAX_CREDENTIALS);
}

export function jsonWithoutSecrets(value: object, credentials: readonly string[]): string {
  return JSON.stringify(value, (key, field: unknown) => {
    if (typeof field !== "string") return field;
    if (SECRET_KEY.test(key)) return REMOVED;
    return credentials
      .reduce((text, credential) => text.replaceAll(credential, REMOVED), field)
      .replace(QUOTED_SECRET, `$1${REMOVED}`)
      .replace(NUMERIC_SECRET, `$1$2${REMOVED}$2`)
      .replace(BARE_SECRET, `$1${REMOVED}`)
      .replace(KNOWN_SHAPES, REMOVED);
  });
}

function shapeOf({ inputFormat, outputFormat, manualTurns, silenceMs, delegation }: SessionSettings): SessionSettings {
  return { inputFormat, outputFormat, manualTurns, silenceMs, delegation };
}

/** An application's own values for a call are where its tokens, ids and phone numbers travel. */
function withoutParameters(settings: SessionSettings): SessionSettings {
  return { ...settings, parameters: undefined };
}

export function callerContent(event: ClientEvent): ClientEvent {
  return event.kind === "start" || event.kind === "update"
    ? { ...event, settings: withoutParameters(event.settings) }
    : event;
}

/** The step that the caller took, with nothing of what was said. */
export function callerStep(event: ClientEvent): ClientEvent | undefined {
  switch (event.kind) {
    case "start":
    case "update":
      return { kind: event.kind, settings: shapeOf(event.settings) };
    case "mute":
      return { kind: "mute", muted: event.muted };
    case "text":
      return { kind: "text", role: event.role, text: REMOVED, prompts: event.prompts };
    case "context":
      return { kind: "context", channel: event.channel, text: REMOVED, delegationId: event.delegationId };
    case "respond":
      return { kind: "respond", outOfBand: event.outOfBand };
    case "tool_result":
      return { kind: "tool_result", callId: event.callId, output: "{}" };
    case "commit":
    case "clear":
    case "cancel":
    case "close":
      return { kind: event.kind };
    default:
      return undefined;
  }
}

/** Only what a replay needs. It leaves out transcripts, an error's words, and the session's id, which may resume it. */
export function agentStep(event: ServerEvent, withContent: boolean): ServerEvent | undefined {
  switch (event.kind) {
    case "ready":
    case "updated": {
      const { kind, settings, inputFormat, outputFormat } = event;
      return {
        kind,
        settings: withContent ? withoutParameters(settings) : shapeOf(settings),
        inputFormat,
        outputFormat,
      };
    }
    case "tool_call":
      return withContent ? event : { ...event, arguments: "{}" };
    case "error":
      return { ...event, message: "", clientEventId: withContent ? event.clientEventId : undefined };
    case "speech_started":
    case "speech_stopped":
    case "reply_started":
    case "reply_done":
    case "delegation":
    case "delegate_started":
    case "delegate_output":
    case "delegate_done":
      return { ...event, clientEventId: undefined };
    default:
      return undefined;
  }
}
