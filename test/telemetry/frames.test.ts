import { describe, expect, it } from "vitest";
import { PCM_16K, silence } from "../../media/audio/format.ts";
import { seeded } from "../../media/random.ts";
import { FRAME_FLAGS } from "../../telemetry/records.ts";
import { metered, track } from "../support/metered.ts";
import { hush, tone } from "../support/sounds.ts";

const distinct = (frames, metric) => [...new Set(frames.map((frame) => frame[metric] && Math.round(frame[metric])))];
const lateOf = (call) => call.frames("primary", "out").filter(({ late }) => late > 0);
/** Delivery on time, except that all that is due during the stall comes at its end. */
const stalling = (fromMs, lengthMs) => (dueMs) => (dueMs >= fromMs ? Math.max(dueMs, fromMs + lengthMs) : dueMs);

function duplex() {
  const call = metered();
  return { call, leg: call.leg("primary", { continuous: true }) };
}

describe("uplink", () => {
  it("shows a stall and the burst that makes up for it", () => {
    const { call } = duplex();
    call.says(hush(4000), stalling(2000, 500));
    call.run(4000);
    const late = call.frames("primary", "in").filter(({ uplink }) => uplink > 1);
    expect(distinct(late, "uplink")).toEqual(Array.from({ length: 24 }, (_, frame) => 480 - 20 * frame));
  });

  it("does not take a pause, or the size of messages, for lateness", () => {
    const { call } = duplex();
    call.says(hush(4000), (positionMs) => positionMs + (positionMs >= 2000 ? 3000 : 0), 100);
    call.run(8000);
    expect(call.frames("primary", "in")).toHaveLength(200);
    expect(distinct(call.frames("primary", "in"), "uplink")).toEqual([0, undefined]);
  });

  it.each([200e-6, -200e-6])("does not drift over an hour with a clock that is off by %f", (drift) => {
    let worstMs = 0;
    const { session } = metered({
      frames: ({ count, values }) => {
        for (let row = 0; row < count; row++) worstMs = Math.max(worstMs, values[4 * row + 2]);
      },
    });
    const leg = session.leg("primary", { protocol: "raw", continuous: false, step: "" }, 0);
    const [random, frame] = [seeded(1), silence(PCM_16K, 20)];
    for (let positionMs = 0; positionMs < 3_600_000; positionMs += 20) {
      const nowMs = positionMs * (1 + drift) + 5 * random();
      leg.sent(session.callerAudio(frame, PCM_16K, nowMs), nowMs, undefined);
    }
    expect(worstMs).toBeGreaterThan(4);
    expect(worstMs).toBeLessThan(5.5);
  });
});

describe("frame time", () => {
  it("shows a backlog as it grows", () => {
    const { call, leg } = duplex();
    call.says(hush(30_000));
    leg.plays(hush(20_000), (positionMs) => 30 + 1.5 * positionMs);
    call.run(31_000);
    expect(distinct(call.frames("primary", "out"), "frame")).toEqual(
      Array.from({ length: 1000 }, (_, at) => 30 + 10 * at),
    );
  });

  it("is absent for a turn-based leg", () => {
    const call = metered();
    call.leg("primary").replies(tone(500), 100);
    call.says(hush(1000));
    call.run(1000);
    expect(call.frames("primary", "out")).toHaveLength(25);
    for (const metric of ["frame", "unattributed"])
      expect(distinct(call.frames("primary", "out"), metric)).toEqual([undefined]);
  });

  it("is absent while output runs ahead of input, and shows a later delay in full", () => {
    const { call, leg } = duplex();
    call.says(hush(4000), (positionMs) => 1000 + positionMs);
    leg.plays(hush(4800), (positionMs) => 5 + positionMs + (positionMs >= 3000 ? 100 : 0));
    call.run(6000);
    expect(distinct(call.frames("primary", "out"), "frame")).toEqual([undefined, 5, 105]);
  });

  it("recovers when a backend plays on through a stall in its input", () => {
    const { call, leg } = duplex();
    call.says(hush(4000), stalling(1000, 300));
    leg.plays(hush(4000), (positionMs) => 45 + positionMs);
    call.run(5000);
    expect(distinct(call.frames("primary", "out").slice(75), "frame")).toEqual([45]);
  });

  it("counts made-up silence as input, but not as the caller's frames", () => {
    const { call, leg } = duplex();
    call.clock.every(20, (nowMs) => nowMs < 1000 && leg.sentFill(20, nowMs), 0);
    call.says(hush(1000), (positionMs) => 1000 + positionMs);
    leg.plays(hush(2000), (positionMs) => 70 + positionMs);
    call.run(3000);
    expect(distinct(call.frames("primary", "out"), "frame")).toEqual([70]);
    expect(call.records.leg).toMatchObject([{ framesIn: 50, framesOut: 100 }]);
  });
});

