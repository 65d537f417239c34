import { expect, test } from "vitest";
import { guarded, LIVE, PAIRINGS, REALTIME, RESPOND, toolOutput, userText, WIRE } from "../../support/guard.ts";

const MANUAL = { audio: { input: { turn_detection: null } } };
const COMMIT = { type: "input_audio_buffer.commit" };
const { item, busy, idle } = WIRE[REALTIME];

test.each(PAIRINGS)("a typed turn is asked of the shadow too, %s to %s", (from, to) => {
  const rig = guarded(from, to).start(WIRE[from].withTools([]));
  rig.caller(WIRE[from].item(userText("Hello")), RESPOND);
  expect(rig.sent).toEqual([WIRE[to].item(userText("Hello")), RESPOND]);
});

test("Live without a delegate, which refuses items, gets a typed turn as context", () => {
  const rig = guarded(REALTIME, LIVE, { delegation: { type: "client" } }).start();
  rig.caller(item(userText("Hello")), RESPOND);
  expect(rig.sent).toMatchObject([
    { type: "session.thinking.append", content: "The user typed: Hello", delegation_id: null },
    { type: "session.instructions.append" },
  ]);
});

test("a greeting asked for during setup reaches Live after its start", () => {
  const rig = guarded(REALTIME, LIVE);
  rig.caller({ ...RESPOND, response: { instructions: "Say hello." } });
  expect(rig.sent).toEqual([]);
  rig.start();
  expect(rig.sent).toMatchObject([{ content: "Speak now, without waiting for the user. Say hello." }]);
});

test("manual turns are copied to a shadow that has them, and to no other", () => {
  const sentTo = (...args: [typeof LIVE | typeof REALTIME, object?]) => {
    const rig = guarded(REALTIME, ...args).start(MANUAL);
    rig.caller(COMMIT, RESPOND);
    return rig.sent;
  };
  expect(sentTo(REALTIME)).toEqual([COMMIT, RESPOND]);
  expect(sentTo(REALTIME, { audio: { input: { turn_detection: { type: "semantic_vad" } } } })).toEqual([]);
  expect(sentTo(LIVE)).toEqual([]);
});

test("an idle shadow is not told to cancel, and a busy one is not asked for a second reply", () => {
  const rig = guarded(REALTIME, REALTIME).start();
  const cancel = { type: "response.cancel", response_id: "resp_prod" };
  rig.caller(cancel);
  rig.shadow(busy);
  rig.caller(RESPOND);
  expect(rig.take()).toEqual([]);
  rig.shadow(idle, busy);
  rig.caller(cancel);
  expect(rig.take()).toEqual([RESPOND, { type: "response.cancel" }]);
});

test("history that the client supplies keeps its links under new ids", () => {
  const rig = guarded(REALTIME, REALTIME).start();
  rig.caller(
    { ...item({ ...userText("Hi"), id: "mine" }), previous_item_id: "item_prod" },
    item({ type: "function_call", call_id: "old", name: "weather", arguments: "{}" }),
    item(toolOutput("old", "Rain")),
    { type: "conversation.item.delete", item_id: "mine" },
    { type: "conversation.item.delete", item_id: "item_prod" },
    { type: "conversation.item.truncate", item_id: "item_prod", content_index: 0, audio_end_ms: 5 },
  );
  expect(rig.sent).toEqual([
    item({ ...userText("Hi"), id: "item_shadow_1" }),
    item({ type: "function_call", call_id: "call_shadow_2", name: "weather", arguments: "{}" }),
    item(toolOutput("call_shadow_2", "Rain")),
    { type: "conversation.item.delete", item_id: "item_shadow_1" },
  ]);
  expect(rig.dropped).toEqual(["production_id", "production_id"]);
});

test("a muted caller is not heard by a shadow that has no mute", () => {
  const [mute, unmute] = ["mute", "unmute"].map((verb) => ({ type: `session.input_audio.${verb}` }));
  const [same, other] = [guarded(LIVE, LIVE).start(), guarded(LIVE, REALTIME).start()];
  same.caller(mute);
  other.caller(mute);
  expect([same.sent, same.guard.deaf, other.sent, other.guard.deaf]).toEqual([[mute], false, [], true]);
  other.caller(unmute);
  expect(other.guard.deaf).toBe(false);
});

test("Decisions are evaluated only where the overlay asks for them", () => {
  const [plain, opted] = [guarded(LIVE, LIVE), guarded(LIVE, LIVE, { triggers: [{ type: "decisions" }] })];
  for (const rig of [plain, opted]) rig.start().caller({ type: "decision.create", event_id: "e1" });
  expect(plain).toMatchObject({ sent: [], dropped: ["decisions"] });
  expect(opted.sent).toEqual([{ type: "decision.create", event_id: expect.any(String) }]);
});

test("unknown and forbidden messages are counted", () => {
  const rig = guarded(REALTIME, REALTIME).start();
  rig.caller({ type: "new.thing" }, { type: "output_audio_buffer.clear" }, item({ type: "mcp_approval_response" }));
  expect(rig).toMatchObject({ sent: [], dropped: ["unknown", "not_allowed", "not_allowed"] });
});

test("what waits for a primary that never starts is bounded", () => {
  const rig = guarded(REALTIME, LIVE);
  for (let index = 0; index < 100; index++) rig.caller(item(userText("x".repeat(100_000))));
  expect(rig.dropped).toEqual(Array(80).fill("overflow"));
});

test("a message too large to encode on the media loop is dropped", () => {
  const rig = guarded(REALTIME, LIVE).start();
  rig.caller(item(userText("x".repeat(3_000_000))));
  expect(rig).toMatchObject({ sent: [], dropped: ["overflow"] });
});
