// The taps against what others wrote: rtpengine, Python, aiortc's packets, SIPp's captures and OpenAI's webhook check.
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { promisify } from "node:util";
import OpenAI from "openai";
import { expect, onTestFinished, test } from "vitest";
import { RtpPacket } from "werift";
import { forkCall } from "../../examples/rtpengine-fork.mjs";
import { PCM_24K, PCMU } from "../../media/audio/format.ts";
import { PAYLOAD_TYPES, TICKS_PER_MS } from "../../media/rtp/codec-names.ts";
import { createDecoder, createEncoder } from "../../media/rtp/codec.ts";
import { writeRtp } from "../../media/rtp/packet.ts";
import { RtpStream } from "../../shadow/taps/rtp-stream.ts";
import { isSigned } from "../../shadow/taps/webhook.ts";
import { until, Workspace } from "../support/cli.ts";
import { dataPath } from "../support/data.ts";
import { eventually, startBackend, tone } from "../support/peers.ts";
import { processTree } from "../support/processes.ts";
import { placeCall, startRtpengine, TAGS } from "../support/rtpengine.ts";
import { signed, WEBHOOK_SECRET } from "../support/sideband.ts";
import { toBytes, tone as toneOf } from "../support/sounds.ts";
import { framesOf, TOKEN } from "../support/tapped.ts";

async function serveTap(tap) {
  const shadow = await startBackend();
  const workspace = new Workspace();
  const shadows = [{ name: "next", url: shadow.url, percent: 100 }];
  workspace.configure({ workers: 2, routes: [{ name: "bot", protocol: "openai-live", tap, shadows }] });
  const served = await workspace.serve();
  const legs = async () => {
    const sql = "SELECT leg, transport, region, end, frames_in, frames_out FROM legs ORDER BY leg DESC";
    const { out } = await workspace.run(`sql ${sql.replaceAll(" ", "\t")} --format csv`);
    return out.replaceAll('"', "").trim().split("\n").slice(1);
  };
  return { ...served, shadow, legs };
}

test("rtpengine forks calls into the tap, and a call goes on when Understudy is killed", async () => {
  const rtpengine = await startRtpengine();
  onTestFinished(rtpengine.stop);
  const { admin, shadow, legs, child } = await serveTap({ rtp: {} });

  async function tappedCall(codec, format) {
    const sockets = await placeCall(rtpengine.control, codec, codec);
    onTestFinished(() => Object.values(sockets).forEach((socket) => socket.close()));
    const request = { route: "bot", attributes: { region: codec } };
    const session = await forkCall(rtpengine.control, codec, TAGS, (streams) =>
      admin.post("/api/taps/rtp", { ...request, ...streams }),
    );
    const encoder = createEncoder(codec, format);
    const payloads = framesOf(toBytes(toneOf(2000, { rate: format.rate }), format), format).map((frame) =>
      Buffer.from(encoder.encode(frame)),
    );
    const heard = { caller: [], agent: [] };
    for (const side of ["caller", "agent"])
      sockets[side].on("message", (packet) => heard[side].push(packet.subarray(12)));
    async function talk(from, to) {
      for (let sequence = from; sequence < to; sequence++) {
        const audio = {
          sequence,
          timestamp: sequence * 20 * TICKS_PER_MS[codec],
          marker: false,
          payload: payloads[sequence]!,
        };
        sockets.caller.send(writeRtp(audio, PAYLOAD_TYPES[codec], 1));
        sockets.agent.send(writeRtp(audio, PAYLOAD_TYPES[codec], 2));
        await eventually(() => expect([heard.caller.length, heard.agent.length]).toEqual([sequence + 1, sequence + 1]));
      }
    }
    return { session, payloads, heard, talk };
  }

  const opus = await tappedCall("opus", PCM_24K);
  await opus.talk(0, 50);
  const decoder = createDecoder("opus", PCM_24K);
  const decoded = Buffer.concat(opus.payloads.slice(0, 50).map((payload) => Buffer.from(decoder.decode(payload)!)));
  await eventually(() => expect(shadow.peers[0].sound().equals(decoded)).toBe(true));
  const counts = { packets: 50, lost: 0, notAudio: 0, malformed: 0 };
  expect(await admin.post("/api/taps/end", { session: opus.session })).toEqual({ caller: counts, agent: counts });
  await eventually(async () => expect((await legs())[0]).toMatch(/^primary,rtp,opus,closed,\d+,50$/));

  const pcmu = await tappedCall("pcmu", PCMU);
  await pcmu.talk(0, 50);
  await eventually(() => expect(shadow.peers[1].sound()).toEqual(Buffer.concat(pcmu.payloads.slice(0, 50))));
  for (const { pid } of processTree(child.pid!)) process.kill(pid, "SIGKILL");
  await shadow.peers[1].closed;
  await pcmu.talk(50, 100);
  expect(pcmu.heard).toEqual({ caller: pcmu.payloads, agent: pcmu.payloads });
});

