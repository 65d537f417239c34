import { describe, expect, it } from "vitest";
import { PCM_16K } from "../../media/audio/format.ts";
import { metered, track } from "../support/metered.ts";
import { hush, join, toBytes, tone } from "../support/sounds.ts";

const SPEECH = tone(1000);
const REPLY = tone(800, { hz: 300 });
/** Speech that starts at 1 s has its last frame written then. */
const WRITTEN_MS = 1980;
const BUFFER_MS = 60;
const results = (turns) => turns.map(({ outcome, responseMs }) => [outcome, responseMs && Math.round(responseMs)]);

/** The caller speaks at 1 s and at any other times given; the primary answers the first after 300 ms. */
function oneQuestion(shadowOptions = {}, ...againMs) {
  const call = metered();
  const [primary, shadow] = [call.leg("primary"), call.leg("next", shadowOptions)];
  call.says(track(8000, ...[1000, ...againMs].map((atMs) => [atMs, SPEECH])));
  primary.replies(REPLY, WRITTEN_MS + 300);
  return { call, primary, shadow };
}

describe("reply time", () => {
  it("gives n samples for n turns, alike for a turn-based and a continuous leg at any phase", () => {
    const call = metered();
    const [primary, twin, duplex] = [call.leg("primary"), call.leg("twin"), call.leg("duplex", { continuous: true })];
    const turns = Array.from({ length: 20 }, (_, turn) => ({ atMs: 4000 * turn, delayMs: 400 + turn }));
    call.says(track(81_000, ...turns.map(({ atMs }) => [atMs + 1000, SPEECH])));
    const repliesMs = turns.map(({ atMs, delayMs }) => atMs + WRITTEN_MS + delayMs);
    for (const atMs of repliesMs) for (const leg of [primary, twin]) leg.replies(REPLY, atMs);
    // Its first frame is 45 ms late, which must not stay in the player for the rest of the call.
    duplex.plays(track(81_000, ...repliesMs.map((atMs) => [atMs, REPLY])), (positionMs) => Math.max(positionMs, 45));
    call.run(81_000);

    expect(call.turns("primary").map(({ turn }) => turn)).toEqual([...turns.keys()]);
    expect(results(call.turns("primary"))).toEqual(turns.map(({ delayMs }) => ["answered", delayMs + BUFFER_MS]));
    expect(results(call.turns("twin"))).toEqual(results(call.turns("primary")));
    const errorsMs = call.turns("duplex").map(({ responseMs }, at) => responseMs - turns[at].delayMs - BUFFER_MS);
    expect(errorsMs.filter((errorMs) => Math.abs(errorMs) < 1.5)).toHaveLength(20);
    expect(call.records.frames.filter(({ late }) => late > 0)).toEqual([]);
  });

  it("counts silence at the head of a reply, and skips an acknowledgement", () => {
    const { call, shadow } = oneQuestion();
    shadow.replies(join(hush(100), tone(200), hush(700), REPLY), WRITTEN_MS + 100);
    call.run(8000);
    expect(results(call.turns("next"))).toEqual([["answered", 1100 + BUFFER_MS]]);
  });

  it("censors a leg that the caller did not wait for", () => {
    const { call, shadow } = oneQuestion({}, 3500);
    shadow.replies(REPLY, 3600);
    call.run(5000);
    expect(results(call.turns("primary"))).toEqual([["answered", 360]]);
    expect(results(call.turns("next"))).toEqual([["censored", 3500 - WRITTEN_MS + BUFFER_MS]]);
  });

  it("takes a reply that begins just before the caller goes on", () => {
    const { call, shadow } = oneQuestion({}, 3900);
    shadow.plays(REPLY, (positionMs) => 3880 + positionMs);
    call.run(5500);
    expect(results(call.turns("next"))).toEqual([["answered", 3880 - WRITTEN_MS + BUFFER_MS]]);
  });

  it("makes no turn of a short pause that nobody answers, but one of a long wait", () => {
    const call = metered();
    call.leg("primary");
    call.says(track(9000, [1000, SPEECH], [2600, SPEECH]));
    call.run(9000);
    expect(call.turns("primary")).toMatchObject([{ turn: 0, outcome: "censored", speechMs: 2000, ageMs: 3580 }]);
  });

  it("records an answered turn without waiting for the next", () => {
    const { call, shadow } = oneQuestion();
    shadow.replies(REPLY, WRITTEN_MS + 500);
    call.clock.advance(3100);
    expect(call.records.turn).toHaveLength(2);
  });

  it.each([
    ["push-to-talk", 1],
    ["an upload far faster than real time", 100],
  ])("times turns under %s", (_name, speed) => {
    const call = metered();
    const primary = call.leg("primary");
    const question = join(SPEECH, hush(400), SPEECH);
    for (const atMs of [1000, 7000, 13_000]) {
      call.says(question, (positionMs) => atMs + positionMs / speed);
      primary.replies(REPLY, atMs + 2380 / speed + 200);
    }
    call.run(18_000);
    expect(results(call.turns("primary"))).toEqual(Array.from({ length: 3 }, () => ["answered", 260]));
    expect(call.frames("primary", "in").filter(({ uplink }) => uplink > 1)).toEqual([]);
  });

  it("measures from the write to each leg", () => {
    const call = metered();
    const primary = call.leg("primary");
    const span = { ...call.session.callerAudio(toBytes(SPEECH), PCM_16K, 0) };
    call.clock.advance(5);
    call.session.callerAudio(toBytes(hush(20)), PCM_16K, 5);
    primary.sent(span, 40, undefined);
    primary.replies(REPLY, 540);
    call.run(3000);
    expect(results(call.turns("primary"))).toEqual([["answered", 560]]);
  });
});

