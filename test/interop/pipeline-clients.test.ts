// OpenAI's own clients against the reference backend.
import OpenAI from "openai";
import { OpenAIRealtimeWS } from "openai/realtime/ws";
import { LiveWS } from "openai/resources/live/ws";
import { expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../media/clock.ts";
import { isSilent, quiet, speech, testPipeline } from "../support/pipeline.ts";

async function connect(open: (client: OpenAI) => any) {
  const { url } = await testPipeline();
  const socket = open(new OpenAI({ apiKey: "unused", baseURL: `${url}/v1` }));
  onTestFinished(() => socket.close());
  const [events, errors]: any[][] = [[], []];
  socket.on("event", (event) => events.push(event)).on("error", (error) => errors.push(error));
  const all = (type) => events.filter((event) => event.type === type);
  const next = (type) => vi.waitUntil(() => all(type)[0], { timeout: 20_000, interval: 10 });
  const audible = (type) => all(type).filter(({ delta }) => !isSilent(Buffer.from(delta, "base64"))).length;

  /** Asks a question and then keeps quiet, in real time. */
  function ask(type: string) {
    const frames = speech();
    const pacing = systemClock.every(20, () =>
      socket.send({ type, audio: (frames.shift() ?? quiet(20)[0]).toString("base64") }),
    );
    onTestFinished(() => pacing.cancel());
    return pacing;
  }
  return { socket, errors, next, audible, ask };
}

test("the Live client starts, is answered, adds context and closes", async () => {
  const { socket, errors, next, audible, ask } = await connect((client) => new LiveWS(client));
  socket.send({
    type: "session.start",
    event_id: "first",
    session: { model: "gpt-live-1.1", instructions: "Be brief." },
  });
  expect(await next("session.started")).toMatchObject({
    client_event_id: "first",
    session: { model: "gpt-live-1.1", instructions: "Be brief.", audio: { format: { rate: 24_000 } } },
  });
  const pacing = ask("session.input_audio.append");
  expect((await next("session.output_transcript.delta")).delta).toBe("I can help you with that.");
  await vi.waitUntil(() => audible("session.output_audio.delta") > 40, 20_000);
  socket.send({ type: "session.thinking.append", event_id: "note", content: "It is raining.", delegation_id: null });
  expect((await next("session.thinking.appended")).client_event_id).toBe("note");
  pacing.cancel();
  socket.send({ type: "session.close" });
  expect((await next("session.closed")).reason).toBe("close_requested");
  expect(errors).toEqual([]);
});

test("the Realtime client updates its session and is answered", async () => {
  const { socket, errors, next, audible, ask } = await connect(
    (client) => new OpenAIRealtimeWS({ model: "gpt-realtime-2.1" }, client),
  );
  await next("session.created");
  socket.send({ type: "session.update", session: { type: "realtime", instructions: "Be brief." } });
  expect((await next("session.updated")).session.instructions).toBe("Be brief.");
  ask("input_audio_buffer.append");
  const { response } = await next("response.done");
  expect(response).toMatchObject({
    status: "completed",
    output: [{ content: [{ transcript: "I can help you with that." }] }],
  });
  expect((await next("conversation.item.input_audio_transcription.completed")).item_id).toBe(
    (await next("input_audio_buffer.committed")).item_id,
  );
  expect(audible("response.output_audio.delta")).toBeGreaterThan(40);
  expect(errors).toEqual([]);
});
