// Calls in both directions with WebRTC stacks that we did not write, and the SDP of real browsers.
import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { SessionDescription } from "werift";
import { readDescription } from "../../media/webrtc/sdp-read.ts";
import { writeAnswer } from "../../media/webrtc/sdp-write.ts";
import { negotiate, seedOf } from "../../media/webrtc/terms.ts";
import { dataPath } from "../support/data.ts";
import { OTHER_STACKS } from "../support/other-stacks.ts";
import { audioPacket, testCaller, testEndpoint, until, watch } from "../support/webrtc.ts";

describe.each([
  ["werift", []],
  ["werift with WARP", ["dtls13", "sped"]],
  ["node-datachannel", []],
])("%s", (name, shortcuts) => {
  async function expectEcho(ours) {
    let sequence = 0;
    await until(() => (ours.peer.sendAudio(audioPacket(sequence++, Buffer.from("sound"))), ours.audio.length > 0));
    ours.peer.send("text ".repeat(1000));
    await until(() => ours.messages.length > 0);
    expect([String(ours.audio[0].payload), ours.messages[0]]).toEqual(["sound", "text ".repeat(1000)]);
    expect(ours.peer.setup().shortcuts).toEqual(shortcuts);
    ours.peer.send("close");
    await until(() => !ours.peer.send("close"));
    expect(ours.closes).toEqual([]);
  }

  function open() {
    const other = OTHER_STACKS[name]();
    onTestFinished(other.close);
    return other;
  }

  test("calls us", async () => {
    const [endpoint, other] = [await testEndpoint(), open()];
    const { peer, sdp } = endpoint.answer(await other.offer());
    const ours = watch(peer);
    await other.accept(sdp);
    await expectEcho(ours);
  });

  test("answers us", async () => {
    const ours = await testCaller();
    ours.peer.accept(await open().answer(ours.peer.offer()));
    await expectEcho(ours);
  });
});

// These name real addresses, so they go through the reader and writer alone, which have no socket.
describe("recorded offers", () => {
  const read = (...path) => readFileSync(dataPath(...path), "utf8");
  const offers = {
    ...Object.fromEntries(
      ["sdp-browsers", "sdp-chromium-156"].flatMap((set) =>
        readdirSync(dataPath(set))
          .filter((file) => file.endsWith(".sdp"))
          .map((file) => [file, read(set, file)]),
      ),
    ),
    "chrome-sdp.json": `${JSON.parse(read("sdp-chrome-2022", "chrome-sdp.json")).sdp.join("\r\n")}\r\n`,
  };
  const answerTo = (sdp) => {
    const offer = readDescription(sdp);
    const terms = negotiate(offer, seedOf(offer.credentials), {});
    return writeAnswer(offer, terms, { ufrag: "ours", password: "p".repeat(24) }, [{ host: "127.0.0.1", port: 1 }], 1);
  };

  test.each(Object.entries(offers))("%s", (_, sdp) => {
    const { media } = SessionDescription.parse(sdp);
    expect(readDescription(sdp).sections).toHaveLength(media.length);
    if (!media.some(({ kind }) => kind === "audio")) return expect(() => answerTo(sdp)).toThrow("has no audio");
    const answered = SessionDescription.parse(answerTo(sdp)).media;
    expect(answered.map(({ kind, port }) => [kind, port])).toEqual(
      media.map(({ kind, fmt }) => [kind, Number(kind === "audio" || fmt[0] === "webrtc-datachannel")]),
    );
  });

  test("only an offer with WARP's lines is answered with them", () => {
    expect(answerTo(offers["chromium-156-default.sdp"])).not.toMatch(/sctp-init|sped/);
    expect(answerTo(offers["chromium-156-warp.sdp"])).toMatch(
      /ice-options:sped googspedv1[^]*setup:passive[^]*sctp-init/,
    );
  });
});
