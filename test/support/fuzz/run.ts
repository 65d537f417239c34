// Runs a target's cases. Each has a seed of its own, so one that fails can be run alone.
import { Worker } from "node:worker_threads";
import { seeded } from "../../../media/random.ts";
import { dialects } from "./dialects.ts";
import { mutator } from "./mutate.ts";
import { rtcp, rtp, sdp, srtp, stun, ticket, websocket } from "./packets.ts";
import { recording, tap } from "./streams.ts";

/** A target prepares valid input, and returns the function that plays one case. Whatever that throws is a failure. */
export const TARGETS = { websocket, rtp, rtcp, srtp, stun, sdp, ticket, dialects, tap, recording };

const HANG_MS = 20_000;

/** No timer on the thread that hangs could end it. */
const WATCHDOG = `
  const { name, current } = require("node:worker_threads").workerData;
  for (let seen; seen !== current[0]; Atomics.wait(current, 1, 0, ${HANG_MS})) seen = current[0];
  require("node:fs").writeSync(2, name + " hangs with seed " + current[0] + "\\n");
  process.kill(process.pid, "SIGKILL");`;

export async function fuzz(name, cases, firstSeed = 1) {
  const play = await TARGETS[name]();
  const current = new Int32Array(new SharedArrayBuffer(8));
  const watchdog = new Worker(WATCHDOG, { eval: true, execArgv: [], workerData: { name, current } });
  const failures = new Map<string, string>();
  let slowestMs = 0;
  for (let seed = firstSeed; seed < firstSeed + cases; seed++) {
    current[0] = seed;
    const before = process.cpuUsage();
    try {
      await play(mutator(seeded(seed)));
    } catch (error: any) {
      const place =
        error.stack
          .match(/^ +at .*/gm)
          ?.slice(0, 2)
          .join() ?? error.message;
      if (!failures.has(place)) failures.set(place, `${name}, seed ${seed}: ${error.stack.slice(0, 900)}`);
    }
    const { user, system } = process.cpuUsage(before);
    slowestMs = Math.max(slowestMs, (user + system) / 1000);
  }
  await watchdog.terminate();
  return { failures: [...failures.values()], slowestMs };
}
