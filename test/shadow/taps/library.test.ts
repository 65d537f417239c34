import { once } from "node:events";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { bytesPerMs, PCM_16K, PCM_24K, PCMU } from "../../../media/audio/format.ts";
import { DIALECTS } from "../../../media/dialects/registry.ts";
import { readBatch, RECORD, SUBPROTOCOL, writeRecord } from "../../../media/tap/format.ts";
import { createTap } from "../../../media/tap/tap.ts";
import { call as connect, tone } from "../../support/peers.ts";
import { agent, callerSound, framesOf, isLoud, startTapped, TOKEN } from "../../support/tapped.ts";

const FRAME = tone(1);

async function start({ tap, ...config }: any = {}) {
  const world = await startTapped({ tap: { library: { token: TOKEN }, ...tap }, ...config });
  const problems = [];
  const library = createTap({ url: world.url, token: TOKEN, onProblem: (message) => problems.push(message) });
  onTestFinished(() => library.close());
  function call(start?) {
    const tapped = library.call({ format: PCM_24K, ...start });
    tapped.callerAudio(FRAME);
    tapped.agentAudio(FRAME);
    return tapped;
  }
  const ends = () => Object.fromEntries(world.records.leg.map(({ labels, end }) => [labels.leg, end]));
  const raw = () => connect(world.url, { protocols: SUBPROTOCOL, headers: { authorization: `Bearer ${TOKEN}` } });
  return { ...world, library, problems, call, ends, raw };
}

function batchOf(sentMs, records) {
  const batch = Buffer.alloc(1 << 17);
  batch.writeDoubleLE(sentMs);
  const end = records.reduce(
    (at, [type, atMs, payload = ""]) => writeRecord(batch, at, type, 1, atMs, Buffer.from(payload)),
    8,
  );
  return batch.subarray(0, end);
}

const START = [RECORD.start, 0, JSON.stringify({ format: PCM_24K })];

test("the shadow gets the call's audio and settings, and nothing of the tap's request", async () => {
  const world = await start({ next: { forward: { headers: ["authorization"] } } });
  const tools = [{ name: "find_order", parameters: { type: "object" } }];
  const attributes = { region: "eu", source: "phone", callId: "CA123" };
  const call = world.library.call({ format: PCM_24K, attributes, instructions: "Be brief.", tools });
  const audio = tone(50);
  const reused = new Int16Array(480);
  await world.play(framesOf(audio, PCM_24K), (frame) => {
    Buffer.from(reused.buffer).set(frame);
    call.callerAudio(reused);
    call.agentAudio(reused);
  });
  call.end();
  const { labels } = await world.evidence();

  const [peer] = world.shadow.peers;
  expect(peer.sound().equals(audio)).toBe(true);
  expect(peer.events()[0].session).toMatchObject({ instructions: "Be brief.", delegation: { responses: { tools } } });
  expect(JSON.stringify([peer.request.headers, peer.messages])).not.toMatch(new RegExp(`${TOKEN}|CA123`));
  expect(labels).toMatchObject({ transport: "library", region: "eu", source: "phone" });
  expect(world.records.leg[0]).toMatchObject({ end: "closed", framesIn: 50, framesOut: 50, setupMs: undefined });
  expect(world.problems).toEqual([]);
  expect(world.held.size).toBe(0);
});

test.for([PCMU, PCM_16K, { encoding: "pcm16", rate: 22_050 }, { encoding: "pcm16", rate: 44_100 }] as const)(
  "$encoding at $rate Hz is measured, and converted for the shadow",
  async (format) => {
    const world = await start();
    const call = world.library.call({ format });
    const answer = agent(format);
    await world.play(framesOf(callerSound(format, 1), format), (frame) => {
      call.callerAudio(frame);
      call.agentAudio(answer(frame));
    });
    call.end();
    expect(await world.differencesMs()).toEqual([expect.toSatisfy((ms) => ms >= 0 && ms <= 35)]);
  },
);