test("the Python example copies a call, and carries on without Understudy", async () => {
  const { url, shadow, legs, stop } = await serveTap({ library: { token: TOKEN } });
  const audio = tone(150);
  const script = `
import sys
from understudy_tap import TappedCall
audio = sys.stdin.buffer.read()
call = TappedCall(sys.argv[1], sys.argv[2], {"format": {"encoding": "pcm16", "rate": 24000}, "attributes": {"region": "eu"}, "instructions": "Be brief."})
call.caller_audio(audio[:960])
call.caller_audio(audio[960:])
call.agent_audio(audio[:9600])
call.event("reply_done")
call.end()
call.sender.join()
call.caller_audio(audio)`;
  const python = (token) => {
    const running = promisify(execFile)("python3", ["-B", "-S", "-c", script, url, token], { cwd: "examples" });
    running.child.stdin!.end(audio);
    return running.then(({ stderr }) => stderr);
  };

  expect(await python(TOKEN)).toBe("");
  await (
    await shadow.peer()
  ).closed;
  expect(shadow.peers[0].events("session.start")[0].session.instructions).toBe("Be brief.");
  expect(shadow.peers[0].sound().equals(audio)).toBe(true);
  await until(async () => (await legs()).length === 2);
  expect(await legs()).toEqual(["primary,library,eu,closed,150,10", "next,library,eu,closed,150,0"]);
  expect(await python("a-token-that-is-wrong")).toContain("401");
  await stop("SIGTERM");
  expect(await python(TOKEN)).toContain("no longer copied");
});

/** The UDP payloads of a little-endian capture of Ethernet and IPv4, with their times. */
function capture(name) {
  const file = readFileSync(`/usr/share/sip-tester/${name}.pcap`);
  const packets = [];
  for (let at = 24; at < file.length; at += 16 + file.readUInt32LE(at + 8)) {
    const udp = at + 16 + 14 + 4 * (file[at + 30]! & 15);
    const atMs = file.readUInt32LE(at) * 1000 + file.readUInt32LE(at + 4) / 1000;
    packets.push({ atMs, datagram: file.subarray(udp + 8, udp + file.readUInt16BE(udp + 4)) });
  }
  return packets;
}

function read(packets) {
  const frames = [];
  const stream = new RtpStream(undefined, (frame, format, atMs, origin) =>
    frames.push({ frame, format, atMs, origin }),
  );
  for (const { datagram, atMs } of packets) stream.push(datagram, atMs);
  return { frames, counts: stream.counts, audio: Buffer.concat(frames.map(({ frame }) => frame)) };
}

const payloadOf = (datagram) => RtpPacket.deSerialize(datagram).payload;

