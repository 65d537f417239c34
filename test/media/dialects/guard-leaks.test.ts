// Plants a marker in every field that names production, and in unknown fields at every depth.
import fc from "fast-check";
import { expect, test } from "vitest";
import { guarded, LIVE, PAIRINGS, REALTIME, toolOutput, userText, WEATHER, WIRE } from "../../support/guard.ts";

const MARK = "PLANTED";
const hosted = ["mcp", "web_search", "shell", "namespace", "custom"].map((type) => ({ type, name: MARK }));
const tools = [{ type: "function", name: WEATHER.name }, { server_url: MARK }, ...hosted];
const tool_choice = { type: "allowed_tools", name: MARK, tools: hosted };
const voice = { id: MARK };
const items = [
  { ...userText("Hi"), id: MARK },
  {
    ...userText(""),
    content: [
      { type: "input_image", image_url: MARK },
      { type: "item_reference", id: MARK },
    ],
  },
  { ...userText(""), content: [{ type: "input_audio", audio: "AAAA" }] },
  { type: "function_call", id: MARK, call_id: `${MARK}_old`, name: "weather", arguments: "{}" },
  toolOutput(`${MARK}_old`, "Rain"),
  toolOutput(MARK, [
    { type: "input_text", text: "Sun" },
    { type: "input_file", file_id: MARK },
  ]),
  { type: "mcp_approval_response", approval_request_id: MARK, approve: true },
  { type: "item_reference", id: MARK },
];

const SESSIONS = {
  [LIVE]: (type: string) => ({
    id: MARK,
    store: true,
    safety_identifier: MARK,
    input: items,
    audio: { format: { type: "audio/pcm", rate: 24_000 }, output: { voice, gain_db: 1 } },
    client: { data_channel: { allowed_client_events: [MARK] } },
    triggers: [{ decisions: { questions: [MARK] } }],
    delegation: { type, decisions: { model: MARK }, responses: { tools, tool_choice, reasoning: { effort: "low" } } },
  }),
  [REALTIME]: () => ({
    id: MARK,
    client_secret: { value: MARK },
    tracing: { group_id: MARK },
    prompt: { id: MARK },
    truncation: { type: "retention_ratio", token_limits: { post_instructions: 1 } },
    audio: { input: { transcription: { model: "m" }, turn_detection: { type: "server_vad" } }, output: { voice } },
    tools,
    tool_choice,
  }),
};

const FROM_CALLER = [
  ...items.flatMap((item) => [
    WIRE[LIVE].item(item),
    WIRE[REALTIME].item(item),
    { type: "decision.item.create", item },
  ]),
  ...["instructions", "thinking", "commentary"].map((channel) => ({
    type: `session.${channel}.append`,
    content: "Note",
    delegation_id: MARK,
  })),
  ...["truncate", "delete", "retrieve"].map((verb) => ({
    type: `conversation.item.${verb}`,
    item_id: MARK,
    audio_end_ms: 1,
  })),
  { type: "response.cancel", response_id: MARK },
  { type: "response.create", response: { tools, tool_choice, input: items, conversation: MARK, prompt: { id: MARK } } },
  {
    type: "response.create",
    response: { conversation: "none", metadata: { call: MARK }, audio: { output: { voice } } },
  },
  { type: "session.output_audio.fixture.play", audio: "AAAA" },
  { type: "decision.create" },
  { type: "decision.item.delete", item_id: MARK },
  { type: "transport.dtmf.send", event: MARK },
  { type: "session.input_audio.mute" },
  { type: MARK },
];

/** The message with extra fields on every object in it. Fields that it has already are kept. */
function planted(value: any, key: string): any {
  if (Array.isArray(value)) return value.map((item) => planted(item, key));
  if (typeof value !== "object" || value === null) return value;
  const extra = [key, "event_id", "previous_item_id", "authorization"].map((name) => [name, MARK]);
  const own = Object.entries(value).map(([name, inner]) => [name, planted(inner, key)]);
  return Object.fromEntries([...extra, ["nested", { tools: hosted }], ...own]);
}

test.each(PAIRINGS)("nothing planted reaches the shadow, %s to %s", (from, to) => {
  const delegated = (id: string) => ({ type: "session.delegation.created", delegation: { id, target: "client" } });
  const side = (name: string, messages: object[]) => fc.tuple(fc.constant(name), fc.constantFrom(...messages));
  const step = fc.oneof(
    { weight: 4, arbitrary: side("caller", FROM_CALLER) },
    side("primary", [WIRE[from].call(MARK, "weather", "{}"), delegated(MARK)]),
    side("shadow", [WIRE[to].call("own", "weather", "{}"), delegated("own"), WIRE[to].busy, WIRE[to].idle]),
    side("update", [{ ...SESSIONS[from]("responses"), instructions: "Changed." }]),
  );
  const key = fc.constantFrom("id", "headers", "__proto__", "constructor", "server_url", "container_id", "metadata");
  let sent = 0;
  const mode = fc.constantFrom("responses", "client", "decisions");
  const property = fc.property(mode, key, fc.array(step, { maxLength: 40, size: "max" }), (type, extraKey, steps) => {
    const rig: any = guarded(from, to).start(planted(SESSIONS[from](type), extraKey));
    for (const [name, message] of steps) {
      rig[name](planted(message, extraKey));
      rig.wait(500);
    }
    rig.wait(20_000);
    sent += rig.sent.length;
    expect(rig.readies).toBe(1);
    expect(JSON.stringify([rig.opening, rig.sent])).not.toMatch(/PLANTED|mcp|"store"|tracing/);
    expect(JSON.stringify([rig.dropped, rig.answered, rig.untranslated])).not.toContain(MARK);
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
  expect(sent).toBeGreaterThan(300);
});
