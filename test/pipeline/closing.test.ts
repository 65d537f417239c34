import fc from "fast-check";
import { expect, test } from "vitest";
import { quiet, virtualPipeline } from "../support/pipeline.ts";

test("a requested close sends the audio on its way, then session.closed, then the close frame", async () => {
  const pipeline = virtualPipeline();
  const client = await pipeline.connect();
  client.sendAudio(Buffer.concat(quiet(4000)));
  client.send({ kind: "close" });
  await pipeline.wait(1000);
  expect(client.frames).toHaveLength(200);
  expect(client.timing.flatMap(({ queueMs }) => queueMs)).toHaveLength(200);
  expect(client.events.at(-1)).toMatchObject({ kind: "closed", reason: "close_requested", usage: { seconds: 4 } });
  expect(client.closeCode).toBe(1000);
});

test("commands are refused once closing has begun", async () => {
  const client = await virtualPipeline().connect();
  client.sendAudio(quiet(20)[0]);
  client.send({ kind: "close" });
  client.sendAudio(quiet(20)[0]);
  client.send({ kind: "mute", muted: true });
  expect(client.all("error")).toMatchObject([{ code: "session_closing" }]);
});

test("a session that sends nothing expires, and one that reads nothing is dropped", async () => {
  const pipeline = virtualPipeline({ idleTimeout: "2s" });
  const [idle, deaf] = [await pipeline.connect(), await pipeline.connect()];
  await deaf.play(quiet(3000));
  expect(idle.all("closed")).toMatchObject([{ reason: "expired" }]);
  expect(deaf.wire.terminated).toBe(false);
  deaf.wire.bufferedAmount = 5 << 20;
  await deaf.play(quiet(20));
  expect(deaf.wire.terminated).toBe(true);
});

test("every order of closing ends the call exactly once, within the deadline", async () => {
  const steps = fc.constantFrom("start", "audio", "wait", "drain", "close", "shutdown", "gone", "die");
  const protocols = fc.constantFrom("openai-live" as const, "openai-realtime" as const);
  const property = fc.asyncProperty(protocols, fc.array(steps, { maxLength: 8 }), async (protocol, order) => {
    const pipeline = virtualPipeline({ simulated: { startTime: "30ms" } });
    const calls = { opened: 0, closed: 0 };
    const { open } = pipeline.app;
    pipeline.app.open = (options) => (calls.opened++, { ...open(options), close: () => calls.closed++ });
    const client = await pipeline.connect(protocol, { start: null });
    const actions = {
      start: () => client.send({ kind: "start", settings: {} }),
      audio: () => client.sendAudio(Buffer.concat(quiet(60))),
      wait: () => pipeline.wait(20),
      drain: () => pipeline.drainBusy(),
      close: () => client.send({ kind: "close" }),
      shutdown: () => client.connection.end("shutdown"),
      gone: () => client.connection.gone(),
      die: () => pipeline.setFaults([{ kind: "die" }]),
    };
    for (const step of [...order, "shutdown"]) await actions[step]();
    const sent = client.frames.length + client.events.length;
    await pipeline.wait(2000);
    expect(client.frames.length + client.events.length).toBe(sent);
    expect(client.all("closed").length).toBeLessThanOrEqual(1);
    expect(client.wire.terminated || order.includes("gone")).toBe(true);
    expect(calls.closed).toBe(calls.opened);
    expect(pipeline.pool.instances.map(({ seats }) => seats)).toEqual(pipeline.pool.instances.map(() => 0));
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
