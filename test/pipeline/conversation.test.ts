import { expect, test } from "vitest";
import { PCM_16K, PCM_24K, PCMA, PCMU } from "../../media/audio/format.ts";
import { isSilent, quiet, speech, virtualPipeline } from "../support/pipeline.ts";

/** From sending the last frame of a question to the first sound of the reply. */
async function responseMs(pipeline, client, format = PCM_24K) {
  await client.play([...quiet(200, format), ...speech(undefined, format)]);
  const askedMs = pipeline.clock.now() - 20;
  await client.play(quiet(4000, format));
  return client.frames.find(({ audio, atMs }) => atMs > askedMs && !isSilent(audio)).atMs - askedMs;
}

test.each([PCM_24K, PCM_16K, PCMU, PCMA])("full duplex answers in $encoding at $rate Hz", async (format) => {
  const pipeline = virtualPipeline();
  const client = await pipeline.connect("openai-live", { start: { inputFormat: format } });
  expect(await responseMs(pipeline, client, format)).toBeCloseTo(300, -2);
  expect(client.all("ready")[0].outputFormat).toEqual(format);
  expect(new Set(client.frames.map(({ audio }) => audio.length))).toEqual(new Set([quiet(20, format)[0].length]));
});

test("each frame leaves one step after its input came, whatever the session's phase", async () => {
  const pipeline = virtualPipeline();
  const client = await pipeline.connect();
  await pipeline.wait(7.3);
  const firstMs = pipeline.clock.now();
  const input = [...speech(), ...quiet(3000)];
  await client.play(input);
  expect(client.frames.map(({ atMs }) => Math.round(atMs - firstMs))).toEqual(input.map((_, index) => 20 * index + 4));
});

test("turn-based waits out the silence and the thinking, and sends nothing between replies", async () => {
  const pipeline = virtualPipeline();
  const client = await pipeline.connect("openai-realtime", { start: { inputFormat: PCMU, silenceMs: 200 } });
  expect(await responseMs(pipeline, client, PCMU)).toBeCloseTo(600, -2);
  const kinds = client.events.map(({ kind }) => kind).filter((kind) => /^(speech|reply_[sd])/.test(kind));
  expect(kinds).toEqual(["speech_started", "speech_stopped", "reply_started", "reply_done"]);
  expect(client.frames.length).toBeLessThan(100);
  expect(client.frames[0].audio).toHaveLength(960);
});

test.each(["openai-live", "openai-realtime"] as const)("%s yields when the caller speaks over it", async (protocol) => {
  const pipeline = virtualPipeline();
  const client = await pipeline.connect(protocol);
  await client.play([...speech(), ...quiet(protocol === "openai-live" ? 500 : 1100)]);
  const bargedMs = pipeline.clock.now();
  await client.play(speech("No, wait a moment."));
  const lastSoundMs = client.frames.findLast(({ audio }) => !isSilent(audio))!.atMs;
  expect(lastSoundMs - bargedMs).toBeGreaterThan(0);
  expect(lastSoundMs - bargedMs).toBeLessThan(200);
});

test("a client that ends its own turns may upload them at once, and then send nothing", async () => {
  const pipeline = virtualPipeline();
  const client = await pipeline.connect("openai-realtime", { start: { manualTurns: true } });
  client.sendAudio(Buffer.concat([...speech(), ...quiet(20_000)]));
  client.send({ kind: "commit" });
  client.send({ kind: "respond" });
  expect(client.wire.paused).toBe(true);
  await pipeline.wait(8000);
  expect(client.wire.paused).toBe(false);
  expect(client.all("speech_started")).toEqual([]);
  expect(client.all("reply_done")).toMatchObject([{ interrupted: false }]);
});

test("a typed message is answered with no audio sent", async () => {
  const pipeline = virtualPipeline();
  const client = await pipeline.connect("openai-realtime");
  client.send({ kind: "text", role: "user", text: "Hello" });
  client.send({ kind: "respond" });
  await pipeline.wait(3000);
  expect(client.all("reply_done")).toHaveLength(1);
  expect(client.frames.length).toBeGreaterThan(30);
});

