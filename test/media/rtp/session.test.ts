import fc from "fast-check";
import { expect, test } from "vitest";
import { readRtp, writeRtp } from "../../../media/rtp/packet.ts";
import { readRtcp } from "../../../media/rtp/rtcp.ts";
import { RtpSession } from "../../../media/rtp/session.ts";

const packet = (index, ssrc = 1) => {
  const audio = { sequence: 65_500 + index, timestamp: 160 * index - 800, marker: false, payload: Buffer.alloc(160) };
  return readRtp(writeRtp(audio, 0, ssrc))!;
};

test("both ends learn loss, jitter and round trip, across a sequence wrap", () => {
  const [sender, receiver] = [new RtpSession(1, 8), new RtpSession(2, 8)];
  for (let index = 0; index < 200; index++) {
    sender.sent(packet(index), 20 * index);
    if (index % 50 !== 9) receiver.received(packet(index), 20 * index + 4 * (index % 2));
  }
  receiver.readReports(sender.writeReport(4000), 4030);
  expect(sender.readReports(receiver.writeReport(4500), 4530)).toBeCloseTo(60, 1);
  expect(receiver.statistics()).toMatchObject({ packetsReceived: 196, packetsLost: 4, jitterMs: expect.closeTo(4, 0) });
  expect(sender.statistics()).toMatchObject({ packetsSent: 200, remotePacketsLost: 4, remoteJitterMs: 4 });
});

test("what was not measured is absent", () => {
  expect(new RtpSession(1, 8).statistics()).toEqual({ packetsSent: 0, packetsReceived: 0, packetsLost: 0 });
});

test("a new SSRC follows on from the old stream", () => {
  const session = new RtpSession(9, 8);
  const [first, second] = [packet(0), packet(7000, 2)];
  session.received(first, 0);
  session.received(second, 40);
  expect([second.sequence - first.sequence, second.timestamp - first.timestamp]).toEqual([1, 320]);
  expect(session.statistics()).toMatchObject({ packetsReceived: 2, packetsLost: 0 });
});

test("a damaged or cut packet never throws", () => {
  const whole = [writeRtp(packet(0), 0, 1), new RtpSession(1, 8).writeReport(0)];
  const damage = fc.property(fc.constantFrom(...whole), fc.nat(5), fc.nat(255), fc.nat(60), (bytes, at, byte, end) => {
    const damaged = Buffer.from(bytes)
      .fill(byte, at, at + 1)
      .subarray(0, end);
    expect(() => [readRtp(damaged), readRtcp(damaged)]).not.toThrow();
  });
  fc.assert(damage, { seed: 1, numRuns: 3000 });
});
