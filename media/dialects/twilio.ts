// The `twilio` and `twilio-fork` dialects: Media Streams, in which Twilio is the client and the bot is the server.
// No id of the real call is ever decoded, and each client encoder makes up its own: a bot that holds a real call id can
// hang that call up.
import { randomBytes } from "node:crypto";
import { bytesPerMs, PCMU } from "../audio/format.ts";
import type { JsonObject } from "../json.ts";
import { jsonText, OTHER, readAudioField, removals, UNKNOWN, unlistedIn } from "./common.ts";
import type { ClientEvent, Dialect, Encoder, ServerEvent, SessionSettings } from "./dialect.ts";
import { asString, defined, fieldsOf, layOver } from "./fields.ts";
import { audioMessageBytes, audioReader, audioWriter, base64Of, writeAudioMessage } from "./json-audio.ts";

/** Twilio's id for anything: two letters for the kind, then 32 hex digits. */
const SID = /[a-z]{2}[\da-f]{32}/i;
const ACCOUNTED = ["streamSid", "accountSid", "callSid", "tracks", "customParameters", "mediaFormat"];
const BOTH_TRACKS = ["inbound", "outbound"];
const MAX_MARK_LENGTH = 1024;

const mintSid = (kind: string): string => kind + randomBytes(16).toString("hex");

function readStart(start: JsonObject): SessionSettings {
  const ids = [start.callSid, start.accountSid, start.streamSid].flatMap((id) => asString(id) || []);
  const given = Object.entries(fieldsOf(start.customParameters));
  const harmless = given.filter(
    (entry): entry is [string, string] =>
      typeof entry[1] === "string" && !SID.test(entry[1]) && !ids.some((id) => String(entry[1]).includes(id)),
  );
  return defined({
    parameters: Object.fromEntries(harmless),
    native: Array.isArray(start.tracks) && start.tracks.includes("outbound") ? { tracks: BOTH_TRACKS } : undefined,
    ...removals(unlistedIn(start, undefined, ACCOUNTED), { production_id: harmless.length < given.length }),
  });
}

