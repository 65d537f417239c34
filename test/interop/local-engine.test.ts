// The local engine with real detection, recognition and synthesis, over real sockets.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import OpenAI from "openai";
import { OpenAIRealtimeWS } from "openai/realtime/ws";
import { expect, onTestFinished, test, vi } from "vitest";
import { convert } from "../../media/audio/convert.ts";
import { PCM_16K, PCM_24K } from "../../media/audio/format.ts";
import { applicationModule, scratchDir } from "../support/app.ts";
import { systemClock } from "../../media/clock.ts";
import { dataPath } from "../support/data.ts";
import { mockModel } from "../support/model-endpoint.ts";
import { testPipeline } from "../support/pipeline.ts";
import { framesOf, loadTranscriber, pause, spoken, spokenCall, type SpokenCall } from "../support/spoken-call.ts";

const localPipeline = ({ local = {}, ...settings }: any = {}) =>
  testPipeline({ engine: "local", local: { sphinx: { decoders: 1 }, ...local }, ...settings });

async function dial(...args: Parameters<typeof spokenCall>) {
  const call = await spokenCall(...args);
  onTestFinished(() => call.close());
  return call;
}

const PAST_FILLERS = /(?<!One moment|working on it|Uh huh)\.$/;

/** Asks again when misheard, as a person would: what is recognised varies with where the detector's windows fall. */
async function ask(call: SpokenCall, text: string, expected: RegExp, triesLeft = 3) {
  const reply = await call.reply(call.upload(spoken(text)), { pattern: PAST_FILLERS });
  if (triesLeft > 0 && !expected.test(reply.text)) return ask(call, text, expected, triesLeft - 1);
  expect(reply.text).toMatch(expected);
  return reply;
}

test("a spoken question gets the right spoken answer in both modes, and a person's speech is recognised", async () => {
  const [{ url }, transcribe] = await Promise.all([localPipeline(), loadTranscriber()]);
  const [duplex, turns] = [await dial(url, "duplex"), await dial(url, "turns")];
  const answers = await Promise.all([
    ask(duplex, "what is six times seven", /is 42\.$/),
    ask(turns, "what is two plus three", /is 5\.$/),
  ]);
  expect(await transcribe(answers[0].audio)).toContain("answer is forty two");
  expect(await transcribe(answers[1].audio)).toContain("answer is five");

  const wav = readFileSync(dataPath("speech-librivox", "sense_and_sensibility_01_austen_64kb-0890.wav"));
  duplex.upload(framesOf(convert(wav.subarray(44), PCM_16K, PCM_24K)));
  await duplex.until(() => /rather|hearted|selfish/.test(duplex.textOf("input")));
}, 120_000);

test("a fact outlives a compaction, a drain in mid-sentence and a reconnect", async () => {
  const { url, controlUrl } = await localPipeline({ control: "127.0.0.1:0", local: { contextTokens: 200 } });
  const call = await dial(url, "duplex", { headers: { "x-understudy-timing": "1" } });
  const reported = (kind: string) =>
    call.until(() => call.events.flatMap(({ events = [] }) => events).find((event) => event.kind === kind));

  await ask(call, "remember that my code is blue", /your code is blue\.$/);
  const toldMs = performance.now();
  call.send({ type: "session.commentary.append", content: "This sentence is said whole." });
  await call.firstSound(toldMs);
  await fetch(`${controlUrl}/engines/e1/drain`, { method: "PUT" });
  expect((await call.reply(toldMs)).text).toBe("This sentence is said whole.");
  expect(await reported("handoff")).toMatchObject({ framesMissed: 0 });

  call.send({ type: "session.thinking.append", content: "It is raining. ".repeat(50) });
  expect(await reported("compaction")).toMatchObject({ framesMissed: 0 });
  await ask(call, "what is my code", /Your code is blue\.$/);

  const headers = { "x-understudy-resume": (await call.event("session.started")).session.id };
  await ask(await dial(url, "duplex", { headers }), "what is my code", /Your code is blue\.$/);
}, 120_000);

test("a shadow's spoken request runs no tool with effects, reaches no sink and is not saved", async () => {
  const { module, notes } = applicationModule(`{
    tools: { set_timer: { description: "", parameters: z.object({}), effects: true, match: () => ({}),
                          run: (_, { callId }) => (note(["ran", callId]), "Set.") } },
    sink: { turn: ({ speaker }, { callId }) => note([speaker, callId]) },
  }`);
  const stateDir = scratchDir();
  const pipeline = await localPipeline({ app: { module, stateDir } });
  const real = await dial(pipeline.url, "duplex");
  const shadow = await dial(pipeline.url, "duplex", { headers: { "x-understudy-shadow": "1" } });
  const request = "set a timer for ten seconds";
  await Promise.all([ask(real, request, /Set\.$/), ask(shadow, request, /Done\.$/)]);
  const { id } = (await real.event("session.started")).session;
  await pipeline.close();

  const noted = readFileSync(notes, "utf8").trim().split("\n");
  expect(new Set(noted)).toEqual(new Set(["ran", "user", "assistant"].map((what) => JSON.stringify([what, id]))));
  expect(readdirSync(stateDir)).toHaveLength(1);
}, 120_000);

