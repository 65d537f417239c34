// The vendors' own clients, through the router to loopback backends. Each is given a loopback URL, and no tracing.
import { createRequire } from "node:module";
import { GoogleGenAI, Modality } from "@google/genai";
import { initializeLogger } from "@livekit/agents";
import { realtime as livekit } from "@livekit/agents-plugin-openai";
import { AudioFrame } from "@livekit/rtc-node";
import { RealtimeAgent, RealtimeSession } from "@openai/agents-realtime";
import { expect, onTestFinished, test } from "vitest";
import { PCM_16K, PCM_24K, silence } from "../../../media/audio/format.ts";
import { startBot, toneIn } from "../../support/bots.ts";
import { call, eventually } from "../../support/peers.ts";
import { INSTRUCTIONS, SECRET } from "../../support/planted.ts";
import { startRouter } from "../../support/router.ts";

/** With two shadows: one of the route's dialect, and one of another. */
async function routed(protocol, other) {
  const [production, ...bots] = await Promise.all([protocol, protocol, other].map((each) => startBot(each)));
  const shadows = [protocol, other].map((name, index) => ({ name, protocol: name, url: bots[index].url }));
  const path = protocol === "gemini-live" ? "/ws" : "/";
  const { url, records } = await startRouter({
    routes: [{ name: "voice", path, protocol, primary: { url: production.url }, shadows }],
  });

  /** `hangUp` runs once the shadows have heard the whole turn. */
  async function expectCleanCopies(hangUp) {
    const peers = await Promise.all(bots.map((bot) => bot.peer()));
    await eventually(() => peers.forEach(({ sound }) => expect(sound.ms).toBeGreaterThanOrEqual(380)));
    await hangUp();
    await eventually(() => expect(records.leg).toHaveLength(3));
    expect(records.leg.filter(({ labels }) => labels.leg !== "primary").map(({ end }) => end)).toEqual([
      "closed",
      "closed",
    ]);
    expect(records.event.filter(({ kind, name }) => kind === "error" || name === "unknown")).toEqual([]);
    expect(peers.map(({ request, messages }) => [request.url, request.rawHeaders, messages]).join()).not.toContain(
      SECRET,
    );
    return peers;
  }
  return { url, httpUrl: url.replace("ws", "http"), production, expectCleanCopies };
}

/** Each frame owns its memory, since some clients send a view's whole buffer. */
const turnIn = (format) =>
  [...toneIn(format, 400), ...Array(30).fill(silence(format, 20))].map((frame) => new Uint8Array(frame).buffer);
const instructionsOf = (peer) => peer.heard.findLast(({ settings }) => settings?.instructions)?.settings.instructions;

test("@google/genai", async () => {
  const { httpUrl, production, expectCleanCopies } = await routed("gemini-live", "openai-live");
  const messages = [];
  const session = await new GoogleGenAI({
    apiKey: SECRET,
    vertexai: false,
    httpOptions: { baseUrl: httpUrl },
  }).live.connect({
    model: "gemini-live-2.5-flash-preview",
    config: {
      responseModalities: [Modality.AUDIO],
      systemInstruction: INSTRUCTIONS,
      sessionResumption: { handle: SECRET },
      tools: [{ googleSearch: {} }],
    },
    callbacks: { onmessage: (message) => messages.push(message) },
  });
  onTestFinished(() => session.close());
  for (const frame of turnIn(PCM_16K)) {
    session.sendRealtimeInput({
      audio: { data: Buffer.from(frame).toString("base64"), mimeType: "audio/pcm;rate=16000" },
    });
  }
  await eventually(() => expect(messages.filter(({ data }) => data)).toHaveLength(20));
  expect((await production.peer()).request.url).toMatch(new RegExp(`^//ws/.*BidiGenerateContent\\?key=${SECRET}$`));
  const peers = await expectCleanCopies(() => session.close());
  expect(peers.map(instructionsOf)).toEqual([INSTRUCTIONS, INSTRUCTIONS]);
  expect(peers[0].messages[0]).not.toContain("googleSearch");
});