test.for(Object.keys(DIALECTS))("a shadow that speaks %s hears all of a phone call", async (protocol) => {
  const dialect = DIALECTS[protocol];
  let heardMs = 0;
  function behave({ socket }) {
    const encoder = dialect.serverEncoder();
    let format = dialect.formats[0];
    const ready = () =>
      encoder.encode({ kind: "ready", settings: {}, inputFormat: format, outputFormat: dialect.outputFormat });
    const greet = () =>
      ready().forEach((message) => socket.send(dialect.serialize(message), { binary: dialect.binary }));
    if (dialect.speaksFirst === "server") greet();
    socket.on("message", (data) => {
      const audio = dialect.readAudio("in", data, 0, data.length);
      for (const event of audio ? [{ kind: "audio", audio }] : dialect.decodeClient(dialect.parse(data))) {
        format = event.settings?.inputFormat ?? event.format ?? format;
        if (event.kind === "start") greet();
        if (event.kind === "audio" && isLoud(event.audio, format)) heardMs += event.audio.length / bytesPerMs(format);
      }
    });
  }
  const world = await start({ protocol, behave });
  const call = world.library.call({ format: PCMU, instructions: "Be brief." });
  await world.play(framesOf(callerSound(PCMU, 1), PCMU), call.callerAudio);
  expect(heardMs).toBeOneOf([480, 500]);
});

test("rules, shares and kills apply as they do to relayed calls", async () => {
  const world = await start({ attributes: { consent: { header: "x-consent" } }, next: { include: { consent: true } } });
  const copied = async (attributes) => {
    const before = world.shadow.peers.length;
    world.call({ attributes });
    await world.after(500);
    return world.shadow.peers.length > before;
  };
  expect([await copied({}), await copied({ consent: false }), await copied({ consent: true })]).toEqual([
    false,
    false,
    true,
  ]);
  expect(world.router.setPolicy({ shares: world.shares, kills: [{ transport: "library" }] })).toBe(1);
  expect(await copied({ consent: true })).toBe(false);

  world.router.setPolicy({ shares: { next: { percent: 50, step: "" } }, kills: [] });
  const byId = [];
  for (const callId of "aabbccddeeff") byId.push(await copied({ consent: true, callId }));
  expect(byId.filter((_, at) => at % 2 === 0)).toEqual(byId.filter((_, at) => at % 2 === 1));
  expect(new Set(byId).size).toBe(2);

  const call = world.call();
  world.router.setPolicy({ shares: world.shares, kills: [{ feature: "measure" }] });
  await world.until(() => !call.copying && world.held.size === 0);
});

test("a turn that waited for production's tool is set apart", async () => {
  const world = await start();
  const call = world.library.call({ format: PCM_24K });
  const answer = agent(PCM_24K);
  await world.play(framesOf(callerSound(PCM_24K, 1), PCM_24K), (frame, index) => {
    call.callerAudio(frame);
    call.agentAudio(answer(frame));
    if (index === 80) call.event({ kind: "tool_call", callId: "c1", name: "find_order", arguments: "{}" });
    if (index === 85) call.event({ kind: "tool_result", callId: "c1", output: "shipped" });
  });
  call.end();
  expect(await world.differencesMs()).toEqual(["tool answered"]);
});

test("a turn whose batches were held up is spoiled, and the next one counts", async () => {
  const world = await start();
  const sender = await world.raw();
  sender.socket.send(batchOf(0, [START]));
  const answer = agent(PCM_24K);
  const waiting = [];
  const frames = framesOf(callerSound(PCM_24K, 2), PCM_24K);
  await world.play(frames, (frame, index) => {
    const atMs = 20 * (index + 1);
    waiting.push(
      batchOf(atMs, [
        [RECORD.callerAudio, atMs, frame],
        [RECORD.agentAudio, atMs, answer(frame)],
      ]),
    );
    if (index === frames.length - 1) waiting.push(batchOf(atMs, [[RECORD.end, atMs]]));
    if (index < 70 || index > 100) for (const batch of waiting.splice(0)) sender.socket.send(batch);
  });
  expect(await world.differencesMs()).toEqual(["spoiled spoiled", expect.closeTo(10, -1)]);
});

test("without the token or the subprotocol nothing is accepted", async () => {
  const world = await start();
  await expect(connect(world.url, { protocols: SUBPROTOCOL })).rejects.toThrow("401");
  await expect(
    connect(world.url, { protocols: SUBPROTOCOL, headers: { authorization: `Bearer ${TOKEN}x` } }),
  ).rejects.toThrow("401");
  await expect(connect(world.url, { headers: { authorization: `Bearer ${TOKEN}` } })).rejects.toThrow("400");
  expect(world.drops()).toEqual({ bad_token: 2 });
});