test("SIPp's 30 ms packets become 20 ms frames of the same audio, each timed within a frame of its place", () => {
  const packets = capture("g711a");
  const { frames, counts, audio } = read(packets);
  expect(new Set(packets.map(({ datagram }) => payloadOf(datagram).length))).toEqual(new Set([240]));
  expect(counts).toEqual({ packets: 236, lost: 0, notAudio: 0, malformed: 0 });
  expect(audio.equals(Buffer.concat(packets.map(({ datagram }) => payloadOf(datagram))))).toBe(true);
  expect(new Set(frames.map(({ frame, format }) => `${format.encoding} ${frame.length}`))).toEqual(
    new Set(["pcma 160"]),
  );
  const offsetsMs = frames.map(({ atMs }, index) => atMs - (packets[0].atMs - 30 + 20 * (index + 1)));
  expect(Math.max(...offsetsMs.map(Math.abs))).toBeLessThan(20);
});

test.for([..."0123456789", "pound", "star"])("SIPp's DTMF %s, within a call, is neither audio nor loss", (key) => {
  const [speech, dtmf] = [capture("g711a"), capture(`dtmf_2833_${key}`)];
  const firstSequence = dtmf[0].datagram.readUInt16BE(2);
  const taken = dtmf.at(-1).datagram.readUInt16BE(2) - firstSequence + 1;
  // A phone numbers its audio and its key presses as one stream.
  const audioAround = speech.map(({ datagram, atMs }, index) => {
    const copy = Buffer.from(datagram);
    copy.writeUInt16BE(firstSequence + index - 100 + (index < 100 ? 0 : taken), 2);
    dtmf[0].datagram.copy(copy, 8, 8, 12);
    return { datagram: copy, atMs };
  });
  const pressed = dtmf.map(({ datagram }) => ({ datagram, atMs: speech[99].atMs }));
  const { counts, audio } = read(audioAround.toSpliced(100, 0, ...pressed));
  expect(counts).toEqual({ packets: 236, lost: 0, notAudio: dtmf.length, malformed: 0 });
  expect(audio.equals(read(speech).audio)).toBe(true);
});

test.for(readdirSync(dataPath("rtp-packets-aiortc")).filter((name) => name.endsWith(".bin")))("aiortc's %s", (name) => {
  const datagram = readFileSync(dataPath("rtp-packets-aiortc", name));
  const isAudio = ["rtp.bin", "rtp_with_csrc.bin"].includes(name);
  const { counts, audio } = read([{ datagram, atMs: 0 }]);
  expect(counts).toEqual({
    packets: Number(isAudio),
    lost: 0,
    notAudio: Number(!isAudio && name.startsWith("rtp")),
    malformed: 0,
  });
  expect(audio).toEqual(isAudio ? payloadOf(datagram) : Buffer.alloc(0));
});

test("a webhook is accepted exactly when OpenAI's own library accepts it", async () => {
  const { webhooks } = new OpenAI({ apiKey: "unused", baseURL: "http://127.0.0.1:1", webhookSecret: WEBHOOK_SECRET });
  const good = signed({ type: "live.transport.connected" });
  const rotated = `v1,${"A".repeat(43)}= ${good.headers["webhook-signature"]}`;
  const requests = [
    good,
    { ...good, headers: { ...good.headers, "webhook-signature": rotated } },
    { ...good, body: `${good.body} ` },
    { ...good, headers: { ...good.headers, "webhook-id": "wh_2" } },
    { ...good, headers: {} },
    signed({}, { ageSeconds: 400 }),
    signed({}, { ageSeconds: -400 }),
    signed({}, { secret: `whsec_${"B".repeat(32)}` }),
  ];
  const theirs = await Promise.allSettled(requests.map(({ body, headers }) => webhooks.verifySignature(body, headers)));
  const ours = requests.map(({ body, headers }) => isSigned(headers, Buffer.from(body), WEBHOOK_SECRET, Date.now()));
  expect(ours).toEqual(theirs.map(({ status }) => status === "fulfilled"));
  expect(ours.filter(Boolean)).toHaveLength(2);
});
