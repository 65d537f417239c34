import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { playAll } from "../../../load/replay/arrivals.ts";
import { runReplay } from "../../../load/replay/replay.ts";
import { findSources } from "../../../load/replay/sources.ts";
import { PCM_24K, silence } from "../../../media/audio/format.ts";
import { synthesise } from "../../../media/audio/synth.ts";
import { VirtualClock } from "../../../media/clock.ts";
import { DIALECTS } from "../../../media/dialects/registry.ts";
import { Recording } from "../../../shadow/recorder/recording.ts";
import { Batcher } from "../../../telemetry/store/batch.ts";
import { scratchFolder, writeWav } from "../../support/recorded.ts";

const dialect = DIALECTS["openai-live"];
const signal = new AbortController().signal;
const question = Buffer.from(synthesise("Where is my order?", PCM_24K));
const answerAfter = (gapMs) =>
  Buffer.concat([Buffer.alloc(question.length), silence(PCM_24K, gapMs), synthesise("It is on its way.", PCM_24K)]);

/** Time moves only while something waits for it, so reading a file takes none. */
class PatientClock extends VirtualClock {
  async run(work: Promise<any>, idle = () => true) {
    const state = { done: false };
    void work.finally(() => (state.done = true));
    while (!state.done) {
      await setImmediate();
      if (idle()) this.advance(1);
    }
    return work;
  }
}

/** Replays to a target that only listens. */
async function replayed(path, callerChannel: any = "left") {
  const { sources, skipped } = await findSources({
    paths: [path],
    ids: undefined,
    dialect,
    callerChannel,
    scratch: scratchFolder(),
  });
  const clock = new PatientClock();
  const after = clock.at.bind(clock);
  const waits = new Set();
  clock.at = (dueMs, run) => {
    const timer = after(dueMs, (ms) => (waits.delete(timer), run(ms)));
    waits.add(timer);
    return { cancel: () => (waits.delete(timer), timer.cancel()) };
  };
  const heard = [];
  const open = (_protocol, meter, ended) => ({
    callerAudio: (bytes, _format, _span, nowMs) => heard.push({ bytes, nowMs }),
    fromCaller() {},
    fromPrimary: () => meter.caughtUp(clock.now()),
    tick() {},
    finish: () => (meter.end("closed", 1000, clock.now()), ended("closed")),
  });
  const sink = new Batcher();
  const targets: any = [{ transport: "websocket", dialectFor: () => dialect, open }];
  const result = await clock.run(
    runReplay({ sources, targets, runId: "r", sink, times: 1, sessions: 1, clock, signal }),
    () => waits.size > 0,
  );
  const responses = sink
    .take()
    ?.turns.filter(({ labels }) => labels.leg === "primary")
    .map(({ responseMs }) => responseMs);
  return { ...result, skipped, heard, responses };
}

function timingOnly(caller, agent) {
  let text = "";
  const labels = { route: "", region: "", source: "" };
  const header: any = { session: "a", callHash: "", at: 0, protocol: dialect.name, keep: "timing", labels };
  const file: any = { add: (line) => (text += line) };
  const recording = new Recording({ header, file, startMs: 0, credentials: [], limit: () => undefined, ended() {} });
  recording.fromPrimary({ kind: "ready", settings: {}, inputFormat: PCM_24K, outputFormat: PCM_24K }, 0);
  for (let frame = 0; frame < 250; frame++) {
    for (const [from, track] of Object.entries<Buffer>({ caller, agent })) {
      recording.audio(
        from as any,
        Buffer.concat([track.subarray(frame * 960, (frame + 1) * 960)], 960),
        PCM_24K,
        500 + frame * 20,
      );
    }
  }
  const path = join(scratchFolder(), "call.jsonl");
  writeFileSync(path, text);
  return path;
}

test("a stereo call gives caller and agent, and its timing-only recording replays the same pause", async () => {
  const path = join(scratchFolder(), "call.wav");
  writeWav(path, [answerAfter(700), question]);
  const stereo = await replayed(path, "right");
  expect(stereo.baseline).toBe("recorded");
  expect(Buffer.concat(stereo.heard.map(({ bytes }) => bytes)).includes(question)).toBe(true);
  expect(new Set(stereo.heard.slice(1).map(({ nowMs }, index) => nowMs - stereo.heard[index].nowMs))).toEqual(
    new Set([20]),
  );

  const timed = await replayed(timingOnly(question, answerAfter(700)));
  expect([stereo.responses.length, timed.responses.length]).toEqual([1, 1]);
  expect(stereo.responses[0]).toBeGreaterThan(660);
  expect(stereo.responses[0]).toBeLessThan(900);
  expect(Math.abs(timed.responses[0] - stereo.responses[0])).toBeLessThanOrEqual(60);
});

test("a stereo file with the same sound on both sides has no agent", async () => {
  const path = join(scratchFolder(), "call.wav");
  writeWav(path, [question, question]);
  expect((await replayed(path)).baseline).toBeUndefined();
});

test("a recording that was cut off plays; a damaged one, or one of another version, is named", async () => {
  const path = timingOnly(question, answerAfter(700));
  const lines = readFileSync(path, "utf8").split("\n").slice(0, 12);
  const rewritten = (text) => (writeFileSync(path, text), replayed(path));
  const cut = await rewritten(`${lines.join("\n")}\n{"t":9`);
  expect([cut.damaged, cut.heard.length]).toEqual([[], 5]);
  expect((await rewritten(`${lines.join("\n")}\n{"t":9\n`)).damaged).toEqual([
    expect.stringMatching(/line 13 is damaged/),
  ]);
  const newer = await rewritten(`${lines[0].replace('"version":1', '"version":2')}\n`);
  expect(newer.skipped).toEqual([expect.stringMatching(/format version is 2/)]);
});

test("calls begin as far apart as they did, without the idle hours, and within the limit", async () => {
  const clock = new PatientClock();
  const starts = [];
  const sources: any = [0, 300, 400, 7_200_000].map((at) => ({ header: { at } }));
  const playOne = () => new Promise<any>((resolve) => (starts.push(clock.now()), clock.after(1000, resolve)));
  expect(await clock.run(playAll(sources, { times: 1, sessions: 2, clock, signal }, playOne))).toBe(1);
  expect(starts).toEqual([0, 300, 1000, 2000]);
});
