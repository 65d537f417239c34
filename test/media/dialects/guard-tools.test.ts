import { describe, expect, test } from "vitest";
import { guarded, LIVE, PAIRINGS, REALTIME, RESPOND, toolOutput, WEATHER, WIRE } from "../../support/guard.ts";

describe.each(PAIRINGS)("tool calls, %s to %s", (from, to) => {
  const start = () => guarded(from, to).start(WIRE[from].withTools([WEATHER]));
  const primaryCall = WIRE[from].call("call_prod", "weather", '{"city":"Oslo","days":1}');
  const shadowCall = (id = "call_own") => WIRE[to].call(id, "weather", '{ "days": 1, "city": "Oslo" }');
  const result = [WIRE[from].item(toolOutput("call_prod", "Sleet")), RESPOND];
  const answer = (output: unknown, id = "call_own") => WIRE[to].item(toolOutput(id, output));
  const standIn = expect.stringContaining("unavailable");

  test("a shadow that calls later gets the result at once", () => {
    const rig = start();
    rig.primary(primaryCall);
    rig.caller(...result);
    expect(rig.sent).toEqual([]);
    rig.shadow(shadowCall());
    expect(rig).toMatchObject({ sent: [answer("Sleet"), RESPOND], answered: [["weather", false]] });
  });

  test("a shadow that calls first waits for a slow tool", () => {
    const rig = start();
    rig.shadow(shadowCall());
    rig.primary(primaryCall);
    rig.wait(10_000);
    rig.caller(...result);
    expect(rig.sent).toEqual([answer("Sleet"), RESPOND]);
  });

  test("other arguments get a stand-in", () => {
    const rig = start();
    rig.primary(primaryCall);
    rig.caller(...result);
    rig.shadow(WIRE[to].call("call_own", "weather", '{"city":"Rome"}'));
    rig.wait(3000);
    expect(rig).toMatchObject({ sent: [answer(standIn), RESPOND], answered: [["weather", true]] });
  });

  test("so does a call that the application never answers", () => {
    const rig = start();
    rig.primary(primaryCall);
    rig.shadow(shadowCall());
    rig.wait(15_000);
    expect(rig.sent).toEqual([answer(standIn), RESPOND]);
  });

  test("one request to go on follows all the results, once the shadow's reply has ended", () => {
    const rig = start();
    rig.primary(primaryCall);
    rig.caller(...result);
    rig.shadow(WIRE[to].busy, shadowCall("a"), shadowCall("b"));
    rig.wait(3000);
    expect(rig.take()).toEqual([answer("Sleet", "a"), answer("Sleet", "b")]);
    rig.shadow(WIRE[to].idle);
    expect(rig.take()).toEqual([RESPOND]);
  });

  test("a flood of calls is answered, not kept", () => {
    const rig = start();
    for (let index = 0; index < 1000; index++) rig.shadow(shadowCall(`call_${index}`));
    expect(rig.answered).toHaveLength(1000 - 256);
  });
});

describe("client delegation", () => {
  const delegated = (id: string) => ({ type: "session.delegation.created", delegation: { id, target: "client" } });
  const reply = (delegation_id: string | null, content: unknown = "It ships today.") => ({
    type: "session.commentary.append",
    content,
    delegation_id,
  });

  test.each([
    ["primary", "caller", "shadow"],
    ["primary", "shadow", "caller"],
    ["shadow", "primary", "caller"],
  ] as const)("replies get the shadow's id in the order %s, %s, %s", (...order) => {
    const rig = guarded(LIVE, LIVE).start();
    const messages = { primary: delegated("item_prod"), shadow: delegated("item_own"), caller: reply("item_prod") };
    for (const side of order) rig[side](messages[side]);
    rig.wait(60_000);
    rig.caller(reply("item_prod", "And more."));
    expect(rig.sent).toEqual([reply("item_own"), reply("item_own", "And more.")]);
    expect(rig.answered).toEqual([["delegation", false]]);
  });

  test("a reply that the shadow never asked for is dropped, and its later request gets a stand-in", () => {
    const rig = guarded(LIVE, LIVE).start();
    rig.primary(delegated("item_prod"));
    rig.caller(reply("item_prod"));
    rig.wait(10_000);
    rig.shadow(delegated("item_own"));
    rig.wait(3000);
    expect(rig.sent).toEqual([reply("item_own", expect.stringContaining("cannot"))]);
    expect(rig).toMatchObject({ dropped: ["production_id"], answered: [["delegation", true]] });
  });

  test("a delegation that the application ignores gets one stand-in", () => {
    const rig = guarded(LIVE, LIVE).start();
    rig.primary(delegated("item_prod"));
    rig.shadow(delegated("item_own"));
    rig.wait(60_000);
    expect(rig.answered).toEqual([["delegation", true]]);
  });

  test("Realtime gets a reply as context, and is asked to speak only for an announcement", () => {
    const rig = guarded(LIVE, REALTIME).start();
    const note = { item: { role: "system", content: [{ text: "It ships today." }] } };
    rig.caller(reply("item_prod"), reply(null));
    expect(rig.sent).toMatchObject([note, note, RESPOND]);
  });
});
