import { describe, expect, test } from "vitest";
import { PCM_16K, PCM_24K, PCMA, PCMU } from "../../../media/audio/format.ts";
import { guarded, LIVE, PAIRINGS, REALTIME, RESPOND, userText, WEATHER, WIRE } from "../../support/guard.ts";

const MCP = { type: "mcp", server_label: "crm", authorization: "secret" };
const created = { type: "session.created", session: { instructions: "Stock." } };
const speech = { type: "input_audio_buffer.append", audio: "AAAA" };

describe.each(PAIRINGS)("%s to %s", (from, to) => {
  test("instructions and function tools carry over, and hosted tools do not", () => {
    const tools = WIRE[from].withTools([MCP, WEATHER], { type: "mcp", server_label: "crm" });
    const rig = guarded(from, to).start({ instructions: "Be brief.", ...tools });
    expect(rig.opening.session.instructions).toBe("Be brief.");
    expect(WIRE[to].toolsOf(rig.opening.session)).toMatchObject({ tools: [WEATHER], tool_choice: "auto" });
    expect(rig).toMatchObject({ readies: 1, dropped: ["hosted_tool"], sent: [] });
  });

  test.each([
    [[WEATHER], { type: "function", name: "weather" }, { type: "function", name: "weather" }],
    [[WEATHER], "required", "required"],
    [[MCP], "required", "auto"],
    [[WEATHER], { type: "function", name: "gone" }, "auto"],
  ])("tool choice %#", (tools, choice, expected) => {
    const rig = guarded(from, to).start(WIRE[from].withTools(tools, choice));
    expect(WIRE[to].toolsOf(rig.opening.session).tool_choice).toEqual(expected);
  });

  test("later tools follow, and an update that changes nothing is not sent", () => {
    const rig = guarded(from, to).start(WIRE[from].withTools([]));
    rig.update(WIRE[from].withTools([WEATHER, MCP]));
    rig.update(WIRE[from].withTools([WEATHER]));
    expect(rig.sent.map((message) => WIRE[to].toolsOf(message.session).tools)).toEqual([[WEATHER]]);
  });

  test("the overlay wins, at the start and later", () => {
    const rig = guarded(from, to, { model: "next", instructions: "Mine." }).start({ instructions: "First." });
    rig.update({ instructions: "Second." });
    expect(rig.opening.session).toMatchObject({ model: "next", instructions: "Mine." });
    expect(rig.sent).toEqual([]);
  });

  test("G.711 stays G.711", () => {
    const format = { type: "audio/pcmu" };
    const audio = from === LIVE ? { format } : { input: { format }, output: { format } };
    expect(guarded(from, to).start({ audio }).guard).toMatchObject({ inputFormat: PCMU, outputFormat: PCMU });
  });

  test("closing sends one close where there is one, and then nothing", () => {
    const rig = guarded(from, to).start();
    if (from === LIVE) rig.caller({ type: "session.close" });
    rig.guard.close();
    rig.guard.close();
    rig.caller(RESPOND);
    expect(rig.sent).toEqual(to === LIVE ? [{ type: "session.close" }] : []);
  });
});

describe("when a Live shadow of a Realtime primary starts", () => {
  test("once the caller's update has been echoed, even if it is already talking", () => {
    const rig = guarded(REALTIME, LIVE);
    rig.caller({ type: "session.update", session: { instructions: "Asked." } }, speech);
    rig.primary(created);
    expect(rig.opening).toBeUndefined();
    rig.primary({ type: "session.updated", session: { instructions: "Echoed." } });
    expect(rig.opening.session.instructions).toBe("Echoed.");
    expect(rig.readies).toBe(0);
  });

  test("when the caller talks with no update outstanding, with settings that it never sent", () => {
    const rig = guarded(REALTIME, LIVE);
    rig.primary(created);
    rig.caller(speech);
    expect(rig.opening.session.instructions).toBe("Stock.");
  });

  test("without an update that the primary refused", () => {
    const rig = guarded(REALTIME, LIVE);
    rig.primary(created);
    rig.caller({ type: "session.update", event_id: "e1", session: { instructions: "Refused." } }, speech);
    rig.primary({ type: "error", error: { code: "invalid_value", event_id: "e1" } });
    expect(rig.opening.session.instructions).toBe("Stock.");
  });

  test.each([[[]], [[{ type: "session.update", session: {} }]]])("after a bounded wait %#", (messages) => {
    const rig = guarded(REALTIME, LIVE);
    rig.primary(created);
    rig.caller(...messages);
    rig.wait(1750);
    expect(rig.opening).toBeUndefined();
    rig.wait(250);
    expect(rig.opening.type).toBe("session.start");
  });

  test("never, if the primary does not", () => {
    const rig = guarded(REALTIME, LIVE);
    rig.caller(speech);
    rig.wait(10_000);
    rig.guard.close();
    expect(rig).toMatchObject({ opening: undefined, sent: [] });
  });
});

