import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { PCMU } from "../../media/audio/format.ts";
import { isSilent, quiet, speech, virtualPipeline } from "../support/pipeline.ts";

const exchange = [...speech("What is the time?", PCMU), ...quiet(2400, PCMU)];
const start = { inputFormat: PCMU };

/** A digest of every frame that a client got, and when. */
const heard = ({ frames }) =>
  frames.reduce((hash, { audio, atMs }) => hash.update(`${atMs}`).update(audio), createHash("sha256")).digest("hex");

async function converse(pipeline, exchanges: number, eachFrame = (_index: number) => {}) {
  const client = await pipeline.connect("openai-live", { start });
  for (let index = 0; index < exchanges * exchange.length; index++) {
    eachFrame(index);
    await client.play([exchange[index % exchange.length]]);
  }
  await pipeline.wait(1000);
  return client;
}

/** Wraps the simulated engine, keeping each session with what it was prefilled with and what it added. */
function watched(change = (_session: any, _index: number) => {}) {
  const sessions: any[] = [];
  const engine = (start) => (name) => {
    const instance = start(name);
    const open = (call, emit) => {
      const known: string[] = [];
      const session = instance.open(call, (event) => {
        if (event.type === "entry") known.push(event.entry.text);
        emit(event);
      });
      const { prefill } = session;
      session.prefill = (entries) => (known.push(...entries.map(({ text }) => text)), prefill(entries));
      session.close = () => (session.closed = true);
      change(Object.assign(session, { known }), sessions.push(session) - 1);
      return session;
    };
    return { ...instance, open };
  };
  return { sessions, engine };
}

