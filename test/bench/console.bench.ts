// How long each view's data takes on 100 million stored frames, and whether callers notice it being asked for.
//   npm run bench -- console [FOLDER]    FOLDER keeps the frames, which take minutes to store, for the next time
import { join } from "node:path";
import { DESPITE_A_BUSY_MACHINE, startStack } from "../../harness/simulation/stack.ts";
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import { Store } from "../../telemetry/store/store.ts";
import { scratchFolder } from "../support/stored.ts";
import { fill } from "./stored-traffic.ts";

const MILLIONS = 100;
const CALLERS = { protocol: "openai-live", sessions: 20, duration: "20s" };
const { folder, remove } = process.argv[2] ? { folder: process.argv[2], remove() {} } : scratchFolder();

async function stocked() {
  const store = Store.open({ folder: join(folder, "data") });
  const ask = async () =>
    (
      await store.query<{ frames: number; session: string }>(
        "SELECT sum(length(flags)) AS frames, argMin(session, at) AS session FROM frame_runs",
      )
    )[0]!;
  if ((await ask()).frames < MILLIONS * 1e6) await fill(store, MILLIONS);
  return ask().finally(() => store.close());
}

const { frames, session } = await stocked();
const side = { protocol: "openai-live", backend: { engine: "simulated" } } as const;
const shadow = { name: "next", percent: 100, ...DESPITE_A_BUSY_MACHINE };
const stack = await startStack({ folder, primary: side, candidate: side, shadow });
const VIEWS = {
  launch: ["launch", "survey?since=30d"],
  engines: ["engines?since=30d"],
  latency: ["latency?since=30d"],
  sessions: ["sessions?since=30d"],
  session: [`session?id=${session}`],
  runs: ["runs"],
};
const times: Record<string, number[]> = {};

async function loadEveryView() {
  for (const [view, paths] of Object.entries(VIEWS)) {
    const startMs = performance.now();
    await Promise.all(paths.map((path) => stack.serving.admin.get(`/api/console/${path}`)));
    (times[view] ??= []).push(Math.round(performance.now() - startMs));
  }
}

/** `meanwhile` is repeated with no pause for as long as the calls last. */
async function call(meanwhile?: () => Promise<void>) {
  const run = { over: false };
  const calling = runLoad(loadSettings.parse({ ...CALLERS, url: stack.url })).finally(() => (run.over = true));
  if (meanwhile) while (!run.over) await meanwhile();
  const { audible, late, spoiled } = (await calling).frames;
  return { audible, late, spoiled };
}

try {
  await stack.serving.store.flush();
  const heard = { "console closed": await call(), "views loaded without pause": await call(loadEveryView) };
  console.log(`${frames} frames are stored, and ${CALLERS.sessions} mirrored calls go on. Milliseconds for each view:`);
  const rows = Object.entries(times).map(([view, ms]) => {
    const sorted = ms.toSorted((a, b) => a - b);
    return [view, { loads: ms.length, median: sorted[ms.length >> 1], slowest: sorted.at(-1), target: 1000 }];
  });
  console.table(Object.fromEntries(rows));
  console.log("Frames at the callers:");
  console.table(heard);
} finally {
  await stack.close();
  remove();
}
