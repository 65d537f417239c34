// Talks to an openai-live backend: 16-bit mono PCM at 24 kHz on standard input and output, and words on standard error.
// See docs/local-engine.md for how to join it to a microphone and a speaker.
import { WebSocket } from "ws";

const SPEAKERS = { "session.input_transcript.delta": "you", "session.output_transcript.delta": "agent" };

const socket = new WebSocket(process.argv[2] ?? "ws://127.0.0.1:9001/v1/live/sessions");
const send = (event) => socket.send(JSON.stringify(event));
let lastSpeaker;

socket.on("open", () => send({ type: "session.start", session: { model: "local" } }));
socket.on("close", () => process.stdin.destroy());
socket.on("error", (error) => {
  console.error(`${error.message}. Is \`understudy pipeline\` running?`);
  process.exitCode = 1;
});
socket.on("message", (message) => {
  const event = JSON.parse(message);
  const speaker = SPEAKERS[event.type];
  if (speaker) {
    process.stderr.write(speaker === lastSpeaker ? event.delta : `\n${speaker}: ${event.delta.trim()}`);
    lastSpeaker = speaker;
  } else if (event.type === "session.output_audio.delta") {
    process.stdout.write(Buffer.from(event.delta, "base64"));
  } else if (event.type === "session.started") {
    process.stdin.on("data", (audio) => send({ type: "session.input_audio.append", audio: audio.toString("base64") }));
    process.stdin.on("end", () => send({ type: "session.close" }));
  } else if (event.type === "error") {
    console.error(event.error.message);
  }
});
