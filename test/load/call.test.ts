import { describe, expect, test } from "vitest";
import { Call } from "../../load/call.ts";
import { faultOf } from "../../load/summary-text.ts";
import { Tally } from "../../load/tally.ts";
import { prepareRepertoire } from "../../load/utterances.ts";
import { VirtualClock } from "../../media/clock.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { seeded } from "../../media/random.ts";
import { SessionMeter } from "../../telemetry/meters/session.ts";
import { meterSettings } from "../../telemetry/meters/settings.ts";
import { ScriptedTarget } from "../support/scripted-target.ts";

const LIVE = "openai-live";
const PROTOCOLS = [LIVE, "openai-realtime"];
const repertoires = Object.fromEntries(PROTOCOLS.map((name) => [name, prepareRepertoire(DIALECTS[name], [])]));

/** A call on virtual time. `path.delayMs` is how long the target's messages take; without one they are lost. */
function place(protocol, turns) {
  const dialect = DIALECTS[protocol];
  const clock = new VirtualClock();
  const tally = new Tally(undefined);
  const labels = { route: "load", site: "", region: "", source: "", transport: "websocket", configHash: "" };
  const settings = meterSettings.parse({});
  const meter = new SessionMeter({ session: "0", labels, callHash: "", at: 0, nowMs: 0, settings, sink: tally });
  const path = { delayMs: 0 };
  let lastMs = 0;
  const back = (run) => {
    if (path.delayMs !== undefined) clock.at((lastMs = Math.max(lastMs, clock.now() + path.delayMs)), run);
  };
  const target = new ScriptedTarget(dialect, (message) => back(() => call.received(message, clock.now())));
  const outcomes = [];
  const ended = (outcome) => {
    outcomes.push(outcome);
    tally.outcome(outcome);
  };
  const options = {
    dialect,
    repertoire: repertoires[protocol],
    turns,
    clock,
    random: seeded(1),
    meter,
    lag() {},
    ended,
  };
  const call = new Call(options, () => ({
    send: (message) => target.receive(message),
    close: () => back(() => call.closed(1000)),
    destroy: () => (path.delayMs = undefined),
  }));
  clock.after(0, () => {
    call.opened(0);
    target.open();
  });
  const finish = () => {
    clock.advance(120_000);
    expect(outcomes).toHaveLength(1);
    return tally.summary();
  };
  return { call, clock, target, path, finish };
}

describe.each(PROTOCOLS)("%s", (protocol) => {
  test("a caller takes its turns, never talks over the answer, and closes cleanly", () => {
    const summary = place(protocol, 8).finish();
    expect(summary.turns).toEqual({ answered: 8, abandoned: 0 });
    expect(summary.frames.late).toBe(0);
    expect(summary.frames.lost).toBe(protocol === LIVE ? 0 : undefined);
    expect(faultOf(summary)).toBeUndefined();
  });

  test.each([400, 1500])("a reply after %i ms is measured as that and the player's buffer", (delayMs) => {
    const { target, finish } = place(protocol, 8);
    target.replyAfterFrames = delayMs / 20;
    expect(Math.abs(finish().times.response.p50Ms - (delayMs + 60))).toBeLessThanOrEqual(21);
  });

  test("a caller gives up on a target that never answers", () => {
    const { target, finish } = place(protocol, 2);
    target.onTurn = () => {};
    const summary = finish();
    expect(summary.turns).toEqual({ censored: 2, abandoned: 2 });
    expect(faultOf(summary)).toBe("The target answered no turn.");
  });

  test("a tool call is answered, and the reply is asked for only when the run that made it is over", () => {
    const { target, clock, finish } = place(protocol, 1);
    const kinds = () => target.heard.slice(1).map(({ kind }) => kind);
    target.onTurn = () => target.send({ kind: "tool_call", callId: "call_1", name: "find_order", arguments: "{}" });
    clock.advance(4000);
    expect(target.heard.at(-1)).toMatchObject({ kind: "tool_result", callId: "call_1" });
    target.send(protocol === LIVE ? { kind: "delegate_done" } : { kind: "reply_done", interrupted: false });
    expect(finish().turns).toEqual({ tool: 1, abandoned: 0 });
    expect(kinds().slice(0, 2)).toEqual(["tool_result", "respond"]);
  });

  test("a target that never gets ready, or never closes, fails the session", () => {
    const mute = place(protocol, 1);
    mute.path.delayMs = undefined;
    expect(mute.finish().failures).toEqual({ "not ready within 10 s": 1 });

    const stuck = place(protocol, 1);
    stuck.clock.advance(100);
    stuck.path.delayMs = undefined;
    expect(stuck.finish().failures).toEqual({ "not closed within 5 s": 1 });
  });

  test("a call ends once, whatever follows its end", () => {
    const { call, clock, finish } = place(protocol, 5);
    clock.advance(1000);
    call.closed(1011);
    call.hangUp();
    call.closed(1006);
    expect(finish().failures).toEqual({ "ended by the target with close code 1011": 1 });
  });
});

test("frames keep to their deadlines through a 5 s stall, which counts for its whole length", () => {
  const { target, clock, path, finish } = place(LIVE, 1);
  target.onTurn = () => {
    target.reply();
    clock.after(200, () => (path.delayMs = 5000));
    clock.after(220, () => (path.delayMs = 0));
  };
  clock.advance(7000);
  expect(target.framesHeard).toBe(350);
  const { frames, times } = finish();
  expect(frames.late).toBeGreaterThanOrEqual(245);
  expect(frames.lost).toBe(0);
  expect(times.frame.maxMs).toBeCloseTo(5000, -1);
});

test("frames that never come are lost, and those on their way at the end are not", () => {
  const { clock, path, finish } = place(LIVE, 1);
  path.delayMs = 150;
  clock.advance(400);
  path.delayMs = undefined;
  clock.advance(140);
  path.delayMs = 150;
  expect(finish().frames.lost).toBe(7);
});

test("a delegation to the client is answered by its id", () => {
  const { target, clock } = place(LIVE, 1);
  target.onTurn = () => target.send({ kind: "delegation", delegationId: "item_7", target: "client" });
  clock.advance(4000);
  expect(target.heard.at(-1)).toMatchObject({ kind: "context", delegationId: "item_7" });
});

test("a session that expires is no failure", () => {
  const { target, clock, finish } = place(LIVE, 5);
  clock.advance(1000);
  target.send({ kind: "closed", reason: "expired" });
  expect(finish().sessions).toEqual({ started: 1, ready: 1, failed: 0 });
});
