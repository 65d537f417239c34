import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { crc32c, DtlsServer, RTCDataChannel, RTCDataChannelParameters } from "werift";
import { localInit, readInit, writeInit } from "../../../media/webrtc/snap.ts";
import { Association } from "../../../media/webrtc/werift-internals.ts";
import { until } from "../../support/webrtc.ts";

const source = readFileSync(new URL("../../../media/webrtc/werift-internals.ts", import.meta.url), "utf8");
const membersOf = (name) =>
  [...new RegExp(`interface ${name} {([^]*?)\n}`).exec(source)![1].matchAll(/^ {2}(\w+)/gm)].map(
    ([, member]) => member,
  );

/** Two associations joined directly, each with a negotiated channel. */
function pair() {
  const sides = ["client", "server"].map((role: any, index) => {
    const side: any = { packets: [], messages: [] };
    side.association = new Association(role, async (packet) => {
      side.packets.push(packet);
      setImmediate(() => sides[1 - index].association.receive(packet));
    });
    side.sctp = side.association.transport.sctp;
    side.channel = new RTCDataChannel(
      side.association.transport,
      new RTCDataChannelParameters({ id: 0, negotiated: true }),
    );
    side.channel.onMessage.subscribe((data) => side.messages.push(data));
    onTestFinished(() => side.association.stop());
    return side;
  });
  return sides;
}

test("werift has every member that we name", () => {
  const dtls = new DtlsServer({ transport: {} } as any);
  expect(membersOf("Sctp").length).toBeGreaterThan(15);
  expect(membersOf("Sctp").filter((member) => !(member in pair()[0].sctp))).toEqual([]);
  expect(membersOf("Progress").filter((member) => !(member in dtls))).toEqual([]);
  expect((dtls as any).readiness).toMatchObject({ peerHandshakeAuthenticated: false });
});

test("SNAP leaves the state that werift's own handshake leaves", async () => {
  const shaken = pair();
  await Promise.all(shaken.map(({ association }) => association.initiate(5000)));
  await until(() => shaken.every(({ channel }) => channel.readyState === "open"));
  const [local, remote] = shaken.map(({ packets }) => readInit(packets[0].subarray(12))!);
  expect(local).toEqual(localInit(local.tag, local.firstTsn));

  const [snapped] = pair();
  await snapped.association.establish(5000, local, remote);
  const handshakeOnly = ["startHandedOff", "receivedInit"];
  const stateOf = ({ sctp }) =>
    Object.entries(sctp).filter(
      ([name, value]) => !handshakeOnly.includes(name) && /number|boolean|string/.test(typeof value),
    );
  expect(stateOf(snapped)).toEqual(stateOf(shaken[0]));
  expect(snapped.packets).toEqual([]);
});

test("with SNAP the first packet is data, even at the wrap of the sequence", async () => {
  const [sides, inits] = [pair(), [localInit(1, 0xffff_ffff), localInit(2, 1)]];
  await Promise.all(sides.map(({ association }, index) => association.establish(5000, inits[index], inits[1 - index])));
  sides[0].channel.send("x".repeat(5000));
  await until(() => sides[1].messages.length > 0 && !sides[0].association.isSending);
  expect([sides[0].packets[0][12], sides[1].messages]).toEqual([0, ["x".repeat(5000)]]);
  sides[0].association.stop();
  expect(sides[0].sctp.state).toBe("closed");
});

test("a message that never ends is cut off at the receive window", async () => {
  const association = new Association("server", async () => {});
  onTestFinished(() => association.stop());
  await association.establish(5000, localInit(1, 1), localInit(2, 1));
  const flood = async () => {
    for (let tsn = 1; tsn < 200; tsn++) {
      const packet = Buffer.alloc(28 + 16_000);
      packet.write("138813880000000100000000", "hex");
      packet.writeUInt32BE(16 + 16_000, 12);
      packet.writeUInt32BE(tsn, 16);
      packet.writeUInt32LE(crc32c(packet), 8);
      await association.receive(packet);
    }
  };
  await expect(flood()).rejects.toThrow("receive window");
});

test("the SNAP draft's example is read, and a damaged INIT is not", () => {
  const example = Buffer.from("AQAAHols3R0AUAAA/////+B5ZR3AAAAEgAgABoLA", "base64");
  expect(readInit(example)).toEqual({ ...localInit(0x896cdd1d, 0xe079651d), windowBytes: 0x50_0000 });
  expect(writeInit(readInit(example)!)).toEqual(example);
  const damaged = [example.subarray(0, 25), Buffer.from(example).fill(0, 4, 8), Buffer.from(example).fill(0, 22, 24)];
  expect(damaged.map(readInit)).toEqual([undefined, undefined, undefined]);
});