describe("stages", () => {
  const USUAL = { network: 20, queue: 3, inference: 9, encode: 1, unattributed: 2 };

  it.each(Object.keys(USUAL))("moves %s alone when it is delayed", (stage) => {
    const { call, leg } = duplex();
    const stages = { ...USUAL, [stage]: USUAL[stage] + 25 };
    call.says(hush(6000));
    leg.plays(hush(6000), (positionMs) => positionMs + 60);
    leg.roundTrip(stages.network);
    const each = (valueMs) => Array.from({ length: 50 }, () => valueMs);
    for (let second = 0; second < 6; second++) {
      const timing = {
        queueMs: each(stages.queue),
        inferenceMs: each(stages.inference),
        encodeMs: each(stages.encode),
      };
      call.clock.at(1000 * second + 1500, () => leg.timing({ firstFrame: 50 * second, ...timing }));
    }
    call.run(7000);
    expect(call.frames("primary", "out")).toHaveLength(300);
    for (const [name, valueMs] of Object.entries(stages)) {
      expect(distinct(call.frames("primary", "out"), name)).toEqual([valueMs]);
    }
  });

  it("gives each frame its own timing across a stall, and guesses none for the rest", () => {
    const { call, leg } = duplex();
    call.says(hush(2000));
    leg.plays(tone(1000), (positionMs) => stalling(400, 200)(positionMs) + 50);
    call.clock.at(1200, () => leg.timing({ firstFrame: 10, queueMs: Array.from({ length: 30 }, (_, at) => at) }));
    call.run(2000);
    const sent = call.frames("primary", "out").filter(({ late }) => late === 0);
    expect(sent.map(({ queue }) => queue)).toEqual(sent.map((_, at) => (at >= 10 && at < 40 ? at - 10 : undefined)));
    expect(sent[0]).toMatchObject({ frame: 50, unattributed: 50 });
    expect(distinct(sent, "network")).toEqual([undefined]);
  });

  it("stops holding frames back for a backend that sends no timing", () => {
    const { call, leg } = duplex();
    leg.plays(hush(5000), (positionMs) => positionMs);
    call.clock.advance(4001);
    expect(call.frames("primary", "out").map(({ timeMs }) => timeMs)).toEqual(
      Array.from({ length: 201 }, (_, at) => 20 * at),
    );
  });
});

describe("late frames", () => {
  it.each([true, false])("counts a 5 s stall as 250 frames (continuous: %s)", (continuous) => {
    const call = metered();
    call.says(hush(12_000));
    call.leg("primary", { continuous }).plays(tone(10_000), (positionMs) => stalling(2000, 5000)(positionMs) + 30);
    call.run(12_000);
    expect(distinct(lateOf(call), "late")).toEqual(Array.from({ length: 250 }, (_, frame) => 5000 - 20 * frame));
    expect(call.records.evidence).toMatchObject([{ primary: { lateFrames: 250, audibleFrames: 750 } }]);
  });

  it("finds none in jitter that the buffer covers, or in a stall during silence", () => {
    const { call, leg } = duplex();
    const random = seeded(3);
    call.says(hush(9000));
    const sound = track(9000, [1000, tone(1000)], [6000, tone(1000)]);
    leg.plays(sound, (positionMs) => stalling(3000, 2000)(positionMs + 19 * random()));
    call.run(9500);
    expect(call.records.evidence).toMatchObject([{ primary: { lateFrames: 0, audibleFrames: 100 } }]);
  });

  it("finds none when frames come in bunches", () => {
    const { call, leg } = duplex();
    const sound = track(9000, [2080, tone(1000)], [6000, tone(1000)]);
    leg.plays(sound, (positionMs) => 100 * Math.floor(positionMs / 100));
    call.run(9500);
    expect(call.records.evidence).toMatchObject([{ primary: { lateFrames: 0, audibleFrames: 100 } }]);
  });

  it("finds none between replies, with or without a word from the dialect", () => {
    const call = metered();
    const [told, untold] = [call.leg("primary"), call.leg("next")];
    call.says(track(9000, [3000, tone(1000)]));
    for (const atMs of [500, 4400]) {
      told.replies(tone(1010), atMs);
      untold.plays(tone(1010), (positionMs) => atMs + positionMs);
    }
    told.replies(tone(1000), 7000);
    call.run(9000);
    expect(call.records.frames.filter(({ late }) => late > 0)).toEqual([]);
    expect(call.turns("next")).toMatchObject([{ outcome: "answered", responseMs: 480 }]);
  });

  it.each([
    [0, 0],
    [200, 10],
  ])("leaves out lateness inherited from the input (%i ms of the backend's own)", (ownMs, frames) => {
    const { call, leg } = duplex();
    call.says(hush(5000), stalling(2000, 400));
    leg.plays(track(5000, [1000, tone(3000)]), (positionMs) => stalling(2000, 400 + ownMs)(positionMs) + 30);
    call.run(6000);
    expect(lateOf(call)).toHaveLength(frames);
  });

  it.each([0, 1])("voids what the router's own stall spoiled, reported %i ms after the frames are read", (afterMs) => {
    const { call, leg } = duplex();
    call.clock.at(2600 + afterMs, () => call.session.lagged(2200, 2600));
    call.says(hush(5000));
    leg.plays(tone(5000), stalling(2200, 400));
    call.run(5000);
    const spoiled = call.frames("primary", "out").filter(({ flags }) => flags & FRAME_FLAGS.spoiled);
    expect([spoiled[0].timeMs, spoiled.at(-1).timeMs]).toEqual([2600, 3000]);
    expect(call.records.evidence).toMatchObject([{ primary: { lateFrames: 0 } }]);
  });
});
