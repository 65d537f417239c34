// The host's CPU time for each frame that it copies, with every thread and the kernel counted, less its idle loop.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { createTap } from "#dist/media/tap/tap.js";
import { PCM_24K } from "../../../media/audio/format.ts";
import { systemClock } from "../../../media/clock.ts";
import { round, TOKEN } from "./serve.ts";

const FRAME = Buffer.alloc(960, 1);

/** Each makes one call's function, which takes a frame of each direction. */
const WAYS = {
  idle: async () => ({ call: () => () => {}, close() {} }),
  async library(url) {
    const tap = createTap({ url, token: TOKEN });
    function call() {
      const { callerAudio, agentAudio } = tap.call({ format: PCM_24K });
      return () => (callerAudio(FRAME), agentAudio(FRAME));
    }
    return { call, close: tap.close };
  },
  async "a binary ws message a frame"(url) {
    const socket = new WebSocket(url, { perMessageDeflate: false });
    await once(socket, "open");
    return { call: () => () => (socket.send(FRAME), socket.send(FRAME)), close: () => socket.terminate() };
  },
};

const SINK = `const server = new (require("ws").WebSocketServer)({ host: "127.0.0.1", port: 0 }, () => console.log(server.address().port));
  process.stdin.on("end", process.exit).resume();`;

async function microsecondsAFrame(way, calls, seconds) {
  const ticks = Array.from({ length: calls }, way.call) as (() => void)[];
  let frames = 0;
  const timer = systemClock.every(20, () => {
    for (const tick of ticks) tick();
    frames += 2 * calls;
  });
  await sleep(1000);
  const [before, framesBefore] = [process.cpuUsage(), frames];
  await sleep(1000 * seconds);
  const { user, system } = process.cpuUsage(before);
  timer.cancel();
  const result = (user + system) / (frames - framesBefore);
  await way.close();
  return result;
}

export async function libraryCost({ seconds }) {
  const sink = spawn(process.execPath, ["-e", SINK]);
  const url = `ws://127.0.0.1:${Number(await once(sink.stdout, "data"))}`;
  const rows = {};
  for (const calls of [500, 100, 10]) {
    const used = {};
    for (const [name, open] of Object.entries(WAYS))
      used[name] = await microsecondsAFrame(await open(url), calls, seconds / 5);
    const { idle, ...ways } = used as Record<string, number>;
    rows[`${calls} calls`] = Object.fromEntries(
      Object.entries(ways).map(([name, cost]) => [name, round(cost - idle!, 2)]),
    );
  }
  sink.kill();
  console.log("µs of the host's CPU for each 20 ms frame of 24 kHz PCM. Target: under 3.");
  console.table(rows);
}
