// The WebRTC transport beside werift as it comes and node-datachannel: each on one core, with the callers on another.
// Then Chromium's round trips to a working call, through a delaying relay. Needs Linux, two cores and Chromium.
//   npm run bench -- webrtc [srtp] [cpu] [mirrored] [routed] [setup] [reference] [--sessions 100] [--seconds 10] [--only NAME]
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { createBirpc } from "birpc";
import { PCM_16K } from "../../media/audio/format.ts";
import { OpusEncoder } from "../../media/audio/opus.ts";
import { readWav } from "../../media/audio/wav.ts";
import { systemClock } from "../../media/clock.ts";
import { Endpoint } from "../../media/webrtc/endpoint.ts";
import { OutgoingPeer } from "../../media/webrtc/outgoing-peer.ts";
import { SecureAudio } from "../../media/webrtc/secure-audio.ts";
import { webrtcSettings } from "../../media/webrtc/settings.ts";
import { SRTP_AES_CM, SRTP_AES_GCM } from "../../media/webrtc/srtp-profiles.ts";
import { isolated, SNAP_TRIAL, SPED_TRIAL, WARP_TRIALS } from "../support/chromium.ts";
import { dataPath } from "../support/data.ts";
import { routedServer } from "./webrtc/routed.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    sessions: { type: "string", default: "100" },
    seconds: { type: "string", default: "10" },
    only: { type: "string", multiple: true },
  },
});
const round = (value, digits = 1) => Number(value.toFixed(digits));
const pinTo = (cores) => execFileSync("taskset", ["-a", "-p", "-c", cores, String(process.pid)]);

const speech = readWav(dataPath("speech-librivox", "sense_and_sensibility_01_austen_64kb-0870.wav"), PCM_16K);
const encoder = new OpusEncoder(16_000);
const payloads = Array.from({ length: Math.floor(speech.length / 640) }, (_, at) =>
  encoder.encode(speech.subarray(640 * at, 640 * at + 640)),
);

const packetAt = (sequence) => ({
  sequence,
  timestamp: 960 * sequence,
  marker: false,
  payload: payloads[sequence % payloads.length],
});

/** Callers that speak without a pause, and time each packet's way there and back. */
class Callers {
  peers = new Set<OutgoingPeer>();
  sent = 0;
  delaysMs: number[] = [];
  speaking = false;

  async add(server) {
    const peer = await OutgoingPeer.create();
    const [sentMs, opened] = [new Float64Array(256), new Promise<void>((resolve) => (peer.onChannelOpen = resolve))];
    let [sequence, firstTimestamp] = [0, undefined as number | undefined];
    peer.onAudio = ({ timestamp }, nowMs) => {
      firstTimestamp ??= timestamp;
      this.delaysMs.push(nowMs - sentMs[(((timestamp - firstTimestamp) >>> 0) / 960) % 256]);
    };
    const speak = () => {
      if (!this.speaking) return;
      const packet = packetAt(sequence);
      sentMs[sequence++ % 256] = performance.now();
      this.sent += Number(peer.sendAudio(packet));
    };
    const phaseMs = (this.peers.size * 7) % 20;
    this.peers.add(peer);
    peer.accept(await server.answer(peer.offer()));
    await opened;
    return {
      peer,
      start: () => {
        const timer = systemClock.every(20, speak, 20 * Math.ceil(systemClock.now() / 20) + phaseMs);
        peer.onClose = () => timer.cancel();
      },
    };
  }

  async measure(server) {
    const beforeUs = await server.cpuUs();
    [this.sent, this.delaysMs] = [0, []];
    await sleep(1000 * Number(values.seconds));
    const [sent, sorted] = [this.sent, Float64Array.from(this.delaysMs).sort()];
    const delayMs = (share) => round(sorted[Math.floor(share * sorted.length)], 2);
    return {
      us: ((await server.cpuUs()) - beforeUs) / sorted.length,
      echoed: Math.min(1, sorted.length / sent),
      delayMs,
    };
  }
}

async function load(name, sessions, backends?) {
  const script = fileURLToPath(new URL("webrtc/server.ts", import.meta.url));
  const child = spawn("taskset", ["-c", "0", process.execPath, "--import", "tsx", script, name], {
    stdio: [0, 1, 2, "ipc"],
  });
  await once(child, "message");
  const server = createBirpc<any>(
    { answer: backends },
    { post: (data) => child.send(data), on: (handle) => child.on("message", handle) },
  );
  const row = await drive(server, sessions);
  child.kill("SIGKILL");
  return row;
}

async function drive(server, sessions) {
  const [callers, added] = [new Callers(), [] as any[]];
  const addTo = async (count) => {
    while (added.length < count)
      added.push(...(await Promise.all(Array.from({ length: 5 }, () => callers.add(server)))));
    return server.cpuUs();
  };
  const halfwayUs = await addTo(sessions / 2);
  const connectUs = ((await addTo(sessions)) - halfwayUs) / (sessions / 2);
  for (const { start } of added) start();
  callers.speaking = true;
  await sleep(3000);
  const steady = await callers.measure(server);
  const shadows = server.shadows instanceof Set && { "shadows open": server.shadows.size };
  let connected = 0;
  const arrivals = systemClock.every(100, () => callers.add(server).then(({ peer }) => (connected++, peer.close())));
  const busy = await callers.measure(server);
  arrivals.cancel();
  const row = {
    "µs a tick": round(steady.us),
    "echoed, %": round(100 * Math.min(steady.echoed, busy.echoed)),
    "p50, ms": steady.delayMs(0.5),
    "p99, ms": steady.delayMs(0.99),
    "p99 while connecting, ms": busy.delayMs(0.99),
    "connects a second": round(connected / Number(values.seconds)),
    "ms of CPU a connect": round(connectUs / 1000),
    ...shadows,
  };
  await sleep(300);
  for (const peer of callers.peers) peer.close();
  return row;
}

