// The router beside its peers, on one core, with the load on another. A tick is 20 ms of one mirrored session: three
// messages in and three out. Needs Linux, two cores and nginx.
//   npm run bench -- router [cpu] [capacity] [dialects] [--tls] [--seconds 30] [--workers 1] [--only NAME]
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { certificateIn } from "../support/certificate.ts";
import { cpuMs, processTree } from "../support/processes.ts";
import { scratchFolder } from "../support/stored.ts";
import { RELAYS, startRelay } from "./router/relays.ts";
import { Traffic } from "./router/traffic.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    tls: { type: "boolean" },
    seconds: { type: "string", default: "30" },
    sessions: { type: "string", default: "100" },
    workers: { type: "string", default: "1" },
    only: { type: "string", multiple: true },
  },
});
const round = (value, digits = 2) => Number(value.toFixed(digits));

execFileSync("taskset", ["-a", "-p", "-c", "1", String(process.pid)]);
const scratch = scratchFolder();
const tls = values.tls ? await certificateIn(scratch.folder) : undefined;
const traffic = await Traffic.start(tls);

async function withRelay(name, use) {
  const relay = await startRelay(name, traffic.urls, { tls, workers: Number(values.workers) });
  try {
    return await use(relay);
  } finally {
    await traffic.hangUp();
    await relay.stop();
  }
}

async function cpuOf(relay) {
  await traffic.growTo(Number(values.sessions), relay.url);
  await sleep(4000);
  const storedBefore = await relay.storedFrames();
  const processes = processTree(relay.pid);
  const usedMs = () => processes.reduce((total, { pid }) => total + cpuMs(pid), 0);
  await sleep(500);
  const before = usedMs();
  let stored;
  const { ticks, copied, delayMs } = await traffic.measure(async () => {
    await sleep(1000 * Number(values.seconds));
    stored = await relay.storedFrames();
  });
  return {
    "µs a tick": round((1000 * (usedMs() - before)) / ticks, 1),
    "copied, %": round(100 * copied, 1),
    ...(stored && { "frames stored a tick": round((stored - storedBefore) / ticks, 1) }),
    "delay p50, ms": round(delayMs(0.5)),
    "p99, ms": round(delayMs(0.99)),
  };
}

async function cpu() {
  const rows = {};
  for (const name of values.only ?? Object.keys(RELAYS)) rows[name] = await withRelay(name, cpuOf);
  const ours = rows["understudy"]?.["µs a tick"];
  for (const row of ours ? Object.values<any>(rows) : []) row["times understudy"] = round(row["µs a tick"] / ours);
  console.log(`CPU of all processes, at ${values.sessions} sessions for ${values.seconds} s`);
  console.table(rows);
  console.log("Targets: at least 1.5 times for the plain ws tee, and 2 times for the one that measures.");
}

/**
 * One router has a route for each dialect, whose primary and shadow both speak it, so nothing is transcoded. They take
 * turns, and each is given the median of its three rounds.
 */
async function dialects() {
  const loads = {};
  for (const protocol of ["openai-live", "openai-realtime", "gemini-live", "twilio", "pipecat", "raw"]) {
    loads[protocol] = await Traffic.start(undefined, protocol);
  }
  const routes = Object.entries<any>(loads).map(([protocol, { urls }]) => {
    const shadows = [{ name: protocol, url: urls.shadow, percent: 100 }];
    return { name: protocol, path: `/${protocol}`, protocol, primary: { url: urls.primary }, shadows };
  });
  const relay = await startRelay("understudy", { routes }, {});
  const usedMs = () => processTree(relay.pid).reduce((total, { pid }) => total + cpuMs(pid), 0);
  const rounds = {};
  for (const protocol of [1, 2, 3].flatMap(() => Object.keys(loads))) {
    await loads[protocol].growTo(Number(values.sessions), `${relay.url}/${protocol}`);
    await sleep(500);
    const before = usedMs();
    const { ticks, copied } = await loads[protocol].measure(() => sleep(1000 * Number(values.seconds)));
    const row = { "µs a tick": round((1000 * (usedMs() - before)) / ticks, 1), "copied, %": round(100 * copied, 1) };
    console.log(protocol, row);
    (rounds[protocol] ??= []).push(row);
    await loads[protocol].hangUp();
  }
  await relay.stop();
  for (const load of Object.values<any>(loads)) load.close();
  const median = (protocol) => rounds[protocol].toSorted((a, b) => a["µs a tick"] - b["µs a tick"])[1];
  const liveUs = median("openai-live")["µs a tick"];
  const rowOf = (protocol) => ({
    ...median(protocol),
    "times openai-live": round(median(protocol)["µs a tick"] / liveUs),
  });
  console.table(Object.fromEntries(Object.keys(loads).map((protocol) => [protocol, rowOf(protocol)])));
  console.log("Target: at most 1.3 times openai-live.");
}

async function delaysAt(sessions, url, seconds) {
  await traffic.growTo(sessions, url);
  await sleep(2000);
  return traffic.measure(() => sleep(1000 * seconds));
}

/** Sessions are on time while all are copied, and 99.9% of frames cross within one frame's length. */
async function climb(relay) {
  const steps = [];
  for (let sessions = 50; ; sessions += 50) {
    const { copied, delayMs } = await delaysAt(sessions, relay.url, 4);
    if (copied < 0.99 || !(delayMs(0.999) < 20)) return steps;
    // The store's memory does not follow sessions, and moves by far more than they do.
    const counted = processTree(relay.pid).filter(({ command }) => !command.includes("store"));
    steps.push({ sessions, kb: counted.reduce((kb, { residentKb }) => kb + residentKb, 0) });
  }
}

async function capacity() {
  const rows = {};
  for (const name of values.only ?? ["understudy", "tuned ws tee"]) {
    const steps = await withRelay(name, climb);
    const [first, last] = [steps[0], steps.at(-1)];
    const half = (last?.sessions ?? 50) / 2;
    const through = await withRelay(name, (relay) => delaysAt(half, relay.url, 10));
    const direct = await delaysAt(half, traffic.urls.primary, 5);
    await traffic.hangUp();
    rows[name] = {
      "sessions on time": last?.sessions,
      "KB a session": last !== first ? Math.round((last.kb - first.kb) / (last.sessions - first.sessions)) : undefined,
      "added at half, p50 ms": round(through.delayMs(0.5) - direct.delayMs(0.5)),
      "p99 ms": round(through.delayMs(0.99) - direct.delayMs(0.99)),
    };
  }
  console.table(rows);
  console.log("Targets: 250 sessions; 100 KB; 0.3 ms and 2 ms added. `npm run bench -- store` gives bytes a frame.");
}

for (const part of positionals.length > 0 ? positionals : ["cpu", "capacity"])
  await { cpu, capacity, dialects }[part]();
traffic.close();
scratch.remove();