function clientEvent(message: JsonObject): ClientEvent {
  switch (message.event) {
    case "connected":
      return { kind: "preamble" };
    case "start":
      return { kind: "start", settings: readStart(fieldsOf(message.start)) };
    case "media": {
      const { track, payload } = fieldsOf(message.media);
      const event = readAudioField(payload);
      return event.kind === "audio" && track === "outbound" ? { kind: "heard", audio: event.audio } : event;
    }
    case "dtmf": {
      const digit = asString(fieldsOf(message.dtmf).digit);
      return digit && /^[\d*#A-D]$/.test(digit) ? { kind: "native", message: { digit } } : UNKNOWN;
    }
    case "mark":
      return { kind: "played", name: asString(fieldsOf(message.mark).name) ?? "" };
    case "stop":
      return { kind: "close" };
    default:
      return UNKNOWN;
  }
}

/** Twilio takes three messages from a bot, and calls anything else a protocol error. */
function serverEvent(message: JsonObject): ServerEvent {
  const name = asString(fieldsOf(message.mark).name);
  if (message.event === "clear") return { kind: "reply_done", interrupted: true };
  if (message.event === "mark" && name !== undefined && name.length <= MAX_MARK_LENGTH) return { kind: "mark", name };
  const event = message.event === "media" ? readAudioField(fieldsOf(message.media).payload) : UNKNOWN;
  if (event.kind === "audio") return event;
  return { kind: "error", code: "protocol_error", message: "Twilio would refuse this message", quota: false };
}

function clientEncoder(fork: boolean): Encoder<ClientEvent> {
  const call = { accountSid: mintSid("AC"), callSid: mintSid("CA") };
  const streamSid = mintSid("MZ");
  const tail = `"},"streamSid":"${streamSid}"}`;
  const sent = { inbound: { chunks: 0, bytes: 0 }, outbound: { chunks: 0, bytes: 0 } };
  let sequence = 0;

  const numbered = (event: string, body: JsonObject): JsonObject[] => [
    { event, sequenceNumber: String(++sequence), [event]: body, streamSid },
  ];
  const timestampOf = (track: keyof typeof sent): number => Math.round(sent[track].bytes / bytesPerMs(PCMU));
  const head = (): string =>
    `{"event":"media","sequenceNumber":"${sequence + 1}","media":{"track":"inbound",` +
    `"chunk":"${sent.inbound.chunks + 1}","timestamp":"${timestampOf("inbound")}","payload":"`;

  function media(track: keyof typeof sent, audio: Uint8Array): JsonObject[] {
    const place = { track, chunk: String(++sent[track].chunks), timestamp: String(timestampOf(track)) };
    sent[track].bytes += audio.length;
    return numbered("media", { ...place, payload: base64Of(audio) });
  }

  function start({ parameters = {}, native }: SessionSettings): JsonObject {
    const mediaFormat = { encoding: "audio/x-mulaw", sampleRate: PCMU.rate, channels: 1 };
    const body = layOver(
      { ...call, streamSid, tracks: ["inbound"], customParameters: parameters, mediaFormat },
      native,
    );
    return fork ? body : { ...body, tracks: ["inbound"] };
  }

  return {
    encode(event) {
      switch (event.kind) {
        case "start":
          return [
            { event: "connected", protocol: "Call", version: "1.0.0" },
            ...numbered("start", start(event.settings)),
          ];
        case "audio":
          return media("inbound", event.audio);
        case "heard":
          return fork ? media("outbound", event.audio) : [];
        case "native":
          return numbered("dtmf", { track: "inbound_track", digit: event.message.digit });
        case "played":
          return fork ? [] : numbered("mark", { name: event.name });
        case "close":
          return numbered("stop", call);
        default:
          return [];
      }
    },
    audioMessageBytes: (audioBytes) => audioMessageBytes(head(), audioBytes, tail),
    writeAudio(audio, target, offset) {
      const end = writeAudioMessage(head(), audio, target, offset, tail);
      sequence++;
      sent.inbound.chunks++;
      sent.inbound.bytes += audio.length;
      return end;
    },
  };
}

/** A `ready` event sends nothing, and gives the stream's id as its `sessionId`. */
function serverEncoder(): Encoder<ServerEvent> {
  let streamSid = mintSid("MZ");
  const media = (payload: string): JsonObject => ({ event: "media", streamSid, media: { payload } });
  const encoder: Encoder<ServerEvent> = {
    ...audioWriter(media),
    encode(event) {
      if (event.kind === "audio") return [media(base64Of(event.audio))];
      if (event.kind === "mark") return [{ event: "mark", streamSid, mark: { name: event.name } }];
      if (event.kind === "reply_done" && event.interrupted) return [{ event: "clear", streamSid }];
      if (event.kind === "ready" && event.sessionId) {
        streamSid = event.sessionId;
        Object.assign(encoder, audioWriter(media));
      }
      return [];
    },
  };
  return encoder;
}

const readIn = audioReader({
  event: ["media"],
  sequenceNumber: "id",
  streamSid: "id",
  media: { track: ["inbound"], chunk: "id", timestamp: "id", payload: "audio" },
});
const readOut = audioReader({ event: ["media"], streamSid: "id", media: { payload: "audio" } });

export const twilio: Dialect = {
  name: "twilio",
  continuous: false,
  defaultPath: "/",
  speaksFirst: "client",
  reports: ["audio", "error"],
  formats: [PCMU],
  outputFormat: PCMU,
  framed: true,
  fixedAtStart: false,
  ...jsonText,
  withholds: "call, account and stream ids, custom parameters that are not forwarded, and production's marks",
  shadowable: () => true,
  readAudio: (direction, payload, start, end) => (direction === "in" ? readIn : readOut)(payload, start, end),
  decodeClient: (message) => [clientEvent(message)],
  decodeServer: (message) => [serverEvent(message)],
  clientEncoder: () => clientEncoder(false),
  serverEncoder,
  adopt: ({ parameters }) => ({ parameters }),
};

/** `<Start><Stream>`: the backend only listens, and Twilio ignores whatever it sends. */
export const twilioFork: Dialect = {
  ...twilio,
  name: "twilio-fork",
  reports: [],
  readAudio: (direction, payload, start, end) => (direction === "in" ? readIn(payload, start, end) : undefined),
  decodeServer: () => [OTHER],
  clientEncoder: () => clientEncoder(true),
};
