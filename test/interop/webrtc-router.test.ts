// Real Chromium, with read speech as its microphone, calls through the real router from the talk page.
import { expect, test } from "vitest";
import { isolated, WARP_TRIALS } from "../support/chromium.ts";
import { dataPath } from "../support/data.ts";

const microphone = `${dataPath("speech-librivox", "sense_and_sensibility_01_austen_64kb-0880.wav")}%noloop`;

test("it hears only the primary, and the shadow gets its speech, with default flags and with WARP", async () => {
  const walks = new URL("../support/talk-walks.ts", import.meta.url);
  const { calls, exitCode } = await isolated(walks, "talk", ["--engine", "simulated"], microphone, [[], WARP_TRIALS]);
  const shortcuts = [["dtls13"], ["dtls13", "sped", "snap"]].map((used) => [
    ...used,
    "negotiated-channel",
    "instant-connect",
  ]);
  for (const [index, { shown, streams, hops, speech }] of calls.entries()) {
    const [caller, backend] = ["caller", "backend"].map((side) => hops.find(({ peer }) => peer === side));
    expect(shown).toMatch(/In a call[^]*Turn 1/);
    expect(caller).toMatchObject({ codec: "opus", shortcuts: shortcuts[index] });
    expect(speech["next in"]).toBeGreaterThan(50);
    expect(speech["next out"]).toBeGreaterThan(0);
    // The shadow spoke too, yet the browser got one stream, and in it nothing but the primary's packets.
    expect(streams).toHaveLength(1);
    expect(streams[0].totalAudioEnergy).toBeGreaterThan(0);
    expect(streams[0].packetsReceived).toBeLessThanOrEqual(caller.packets_sent);
    expect(caller.packets_sent).toBeLessThanOrEqual(backend.packets_received);
  }
  expect([calls.length, exitCode]).toEqual([2, 0]);
}, 240_000);
