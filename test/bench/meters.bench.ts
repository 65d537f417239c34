// What the meters cost: 200 simulated sessions with two continuous legs each, on synthesised speech at 24 kHz.
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { PCM_24K, silence } from "../../media/audio/format.ts";
import { synthesise } from "../../media/audio/synth.ts";
import { SessionMeter } from "../../telemetry/meters/session.ts";
import { meterSettings } from "../../telemetry/meters/settings.ts";
import { LABELS } from "../support/metered.ts";
import { median } from "../support/sounds.ts";

const SESSIONS = 200;
const FRAME_BYTES = 960;
const TURN_FRAMES = 300;
/** Between rounds a router's own work pushes the meters out of the nearest caches; this stands in for it. */
const otherWork = new Uint8Array(4 << 20);

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");
function memoryBytes() {
  collect();
  collect();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

const audio = Buffer.concat([synthesise("Could you move my booking to Thursday?", PCM_24K), silence(PCM_24K, 6000)]);
const frames = Array.from({ length: TURN_FRAMES }, (_, at) => audio.subarray(at * FRAME_BYTES, (at + 1) * FRAME_BYTES));
const ignore = () => {};
const sink = { frames: ignore, turn: ignore, leg: ignore, session: ignore, event: ignore, evidence: ignore };
const settings = meterSettings.parse({});

function open() {
  const session = new SessionMeter({ session: "", labels: LABELS, callHash: "", at: 0, nowMs: 0, settings, sink });
  const legs = ["primary", "next"].map((name) => session.leg(name, { protocol: "raw", continuous: true, step: "" }, 0));
  for (const leg of legs) leg.caughtUp(0);
  return { session, legs };
}

function round(calls, frame) {
  for (let index = 0; index < calls.length; index++) {
    const { session, legs } = calls[index];
    const nowMs = 20 * frame + index / 16;
    const span = session.callerAudio(frames[(frame + index) % TURN_FRAMES], PCM_24K, nowMs);
    for (const leg of legs) {
      leg.sent(span, nowMs, 0.05);
      leg.received(frames[(frame + index + 150) % TURN_FRAMES], PCM_24K, nowMs + 5, 0.05);
    }
    if ((frame + index) % 50 === 0) session.tick(nowMs + 5);
  }
}

/** The sessions, and the time per session of each round in microseconds. */
function run(cold) {
  const calls = Array.from({ length: SESSIONS }, open);
  const timesUs = Array.from({ length: 1500 }, (_, frame) => {
    if (cold) for (let at = 0; at < otherWork.length; at += 64) otherWork[at]++;
    const startMs = performance.now();
    round(calls, frame);
    return (1000 * (performance.now() - startMs)) / SESSIONS;
  });
  return { calls, us: median(timesUs) };
}

const [warmUs, coldUs] = [run(false).us, run(true).us];
const beforeBytes = memoryBytes();
const { calls } = run(false);
const sessionKb = (memoryBytes() - beforeBytes) / calls.length / 1024;
console.table({
  "µs per tick (three frames measured)": { measured: warmUs.toFixed(2), target: 3 },
  "the same after 4 MiB of other work": { measured: coldUs.toFixed(2), target: 3 },
  "KB per session": { measured: sessionKb.toFixed(1), target: 15 },
});
