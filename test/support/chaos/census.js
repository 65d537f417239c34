// Preloaded into the main process and the workers of `serve`. On SIGUSR2 each collects its garbage, and writes what
// it still holds to a file named for its process id.
import { readdirSync, readlinkSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isMainThread } from "node:worker_threads";

function targetOf(descriptor) {
  try {
    return readlinkSync(`/proc/self/fd/${descriptor}`);
  } catch {
    // It was the listing's own.
    return "";
  }
}

/** The clock's deadlines share one Node timer, so they are counted apart. */
function watchDeadlines(clock) {
  const pending = new Set();
  for (const method of ["at", "every"]) {
    const set = clock[method].bind(clock);
    clock[method] = (ms, run, ...rest) => {
      const timer = set(ms, (dueMs) => (method === "at" && pending.delete(timer), run(dueMs)), ...rest);
      pending.add(timer);
      return { cancel: () => (pending.delete(timer), timer.cancel()) };
    };
  }
  return pending;
}

if (isMainThread && /(worker|cli)\.js$/.test(process.argv[1])) {
  const deadlines = watchDeadlines((await import("#dist/media/clock.js")).systemClock);
  process.on("SIGUSR2", () => {
    const targets = readdirSync("/proc/self/fd").map(targetOf);
    const resident = process.memoryUsage.rss();
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    const held = {
      sockets: targets.filter((target) => target.startsWith("socket:")).length,
      recordings: targets.filter((target) => target.includes("/recordings/")).length,
      timers: process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length + deadlines.size,
    };
    const file = join(process.env.CENSUS_FOLDER, String(process.pid));
    writeFileSync(`${file}.new`, JSON.stringify({ held, resident, live: heapUsed + external }));
    renameSync(`${file}.new`, file);
  });
}
