import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { PCM_16K, PCM_24K, PCMU } from "../../media/audio/format.ts";
import { systemClock } from "../../media/clock.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { remoteEngine } from "../../pipeline/remote/engine.ts";
import { remoteSettings } from "../../pipeline/remote/settings.ts";
import { dial, isSilent, quiet, speech, testPipeline } from "../support/pipeline.ts";

const soon = (condition) => vi.waitUntil(condition, { timeout: 20_000, interval: 5 });

test.for([
  ["openai-live", "openai-live", PCMU],
  ["openai-live", "openai-realtime", PCM_16K],
  ["openai-realtime", "openai-live", PCM_24K],
] as const)("a %s caller is answered by a remote %s model", async ([protocol, remoteProtocol, format]) => {
  const model = await testPipeline();
  const remote = { url: model.url + DIALECTS[remoteProtocol].defaultPath, protocol: remoteProtocol };
  const client = await dial((await testPipeline({ engine: "remote", remote })).url, protocol);
  client.send({ kind: "start", settings: { inputFormat: format } });
  await client.next("ready");
  const question = speech(undefined, format);
  const pacing = systemClock.every(5, () => client.sendAudio(question.shift() ?? quiet(20, format)[0]));
  onTestFinished(() => pacing.cancel());
  const said = () => client.all("transcript").filter(({ speaker, final }) => speaker === "agent" && !final);
  await soon(() => said().at(-1)?.text.endsWith("."));
  expect(
    said()
      .map(({ text }) => text)
      .join(""),
  ).toBe("I can help you with that.");
  expect(client.frames.filter(({ audio }) => !isSilent(audio)).length).toBeGreaterThan(40);
});

/** A session on a model that starts, and then says only what the test makes it say. */
async function scripted() {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  onTestFinished(() => server.close());
  const settings = remoteSettings.parse({
    url: `ws://127.0.0.1:${(server.address() as any).port}`,
    headers: { key: "k" },
  });
  const call = {
    mode: "duplex",
    input: PCMU,
    output: PCMU,
    instructions: "Be kind.",
    region: "",
    shadow: true,
  } as const;
  const [events, received]: any[][] = [[], []];
  const session = remoteEngine(settings)("e1").open(call, (event) => events.push(event));
  onTestFinished(() => session.close());
  session.prefill([{ role: "user", text: "My name is Ada." }]);
  const [socket, { headers }] = await once(server, "connection");
  const say = (message) => socket.send(JSON.stringify(message));
  socket.on("message", (message) => received.push(JSON.parse(message)));
  await soon(() => received.length > 0);
  say({ type: "session.started", session: received[0].session });
  await soon(() => session.ready);
  session.takeOver(undefined);
  return { session, socket, headers, events, received, say };
}

test("the model gets the context, its own credentials and the shadow header", async () => {
  const { headers, received } = await scripted();
  expect(headers).toMatchObject({ key: "k", "x-understudy-shadow": "1" });
  expect(received[0].session).toMatchObject({
    instructions: "Be kind.",
    input: [{ content: [{ text: "My name is Ada." }] }],
  });
});

test("the model's delegations go to the application with the caller's words", async () => {
  const { session, events, received, say } = await scripted();
  for (const delta of ["What ti", "me is", " it"]) say({ type: "session.input_transcript.delta", delta });
  say({ type: "session.delegation.created", delegation: { id: "item_1", target: "client" } });
  await soon(() => events.at(-1)?.type === "delegate");
  expect(events.flatMap(({ fragment }) => fragment?.text ?? [])).toEqual(["What", "time", "is", "it"]);
  expect(events.at(-1)).toEqual({ type: "delegate", id: "item_1", text: "What time is it" });
  session.tell({ type: "result", id: "item_1", text: "Noon." });
  expect(await soon(() => received[1])).toMatchObject({ content: "Noon.", delegation_id: "item_1" });
});

test("a model that is open but mute, or hangs up, has failed", async () => {
  const { session, socket, events } = await scripted();
  expect(() => quiet(6000, PCMU).forEach((frame, index) => session.step(frame, 20 * index))).toThrow("no audio");
  socket.close(1011);
  expect((await soon(() => events[0])).reason).toContain("1011");
});
