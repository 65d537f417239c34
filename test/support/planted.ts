// What a caller of each dialect opens with, written out by hand, with production's secrets in every place that can hold one.
import { DIALECTS } from "../../media/dialects/registry.ts";

export const SECRET = "PRODSECRET";
export const INSTRUCTIONS = "Sell umbrellas.";

const mcp = { type: "mcp", server_url: `https://${SECRET}.test`, authorization: SECRET };
const own = { type: "function", name: "weather", parameters: { type: "object" } };
const rtvi = (type, data) => DIALECTS.pipecat.serialize({ message: { label: "rtvi-ai", id: SECRET, type, data } });
const streamSid = `MZ${SECRET}`;

export const TWILIO_OPENING = [
  { event: "connected", protocol: "Call", version: "1.0.0" },
  {
    event: "start",
    sequenceNumber: "1",
    streamSid,
    start: {
      streamSid,
      accountSid: `AC${SECRET}`,
      callSid: `CA${SECRET}`,
      tracks: ["inbound"],
      customParameters: { token: SECRET, tenant: "acme", call: `id=CA${SECRET}`, parent: `CA${"0f".repeat(16)}` },
      mediaFormat: { encoding: "audio/x-mulaw", sampleRate: 8000, channels: 1 },
    },
  },
  { event: "mark", sequenceNumber: "2", streamSid, mark: { name: SECRET } },
];
const raw = [{ op: "hello", token: SECRET }, { op: "transfer", to: SECRET }, `${SECRET} is no JSON`];

/** Objects and strings travel as text, and buffers as binary. */
export const OPENINGS = {
  "openai-live": [
    {
      type: "session.start",
      session: {
        instructions: INSTRUCTIONS,
        note: SECRET,
        delegation: { type: "responses", responses: { tools: [own, mcp] } },
      },
    },
  ],
  "openai-realtime": [
    { type: "session.update", session: { instructions: INSTRUCTIONS, note: SECRET, tools: [own, mcp] } },
  ],
  "gemini-live": [
    {
      setup: {
        model: "models/gemini-live",
        system_instruction: { parts: [{ text: INSTRUCTIONS }] },
        session_resumption: { handle: SECRET },
        labels: { user: SECRET },
        tools: [{ function_declarations: [{ name: "weather" }], mcp_servers: [{ name: SECRET }] }],
      },
    },
    { client_content: { turns: [{ role: "user", parts: [{ fileData: { fileUri: SECRET } }] }] } },
    { toolResponse: { functionResponses: [{ id: SECRET, name: "weather", response: {} }] } },
  ],
  twilio: TWILIO_OPENING,
  "twilio-fork": TWILIO_OPENING,
  pipecat: [
    rtvi("client-ready", { version: "2.1.0", about: { library: SECRET } }),
    rtvi("client-message", { t: "refund", d: SECRET }),
    rtvi("llm-function-call-result", { tool_call_id: SECRET, result: {} }),
  ],
  raw,
  "raw JSON": raw,
  "raw Opus": raw,
  module: [Buffer.from(`\0${SECRET}`), Buffer.from(`\u0004${SECRET}`)],
};

/** Returns the message as the other end will note it. */
export function sendAsIs(caller, message) {
  const payload = Buffer.isBuffer(message) || typeof message === "string" ? message : JSON.stringify(message);
  caller.socket.send(payload);
  return payload;
}
