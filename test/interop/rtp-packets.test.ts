// Our RTP and RTCP readers against werift's, on aiortc's sample packets.
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { RtcpPacketConverter, RtpPacket } from "werift";
import { isRtcp, readRtp } from "../../media/rtp/packet.ts";
import { readRtcp } from "../../media/rtp/rtcp.ts";
import { dataPath } from "../support/data.ts";

const samples = (pattern) =>
  readdirSync(dataPath("rtp-packets-aiortc"))
    .filter((name) => pattern.test(name))
    .map((name) => [name, readFileSync(dataPath("rtp-packets-aiortc", name))] as const);

test.each(samples(/^rtp.*bin$/))("%s", (_, bytes) => {
  const { header, payload } = RtpPacket.deSerialize(bytes);
  const { sequenceNumber: sequence, timestamp, marker, payloadType, ssrc } = header;
  expect(isRtcp(bytes)).toBe(false);
  expect(readRtp(bytes)).toEqual({ sequence, timestamp, marker, payloadType, ssrc, payload });
});

test.each(samples(/^rtcp_[sr]r/))("%s", (_, bytes) => {
  const [{ ssrc, reports }] = RtcpPacketConverter.deSerialize(bytes) as any;
  const [{ fractionLost, packetsLost, highestSequence, jitter }] = reports;
  const blocks = [{ fractionLost, packetsLost, highestSequence, jitter }];
  expect(readRtcp(bytes)!.reports).toMatchObject([{ ssrc, blocks }]);
});

test("a compound of every kind is read through", () => {
  const compound = Buffer.concat(samples(/^rtcp/).map(([, bytes]) => bytes));
  expect(isRtcp(compound)).toBe(true);
  expect(readRtcp(compound)).toMatchObject({ reports: { length: 2 }, goodbyes: [2_924_645_187] });
});
