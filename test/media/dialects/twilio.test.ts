import { describe, expect, test } from "vitest";
import { PCMU, silence } from "../../../media/audio/format.ts";
import { VirtualClock } from "../../../media/clock.ts";
import { Playback } from "../../../media/dialects/playback.ts";
import { startBot, toneIn } from "../../support/bots.ts";
import { call, eventually, liveCall, startBackend, tone } from "../../support/peers.ts";
import { SECRET, sendAsIs, TWILIO_OPENING } from "../../support/planted.ts";
import { startMirror } from "../../support/router.ts";

const media = (track, audio) => ({
  event: "media",
  streamSid: `MZ${SECRET}`,
  media: { track, payload: audio.toString("base64") },
});
const ofKind = (peer, kind) => peer.events().filter(({ event }) => event === kind);

async function phoneCall({ protocol = "twilio", next = {} as any, opening = TWILIO_OPENING, ...config } = {}) {
  const [primary, shadow] = await Promise.all([startBot(protocol), startBot(next.protocol ?? protocol)]);
  const mirror = await startMirror({ primary, shadow, route: { protocol }, next, ...config });
  const caller = await call(mirror.url);
  for (const message of opening) sendAsIs(caller, message);
  const copy = await shadow.peer();
  await eventually(() => expect(ofKind(copy, "start")).toHaveLength(1));
  return { ...mirror, caller, copy };
}

test("a shadow gets a well-formed stream under ids of its own, and only the parameters that are forwarded", async () => {
  const next = {
    forward: { parameters: ["tenant", "call", "parent"] },
    session: { customParameters: { stage: "shadow" } },
  };
  const { caller, copy, records, ended } = await phoneCall({ next });
  for (const frame of toneIn(PCMU, 40)) caller.send(media("inbound", frame));
  caller.send({ event: "dtmf", streamSid: `MZ${SECRET}`, dtmf: { track: "inbound_track", digit: "7" } });
  caller.send({ event: "stop", stop: { callSid: `CA${SECRET}` } });
  await ended("next");

  const [connected, ...rest] = copy.events();
  const { streamSid, accountSid, callSid, customParameters } = rest[0].start;
  expect(connected).toEqual(TWILIO_OPENING[0]);
  expect(`${streamSid} ${accountSid} ${callSid}`).toMatch(/^MZ[\da-f]{32} AC[\da-f]{32} CA[\da-f]{32}$/);
  expect(customParameters).toEqual({ tenant: "acme", stage: "shadow" });
  expect(rest).toMatchObject(
    [
      { event: "start" },
      { media: { track: "inbound", chunk: "1", timestamp: "0" } },
      { media: { track: "inbound", chunk: "2", timestamp: "20" } },
      { dtmf: { digit: "7" } },
      { stop: { accountSid, callSid } },
    ].map((fields, index) => ({ ...fields, streamSid, sequenceNumber: String(index + 1) })),
  );
  const drops = records.event.filter(({ kind }) => kind === "drop").map(({ name }) => name);
  expect(drops.toSorted()).toEqual(["parameter", "playback_mark", "production_id"]);
});

test("a shadow's marks are answered to it alone, and its clear flushes them", async () => {
  const { caller, copy } = await phoneCall();
  copy.say(
    { kind: "mark", name: "idle" },
    { kind: "audio", audio: silence(PCMU, 60_000) },
    { kind: "mark", name: "long" },
  );
  await eventually(() => expect(ofKind(copy, "mark")).toMatchObject([{ mark: { name: "idle" } }]));
  copy.say({ kind: "reply_done", interrupted: true });
  await eventually(() => expect(ofKind(copy, "mark")[1]).toMatchObject({ mark: { name: "long" } }));
  expect(caller.messages).toEqual([]);
});

test("a mark comes back when the audio before it has played", () => {
  const clock = new VirtualClock();
  const startMs = clock.now();
  const played = [];
  const playback = new Playback(clock, (name) => played.push([name, clock.now() - startMs]));
  for (const name of ["a", "b"]) {
    playback.audio(silence(PCMU, 500), PCMU, clock.now());
    playback.event({ kind: "mark", name }, clock.now());
    clock.advance(100);
  }
  clock.advance(5000);
  expect(played).toEqual([
    ["a", 500],
    ["b", 1000],
  ]);
});

test("a message that Twilio would refuse counts as the shadow's error", async () => {
  const { caller, copy, records, ended } = await phoneCall();
  copy.send({ event: "transcript" });
  copy.say({ kind: "mark", name: "after" });
  await eventually(() => expect(ofKind(copy, "mark")).toHaveLength(1));
  caller.socket.close(1000);
  await ended("next");
  expect(records.event.filter(({ kind }) => kind === "error")).toMatchObject([
    { name: "protocol_error", labels: { leg: "next" } },
  ]);
});

test("attributes are read from the start message, which is the second", async () => {
  const { caller, ended } = await phoneCall({ attributes: { region: { start: "start.customParameters.tenant" } } });
  caller.socket.close(1000);
  expect((await ended("primary")).labels.region).toBe("acme");
});

test("audio in other sizes reaches a Twilio shadow in frames of 20 ms", async () => {
  const shadow = await startBot("twilio");
  const { url } = await startMirror({ shadow, next: { protocol: "twilio" } });
  const caller = await liveCall(url);
  for (const part of [tone(10).subarray(0, 1500), tone(10).subarray(1500)]) {
    caller.send({ type: "session.input_audio.append", audio: part.toString("base64") });
  }
  const copy = await shadow.peer();
  await eventually(() => expect(ofKind(copy, "media")).toHaveLength(10));
  expect([...copy.audioSizes]).toEqual([160]);
});

describe.each([
  ["twilio", ["inbound"]],
  ["twilio-fork", ["inbound", "outbound"]],
])("a fork of both tracks, copied to a %s shadow", (protocol, tracks) => {
  test("never passes production's voice off as the caller's", async () => {
    const [connected, start] = TWILIO_OPENING;
    const opening = [connected, { ...start, start: { ...start.start, tracks: ["inbound", "outbound"] } }];
    const { caller, copy, ended } = await phoneCall({ protocol: "twilio-fork", next: { protocol }, opening });
    caller.send(media("inbound", silence(PCMU, 20)));
    for (const frame of toneIn(PCMU, 100)) caller.send(media("outbound", frame));
    caller.socket.close(1000);

    expect(await ended("primary")).toMatchObject({ framesIn: 1, framesOut: 5 });
    await copy.closed;
    expect(copy.sound.ms).toBe(0);
    expect(ofKind(copy, "start")[0].start.tracks).toEqual(tracks);
    expect([...new Set(ofKind(copy, "media").map((event) => event.media.track))]).toEqual(tracks);
  });
});

test("on a two-way route, a fork's outbound track is not timed as the primary's reply", async () => {
  const primary = await startBackend(() => {});
  const { url, ended } = await startMirror({ primary, route: { protocol: "twilio", shadows: [] } });
  const caller = await call(url);
  for (const message of TWILIO_OPENING) sendAsIs(caller, message);
  for (const track of ["inbound", "outbound"]) caller.send(media(track, toneIn(PCMU, 20)[0]));
  caller.socket.close(1000);
  expect(await ended("primary")).toMatchObject({ framesIn: 1, framesOut: 0 });
});
