import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { PCM_24K, PCMU } from "../../../media/audio/format.ts";
import { DIALECTS } from "../../../media/dialects/registry.ts";

const { "openai-live": live, "openai-realtime": realtime } = DIALECTS;
const call = { callId: "call_1", name: "weather", arguments: "{}" };
const settings = {
  instructions: "Be brief.",
  voice: "marin",
  inputFormat: PCMU,
  outputFormat: PCMU,
  tools: [{ name: "weather", parameters: { type: "object" } }],
  toolChoice: { name: "weather" },
};
const echo = { settings, inputFormat: PCMU, outputFormat: PCMU, sessionId: "s1" };
const audio = { kind: "audio", audio: Buffer.from([1, 2, 3, 4]) };

const CLIENT = [
  { kind: "update", settings: { tools: settings.tools } },
  audio,
  { kind: "text", role: "user", text: "Hello", eventId: "e1" },
  { kind: "tool_call", ...call },
  { kind: "tool_result", callId: "call_1", output: "Rain" },
  { kind: "respond" },
];
const SERVER = [
  { kind: "ready", ...echo },
  { kind: "updated", ...echo },
  audio,
  { kind: "transcript", speaker: "caller", text: "Hi", final: false },
  { kind: "transcript", speaker: "agent", text: "Hello", final: false },
  { kind: "tool_call", ...call },
  { kind: "error", code: "rate_limit_exceeded", message: "Slow down", quota: true, clientEventId: "e1" },
  { kind: "error", code: "invalid_value", message: "No", quota: false },
];

const CASES: { dialect: typeof live; client: any[]; server: any[] }[] = [
  {
    dialect: live,
    client: [
      ...CLIENT,
      { kind: "start", settings },
      { kind: "mute", muted: true },
      { kind: "context", channel: "thinking", text: "Note", delegationId: "item_1" },
      { kind: "close" },
    ],
    server: [
      ...SERVER,
      { kind: "delegation", delegationId: "item_1", target: "client", atMs: 200 },
      { kind: "delegate_started", delegationId: "item_1" },
      { kind: "delegate_done", delegationId: "item_1" },
      { kind: "usage", seconds: 15, contextRatio: 0.5 },
      { kind: "closed", reason: "expired", usage: { seconds: 20 } },
    ],
  },
  {
    dialect: realtime,
    client: [
      ...CLIENT,
      { kind: "update", settings: { ...settings, manualTurns: true } },
      { kind: "respond", settings: { instructions: "Greet." } },
      { kind: "truncate", itemId: "item_1", audioEndMs: 300 },
      ...["commit", "clear", "cancel"].map((kind) => ({ kind })),
    ],
    server: [
      ...SERVER,
      { kind: "speech_started", atMs: 100 },
      { kind: "speech_stopped", atMs: 900 },
      { kind: "reply_started" },
      { kind: "reply_done", interrupted: true, usage: { inputTokens: 3, outputTokens: 4 } },
    ],
  },
];

/** Every path to a value in the message. */
function paths(value: any): string[][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[key], ...paths(value[key]).map((rest) => [key, ...rest])]);
}

function replaced(value: any, [key, ...rest]: string[], replacement: unknown): any {
  if (key === undefined) return replacement;
  return Object.assign(structuredClone(value), { [key]: replaced(value[key], rest, replacement) });
}

describe.each(CASES)("$dialect.name", ({ dialect, client, server }) => {
  const [clientEncoder, serverEncoder] = [dialect.clientEncoder(), dialect.serverEncoder()];
  clientEncoder.encode({ kind: "start", settings });
  const overWire = (message: any) => dialect.parse(dialect.serialize(message))!;

  test.each(client)("a client's $kind survives the wire", (event) => {
    expect(clientEncoder.encode(event).map(overWire).flatMap(dialect.decodeClient)).toMatchObject([event]);
  });

  test.each(server)("a server's $kind survives the wire", (event) => {
    const decoded = serverEncoder.encode(event).map(overWire).flatMap(dialect.decodeServer);
    expect(decoded.filter(({ kind }) => kind === event.kind)).toMatchObject([event]);
    expect(decoded).not.toContainEqual({ kind: "unknown" });
  });

  test("any value in any field decodes to events that can be cloned and encoded", () => {
    const messages = [...client.flatMap(clientEncoder.encode), ...server.flatMap((e) => serverEncoder.encode(e))];
    const deep = JSON.parse(`${'{"a":'.repeat(20_000)}1${"}".repeat(20_000)}`);
    const values = [
      null,
      0,
      "",
      [],
      [null],
      { toString: 1 },
      deep,
      ...fc.sample(fc.jsonValue(), { seed: 1, numRuns: 6 }),
    ];
    for (const message of messages) {
      for (const path of paths(message)) {
        for (const value of values) {
          const damaged = replaced(message, path, value);
          const fromClient = structuredClone(dialect.decodeClient(damaged));
          const fromServer = structuredClone(dialect.decodeServer(damaged));
          fromClient.flatMap(dialect.clientEncoder().encode).forEach(dialect.serialize);
          expect(fromClient.length && fromServer.length).toBeGreaterThan(0);
        }
      }
    }
  });

  test.each([
    ["/v1/live/sessions", "", true],
    ["/v1/realtime", "model=gpt-realtime&my_call_id=7", true],
    ["/attachments/%zz", "", true],
    ["/v1/live/sessions/live_1/attach", "", false],
    ["//openai/v1/live//sessions/live_1/fork/", "", false],
    ["/v1/live/sessions/live_1%2F%41ttach", "", false],
    ["/%zz/live_1/%2566ork;x", "", false],
    ["/v1/realtime/translations", "", false],
    ["/v1/realtime", "?call_id=rtc_1", false],
    ["/v1/realtime", "model=m&call%5Fid=rtc_1", false],
    ["/v1/realtime", new URLSearchParams("intent=chat&intent=transcription"), false],
  ])("%s?%s may be shadowed: %s", (path, query, expected) => {
    expect(dialect.shadowable(path, query)).toBe(expected);
  });
});

test("beta Realtime's flat settings are read, and written in today's shape", () => {
  const session = {
    modalities: ["text", "audio"],
    voice: "ash",
    input_audio_format: "g711_ulaw",
    turn_detection: null,
  };
  const [event]: any = realtime.decodeServer({ type: "session.updated", session });
  expect(event).toMatchObject({ inputFormat: PCMU, outputFormat: PCM_24K, settings: { manualTurns: true } });
  expect(realtime.clientEncoder().encode({ kind: "update", settings: event.settings })[0]!.session).toEqual({
    type: "realtime",
    output_modalities: ["audio"],
    audio: { input: { format: { type: "audio/pcmu" }, turn_detection: null }, output: { voice: "ash" } },
  });
});

test("a Realtime reply that fails on quota is an error", () => {
  const error = { type: "insufficient_quota", code: null };
  const events = realtime.decodeServer({
    type: "response.done",
    response: { status: "failed", status_details: { error } },
  });
  expect(events).toMatchObject([{ kind: "error", code: "insufficient_quota", quota: true }, { kind: "reply_done" }]);
});
