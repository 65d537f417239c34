// A simulated GPT-Live sideband. As in recordings of the real one, the caller's audio comes in chunks of 200 ms, each
// once it is complete.
import { createHmac } from "node:crypto";

export const WEBHOOK_SECRET = `whsec_${Buffer.from("a secret for the tests' webhooks").toString("base64")}`;

/** Returns the headers and body of a request. */
export function signed(event, { secret = WEBHOOK_SECRET, ageSeconds = 0 } = {}) {
  const body = JSON.stringify(event);
  const timestamp = String(Math.floor(Date.now() / 1000) - ageSeconds);
  const signature = createHmac("sha256", Buffer.from(secret.slice(6), "base64")).update(`wh_1.${timestamp}.${body}`);
  const headers = {
    "webhook-id": "wh_1",
    "webhook-timestamp": timestamp,
    "webhook-signature": `v1,${signature.digest("base64")}`,
  };
  return { method: "POST", headers, body };
}

/** Takes each side's 20 ms frames. `agentChunkFrames` of the agent's are gathered before they are sent. */
export function reflect(send, agentChunkFrames = 1) {
  const gathering = (count, event) => {
    const frames = [];
    return (frame) => frames.push(frame) === count && send(event(Buffer.concat(frames.splice(0)).toString("base64")));
  };
  let endMs = 0;
  return {
    caller: gathering(10, (audio) => ({ type: "session.input_audio.append", audio })),
    agent: gathering(agentChunkFrames, (delta) => ({
      type: "session.output_audio.delta",
      delta,
      start_ms: endMs,
      end_ms: (endMs += 20 * agentChunkFrames),
    })),
  };
}