test("@openai/agents-realtime", async () => {
  const { url, expectCleanCopies } = await routed("openai-realtime", "gemini-live");
  const session = new RealtimeSession(new RealtimeAgent({ name: "shop", instructions: INSTRUCTIONS }), {
    transport: "websocket",
    tracingDisabled: true,
  });
  const [heard, errors] = [[], []];
  session.on("audio", (event) => heard.push(event)).on("error", (error) => errors.push(error));
  await session.connect({ apiKey: SECRET, url: `${url}/v1/realtime?model=gpt-realtime-2.1` });
  onTestFinished(() => session.close());
  for (const frame of turnIn(PCM_24K)) session.sendAudio(frame);
  await eventually(() => expect(heard).toHaveLength(20));
  const peers = await expectCleanCopies(() => session.close());
  expect(peers.map(instructionsOf)).toEqual([INSTRUCTIONS, INSTRUCTIONS]);
  expect(errors).toEqual([]);
});

test.each([
  ["openai-realtime", livekit.RealtimeModel, "response.output_audio.delta"],
  ["openai-live", livekit.GPTLiveModel, "session.output_audio.delta"],
])("LiveKit's OpenAI plugin on %s", async (protocol, Model, audioType) => {
  initializeLogger({ pretty: false, level: "error" });
  const { httpUrl, expectCleanCopies } = await routed(protocol, "twilio");
  const session: any = new Model({ apiKey: SECRET, baseURL: `${httpUrl}/v1` }).session();
  onTestFinished(() => session.close());
  const [events, errors] = [[], []];
  session.on("openai_server_event_received", (event) => events.push(event)).on("error", (error) => errors.push(error));
  await (protocol === "openai-live" ? session._updateSession(INSTRUCTIONS) : session.updateInstructions(INSTRUCTIONS));
  await eventually(() => expect(events).not.toEqual([]));
  for (const frame of turnIn(PCM_24K)) session.pushAudio(new AudioFrame(new Int16Array(frame), 24_000, 1, 480));
  await eventually(() =>
    expect(events.some(({ type, delta }) => type === audioType && /[^A=]/.test(delta))).toBe(true),
  );
  const [same] = await expectCleanCopies(async () => {
    await session.close();
    // The Realtime session notices that it is closed only when it next has something to send.
    if (protocol === "openai-realtime") session.sendEvent({ type: "input_audio_buffer.clear" });
  });
  expect(instructionsOf(same)).toBe(INSTRUCTIONS);
  expect(errors).toEqual([]);
});

test("Pipecat's protobuf serializer", async () => {
  const serializer = new (createRequire(import.meta.url)("@pipecat-ai/websocket-transport").ProtobufFrameSerializer)();
  const { url, expectCleanCopies } = await routed("pipecat", "openai-realtime");
  const caller = await call(url);
  const tell = (type, data) =>
    caller.socket.send(serializer.serializeMessage({ label: "rtvi-ai", id: "1", type, data }));
  const readAll = (frames) => Promise.all(frames.map((frame) => serializer.deserialize(new Blob([frame]))));
  tell("client-ready", { version: "2.1.0", about: { library: SECRET } });
  tell("send-text", { content: "Hello", options: {} });
  for (const frame of turnIn(PCM_16K)) caller.socket.send(serializer.serializeAudio(frame, 16_000, 1));
  await eventually(() => expect(caller.messages).toHaveLength(23));
  expect((await readAll(caller.messages)).filter(({ type }) => type === "audio")).toHaveLength(20);

  const [same, other] = await expectCleanCopies(() => caller.socket.close(1000));
  const copied = await readAll(same.messages);
  expect(copied.flatMap(({ message }) => message?.type ?? [])).toEqual(["client-ready", "send-text", "disconnect-bot"]);
  expect(copied.find(({ audio }) => audio).audio).toEqual(new Int16Array(turnIn(PCM_16K)[0]));
  expect(other.heard.map(({ kind }) => kind)).toEqual(["update", "text", "respond"]);
});
