import { describe, expect, test } from "vitest";
import { RtpPacket, SrtcpSession, SrtpSession } from "werift";
import { seeded } from "../../../media/random.ts";
import { writeRtp } from "../../../media/rtp/packet.ts";
import { RtpSession } from "../../../media/rtp/session.ts";
import { CounterMode, GaloisMode } from "../../../media/webrtc/srtp-ciphers.ts";
import { SRTP_AES_CM, SRTP_AES_GCM } from "../../../media/webrtc/srtp-profiles.ts";
import { deriveKeys, Srtp } from "../../../media/webrtc/srtp.ts";
import { audioPacket } from "../../support/webrtc.ts";

const hex = (text) => Buffer.from(text.replaceAll(/\s/g, ""), "hex");
const withRoom = (bytes, spare) => Buffer.concat([bytes], bytes.length + spare);
const MASTER_KEY = hex("E1F97A0D3E018BE0D64FA32C06DE4139");
const MASTER_SALT = hex("0EC675AD498AFEEBB6960B3AABE6");

test("RFC 3711 B.3: key derivation", () => {
  expect(deriveKeys({ key: MASTER_KEY, salt: MASTER_SALT }, 0)).toEqual({
    key: hex("C61E7A93744F39EE10734AFE3FF7A087"),
    salt: hex("30CBBC08863D8C85D49DB34A9AE1"),
    authKey: hex("CEBE321F6FF7716B6FD4AB49AF256A156D38BAA4"),
  });
});

test("RFC 3711 B.2: the AES-CM keystream", () => {
  const keys = {
    key: hex("2B7E151628AED2A6ABF7158809CF4F3C"),
    salt: hex("F0F1F2F3F4F5F6F7F8F9FAFBFCFD"),
    authKey: Buffer.alloc(20),
  };
  const packet = Buffer.alloc(58);
  new CounterMode(keys).seal(packet, 0, 48, 0, 0);
  expect(packet.subarray(0, 48)).toEqual(
    hex("E03EAD0935C95E80E166B16DD92B4EB4 D23513162B02D0F72A43A2FE4A5F97AB 41E95B3BB0A2E8DD477901E4FCA894C0"),
  );
});

test("RFC 7714 16.1 and 17.1: AES-GCM for RTP and RTCP", () => {
  const mode = new GaloisMode({
    key: hex("000102030405060708090a0b0c0d0e0f"),
    salt: Buffer.from("Quid pro quo"),
    authKey: Buffer.of(),
  });
  const rtp = withRoom(
    Buffer.concat([hex("8040f17b 8041f8d3 5501a0b2"), Buffer.from("Gallia est omnis divisa in partes tres")]),
    16,
  );
  mode.seal(rtp, 12, 50, 0x5501a0b2, 0xf17b);
  expect(rtp).toEqual(
    hex(`8040f17b 8041f8d3 5501a0b2 f24de3a3 fb34de6c acba861c 9d7e4bca be633bd5 0d294e6f
         42a5f47a 51c7d19b 36de3adf 8833899d 7f27beb1 6a9152cf 765ee439 0cce`),
  );
  const rtcp = withRoom(
    hex(`81c8000d 4d617273 4e545031 4e545032 52545020 0000042a 0000e930 4c756e61 ${"deadbeef".repeat(5)}`),
    16,
  );
  mode.seal(rtcp, 8, 52, 0x4d617273, 0x5d4, 0x8000_05d4);
  expect(rtcp).toEqual(
    hex(`81c8000d 4d617273 63e94885 dcdab67c a727d766 2f6b7e99 7ff5c0f7 6c06f32d c676a5f1
         730d6fda 4ce09b46 86303ded 0bb9275b c84aa458 96cf4d2f c5abf872 45d9eade`),
  );
});

describe.each([
  ["AES-CM", SRTP_AES_CM, MASTER_SALT],
  ["AES-GCM", SRTP_AES_GCM, MASTER_SALT.subarray(0, 12)],
])("%s", (_, profile, salt) => {
  const ours = () => new Srtp(profile, { key: MASTER_KEY, salt });
  const keys = {
    localMasterKey: MASTER_KEY,
    localMasterSalt: salt,
    remoteMasterKey: MASTER_KEY,
    remoteMasterSalt: salt,
  };
  const plain = (sequence, length = 60) =>
    writeRtp(audioPacket(sequence, Buffer.alloc(length, sequence)), 111, 0xfedc_ba98);
  const seal = (srtp, bytes) => {
    const packet = withRoom(bytes, srtp.tagBytes);
    return srtp.protectRtp(packet) ? packet : undefined;
  };

  test("matches werift byte for byte, at every size and through two sequence wraps", () => {
    const [sender, receiver, theirs, random] = [ours(), ours(), new SrtpSession({ keys, profile } as any), seeded(1)];
    for (let index = 60_000, length = 1; length < 1300; index += 1 + Math.floor(150 * random()), length++) {
      const bytes = plain(index, length);
      const { header, payload } = RtpPacket.deSerialize(bytes);
      const sealed = theirs.encrypt(payload, header);
      expect(seal(sender, bytes).equals(sealed)).toBe(true);
      expect(receiver.unprotectRtp(sealed) && sealed.subarray(0, bytes.length).equals(bytes)).toBe(true);
    }
  });

  test("exchanges RTCP with werift, once", () => {
    const [report, theirs, receiver] = [
      new RtpSession(7, 48).writeReport(0),
      new SrtcpSession({ keys, profile } as any),
      ours(),
    ];
    expect(theirs.decrypt(ours().protectRtcp(report))).toEqual(report);
    const sealed = theirs.encrypt(report);
    expect([receiver.unprotectRtcp(sealed), receiver.unprotectRtcp(sealed)]).toEqual([report, undefined]);
  });

  test("takes stragglers across a wrap, but no replay and nothing too old", () => {
    const [sender, receiver] = [ours(), ours()];
    const sealed = new Map(
      [65_533, 65_534, 65_535, 65_536, 65_800].map((index) => [index, seal(sender, plain(index))]),
    );
    const accepts = (index) => receiver.unprotectRtp(Buffer.from(sealed.get(index)));
    expect([65_533, 65_536, 65_535].map(accepts)).toEqual([true, true, true]);
    expect([65_535, 65_536, 65_800, 65_534].map(accepts)).toEqual([false, false, true, false]);
  });

  test("never seals two packets under one index", () => {
    const sender = ours();
    expect([seal(sender, plain(5)), seal(sender, plain(5, 61))]).toEqual([expect.any(Buffer), undefined]);
  });

  test("refuses every flipped bit and every cut, and is none the worse", () => {
    const receiver = ours();
    const cases = [
      [seal(ours(), plain(9)), (bytes) => receiver.unprotectRtp(bytes)],
      [ours().protectRtcp(new RtpSession(7, 48).writeReport(0)), (bytes) => receiver.unprotectRtcp(bytes)],
    ] as const;
    for (const [sealed, open] of cases) {
      for (let bit = 0; bit < 8 * sealed.length; bit++) {
        const damaged = Buffer.from(sealed);
        damaged[bit >> 3] ^= 1 << (bit & 7);
        expect(open(damaged) || open(sealed.subarray(0, bit >> 3))).toBeFalsy();
      }
      expect(open(sealed)).toBeTruthy();
    }
  });
});