test("calls past `maxCalls` are turned away, over all connections, until a place is free", async () => {
  const world = await start({ tap: { maxCalls: 1 } });
  const other = await world.raw();
  other.socket.send(batchOf(0, [START]));
  await world.until(() => world.shadow.peers[0]);
  const refused = world.call();
  await world.until(() => !refused.copying && world.problems[0]);
  expect(world.problems).toEqual([expect.stringContaining("tap.maxCalls")]);
  expect(world.shadow.peers).toHaveLength(1);

  other.socket.terminate();
  await world.until(() => world.records.session[0]);
  expect(world.ends()).toEqual({ primary: "tap_lost", next: "tap_lost" });
  expect(world.drops()).toEqual({ full: 1, connection_lost: 1 });
  world.call();
  await world.until(() => world.shadow.peers[1]);
});

test.for([
  ["a rate that G.711 lacks", (world) => world.call({ format: { encoding: "pcmu", rate: 16_000 } }), "format.rate"],
  ["a misspelt key", (world) => world.call({ atributes: {} }), "atributes"],
  ["an unknown event", (world) => world.call().event({ kind: "dance" }), "kind"],
  ["base64 for audio", (world) => world.call().callerAudio("AAAA"), "typed array"],
] as const)("%s ends that call's copy alone, and says why", async ([, mistake, hint]) => {
  const world = await start();
  const good = world.call();
  mistake(world);
  await world.after(1000);
  expect(world.problems).toEqual([expect.stringContaining(hint)]);
  expect([good.copying, world.held.get("tap bot")]).toEqual([true, 1]);
});

test("a call without the agent's audio is no evidence, and one that is never ended stops its shadow", async () => {
  const world = await start({ tap: { idleTimeout: "2s" } });
  const oneSided = world.library.call({ format: PCM_24K });
  oneSided.callerAudio(FRAME);
  oneSided.end();
  expect(await world.evidence()).toMatchObject({ primary: { end: "tap_lost" }, shadow: { end: "tap_lost" } });
  const forgotten = world.call();
  await world.until(() => world.records.session[1]);
  expect([world.ends(), forgotten.copying]).toEqual([{ primary: "closed", next: "closed" }, false]);
});

test.for([
  ["text", "hello"],
  ["a cut record", batchOf(0, [START]).subarray(0, 30)],
  ["a time that is no number", batchOf(NaN, [])],
  ["a record from the future", batchOf(0, [[RECORD.callerAudio, 1e9, FRAME]])],
] as const)("%s closes the connection", async ([, message]) => {
  const { socket } = await (await start()).raw();
  socket.send(message);
  expect((await once(socket, "close"))[0]).toBe(1008);
});

test("a flood ends its call's copy", async () => {
  const world = await start();
  const call = world.call();
  for (let piece = 0; piece < 10_000; piece++) call.callerAudio(FRAME.subarray(0, 2));
  await world.until(() => !call.copying);
  expect(world.drops()).toEqual({ overflow: 1 });
});

test("any bytes are read as a whole batch or not at all", () => {
  const good = batchOf(5, [START, [RECORD.callerAudio, 1, "abc"], [RECORD.end, 2]]);
  const damaged = fc.tuple(fc.nat(good.length), fc.nat(good.length - 1), fc.nat(255));
  const property = fc.property(damaged, ([length, at, byte]) => {
    const bytes = Buffer.from(good)
      .fill(byte, at, at + 1)
      .subarray(0, length);
    const batch = readBatch(bytes);
    return !batch || batch.records.reduce((total, { payload }) => total + 17 + payload.length, 8) === length;
  });
  expect(fc.check(property, { seed: 1, numRuns: 2000 }).failed).toBe(false);
});

test("a batch over 1 MiB closes the connection", async () => {
  const { socket } = await (await start()).raw();
  socket.send(Buffer.alloc(2 ** 20 + 1));
  expect((await once(socket, "close"))[0]).toBe(1009);
});
