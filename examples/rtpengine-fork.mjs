// Has rtpengine fork a call that it already carries into an Understudy RTP tap. See docs/taps.md.
import { randomUUID } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";

/** Sends one command of rtpengine's ng protocol, in its JSON form. */
export async function ng({ host, port }, command) {
  const socket = createSocket("udp4");
  const cookie = `${randomUUID()} `;
  try {
    socket.send(cookie + JSON.stringify(command), port, host);
    const [datagram] = await once(socket, "message", { signal: AbortSignal.timeout(5000) });
    const answer = JSON.parse(String(datagram).slice(cookie.length));
    if (answer.result === "error") throw new Error(`rtpengine: ${answer["error-reason"]}`);
    return answer;
  } finally {
    socket.close();
  }
}

/** What the tap must know of the stream that an offer describes. */
function streamOf(sdp) {
  const opus = /^a=rtpmap:(\d+) opus\//im.exec(sdp)?.[1];
  const from = `${/^c=IN IP4 (\S+)/m.exec(sdp)[1]}:${/^m=audio (\d+)/m.exec(sdp)[1]}`;
  return { from, opusPayloadType: opus && Number(opus) };
}

/** Accepts the offer's codecs as they are, so that nothing is transcoded. */
function answerTo(sdp, { host, port }) {
  const codecs = sdp.match(/^a=(rtpmap|fmtp):.*$/gm) ?? [];
  const media = `m=audio ${port} ${/^m=audio \d+ (.*)$/m.exec(sdp)[1]}`;
  return ["v=0", `o=- 1 1 IN IP4 ${host}`, "s=-", `c=IN IP4 ${host}`, "t=0 0", media, ...codecs, "a=recvonly", ""].join(
    "\r\n",
  );
}

/**
 * `tags` holds the SIP tags of the `caller` and the `agent`. `startTap(streams)` posts them to /api/taps/rtp, with the
 * route and the call's attributes, and resolves to the answer.
 */
export async function forkCall(rtpengine, callId, tags, startTap) {
  const send = (command, rest) => ng(rtpengine, { command, "call-id": callId, ...rest });
  const plain = { "transport-protocol": "RTP/AVP", ICE: "remove" };
  const caller = await send("subscribe request", { "from-tag": tags.caller, ...plain });
  const agent = await send("subscribe request", { "from-tag": tags.agent, ...plain });
  const tap = await startTap({ caller: streamOf(caller.sdp), agent: streamOf(agent.sdp) });
  for (const [side, offer] of Object.entries({ caller, agent })) {
    const answer = { "from-tag": tags[side], "to-tag": offer["to-tag"], sdp: answerTo(offer.sdp, tap[side]) };
    await send("subscribe answer", answer);
  }
  return tap.session;
}
