// Memory of the generator, the meters and the reference pipeline over a day of calls on virtual time.
//   npm run bench -- load-memory [HOURS]
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Batcher } from "../../telemetry/store/batch.ts";
import { callVirtually } from "../support/virtual-calls.ts";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");
const hours = Number(process.argv[2] ?? 24);
const MINUTE_MS = 60_000;
const megabytes = (bytes) => Number((bytes / 2 ** 20).toFixed(1));

const sink = new Batcher();
const rows = [];
function take({ elapsedMs }) {
  sink.take();
  if (elapsedMs % (180 * MINUTE_MS) !== 0) return;
  collect();
  const { heapUsed, arrayBuffers, rss } = process.memoryUsage();
  const hour = elapsedMs / (60 * MINUTE_MS);
  rows.push({
    hour,
    "heap, MB": megabytes(heapUsed),
    "buffers, MB": megabytes(arrayBuffers),
    "RSS, MB": megabytes(rss),
  });
}

const scenario = { duration: `${hours}h`, sessionLength: { median: "20s", p95: "3m" }, callers: [{ reconnect: "2%" }] };
const { sessions, frames } = await callVirtually({}, scenario, { sink, sampling: { everyMs: MINUTE_MS, take } });
console.table(rows);
console.log(`${sessions.started} sessions, one at a time, of which ${sessions.failed} failed; ${frames.sent} frames.`);
