// A router with a tap route, and a scripted agent to be both production and its shadow. Sockets are real and time is
// virtual: it moves a millisecond once the loop has read what is waiting, so a busy machine changes no result.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { onTestFinished, vi } from "vitest";
import { bytesPerMs, PCM_24K, silence } from "../../media/audio/format.ts";
import { VirtualClock } from "../../media/clock.ts";
import { live } from "../../media/dialects/openai/live.ts";
import { rtpRequest } from "../../shadow/taps/description.ts";
import { Taps } from "../../shadow/taps/taps.ts";
import { createLogger } from "../../telemetry/log.ts";
import { Collector } from "../../telemetry/metrics/collector.ts";
import { speakLive, startBackend } from "./peers.ts";
import { startRouter } from "./router.ts";
import { hush, join, toBytes, tone } from "./sounds.ts";
import { convert } from "../../media/audio/convert.ts";

export const TOKEN = "a-token-for-the-tests";
export const TURNS = 4;

export function framesOf(bytes, format, frameMs = 20) {
  const size = frameMs * bytesPerMs(format);
  return Array.from({ length: Math.floor(bytes.length / size) }, (_, at) =>
    Buffer.from(bytes.subarray(at * size, (at + 1) * size)),
  );
}

/** A second of quiet, and then turns whose ends fall at different places in a 200 ms chunk. */
export function callerSound(format, turns = TURNS) {
  const { rate } = format;
  const said = Array.from({ length: turns }, (_, turn) => [tone(480 + 60 * turn, { rate }), hush(1800, rate)]);
  return toBytes(join(hush(1000, rate), ...said.flat()), format);
}

export const isLoud = (frame, format) =>
  new Int16Array(Uint8Array.from(convert(frame, format, { ...format, encoding: "pcm16" })).buffer).some(
    (x) => x > 2000,
  );

/** Answers each frame with one of its own. Its reply begins after 400 ms of quiet input, and lasts 600. */
export function agent(format) {
  const reply = framesOf(toBytes(tone(600, { hz: 300, rate: format.rate }), format), format);
  let quietFrames = -Infinity;
  return (frame) => {
    quietFrames = isLoud(frame, format) ? 0 : quietFrames + 1;
    return reply[quietFrames - 20] ?? silence(format, 20);
  };
}

/** The agent as a Live backend, each of whose frames takes `latencyMs`. */
const liveAgent = (clock, latencyMs) => (peer) => {
  speakLive(peer);
  let answer;
  peer.socket.on("message", (data) => {
    const [event] = live.decodeClient(JSON.parse(data)) as any;
    if (event.kind === "start") answer = agent(event.settings.inputFormat ?? PCM_24K);
    if (event.kind !== "audio") return;
    const delta = answer(event.audio).toString("base64");
    clock.after(latencyMs, () => peer.send({ type: "session.output_audio.delta", delta }));
  });
};

function runningClock() {
  const clock = new VirtualClock();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "performance"] });
  // The library's clock has another origin than the router's.
  clock.advance(123_456);
  let running = true;
  const pump = (async () => {
    while (running) {
      clock.advance(1);
      vi.advanceTimersByTime(1);
      await nextTurn();
      await nextTurn();
    }
  })();
  onTestFinished(async () => {
    running = false;
    await pump;
    vi.useRealTimers();
  });
  return clock;
}

export async function startTapped({
  tap,
  protocol = "openai-live",
  behave,
  shadowLatencyMs = 10,
  next,
  clock = runningClock(),
  ...config
}: any) {
  const shadow = await startBackend(behave ?? liveAgent(clock, shadowLatencyMs));
  const held = new Map();
  const places = {
    claim: async (name, most) => (held.get(name) ?? 0) < most && Boolean(held.set(name, (held.get(name) ?? 0) + 1)),
    release: (name) => void (held.get(name) === 1 ? held.delete(name) : held.set(name, held.get(name) - 1)),
  };
  const metrics = new Collector();
  const counted = vi.spyOn(metrics, "count");
  const shadows = [{ name: "next", url: shadow.url, ...next }];
  const routes = [{ name: "bot", protocol, tap: typeof tap === "function" ? await tap(clock) : tap, shadows }];
  const started = await startRouter({
    routes,
    ports: { clock, places, metrics, log: createLogger("router", "silent") },
    ...config,
  });
  const taps = started.router.addEntrance((host) => new Taps(host));
  const { records } = started;
  const after = (ms) => new Promise((done) => clock.after(ms, done));

  async function until(check) {
    for (let waitedMs = 0; waitedMs < 90_000; waitedMs += 5) {
      const found = check();
      if (found) return found;
      await after(5);
    }
    throw new Error(`Never true: ${check}`);
  }

  /** The judge's record of the first pair to end. */
  const evidence = () => until(() => records.evidence.find((record) => record.shadow));
  return {
    ...started,
    clock,
    taps,
    shadow,
    held,
    after,
    until,
    evidence,
    /** Calls `each` with every frame, in real time. */
    async play(frames, each, frameMs = 20) {
      frames.forEach((frame, index) => clock.after(frameMs * (index + 1), () => each(frame, index)));
      await after(frameMs * (frames.length + 1));
    },
    /** How much slower the shadow was in each turn; the outcomes where that is not known. */
    async differencesMs() {
      const pair = await evidence();
      return pair.shadow.turns.map((ours, turn) => {
        const theirs = pair.primary.turns[turn];
        const outcomes = `${theirs.outcome} ${ours.outcome}`;
        return outcomes === "answered answered" ? ours.responseMs - theirs.responseMs : outcomes;
      });
    },
    drops() {
      const counts = {};
      for (const [key, { reason }, by = 1] of counted.mock.calls as any)
        if (key === "tapDrops") counts[reason] = (counts[reason] ?? 0) + by;
      return counts;
    },
  };
}

export async function udpSocket() {
  const socket = createSocket("udp4");
  await once(socket.bind(0, "127.0.0.1"), "listening");
  onTestFinished(() => void socket.close());
  return Object.assign(socket, { from: `127.0.0.1:${socket.address().port}` });
}

/** Stands in for a media server: pairs two streams, and returns a function that sends on each. */
export async function fork({ taps }, { stream, ...request }: any = {}) {
  const sockets = { caller: await udpSocket(), agent: await udpSocket() };
  const sides = { caller: { from: sockets.caller.from, ...stream }, agent: { from: sockets.agent.from, ...stream } };
  const ports = await taps.forkRtp(rtpRequest.parse({ route: "bot", ...sides, ...request }));
  const sender = (side) => (datagram) => sockets[side].send(datagram, ports[side].port, "127.0.0.1");
  return { ports, caller: sender("caller"), agent: sender("agent"), end: () => taps.end(ports.session) };
}