describe("turns that are counted apart", () => {
  it("sets aside a leg that was speaking, even between two sentences", () => {
    const { call, shadow } = oneQuestion({ continuous: true });
    shadow.plays(track(8000, [900, REPLY], [2150, REPLY]), (positionMs) => positionMs);
    call.run(8000);
    expect(call.turns("next")).toMatchObject([{ outcome: "speaking" }]);
  });

  it("sets aside a leg that waited for a tool", () => {
    const { call, shadow } = oneQuestion();
    call.clock.at(2200, (nowMs) => shadow.toolCall("clock", nowMs));
    shadow.replies(REPLY, 3000);
    call.run(8000);
    expect(call.records.turn.map(({ outcome }) => outcome)).toEqual(["answered", "tool"]);
  });

  it("counts neither leg while the shadow is starting, except in the primary's own evidence", () => {
    const { call } = oneQuestion({ readyMs: 2100 });
    call.run(8000);
    const [alone, pair] = call.records.evidence;
    expect(call.records.turn.map(({ outcome }) => outcome)).toEqual(["starting", "starting"]);
    expect(alone.primary.turns).toMatchObject([{ outcome: "answered" }]);
    expect([pair.primary.turns, pair.shadow.turns]).toEqual([[{ outcome: "starting" }], [{ outcome: "starting" }]]);
  });

  it.each([
    ["shed", "spoiled"],
    ["abnormal_close", "censored"],
  ] as const)("calls the turn of a leg that ends as %s %s", (end, outcome) => {
    const { call, shadow } = oneQuestion({}, 5000);
    call.clock.at(2100, (nowMs) => shadow.end(end, undefined, nowMs));
    call.clock.advance(4000);
    expect(call.records.evidence).toMatchObject([
      { durationMs: 2100, primary: { turns: [{ outcome: "answered" }] }, shadow: { end, turns: [{ outcome }] } },
    ]);
    call.run(8000);
    expect(call.turns("next")).toHaveLength(1);
    expect(call.records.evidence).toHaveLength(2);
  });

  it("voids the turn of a leg that was waited for while the router lagged", () => {
    const { call, shadow } = oneQuestion();
    shadow.replies(REPLY, 2900);
    call.clock.at(2900, (nowMs) => call.session.lagged(2600, nowMs));
    call.run(8000);
    expect(call.records.turn.map(({ outcome }) => outcome)).toEqual(["answered", "spoiled"]);
  });

  it("loses no more slow turns than fast ones to the router's stalls", () => {
    const call = metered();
    const [fast, slow, mute] = ["primary", "slow", "mute"].map((name) => call.leg(name));
    const turnsMs = Array.from({ length: 60 }, (_, turn) => 7000 * turn);
    call.says(track(421_000, ...turnsMs.map((atMs) => [atMs + 1000, SPEECH])));
    for (const atMs of turnsMs) fast.replies(REPLY, atMs + WRITTEN_MS + 300);
    for (const atMs of turnsMs) slow.replies(REPLY, atMs + WRITTEN_MS + 3000);
    call.clock.every(3130, (nowMs) => call.session.lagged(nowMs - 45, nowMs), 3130);
    call.run(421_000);
    const spoiled = [fast, slow, mute].map(
      ({ scope }) => call.turns(scope.labels.leg).filter(({ outcome }) => outcome === "spoiled").length,
    );
    expect(Math.min(...spoiled)).toBeGreaterThan(5);
    expect(Math.max(...spoiled) - Math.min(...spoiled)).toBeLessThan(5);
  });
});

it("times how long each leg takes to yield", () => {
  const call = metered();
  const [primary, shadow] = [call.leg("primary"), call.leg("next", { continuous: true })];
  call.says(track(8000, [2000, SPEECH]));
  primary.replies(tone(5000), 500);
  call.clock.at(2150, (nowMs) => primary.interrupted(nowMs));
  primary.replies(REPLY, 3300);
  shadow.plays(track(8000, [500, tone(1700)], [3300, REPLY]), (positionMs) => positionMs);
  call.clock.advance(2100);
  expect([primary.isSpeaking(2100), shadow.isSpeaking(2100)]).toEqual([true, true]);
  call.clock.advance(600);
  expect([primary.isSpeaking(2700), shadow.isSpeaking(2700)]).toEqual([false, false]);
  call.run(8000);
  expect(call.records.turn).toMatchObject([
    { outcome: "answered", yieldMs: 150 },
    { outcome: "answered", yieldMs: 200 + BUFFER_MS },
  ]);
});

it.each([20, 7, 170])("calls no part of speech, its onset or its tail quiet, in chunks of %i ms", (chunkMs) => {
  const { session } = metered();
  const bytes = toBytes(track(4000, [1013, SPEECH]));
  const spans = [];
  for (let offset = 0; offset < bytes.length; offset += 32 * chunkMs) {
    spans.push({ ...session.callerAudio(bytes.subarray(offset, offset + 32 * chunkMs), PCM_16K, offset / 32) });
  }
  const within = (fromMs, toMs) =>
    spans.filter((span) => span.positionMs + span.durationMs > fromMs && span.positionMs < toMs);
  expect(within(1013.5, 2500).filter(({ quiet }) => quiet)).toEqual([]);
  expect([...within(0, 800), ...within(2800, 4000)].filter(({ quiet }) => !quiet)).toEqual([]);
});
