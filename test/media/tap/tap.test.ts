// The library in its host, with Understudy absent, stuck or gone.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { PCM_24K } from "../../../media/audio/format.ts";
import { readBatch, RECORD } from "../../../media/tap/format.ts";
import { createTap } from "../../../media/tap/tap.ts";
import { eventually, startBackend, tone } from "../../support/peers.ts";
import { freePort } from "../../support/ports.ts";

const START = { format: PCM_24K };
const recordsOf = (peer) => peer.messages.flatMap((message) => readBatch(message)!.records);

function tapTo(url, options = {}) {
  const problems = [];
  return { ...createTap({ url, token: "t", onProblem: (message) => problems.push(message), ...options }), problems };
}

test("audio of any size arrives whole and in order, also from before the connection opened", async () => {
  const server = await startBackend(() => {});
  const tap = tapTo(server.url);
  const audio = tone(1500);
  const call = tap.call(START);
  call.agentAudio(audio.subarray(0, 1_000_000));
  await server.peer();
  call.agentAudio(audio.subarray(1_000_000));
  await eventually(() => expect(server.peers[0].messages.length).toBeGreaterThan(0));
  await tap.close();
  await server.peers[0].closed;
  const records = recordsOf(server.peers[0]);
  expect([records[0].type, records.at(-1).type, call.copying]).toEqual([RECORD.start, RECORD.end, false]);
  expect(Buffer.concat(records.slice(1).map(({ payload }) => payload)).equals(audio)).toBe(true);
});

test.for(["reads nothing", "never answers the handshake"])("the queue is bounded when Understudy %s", async (fault) => {
  const stuck = fault === "reads nothing" ? {} : { upgrade() {} };
  const server = await startBackend((peer) => peer.socket.pause(), stuck);
  const tap = tapTo(server.url, { maxQueueBytes: 1 << 20 });
  const call = tap.call(START);
  if (!stuck.upgrade) await server.peer().then(() => new Promise((done) => setImmediate(done)));
  const second = tone(50);
  for (let seconds = 0; seconds < 1000; seconds++) call.callerAudio(second);
  expect(call.copying).toBe(false);
  await eventually(() => expect(tap.problems).toEqual([expect.stringContaining("queue")]));
});

test("after a lost connection, old calls stay uncopied and new ones are copied", async () => {
  const server = await startBackend(() => {});
  const tap = tapTo(server.url);
  const old = tap.call(START);
  (await server.peer()).socket.terminate();
  await eventually(() => expect(old.copying).toBe(false));
  await eventually(() => expect(tap.call(START).copying).toBe(true));
  old.callerAudio(tone(1));
  old.end();
  const peer = await server.peer(1);
  await eventually(() => expect(recordsOf(peer).map(({ type }) => type)).toEqual([RECORD.start]));
  await tap.close();
});

test("nothing throws or rejects, whatever it is given", async () => {
  const circular: any = {};
  circular.self = circular;
  const detached = new Int16Array(8);
  structuredClone(detached, { transfer: [detached.buffer] });
  const url = `ws://127.0.0.1:${await freePort()}`;
  const onProblem = () => Promise.reject(new Error("the host's handler is broken"));
  const copying = [];
  for (const options of [
    undefined,
    {},
    { url: "nonsense" },
    { url, token: "a\nb" },
    { url, token: "t", onProblem },
  ] as any[]) {
    const tap = createTap(options);
    for (const value of [undefined, null, 1n, "text", circular, detached] as any[]) {
      const calls = [value, START, START, START].map((start) => tap.call(start));
      calls[1]!.callerAudio(value);
      calls[2]!.agentAudio(value);
      calls[3]!.event(value);
      for (const call of calls) call.end();
    }
    await Promise.all([tap.close(), tap.close()]);
    copying.push(tap.call(START).copying);
  }
  expect(copying).toEqual([false, false, false, false, false]);
});

test("it loads no package but ws, and does not keep its host running", async () => {
  const server = await startBackend(() => {});
  const hooks = `export function resolve(name, context, next) { if (!/^(node:|\\.|file:|ws$|understudy-voice)/.test(name)) throw new Error(name); return next(name, context); }`;
  const script = `
    (await import("node:module")).register("data:text/javascript," + encodeURIComponent(${JSON.stringify(hooks)}));
    const { createTap } = await import("understudy-voice/tap");
    console.log(createTap({ url: "${server.url}", token: "t" }).call({}).copying);
    setTimeout(() => {}, 300);`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script]);
  expect(stdout).toBe("true\n");
});
