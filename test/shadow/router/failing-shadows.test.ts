import { expect, test } from "vitest";
import { eventually, liveCall, speak, speakLive, startBackend, tone } from "../../support/peers.ts";
import { freePort } from "../../support/ports.ts";
import { startMirror } from "../../support/router.ts";

/** Starts properly, and then does `what`. */
const onceStarted = (what) =>
  startBackend((peer) => {
    speakLive(peer);
    peer.socket.once("message", () => what(peer));
  });

function flood(message) {
  return (peer) => {
    const more = (left) => left > 0 && peer.socket.send(message, (error) => error || setImmediate(more, left - 1));
    more(100_000);
  };
}

const answering = (response) => () => startBackend(undefined, { upgrade: (socket) => socket.write(response) });
const usage = JSON.stringify({ type: "session.usage.updated" });
const delta = JSON.stringify({ type: "session.output_audio.delta", delta: tone(80).toString("base64") });

const quotaError = { type: "error", error: { code: "insufficient_quota", message: "none left" } };

const faults = {
  "is down": ["unreachable", async () => ({ url: `ws://127.0.0.1:${await freePort()}` })],
  "does not speak HTTP": ["unreachable", answering("rubbish\r\n\r\n")],
  refuses: ["refused", answering("HTTP/1.1 503 No\r\n\r\n")],
  "refuses for quota": ["quota", answering("HTTP/1.1 429 No\r\n\r\n")],
  "accepts and then has no quota": ["quota", () => startBackend((peer) => peer.send(quotaError))],
  "never answers the handshake": ["setup_timeout", answering(""), { next: { setupTimeout: "300ms" } }],
  "never starts": ["setup_timeout", () => startBackend(() => {}), { next: { setupTimeout: "300ms" } }],
  "stops reading": [
    "not_reading",
    () => onceStarted((peer) => peer.socket.pause()),
    { limits: { shadowStallTimeout: "1s" } },
  ],
  "floods with audio": ["flooding", () => onceStarted(flood(delta))],
  "floods with small events": [
    "flooding",
    () => onceStarted((peer) => [...Array(50_000)].map(() => peer.socket.send(usage))),
  ],
  "sends broken frames": ["rubbish", () => onceStarted((peer) => peer.raw.write(Buffer.alloc(99, 0xff)))],
  "sends what is not JSON": ["rubbish", () => onceStarted(flood("{{{"))],
  "hangs up": ["abnormal_close", () => onceStarted((peer) => peer.socket.close(1000))],
  resets: ["abnormal_close", () => onceStarted((peer) => peer.raw.resetAndDestroy())],
} as any;

test.each(Object.keys(faults))(
  "when a shadow %s, it is ended and blamed, and the caller loses nothing",
  async (name) => {
    const [end, start, config] = faults[name];
    const primary = await startBackend((peer) => {
      speakLive(peer);
      peer.socket.on("message", (data) => String(data).includes("append") && peer.socket.send(String(data)));
    });
    const { url, ended, router } = await startMirror({ primary, shadow: await start(), ...config });
    const caller = await liveCall(url);
    speak(caller, tone(50));
    expect(await ended("next")).toMatchObject({ end });
    speak(caller, tone(50));

    await eventually(() => expect(caller.messages).toHaveLength(101));
    expect(caller.audio().equals(Buffer.concat([tone(50), tone(50)]))).toBe(true);
    expect(router.status().open.map(({ sessions }) => sessions)).toEqual([1, 0]);
  },
);

test("a shadow that never starts is blamed even if the call is over first", async () => {
  const { url, ended } = await startMirror({ shadow: await startBackend(() => {}), next: { setupTimeout: "500ms" } });
  (await liveCall(url)).socket.close();
  expect(await ended("next")).toMatchObject({ end: "setup_timeout" });
});

test.each([{ shadowQueueMiB: 1 }, { workerQueueMiB: 1 }])(
  "input for a slow starter is bounded by %o",
  async (limits) => {
    const { url, primary, ended } = await startMirror({ shadow: await startBackend(() => {}), limits });
    speak(await liveCall(url), tone(2000));
    expect(await ended("next")).toMatchObject({ end: "shed" });
    await eventually(() => expect(primary.peers[0].messages).toHaveLength(2001));
  },
);

test("a shadow that ends the call just before the primary does is not blamed", async () => {
  const shadow = await onceStarted((peer) => peer.socket.close(1000));
  const { url, primary, ended } = await startMirror({ shadow });
  await liveCall(url);
  await (
    await shadow.peer()
  ).closed;
  primary.peers[0].socket.close(1000);
  expect(await ended("next")).toMatchObject({ end: "closed", code: 1000 });
});
