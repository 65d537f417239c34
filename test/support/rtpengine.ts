// Debian's rtpengine on loopback, in user space, and calls through it.
import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { ng } from "../../examples/rtpengine-fork.mjs";

export const TAGS = { caller: "caller-tag", agent: "agent-tag" };

export async function boundSocket() {
  const socket = createSocket("udp4");
  await once(socket.bind(0, "127.0.0.1"), "listening");
  return socket;
}

/** `prefix` goes before the command, as `taskset` does. */
export async function startRtpengine(prefix: string[] = []) {
  const probe = await boundSocket();
  const control = { host: "127.0.0.1", port: probe.address().port };
  await once(probe.close(), "close");
  const [program, ...args] = [
    ...prefix,
    ..."rtpengine --config-file=none --foreground --log-stderr --log-level=6 --table=-1 --num-threads=1".split(" "),
    ...`--interface=127.0.0.1 --port-min=24000 --port-max=29999 --listen-ng=127.0.0.1:${control.port}`.split(" "),
  ];
  const child = spawn(program!, args, { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  await new Promise((ready, failed) => {
    let log = "";
    child.stderr.on("data", (text) => (log = (log + text).slice(-2000)).includes("Startup complete") && ready(log));
    exited.then(() => failed(new Error(`rtpengine ended: ${log}`)), failed);
  });
  return { control, pid: child.pid!, stop: () => (child.kill("SIGKILL"), exited) };
}

const CODECS = {
  pcmu: ["0 101", "a=rtpmap:0 PCMU/8000", "a=rtpmap:101 telephone-event/8000"],
  opus: ["111", "a=rtpmap:111 opus/48000/2"],
};

/** Each party's socket is connected to its port on rtpengine. */
export async function placeCall(control, callId, codec = "pcmu") {
  const [caller, agent] = [await boundSocket(), await boundSocket()];
  const [types, ...maps] = CODECS[codec];
  const head = ["v=0", "o=- 1 1 IN IP4 127.0.0.1", "s=-", "c=IN IP4 127.0.0.1", "t=0 0"];
  const sdpOf = (socket) => [...head, `m=audio ${socket.address().port} RTP/AVP ${types}`, ...maps, ""].join("\r\n");
  const ids = { "call-id": callId, "from-tag": TAGS.caller };
  const offer = await ng(control, { command: "offer", ...ids, sdp: sdpOf(caller) });
  const answer = await ng(control, { command: "answer", ...ids, "to-tag": TAGS.agent, sdp: sdpOf(agent) });
  const join = (socket, { sdp }) =>
    new Promise((done) => socket.connect(Number(/m=audio (\d+)/.exec(sdp)![1]), "127.0.0.1", done));
  await Promise.all([join(agent, offer), join(caller, answer)]);
  return { caller, agent };
}
