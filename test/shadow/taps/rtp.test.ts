import { expect, test } from "vitest";
import { PCMA, PCMU } from "../../../media/audio/format.ts";
import { writeRtp } from "../../../media/rtp/packet.ts";
import { toBytes, tone } from "../../support/sounds.ts";
import { fork, framesOf, startTapped, udpSocket } from "../../support/tapped.ts";

const FRAMES = framesOf(toBytes(tone(1000, { hz: 437, rate: 8000 }), PCMU), PCMU);
const packet = (index, { ssrc = 1, type = 0, first = 0, payload = FRAMES[index]! } = {}) =>
  writeRtp({ sequence: first + index, timestamp: 160 * (first + index), marker: false, payload }, type, ssrc);

/** Sends what `each` returns as the caller, beside an orderly agent, and ends the call. */
async function call(world, forked, each) {
  await world.play(FRAMES, (_, index) => {
    for (const datagram of each(index)) forked.caller(datagram);
    forked.agent(packet(index));
  });
  const counts = forked.end();
  await world.evidence();
  return { counts: counts.caller, sound: world.shadow.peers[0].sound() };
}

test("packets that are swapped, repeated, lost or from a new source reach the shadow in order", async () => {
  const world = await startTapped({ tap: { rtp: {} } });
  const sent = { 10: [], 11: [11, 10], 15: [15, 15], 20: [] };
  const { sound } = await call(world, await fork(world), (index) =>
    (sent[index] ?? [index]).map((at) => packet(at, at < 30 ? {} : { ssrc: 2, first: 9000 })),
  );
  expect(sound.equals(Buffer.concat(FRAMES.toSpliced(20, 1)))).toBe(true);
  expect(world.held.size).toBe(0);
});

test("loss and rubbish are counted", async () => {
  const world = await startTapped({ tap: { rtp: {} } });
  const odd = { 5: [], 6: [packet(6, { type: 9 })], 7: [Buffer.from("rubbish"), Buffer.alloc(0), packet(7)] };
  const { counts } = await call(world, await fork(world), (index) => odd[index] ?? [packet(index)]);
  expect(counts).toEqual({ packets: 48, lost: 1, notAudio: 1, malformed: 2 });
  expect(world.drops()).toEqual({ packet_lost: 1, not_audio: 1, malformed: 2 });
});

test("a change of codec in mid-call is followed", async () => {
  const world = await startTapped({ tap: { rtp: {} } });
  const alaw = framesOf(toBytes(tone(1000, { rate: 8000 }), PCMA), PCMA);
  const { sound } = await call(world, await fork(world), (index) => [
    packet(index, index < 25 ? {} : { type: 8, payload: alaw[index] }),
  ]);
  expect(sound).toHaveLength(50 * 160);
});

test.for(["named", "the first to send"])("only the sender that is %s is heard", async (how) => {
  const world = await startTapped({ tap: { rtp: {} } });
  const forked = await fork(world, how === "named" ? {} : { stream: { from: "127.0.0.1:0" } });
  const stray = await udpSocket();
  const { counts, sound } = await call(world, forked, (index) => {
    if (index > 0) stray.send(packet(index, { ssrc: 7, payload: FRAMES[0] }), forked.ports.caller.port, "127.0.0.1");
    return [packet(index)];
  });
  expect([counts.packets, sound.equals(Buffer.concat(FRAMES))]).toEqual([50, true]);
});

test("no shadow starts before audio does, and ports come back from a call that never began", async () => {
  const { port } = (await udpSocket()).address();
  const min = 10_000 + 2 * (port % 4000);
  const world = await startTapped({ tap: { rtp: { ports: { min, max: min + 3 } }, idleTimeout: "1s" } });
  const { ports } = await fork(world);
  expect([ports.caller.port, ports.agent.port].toSorted()).toEqual([min, min + 2]);
  await expect(fork(world)).rejects.toMatchObject({ code: "tap_full" });
  await world.until(() => world.held.size === 0);
  expect([world.shadow.peers, world.records.leg]).toEqual([[], []]);
  (await fork(world)).end();
  await world.after(5);
  expect(world.held.size).toBe(0);
});

test("a fork that falls silent ends the call, and its last turn is not held against production", async () => {
  const world = await startTapped({ tap: { rtp: {}, idleTimeout: "3s" } });
  const forked = await fork(world);
  const quiet = Buffer.alloc(160, 0xff);
  await world.play(FRAMES, (frame, index) => {
    forked.caller(packet(index, { payload: index < 20 ? quiet : frame }));
    forked.agent(packet(index, { payload: quiet }));
  });
  const { primary } = await world.evidence();
  expect(primary).toMatchObject({ end: "closed", turns: [{ outcome: "spoiled" }] });
});
