// rtpengine carries G.711 calls and forks both directions into the tap, which feeds a shadow and stores every frame.
// Both run on the first core at once, and the callers and the shadow on the second.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocketServer } from "ws";
import { forkCall } from "../../../examples/rtpengine-fork.mjs";
import { PCMU, silence } from "../../../media/audio/format.ts";
import { synthesise } from "../../../media/audio/synth.ts";
import { systemClock } from "../../../media/clock.ts";
import { writeRtp } from "../../../media/rtp/packet.ts";
import { cpuMs, processTree } from "../../support/processes.ts";
import { placeCall, startRtpengine, TAGS } from "../../support/rtpengine.ts";
import { round, serve } from "./serve.ts";

const FIRST_CORE = ["taskset", "-c", "0"];
const TURN_FRAMES = 250;

function script(text, startFrame) {
  const turn = silence(PCMU, 20 * TURN_FRAMES);
  turn.set(synthesise(text, PCMU), 160 * startFrame);
  return Array.from({ length: TURN_FRAMES }, (_, at) => turn.subarray(160 * at, 160 * (at + 1)));
}

export async function rtpCost({ seconds, calls }) {
  execFileSync("taskset", ["-a", "-p", "-c", "1", String(process.pid)]);
  const [said, answered] = [script("Where is my order?", 10), script("It is on its way.", 130)];
  const deltas = answered.map((frame) =>
    JSON.stringify({ type: "session.output_audio.delta", delta: frame.toString("base64") }),
  );
  const counts = { ticks: 0, copied: 0 };
  const shadow = new WebSocketServer({ host: "127.0.0.1", port: 0 }).on("connection", (socket) => {
    let frames = 0;
    socket.once("message", (start) => {
      socket.send(JSON.stringify({ type: "session.started", session: JSON.parse(String(start)).session }));
      socket.on("message", () => (counts.copied++, socket.send(deltas[frames++ % TURN_FRAMES]!)));
    });
  });
  await once(shadow, "listening");
  const shadows = [{ name: "next", url: `ws://127.0.0.1:${(shadow.address() as any).port}`, percent: 100 }];
  const understudy = await serve([{ name: "phones", tap: { rtp: {} }, shadows }], FIRST_CORE);
  const rtpengine = await startRtpengine(FIRST_CORE);
  process.once("exit", rtpengine.stop);

  const timers = [];
  for (let index = 0; index < calls; index++) {
    const { caller, agent } = await placeCall(rtpengine.control, `call-${index}`);
    let sequence = 0;
    const send = (socket, frames, ssrc) =>
      socket.send(
        writeRtp(
          { sequence, timestamp: 160 * sequence, marker: false, payload: frames[sequence % TURN_FRAMES] },
          0,
          ssrc,
        ),
      );
    const tick = () => (send(caller, said, 1), send(agent, answered, 2), sequence++, counts.ticks++);
    timers.push(systemClock.every(20, tick, 20 * (Math.ceil(systemClock.now() / 20) + index / calls)));
  }

  async function microsecondsATick(forSeconds, ...groups) {
    const used = () => groups.map((pids) => pids.reduce((total, pid) => total + cpuMs(pid), 0));
    const [before, { ticks, copied }] = [used(), counts];
    await sleep(1000 * forSeconds);
    const costs = used().map((ms, at) => round((1000 * (ms - before[at]!)) / (counts.ticks - ticks)));
    return [...costs, round((100 * (counts.copied - copied)) / (counts.ticks - ticks))];
  }

  const [relaying] = await microsecondsATick(seconds / 3, [rtpengine.pid]);
  for (let index = 0; index < calls; index++) {
    await forkCall(rtpengine.control, `call-${index}`, TAGS, (streams) =>
      understudy.admin.post("/api/taps/rtp", { route: "phones", ...streams }),
    );
  }
  // The compiler is busy for the first seconds.
  await sleep(12_000);
  const processes = processTree(understudy.pid);
  const pidsOf = (part) => processes.filter(({ command }) => command.includes(part)).map(({ pid }) => pid);
  const [forking, tap, worker, copied] = await microsecondsATick(
    seconds,
    [rtpengine.pid],
    pidsOf(""),
    pidsOf("worker"),
  );
  for (const timer of timers) timer.cancel();
  await Promise.all([rtpengine.stop(), understudy.stop()]);
  shadow.close();
  execFileSync("taskset", ["-a", "-p", "-c", "0,1", String(process.pid)]);

  console.log(`µs of CPU for 20 ms of one call, at ${calls} calls. ${copied}% of frames reached the shadow.`);
  console.table({
    "rtpengine, relaying": relaying,
    "rtpengine, relaying and forking": forking,
    "Understudy, all processes": tap,
    "Understudy, the media worker": worker,
    "Understudy over rtpengine's fork (target: 1.2)": round(tap / forking, 2),
  });
}
