// Real Chromium, with read speech as its microphone, calls the transport in a network namespace of its own.
import { beforeAll, describe, expect, test } from "vitest";
import { isolated, WARP_TRIALS } from "../support/chromium.ts";
import { dataPath } from "../support/data.ts";

const microphone = dataPath("speech-librivox", "sense_and_sensibility_01_austen_64kb-0870.wav");

describe.each([
  ["default flags", [], ["dtls13"]],
  ["the WARP trials", WARP_TRIALS, ["dtls13", "sped", "snap"]],
])("Chromium with %s", (_, flags, warp) => {
  const calls = {
    "talks through 5% loss and reordering": [{ loss: 0.05, speechMs: 1000 }, warp],
    "starts a call with a ticket": [
      { ticket: "good", channelId: 0, roundTripMs: 100 },
      [...warp, "negotiated-channel", "instant-connect"],
    ],
    "makes one call when the ticket's packets are lost": [{ ticket: "lost" }, [...warp, "instant-connect"]],
    "falls back from another server's ticket": [{ ticket: "foreign", roundTripMs: 100 }, warp],
    "falls back when Instant Connect is killed": [{ ticket: "good", killed: "instant-connect" }, warp],
    "falls back when WARP is killed under a ticket": [
      { ticket: "good", killed: "warp" },
      warp.filter((one) => one === "snap"),
    ],
    "is followed to a new address": [{ upset: "rebind", codec: "pcmu" }, warp],
    "restarts ICE": [{ upset: "restart" }, warp],
  };
  let results;

  beforeAll(async () => {
    const plans = Object.fromEntries(Object.entries(calls).map(([name, [plan]]) => [name, plan]));
    results = await isolated(
      new URL("../support/browser-calls.ts", import.meta.url),
      "browserCalls",
      { flags, microphone },
      plans,
    );
  }, 240_000);

  // A call has no error only if the browser heard the tone, its message came back, and it saw the hang-up.
  test.each(Object.keys(calls))("%s", (name) => {
    const { error, sessions, messages, setup, speechMs } = results[name];
    const [plan, shortcuts] = calls[name];
    expect({ error, sessions, messages }).toEqual({ sessions: 1, messages: ["greeting", "ping ping"] });
    // On a link that loses packets, a ClientHello may well arrive by itself before its copy in a check.
    const certain = (used) => used.filter((shortcut) => !plan.loss || shortcut !== "sped");
    expect(certain(setup.shortcuts)).toEqual(certain(shortcuts));
    expect(speechMs).toBeGreaterThanOrEqual(plan.speechMs ?? 0);
  });
});
