import { expect, it } from "vitest";
import { PCM_16K, silence } from "../../media/audio/format.ts";
import { live } from "../../media/dialects/openai/live.ts";
import { meterServerEvent } from "../../telemetry/meters/server-events.ts";
import { meterSettings } from "../../telemetry/meters/settings.ts";
import { BAND_MS } from "../../telemetry/records.ts";
import { metered, track } from "../support/metered.ts";
import { toBytes, tone } from "../support/sounds.ts";

const OPTIONS = { protocol: "raw", continuous: true, step: "s1" };
const eventsOf = ({ records }) =>
  records.event.map(({ kind, name, count, durationMs }) => [kind, name, count, durationMs]);

it("records setup, teardown and the end of a leg and its session, once", () => {
  const { session, records } = metered();
  const leg = session.leg("primary", OPTIONS, 10);
  leg.setupPart("connect", 15);
  leg.setupPart("upgrade", 45);
  leg.engine("e3", "header");
  leg.engine("127.0.0.1:9001", "address");
  leg.caughtUp(110);
  leg.closing(900);
  leg.closing(920);
  leg.end("closed", 1000, 930);
  leg.end("shutdown", undefined, 940);
  session.end(950);
  session.end(960);
  expect(records.event).toMatchObject([{ kind: "open", ageMs: 10 }]);
  expect(records.leg).toMatchObject([
    {
      labels: { leg: "primary", engine: "e3", region: "eu", step: "s1" },
      setupParts: { connect: 5, upgrade: 30, catchup: 65 },
      setupMs: 100,
      teardownMs: 30,
      durationMs: 920,
      end: "closed",
      code: 1000,
    },
  ]);
  expect(records.session).toMatchObject([{ durationMs: 950, shadows: [] }]);
  expect(records.evidence).toMatchObject([
    { band: 0, primary: { engineOrigin: "header", setupMs: 100, end: "closed" } },
  ]);
});

it("hands the judge a failed setup at the next tick", () => {
  const call = metered();
  call.leg("primary");
  call.session.leg("next", OPTIONS, 0).end("refused", 503, 20);
  call.clock.advance(1001);
  expect(call.records.leg).toMatchObject([{ setupMs: undefined, teardownMs: undefined, code: 503 }]);
  expect(call.records.evidence).toMatchObject([
    { labels: { leg: "next" }, shadows: ["next"], primary: { end: undefined }, shadow: { end: "refused" } },
  ]);
});

it("records tools, delegations and what a backend reports", () => {
  const call = metered();
  const leg = call.leg("primary");
  leg.toolCall("clock", 1);
  leg.toolAnswered("clock", true, 2);
  leg.delegated(10);
  leg.delegationAnswered(250);
  leg.timing({
    engine: "e2",
    firstFrame: 0,
    events: [
      { kind: "handoff", durationMs: 80, framesMissed: 2 },
      { kind: "delegation", durationMs: 300, parts: { tools: 120 } },
    ],
  });
  leg.delegated(400);
  call.run(500);
  expect(eventsOf(call).slice(1)).toEqual([
    ["tool_call", "clock", 1, undefined],
    ["stand_in", "clock", 1, undefined],
    ["delegation", "", 1, 240],
    ["handoff", "", 1, 80],
    ["handoff", "frames_missed", 2, undefined],
    ["delegation", "", 1, 300],
    ["delegation", "tools", 1, 120],
  ]);
  expect(call.records.leg[0].labels.engine).toBe("e2");
});

it("counts every one of a flood of events in a few records", () => {
  const call = metered();
  const leg = call.leg("primary");
  for (let index = 0; index < 5000; index++) {
    leg.dropped("silence");
    leg.error(`${index}`.padEnd(1000, "x"), 1);
  }
  call.run(500);
  const errors = call.records.event.filter(({ kind }) => kind === "error");
  expect(call.records.event.length).toBeLessThan(40);
  expect(eventsOf(call)).toContainEqual(["drop", "silence", 5000, undefined]);
  expect(errors.reduce((sum, { count }) => sum + count, 0)).toBe(5000);
  expect(Math.max(...errors.map(({ name }) => name.length))).toBe(64);
  expect(call.records.evidence[0].primary.errors).toBe(5000);
});