test("the official Realtime client's clear, truncate and delete change what the model is asked", async () => {
  const model = await mockModel(() => ({ text: "Red green blue pink." }));
  onTestFinished(() => model.close());
  const { url } = await localPipeline({
    app: { delegation: { warm: false, endpoint: { urls: [model.url], model: "m" } } },
  });
  const socket: any = new OpenAIRealtimeWS({ model: "local" }, new OpenAI({ apiKey: "unused", baseURL: `${url}/v1` }));
  onTestFinished(() => socket.close());
  const events: any[] = [];
  socket.on("event", (event) => events.push(event)).on("error", () => {});
  const all = (type: string) => events.filter((event) => event.type === type);
  const nth = (type: string, index = 0) => vi.waitUntil(() => all(type)[index], 40_000);
  const send = (type: string, fields = {}) => socket.send({ type, ...fields });
  const speak = (text: string) =>
    send("input_audio_buffer.append", {
      audio: Buffer.concat([...pause(200), ...spoken(text), ...pause(200)]).toString("base64"),
    });
  const type = (id: string, role: string, text: string) =>
    send("conversation.item.create", { item: { id, type: "message", role, content: [{ type: "input_text", text }] } });
  const asked = () =>
    model.requests
      .at(-1)!
      .body.messages.slice(1)
      .map(({ content }) => content);

  await nth("session.created");
  send("session.update", { session: { type: "realtime", audio: { input: { turn_detection: null } } } });
  type("kept", "system", "It is raining.");
  type("secret", "system", "The code is 1234.");
  speak("set a timer");
  send("input_audio_buffer.clear");
  speak("what time is it");
  send("input_audio_buffer.commit");
  send("response.create");
  const { response } = await nth("response.done");
  const question = expect.stringMatching(/^what /);
  expect(asked()).toEqual(["It is raining.", "The code is 1234.", question]);

  const audio_end_ms = all("response.output_audio.delta").length * 20 * 0.55;
  send("conversation.item.truncate", { item_id: response.output[0].id, content_index: 0, audio_end_ms });
  for (const item_id of ["secret", "secret"]) send("conversation.item.delete", { item_id });
  type("next", "user", "And then?");
  send("response.create");
  await nth("response.created", 1);
  expect(asked()).toEqual(["It is raining.", question, "Red green", "And then?"]);
  expect(all("error").map(({ error }) => error.code)).toEqual(["item_not_found"]);
}, 120_000);

test("a transcription endpoint can be the recogniser, and its failure is owned up to", async () => {
  const forms: FormData[] = [];
  let status = 200;
  const server = createServer(async (request, response) => {
    const headers = { "content-type": request.headers["content-type"]! };
    forms.push(await new Response(await buffer(request), { headers }).formData());
    response
      .writeHead(request.url === "/v1/audio/transcriptions" ? status : 404)
      .end('{"text":"What is 12 times 12?"}');
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const transcription = { url: `http://127.0.0.1:${(server.address() as any).port}/v1` };
  const { url } = await localPipeline({ local: { transcription, sphinx: { models: "/none" } } });
  const call = await dial(url, "duplex");
  await ask(call, "twelve", /The answer is 144\.$/);
  expect(forms[0]!.get("model")).toBe("whisper-1");
  expect(await (forms[0]!.get("file") as Blob).text()).toMatch(/^RIFF.+WAVE/s);
  status = 500;
  await ask(call, "twelve", /could not make that out\.$/);
}, 120_000);

test("the example client orders from the example application", async () => {
  const { url } = await localPipeline({
    app: { module: "examples/application.mjs" },
    local: { sphinx: { decoders: 1, phrases: ["Order a (tea|coffee)."] } },
  });
  const talk = spawn(process.execPath, ["examples/talk.mjs", `${url}/v1/live/sessions`]);
  onTestFinished(() => void talk.kill());
  const [audio, exited] = [buffer(talk.stdout), once(talk, "exit")];
  let words = "";
  talk.stderr.on("data", (text) => (words += text));
  talk.stdin.write(Buffer.concat([...pause(200), ...spoken("order a coffee")]));
  const microphone = systemClock.every(20, () => talk.stdin.write(pause(20)[0]));
  await vi
    .waitFor(() => expect(words).toMatch(/you: order a coffee\nagent: .*on its way\./), 40_000)
    .finally(() => microphone.cancel());
  talk.stdin.end();
  expect((await exited)[0]).toBe(0);
  expect(framesOf(await audio).length).toBeGreaterThan(40);
}, 120_000);
