// The `raw` dialect: an in-house protocol, described in the config. Nothing of a caller's but audio is decoded, so
// nothing else can reach a shadow.
import { isObject, type JsonObject } from "../../json.ts";
import { jsonText, OTHER, readAudioField } from "../common.ts";
import type { ClientEvent, Dialect, Report, ServerEvent } from "../dialect.ts";
import { layOver } from "../fields.ts";
import { matches, RawStream } from "./audio.ts";
import type { RawSettings } from "./settings.ts";

export function raw(settings: RawSettings): Dialect {
  const { input, output = input, start, stop, ready, replyDone, interrupt, error } = settings;
  const streams = { in: new RawStream(input), out: new RawStream(output) };
  const formats = { inputFormat: streams.in.format, outputFormat: streams.out.format };
  const signals: [pattern: JsonObject | undefined, event: ServerEvent][] = [
    [error, { kind: "error", code: "error", message: "", quota: false }],
    [ready, { kind: "ready", settings: {}, ...formats }],
    [interrupt, { kind: "reply_done", interrupted: true }],
    [replyDone, { kind: "reply_done", interrupted: false }],
  ];

  function decodeClient(message: JsonObject): ClientEvent {
    const audio = streams.in.audioIn(message);
    if (audio !== undefined) return readAudioField(audio);
    if (start && matches(message, start)) return { kind: "start", settings: {} };
    return stop && matches(message, stop) ? { kind: "close" } : OTHER;
  }

  function decodeServer(message: JsonObject): ServerEvent[] {
    const audio = streams.out.audioIn(message);
    const signal = signals.find(([pattern]) => pattern && matches(message, pattern));
    const events = [...(audio === undefined ? [] : [readAudioField(audio)]), ...(signal ? [signal[1]] : [])];
    return events.length > 0 ? events : [OTHER];
  }

  function clientControl(event: ClientEvent): JsonObject | undefined {
    if (event.kind !== "start") return event.kind === "close" ? stop : undefined;
    const opening = layOver(start ?? {}, event.settings.native);
    return isObject(start) || Object.keys(opening).length > 0 ? opening : undefined;
  }

  function serverControl(event: ServerEvent): JsonObject | undefined {
    if (event.kind === "reply_done") return event.interrupted ? interrupt : replyDone;
    return event.kind === "ready" ? ready : event.kind === "error" ? error : undefined;
  }

  const reports: (Report | undefined)[] = ["audio", ready && "ready", error && "error"];
  return {
    name: "raw",
    continuous: settings.continuous,
    defaultPath: "/",
    speaksFirst: "client",
    ...jsonText,
    binary: input.path === undefined,
    textControl: true,
    reports: reports.filter((report) => report !== undefined),
    formats: [formats.inputFormat],
    outputFormat: formats.outputFormat,
    framed: input.encoding === "opus",
    fixedAtStart: false,
    withholds: "every message but audio",
    shadowable: () => true,
    readAudio: (direction, payload, from, end) => streams[direction].read(payload, from, end),
    decompressor: (direction) => streams[direction].decompressor(),
    decodeClient: (message) => [decodeClient(message)],
    decodeServer,
    clientEncoder: () => streams.in.encoder(clientControl),
    serverEncoder: () => streams.out.encoder(serverControl),
    adopt: () => ({}),
  };
}