it("keeps little of a backend that floods it with speech, or never answers its input", () => {
  const call = metered({ frames: () => {} });
  const leg = call.leg("primary", { continuous: true });
  leg.caughtUp(0);
  leg.sentFill(3_600_000, 0);
  const words = toBytes(track(1000, [0, tone(400)]));
  for (let second = 0; second < 1000; second++) leg.received(words, PCM_16K, 1, undefined);
  expect(leg.output.player.heard.length).toBeLessThanOrEqual(32);
  expect(leg.isSpeaking(900_000)).toBe(true);
});

it("measures two hours as it does the first minutes, band by band, and holds on to nothing", () => {
  const { session, records } = metered({ frames: () => {} });
  const legs = ["primary", "next"].map((name) => session.leg(name, OPTIONS, 0));
  for (const leg of legs) leg.caughtUp(0);
  const [loud, quiet] = [toBytes(tone(20, { hz: 400 })), silence(PCM_16K, 20)];
  const during = (nowMs, fromMs) => (nowMs % 10_000 >= fromMs && nowMs % 10_000 < fromMs + 2000 ? loud : quiet);
  for (let nowMs = 0; nowMs < 24 * BAND_MS; nowMs += 20) {
    const span = session.callerAudio(during(nowMs, 1000), PCM_16K, nowMs);
    for (const leg of legs) {
      leg.sent(span, nowMs, 0.1);
      leg.received(during(nowMs, 3400), PCM_16K, nowMs + 5, 0.1);
    }
    if (nowMs % 1000 === 0) session.tick(nowMs + 10);
  }
  expect(legs.map((leg) => leg.output.player.heard)).toEqual([[], []]);
  session.end(24 * BAND_MS);

  const pairs = records.evidence.filter(({ shadow }) => shadow);
  expect(records.evidence).toHaveLength(48);
  const turns = Array.from({ length: 30 }, () => ({ outcome: "answered", responseMs: 485 }));
  expect(pairs).toMatchObject(
    Array.from({ length: 24 }, (_, band) => {
      const [setupMs, end] = [band === 0 ? 0 : undefined, band === 23 ? "caller_left" : undefined];
      const side = { setupMs, end, audibleFrames: 3000, lateFrames: 0, turns };
      return { band, durationMs: BAND_MS, primary: side, shadow: side };
    }),
  );
});

it("refuses settings without a unit or out of range", () => {
  expect(meterSettings.parse({ playerBuffer: "100ms" })).toEqual({
    playerBuffer: 100,
    minReply: 300,
    unansweredAfter: 2000,
  });
  for (const playerBuffer of [60, "1m"]) expect(meterSettings.safeParse({ playerBuffer }).success).toBe(false);
});

it("times a delegation to the delegate's first words, past a run that only calls a tool", () => {
  const call = metered();
  const leg = call.leg("primary");
  const run = (type) => ({ type: "response.event", delegation_id: "item_1", event: { type: `response.${type}` } });
  const messages = [
    { type: "session.delegation.created", delegation: { id: "item_1", target: "responses" } },
    ...["created", "completed", "created", "output_text.delta", "output_text.delta", "completed"].map(run),
  ];
  messages.forEach((message, step) => meterServerEvent(leg, live.decodeServer(message)[0], 100 * step));
  call.run(1000);
  expect(eventsOf(call).slice(1)).toEqual([["delegation", "", 1, 400]]);
});

it("stores the errors that a client provokes, but does not let them offset a candidate's own", () => {
  const call = metered();
  for (const leg of [call.leg("primary"), call.leg("next")]) {
    for (const code of ["response_cancel_not_active", "invalid_value", "server_error"]) leg.error(code, 10);
  }
  call.run(100);
  expect(call.records.event.filter(({ kind }) => kind === "error")).toHaveLength(6);
  expect(call.records.evidence.at(-1)).toMatchObject({ primary: { errors: 1 }, shadow: { errors: 2 } });
});
