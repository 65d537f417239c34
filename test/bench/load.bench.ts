// What the load generator costs, and how punctual it is, against a full-duplex backend in another process.
import { startBackend } from "../../harness/simulation/backend.ts";
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import { prepareRepertoire } from "../../load/utterances.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";

const protocol = "openai-live";
const repertoire = prepareRepertoire(DIALECTS[protocol], []);
const backend = await startBackend({ engine: "simulated", pool: { min: 4 } });
const run = (sessions, duration, regions = []) =>
  runLoad(loadSettings.parse({ url: backend.url, protocol, sessions, duration, regions }), { repertoire });

await run(50, "3s");
const rows = [];
for (const [sessions, regions] of [
  [50, []],
  [150, []],
  [150, ["eu-west"]],
]) {
  const before = process.cpuUsage();
  const { frames, times } = await run(sessions, "8s", regions);
  const { user, system } = process.cpuUsage(before);
  rows.push({
    sessions,
    network: regions[0] ?? "none",
    "CPU per frame out and in, µs": Math.round((user + system) / frames.sent),
    "p99 send lag, ms (target: under 2)": Number(times.lag.p99Ms.toFixed(1)),
    "reply, ms (planted: 360 + round trip)": Math.round(times.response?.p50Ms),
    lost: frames.lost,
  });
}
await backend.close();
console.table(rows);