/** The helper service, with summaries that take a while and say how many messages they stand for. */
function countingSummaries(pipeline, delayMs: number) {
  const { open } = pipeline.app;
  const count = (messages) => messages.reduce((sum, { text }) => sum + Number(/^#(\d+)/.exec(text)?.[1] ?? 1), 0);
  pipeline.app.open = (options) => ({
    ...open(options),
    summarise: (messages) => new Promise((done) => pipeline.clock.after(delayMs, () => done(`#${count(messages)}`))),
  });
  return (texts: string[]) => count(texts.map((text) => ({ text })));
}

test("100 handoffs, some in mid-reply, change no frame and no frame's time", async () => {
  const steady = await converse(virtualPipeline(), 80);
  const pipeline = virtualPipeline({ simulated: { startTime: "10ms" } });
  let drains = 0;
  const moved = await converse(pipeline, 80, (index) => {
    if (index % 131 === 130 && drains++ < 100) pipeline.drainBusy();
  });
  expect(moved.reported("handoff").map(({ framesMissed }) => framesMissed)).toEqual(Array(100).fill(0));
  expect(heard(moved)).toEqual(heard(steady));
  const firstFrames = moved.timing.filter((event, index) => event.engine !== moved.timing[index - 1]?.engine);
  expect(firstFrames.filter(({ firstFrame }) => !isSilent(moved.frames[firstFrame].audio)).length).toBeGreaterThan(20);
});

test("20 compactions change no frame, and lose nothing said meanwhile", async () => {
  const steady = await converse(virtualPipeline(), 200);
  const { sessions, engine } = watched();
  const pipeline = virtualPipeline({ simulated: { contextLimit: 100, prefillPerToken: "100ms" } }, { engine });
  const messagesIn = countingSummaries(pipeline, 4000);
  const compacted = await converse(pipeline, 200);
  expect(compacted.reported("compaction").length).toBeGreaterThanOrEqual(20);
  expect(heard(compacted)).toEqual(heard(steady));
  expect(messagesIn(sessions.at(-1).known)).toBe(400);
});

test("a reconnect during a compaction gets the whole context, typed messages included", async () => {
  const pipeline = virtualPipeline({ simulated: { contextLimit: 100 } });
  const { open } = pipeline.app;
  let summaries = 0;
  pipeline.app.open = (...args) => ({ ...open(...args), summarise: () => new Promise(() => summaries++) });
  const first = await pipeline.connect("openai-live", { start: { ...start, delegation: "server" } });
  first.send({ kind: "text", role: "user", text: "Typed first." });
  for (let count = 0; count < 12; count++) await first.play(exchange);
  expect(summaries).toBe(1);
  first.connection.gone();

  const saved = await pipeline.app.load("call");
  expect(saved.state.context).toHaveLength(25);
  expect(saved.state.context[0].text).toBe("Typed first.");
  const second = await pipeline.connect("openai-live", { start, saved });
  await second.play(exchange);
  expect(summaries).toBe(2);
  expect(second.frames.some(({ audio }) => !isSilent(audio))).toBe(true);
});

test("when the new engine fails, the old one carries on and a later try succeeds", async () => {
  const steady = await converse(virtualPipeline(), 3);
  const { sessions, engine } = watched((session, index) => {
    if (index === 1) session.step = () => JSON.parse("broken");
    if (index === 2) session.takeOver = () => JSON.parse("broken");
  });
  const pipeline = virtualPipeline({}, { engine });
  const moved = await converse(pipeline, 3, (index) => index === 70 && pipeline.drainBusy());
  expect(heard(moved)).toEqual(heard(steady));
  expect(moved.reported("handoff")).toHaveLength(1);
  expect(sessions.map(({ closed }) => closed)).toEqual([true, true, true, undefined]);
});

test("when the old engine dies, the call resumes from its context and counts the frames missed", async () => {
  const { sessions, engine } = watched();
  const pipeline = virtualPipeline({ simulated: { prefillPerToken: "10ms" } }, { engine });
  const die = (index) => index === 2 * exchange.length - 10 && pipeline.setFaults([{ kind: "die", engines: ["e1"] }]);
  const client = await converse(pipeline, 3, die);
  const [{ durationMs, framesMissed }] = client.reported("handoff");
  expect(framesMissed).toBe(durationMs / 20);
  expect(framesMissed).toBeGreaterThan(0);
  expect(client.frames).toHaveLength(3 * exchange.length);
  expect(sessions[1].known).toHaveLength(6);
});

test("a call that every engine fails is ended with an error", async () => {
  const { engine } = watched((session) => (session.step = () => JSON.parse("broken")));
  const pipeline = virtualPipeline({}, { engine });
  const client = await converse(pipeline, 1);
  expect(client.all("error")).toMatchObject([{ code: "engine_unavailable" }]);
  expect(client.closeCode).toBe(1011);
  expect(pipeline.pool.instances.every(({ seats }) => seats === 0)).toBe(true);
});

test.each([
  ["summary", 60_000, "0ms"],
  ["prefill", 0, "1s"],
])("a reconnect during a compaction's %s restores the whole context", async (_phase, summaryMs, prefillPerToken) => {
  const { sessions, engine } = watched();
  const pipeline = virtualPipeline({ simulated: { contextLimit: 100, prefillPerToken } }, { engine });
  const messagesIn = countingSummaries(pipeline, summaryMs);
  const first = await converse(pipeline, 11);
  first.connection.gone();
  expect(first.reported("compaction")).toEqual([]);
  expect(sessions).toHaveLength(summaryMs > 0 ? 1 : 2);
  await pipeline.connect("openai-live", { start, saved: await pipeline.app.load("call") });
  expect(messagesIn(sessions.at(-1).known)).toBe(22);
});

test.each([
  ["handoff", { feature: "handoff" }, 0],
  ["handoff", { feature: "handoff", shadow: "next", engine: "e1" }, 0],
  ["handoff", { feature: "handoff", region: "eu" }, 1],
  ["compaction", { feature: "compaction" }, 0],
  ["delegation", { feature: "delegation" }, 0],
])("%s under the kill %j happens %i times, and again once restored", async (kind, kill, count) => {
  const pipeline = virtualPipeline({ simulated: { contextLimit: kind === "compaction" ? 100 : 1000 } });
  pipeline.features.kills = [kill];
  const client = await converse(pipeline, 12, (index) => index === 0 && pipeline.drainBusy());
  expect(client.reported(kind)).toHaveLength(count);
  expect(client.all("transcript").filter(({ speaker }) => speaker === "agent")).toHaveLength(12);
  pipeline.features.kills = [];
  await client.play(exchange);
  expect(client.reported(kind)).toHaveLength(1);
});

test("a 10 s delegation across a handoff delays its own reply and no frame", async () => {
  const pipeline = virtualPipeline({ simulated: { helperTime: "10s" } });
  const client = await pipeline.connect("openai-live", { start });
  await client.play(exchange);
  pipeline.drainBusy();
  await client.play(quiet(12_000, PCMU));
  expect(new Set(client.frames.slice(1).map(({ atMs }, index) => atMs - client.frames[index].atMs))).toEqual(
    new Set([20]),
  );
  expect(client.frames.find(({ audio }) => !isSilent(audio))!.atMs).toBeGreaterThan(10_000);
  expect(client.reported("handoff")).toHaveLength(1);
  expect(client.reported("delegation")).toEqual([
    { kind: "delegation", durationMs: 10_000, parts: { routing: 0, inference: 10_000 } },
  ]);
});

test("an instance that fails is replaced under its own name", async () => {
  const instances: any[] = [];
  const engine = (start) => (name) => instances[instances.push({ ...start(name) }) - 1];
  const pipeline = virtualPipeline({ pool: { max: 1 } }, { engine });
  instances[0].state = "failed";
  await pipeline.wait(1000);
  expect(pipeline.pool.instances).toEqual([{ name: "e1", engine: instances[1], seats: 0, draining: false }]);
});

test("the pool grows with demand, then drains to its least size by handing calls off", async () => {
  const pipeline = virtualPipeline({ pool: { sessionsPerEngine: 4, drainAfter: "2s" } });
  const clients: any[] = [];
  for (let count = 0; count < 12; count++) clients.push(await pipeline.connect("openai-realtime"));
  await pipeline.wait(2000);
  expect(pipeline.pool.instances).toHaveLength(4);
  const staying = [clients.shift(), clients.pop()];
  for (const client of clients) client.connection.gone();
  await pipeline.wait(15_000);
  expect(pipeline.pool.instances.map(({ seats }) => seats)).toEqual([2]);
  expect(staying.flatMap((client) => client.reported("handoff"))).toHaveLength(1);
});

test("two hours keep the context, the engines and the frames in flight bounded", async () => {
  const { sessions, engine } = watched();
  const pipeline = virtualPipeline({ simulated: { contextLimit: 1000 } }, { engine });
  const client = await pipeline.connect("openai-live", { start, timing: false });
  let mostChars = 0;
  while (pipeline.clock.now() < 2 * 3_600_000) {
    await client.play(exchange);
    expect(client.frames.splice(0)).toHaveLength(exchange.length);
    mostChars = Math.max(mostChars, JSON.stringify((await pipeline.app.load("call")) ?? "").length);
  }
  expect(sessions.length).toBeGreaterThan(20);
  expect(sessions.filter(({ closed }) => !closed).length).toBeLessThanOrEqual(2);
  expect(Math.max(...client.all("usage").map(({ contextRatio }) => contextRatio))).toBeLessThan(0.85);
  expect(mostChars).toBeLessThan(12_000);
});
