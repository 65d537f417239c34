import { describe, expect, test } from "vitest";
import { planCaller } from "../../load/plan.ts";
import { loadSettings } from "../../load/settings.ts";
import { faultOf } from "../../load/thresholds.ts";
import { virtualLoad } from "../support/virtual-load.ts";

const LIVE = "openai-live";
const PROTOCOLS = [LIVE, "openai-realtime"];

/** One call on virtual time. */
function place(protocol, turns) {
  const plan = planCaller(loadSettings.parse({ url: "ws://127.0.0.1:1", protocol, turns }), 0, 1);
  const connections = [];
  const arrivals = [{ atMs: 0, plan }];
  const { clock, finish } = virtualLoad({ protocol, duration: "2m" }, (far) => connections.push(far), { arrivals });
  clock.advance(0);
  const [path] = connections;
  return { call: path.listener, clock, target: path.target, path, finish };
}

describe.each(PROTOCOLS)("%s", (protocol) => {
  test("a caller takes its turns, never talks over the answer, and closes cleanly", async () => {
    const summary = await place(protocol, 8).finish();
    expect(summary.turns).toEqual({ answered: 8 });
    expect(summary.frames.late).toBe(0);
    expect(summary.frames.lost).toBe(protocol === LIVE ? 0 : undefined);
    expect(faultOf(summary)).toBeUndefined();
  });

  test.each([400, 1500])("a reply after %i ms is measured as that and the player's buffer", async (delayMs) => {
    const { target, finish } = place(protocol, 8);
    target.replyAfterFrames = delayMs / 20;
    expect(Math.abs((await finish()).times.response.p50Ms - (delayMs + 60))).toBeLessThanOrEqual(25);
  });

  test("a caller gives up on a target that never answers", async () => {
    const { target, finish } = place(protocol, 2);
    target.onTurn = () => {};
    const summary = await finish();
    expect(summary.turns).toEqual({ censored: 2 });
    expect(summary.acts).toEqual({ gave_up: 2 });
    expect(faultOf(summary)).toBe("The target answered no turn.");
  });

  test("a tool call is answered, and the reply is asked for only when the run that made it is over", async () => {
    const { target, clock, finish } = place(protocol, 1);
    const kinds = () => target.heard.slice(1).map(({ kind }) => kind);
    target.onTurn = () => target.send({ kind: "tool_call", callId: "call_1", name: "find_order", arguments: "{}" });
    clock.advance(4000);
    expect(target.heard.at(-1)).toMatchObject({ kind: "tool_result", callId: "call_1" });
    target.send(protocol === LIVE ? { kind: "delegate_done" } : { kind: "reply_done", interrupted: false });
    expect((await finish()).turns).toEqual({ tool: 1 });
    expect(kinds().slice(0, 2)).toEqual(["tool_result", "respond"]);
  });

  test("a target that never gets ready, or never closes, fails the session", async () => {
    const mute = virtualLoad({ protocol, duration: "1m" }, (far) => (far.delayMs = undefined));
    expect((await mute.finish()).failures).toEqual({ "not ready within 10 s": 1 });

    const stuck = place(protocol, 1);
    stuck.clock.advance(100);
    stuck.path.delayMs = undefined;
    expect((await stuck.finish()).failures).toEqual({ "not closed within 5 s": 1 });
  });

  test("a call ends once, whatever follows its end", async () => {
    const { call, clock, finish } = place(protocol, 5);
    clock.advance(1000);
    call.closed(1011);
    call.leave("clean");
    call.closed(1006);
    expect((await finish()).failures).toEqual({ "ended by the target with close code 1011": 1 });
  });
});

test("frames keep to their deadlines through a 5 s stall, which counts for its whole length", async () => {
  const { target, clock, path, finish } = place(LIVE, 1);
  target.onTurn = () => {
    target.reply();
    clock.after(200, () => (path.delayMs = 5000));
    clock.after(220, () => (path.delayMs = 0));
  };
  clock.advance(7000);
  expect(target.framesHeard).toBe(350);
  const { frames, times } = await finish();
  expect(frames.late).toBeGreaterThanOrEqual(245);
  expect(frames.lost).toBe(0);
  expect(times.frame.maxMs).toBeCloseTo(5000, -2);
});

test("frames that never come are lost, and those on their way at the end are not", async () => {
  const { clock, path, finish } = place(LIVE, 1);
  path.delayMs = 150;
  clock.advance(400);
  path.delayMs = undefined;
  clock.advance(140);
  path.delayMs = 150;
  expect((await finish()).frames.lost).toBe(7);
});

test("a delegation to the client is answered by its id", async () => {
  const { target, clock } = place(LIVE, 1);
  target.onTurn = () => target.send({ kind: "delegation", delegationId: "item_7", target: "client" });
  clock.advance(4000);
  expect(target.heard.at(-1)).toMatchObject({ kind: "context", delegationId: "item_7" });
});

test("a session that expires is no failure", async () => {
  const { target, clock, finish } = place(LIVE, 5);
  clock.advance(1000);
  target.send({ kind: "closed", reason: "expired" });
  expect((await finish()).sessions).toEqual({ started: 1, ready: 1, failed: 0 });
});

test("a full-duplex target that stays open but falls mute fails the session", async () => {
  const { clock, path, finish } = place(LIVE, 50);
  clock.advance(1000);
  path.delayMs = undefined;
  expect((await finish()).failures).toEqual({ "stayed open, but sent no audio for 10 s": 1 });
});