function srtp() {
  const [rows, packets] = [{}, 200_000];
  for (const [name, profile, saltBytes] of [
    ["AES-CM", SRTP_AES_CM, 14],
    ["AES-GCM", SRTP_AES_GCM, 12],
  ] as const) {
    const master = { key: Buffer.alloc(16), salt: Buffer.alloc(saltBytes) };
    const terms: any = { seed: "1".repeat(24), codec: "opus", payloadType: 111 };
    const audio = new SecureAudio(terms, { profile, local: master, remote: master });
    const before = process.cpuUsage();
    for (let sequence = 0; sequence < packets; sequence++) audio.open(audio.seal(packetAt(sequence))!, sequence);
    const { user, system } = process.cpuUsage(before);
    rows[name] = { "µs to write, seal, open and read a packet": round((user + system) / packets) };
  }
  console.table(rows);
}

async function cpu() {
  pinTo("1");
  const rows = {};
  for (const name of values.only ?? ["understudy", "node-datachannel", "werift"])
    rows[name] = await load(name, Number(values.sessions));
  for (const row of rows["understudy"] ? Object.values<any>(rows) : [])
    row["times understudy"] = round(row["µs a tick"] / rows["understudy"]["µs a tick"], 2);
  console.log(`${values.sessions} sessions. A tick is one Opus packet in and one out; delays are there and back.`);
  console.table(rows);
  console.log("Targets: at least 3 times for werift and 1 for node-datachannel; a p99 under 10 ms while connecting.");
}

async function mirrored() {
  pinTo("1");
  const endpoint = await Endpoint.open(webrtcSettings.parse({}));
  const backends = (offer) => {
    const { peer, sdp } = endpoint.answer(offer);
    peer.onAudio = (packet) => peer.sendAudio(packet);
    return sdp;
  };
  const sessions = Number(values.sessions) / 2;
  console.log(`${sessions} sessions. A tick is three packets in, three out, and three decoded for speech detection.`);
  console.table({ mirrored: await load("understudy mirrored", sessions, backends) });
  await endpoint.close();
}

async function routed() {
  pinTo("1");
  const [server, sessions] = [await routedServer(), Number(values.sessions) / 2];
  console.log(`${sessions} sessions through \`serve\`. A tick is two packets relayed and decoded, a frame to and from`);
  console.log("a WebSocket shadow, and all their measuring. CPU is the worker's; delays pass the router twice.");
  console.table({ routed: await drive(server, sessions) });
  await server.stop();
}

async function setup() {
  pinTo("0,1");
  const [roundTripMs, channel, ticket] = [600, { channelId: 0 }, { ticket: "good" }];
  const browsers = [
    [
      [],
      {
        "standard (DTLS 1.2)": { warp: false },
        "DTLS 1.3 (default Chromium)": {},
        "negotiated channel": channel,
        ticket,
        "negotiated channel, ticket": { ...channel, ...ticket },
      },
    ],
    [[SPED_TRIAL], { SPED: {} }],
    [[SNAP_TRIAL], { SNAP: {} }],
    [
      WARP_TRIALS,
      {
        "all of WARP": channel,
        "all of WARP, stale ticket": { ...channel, ticket: "foreign" },
        "all of WARP, ticket": { ...channel, ...ticket },
      },
    ],
  ] as const;
  const rows = {};
  for (const [flags, plans] of browsers) {
    const slow = Object.fromEntries(Object.entries(plans).map(([name, plan]) => [name, { ...plan, roundTripMs }]));
    const results = await isolated(
      new URL("../support/browser-calls.ts", import.meta.url),
      "browserCalls",
      { flags },
      { warmUp: {}, ...slow },
    );
    for (const name of Object.keys(plans)) {
      const {
        error,
        audioMs,
        channelMs,
        messageMs,
        setup: { shortcuts },
      } = results[name];
      if (error) throw new Error(error);
      const [audio, open, message] = [audioMs, channelMs, messageMs].map((ms) => round(ms / roundTripMs));
      rows[name] = { "first audio": audio, "channel open": open, "first message": message, used: shortcuts.join(" ") };
    }
  }
  console.log(
    `Round trips of ${roundTripMs} ms from the start of signalling, as Chromium sees them. Goal: 6 down to 1.`,
  );
  console.table(rows);
}

async function reference() {
  pinTo("0,1");
  const [roundTripMs, rows] = [600, {}];
  const [channel, ticket] = [{ roundTripMs, channelId: 0 }, { ticket: "good" }];
  for (const [flags, plans] of [
    [[], { "default Chromium": { roundTripMs }, "default Chromium, ticket": { roundTripMs, ...ticket } }],
    [WARP_TRIALS, { "all of WARP": channel, "all of WARP, ticket": { ...channel, ...ticket } }],
  ]) {
    const results = await isolated(new URL("webrtc/reference.ts", import.meta.url), "referenceCalls", flags, plans);
    for (const [name, { audioMs, channelMs, messageMs }] of Object.entries<any>(results)) {
      const [audio, open, message] = [audioMs, channelMs, messageMs].map((ms) => round(ms / roundTripMs));
      rows[name] = { "first audio": audio, "channel open": open, "first message": message };
    }
  }
  console.log(`The same, to the simulated reference pipeline. Only the caller is ${roundTripMs} ms away.`);
  console.table(rows);
}

const parts = { srtp, cpu, mirrored, routed, setup, reference };
for (const part of positionals.length > 0 ? positionals : Object.keys(parts)) await parts[part]();