test("Realtime's own settings are listed once, and neither its model nor a strange voice crosses", () => {
  const audio = { input: { turn_detection: null, transcription: { model: "whisper-1" } }, output: { voice: "fable" } };
  const rig = guarded(REALTIME, LIVE).start({ model: "gpt-realtime-2.1", audio });
  rig.update({ audio });
  expect(rig.opening.session).toEqual({
    model: "gpt-live-1.1",
    audio: { format: { type: "audio/pcm", rate: 24_000 } },
    delegation: { type: "responses", responses: { model: "gpt-6.2-sol" } },
  });
  expect(rig.untranslated).toEqual(["model", "voice", "manual_turns", "audio.input.transcription"]);
});

test("the overlay can change the delegate's model, or the kind of delegation", () => {
  const start = (delegation: object) => guarded(REALTIME, LIVE, { delegation }).start({ tools: [WEATHER] });
  const { responses } = start({ responses: { model: "small" } }).opening.session.delegation;
  expect(responses).toEqual({ model: "small", tools: [WEATHER] });
  const client = start({ type: "client" });
  expect(client.opening.session.delegation).toEqual({ type: "client" });
  expect(client.untranslated).toEqual(["tools"]);
});

test("new instructions are appended to Live in pieces that it accepts", () => {
  const rig = guarded(REALTIME, LIVE).start({ instructions: "Be brief." });
  const appended = () => rig.take().flatMap(({ type, content }) => (type.endsWith("append") ? [content] : []));
  rig.update({ instructions: "Be brief. Speak French." });
  expect(appended()).toEqual(["Speak French."]);

  const instructions = `${"word ".repeat(500)}x${"😀".repeat(600)}`;
  rig.update({ instructions });
  const pieces = appended();
  expect(pieces.join("")).toBe(`Your earlier instructions no longer apply. ${instructions}`);
  expect(pieces.every((piece) => Buffer.byteLength(piece) <= 1000 && piece.isWellFormed())).toBe(true);
  expect(rig.untranslated).toContain("replaced_instructions");
});

test("Live's history, voice and delegate's instructions reach Realtime; 16 kHz does not", () => {
  const rig = guarded(LIVE, REALTIME).start({
    model: "gpt-live-1",
    instructions: "Speak.",
    input: [userText("Earlier")],
    audio: { format: { type: "audio/pcm", rate: 16_000 }, output: { voice: "marin" } },
    delegation: { type: "responses", responses: { instructions: "Look up.", tools: [{ ...WEATHER, strict: true }] } },
  });
  expect(rig.opening.session).toEqual({
    type: "realtime",
    instructions: "Speak.\n\nLook up.",
    tools: [WEATHER],
    audio: { output: { voice: "marin" } },
  });
  expect(rig.sent).toEqual([WIRE[REALTIME].item(userText("Earlier"))]);
  expect(rig.guard.inputFormat).toEqual(PCM_24K);
});

test("storage, the user's id and Decisions are removed from Live, and counted", () => {
  const session = { model: "gpt-live-1", speech_eagerness: "high" };
  const rig = guarded(LIVE, LIVE).start({ ...session, store: true, safety_identifier: "u1", triggers: [{}] });
  expect(rig.opening.session).toEqual({ ...session, audio: { format: { type: "audio/pcm", rate: 24_000 } } });
  expect(rig.dropped).toEqual(["store", "safety_identifier", "decisions"]);
});

test("a change of format reaches Realtime, whose output changes when it says so, but not Live", () => {
  const change = { input_audio_format: "g711_alaw", output_audio_format: "g711_alaw" };
  const rig = guarded(REALTIME, REALTIME).start();
  rig.update(change);
  expect(rig.guard).toMatchObject({ inputFormat: PCMA, outputFormat: PCM_24K });
  rig.shadow({ type: "session.updated", session: rig.sent[0].session });
  expect(rig.guard.outputFormat).toEqual(PCMA);

  const fixed = guarded(REALTIME, LIVE, { audio: { format: { type: "audio/pcm", rate: 16_000 } } }).start();
  fixed.update(change);
  expect(fixed.guard).toMatchObject({ inputFormat: PCM_16K, outputFormat: PCM_16K });
  expect(fixed.sent).toEqual([]);
});

test("what follows an update does not overtake it", () => {
  const rig = guarded(REALTIME, REALTIME).start();
  rig.caller({ type: "session.update", session: { instructions: "New." } }, RESPOND);
  rig.primary({ type: "session.updated", session: { instructions: "New." } });
  expect(rig.sent.map((message) => message.type)).toEqual(["session.update", "response.create"]);
});