test("new instructions in mid-reply do not cut the reply", async () => {
  const pipeline = virtualPipeline();
  const client = await pipeline.connect("openai-realtime");
  await client.play([...speech(), ...quiet(1000)]);
  client.send({ kind: "update", settings: { instructions: "Be brief." } });
  await client.play(quiet(3000));
  expect(client.all("reply_done")).toMatchObject([{ interrupted: false }]);
  expect(client.reported("handoff")).toHaveLength(1);
});

test("a muted caller is not heard", async () => {
  const client = await virtualPipeline().connect();
  client.send({ kind: "mute", muted: true });
  await client.play([...speech(), ...quiet(1000)]);
  expect(client.frames.length).toBeGreaterThan(50);
  expect(client.frames.every(({ audio }) => isSilent(audio))).toBe(true);
});

test.each([
  ["a slow engine", { kind: "slow", engines: ["e1"], reply: "400ms" }, 400],
  ["another slow engine", { kind: "slow", engines: ["e2"], reply: "400ms" }, 0],
  ["a slow region", { kind: "slow", region: "eu", reply: "200ms" }, 200],
  ["another slow region", { kind: "slow", region: "us", reply: "200ms" }, 0],
  ["a saturated helper", { kind: "saturate", delay: "1s" }, 920],
])("%s delays replies until it is cleared", async (_name, fault, delayMs) => {
  const pipeline = virtualPipeline();
  const client = await pipeline.connect("openai-live", { region: "eu" });
  const usualMs = await responseMs(pipeline, client);
  pipeline.setFaults([fault]);
  expect(Math.abs((await responseMs(pipeline, client)) - usualMs - delayMs)).toBeLessThanOrEqual(20);
  pipeline.setFaults([]);
  expect(Math.abs((await responseMs(pipeline, client)) - usualMs)).toBeLessThanOrEqual(20);
});

test.each(["queue", "inference", "encode"])("a delay in %s is reported in that stage alone", async (stage) => {
  const client = await virtualPipeline({ faults: [{ kind: "slow", [stage]: "30ms" }] }).connect();
  await client.play(quiet(3000));
  const expected = { queue: 0, inference: 4, encode: 0 };
  expected[stage] += 30;
  for (const [name, ms] of Object.entries(expected)) {
    expect(new Set(client.timing.flatMap((event) => event[`${name}Ms`]))).toEqual(new Set([ms]));
  }
  const ends = client.timing.map(({ firstFrame, queueMs }) => firstFrame + queueMs!.length);
  expect(client.timing.slice(1).map(({ firstFrame }) => firstFrame)).toEqual(ends.slice(0, -1));
});

test("frames beyond the batch capacity queue", async () => {
  const pipeline = virtualPipeline({ simulated: { batchCapacity: 2 } });
  const clients = [await pipeline.connect(), await pipeline.connect(), await pipeline.connect()];
  const sentMs = pipeline.clock.now();
  for (const client of clients) client.sendAudio(quiet(20)[0]);
  await pipeline.wait(20);
  expect(clients.map(({ frames }) => frames[0].atMs - sentMs)).toEqual([4, 4, 8]);
});

test("a peer that does not ask gets no timing events", async () => {
  const client = await virtualPipeline().connect("openai-live", { timing: false });
  await client.play(quiet(2000));
  expect(client.frames).toHaveLength(100);
  expect(client.timing).toEqual([]);
});

test("bad messages get errors, and the session goes on", async () => {
  const pipeline = virtualPipeline();
  const client = await pipeline.connect("openai-live", { start: null });
  client.sendAudio(quiet(20)[0]);
  client.send({ kind: "start", settings: { inputFormat: { encoding: "pcm16", rate: 48_000 } } });
  client.send({ kind: "start", settings: {} });
  client.send({ kind: "start", settings: {} });
  client.send({ kind: "context", channel: "thinking", text: "x".repeat(70_000) });
  client.write(Buffer.from("{"));
  client.write(Buffer.from('{"type":"session.input_audio.append","audio":7}'));
  await client.play(quiet(100));
  expect(client.all("error").map(({ code }) => code)).toEqual([
    "session_not_started",
    "unsupported_audio_format",
    "session_already_started",
    "text_too_long",
    "invalid_json",
    "unknown_event",
  ]);
  expect(client.frames).toHaveLength(5);
});
