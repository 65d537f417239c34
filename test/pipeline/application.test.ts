import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { applicationModule, testApp } from "../support/app.ts";
import { mockModel } from "../support/model-endpoint.ts";
import { isSilent, quiet, speech, virtualPipeline } from "../support/pipeline.ts";

const question = [...speech(), ...quiet(1000)];
const soon = (condition) => vi.waitUntil(condition, { timeout: 20_000, interval: 5 });
const gaps = ({ frames }) => new Set(frames.slice(1).map(({ atMs }, index) => atMs - frames[index].atMs));
const spoke = ({ frames }) => frames.some(({ audio }) => !isSilent(audio));

/** A real application server whose model calls `tool` once, beside a media loop on the virtual clock. */
async function withTool(tool: string, run = "() => 'ok'") {
  const model = await mockModel(({ messages }) =>
    messages.at(-1).role === "tool" ? { text: messages.at(-1).content } : { tool, args: "{}" },
  );
  onTestFinished(model.close);
  const { module, notes } = applicationModule(
    `{ tools: { book: { description: "Books.", parameters: z.object({}), effects: true, run: ${run} } } }`,
  );
  const app = await testApp({ module, delegation: { warm: false, endpoint: { urls: [model.url], model: "m" } } });
  return { ...virtualPipeline({}, { app }), notes: () => readFileSync(notes, "utf8") };
}

/** Keeps the audio flowing until the agent speaks. */
const untilSpoken = (client) => soon(async () => (await client.play(quiet(20)), spoke(client)));

test("a tool that blocks its server for 10 s of the call, and the server's death, delay no frame", async () => {
  const pipeline = await withTool(
    "book",
    "() => { note('began'); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }",
  );
  const client = await pipeline.connect();
  await client.play(question);
  await soon(pipeline.notes);
  await client.play(quiet(10_000));
  expect(spoke(client)).toBe(false);
  process.kill(pipeline.app.pid, "SIGKILL");
  await untilSpoken(client);
  expect(gaps(client)).toEqual(new Set([20]));
});

test.each([
  [false, '"booked"\n'],
  [true, ""],
])("with shadow %s, a tool with effects leaves %j", async (shadow, notes) => {
  const pipeline = await withTool("book", "() => (note('booked'), 'ok')");
  const client = await pipeline.connect("openai-live", { shadow });
  await client.play(question);
  await untilSpoken(client);
  expect(pipeline.notes()).toBe(notes);
});

test.each(["openai-live", "openai-realtime"] as const)("a %s client runs its own function", async (protocol) => {
  const pipeline = await withTool("weather");
  const client = await pipeline.connect(protocol, { start: { tools: [{ name: "weather" }] } });
  await client.play(question);
  const { callId, name } = await client.next("tool_call");
  expect(name).toBe("weather");
  expect(client.events.at(-1).kind).toBe(protocol === "openai-live" ? "delegate_done" : "reply_done");
  client.send({ kind: "tool_result", callId, output: "Sunny." });
  client.send({ kind: "respond" });
  await untilSpoken(client);
  await client.play(quiet(4000));
  expect(client.reported("delegation")).toHaveLength(1);
  expect(client.all("error")).toEqual([]);
});

test("a client answers delegations itself, and a stale answer is refused", async () => {
  const pipeline = virtualPipeline({}, { app: await testApp() });
  const client = await pipeline.connect("openai-live", { start: { delegation: "client" } });
  await client.play([...question, ...question]);
  const [stale, current] = client.all("delegation");
  const answer = ({ delegationId }) =>
    client.send({ kind: "context", channel: "commentary", text: "Noon.", delegationId });
  answer(stale);
  await client.play(quiet(200));
  expect(client.all("error")).toMatchObject([{ code: "unknown_id" }]);
  expect(spoke(client)).toBe(false);
  answer(current);
  await client.play(quiet(200));
  expect(spoke(client)).toBe(true);
});

test("a fact from before a compaction is recalled after it, and after a reconnect", async () => {
  const requests = ["remember that my code is blue", ...Array(14).fill("what is two plus two")];
  const answers: string[] = [];
  // The simulated engine recognises no words, so the test supplies them.
  const engine = (start) => (name) => {
    const instance = start(name);
    const open = (call, emit) => {
      const worded = (event) =>
        event.type === "delegate" ? { ...event, text: requests.shift() ?? "what is my code" } : event;
      const session = instance.open(call, (event) => emit(worded(event)));
      const { tell } = session;
      return Object.assign(session, { tell: (input) => (answers.push(input.text), tell(input)) });
    };
    return { ...instance, open };
  };
  const pipeline = virtualPipeline({ simulated: { contextLimit: 100 } }, { engine, app: await testApp() });
  async function ask(client) {
    const before = answers.length;
    await client.play(question);
    await soon(() => answers.length > before);
    await client.play(quiet(2000));
    return answers.at(-1);
  }

  const first = await pipeline.connect();
  while (requests.length > 0) await ask(first);
  expect(first.reported("compaction").length).toBeGreaterThan(0);
  expect(await ask(first)).toContain("blue");
  first.connection.gone();
  expect(await ask(await pipeline.connect("openai-live", { saved: await pipeline.app.load("call") }))).toContain(
    "blue",
  );
});
