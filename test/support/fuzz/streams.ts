// Fuzz targets for our own formats: the tap's batches, and recordings.
import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { prepareBabble } from "../../../load/replay/babble.ts";
import { runReplay } from "../../../load/replay/replay.ts";
import { findSources } from "../../../load/replay/sources.ts";
import { convert } from "../../../media/audio/convert.ts";
import { PCM_16K, PCM_24K, PCMU } from "../../../media/audio/format.ts";
import { VirtualClock } from "../../../media/clock.ts";
import { DIALECTS } from "../../../media/dialects/registry.ts";
import { BATCH_HEADER_BYTES, RECORD, RECORD_HEADER_BYTES, writeRecord } from "../../../media/tap/format.ts";
import { LibraryConnection } from "../../../shadow/taps/library.ts";
import { TappedSession } from "../../../shadow/taps/tapped-session.ts";
import { FORMAT } from "../../../telemetry/recordings/format.ts";
import { Batcher } from "../../../telemetry/store/batch.ts";
import { tone } from "../peers.ts";
import { CONVERSATION, guardOf, quietRouter, TOOL_CALL, TOOL_RESULT, TOOLS } from "./conversation.ts";
import type { Mutator } from "./mutate.ts";

function batchOf([type, content], atMs) {
  const payload = Buffer.from(
    Buffer.isBuffer(content) || typeof content === "string" ? content : JSON.stringify(content),
  );
  const batch = Buffer.alloc(BATCH_HEADER_BYTES + RECORD_HEADER_BYTES + payload.length);
  batch.writeDoubleLE(atMs);
  writeRecord(batch, BATCH_HEADER_BYTES, type, 1, atMs, payload);
  return batch;
}

export function tap() {
  const { host, clock, settle } = quietRouter([
    { name: "bot", protocol: "openai-live", tap: { library: { token: "a-token-for-the-tests" } } },
  ]);
  const [route] = host.config().settings.routes;
  const records = [
    [RECORD.start, { format: PCM_24K, agentFormat: PCMU, attributes: { region: "eu", callId: 1 }, tools: TOOLS }],
    [RECORD.callerAudio, tone(1)],
    [RECORD.agentAudio, Buffer.alloc(160, 1)],
    [RECORD.event, TOOL_CALL],
    [RECORD.event, TOOL_RESULT],
    [RECORD.callerAudio, tone(2)],
    [RECORD.agentAudio, Buffer.alloc(160, 1)],
    [RECORD.event, { kind: "interrupted" }],
    [RECORD.end, Buffer.of()],
  ].map((record, index) => ({ record, atMs: 20 * index }));

  return async (fuzzer: Mutator) => {
    const socket = Object.assign(new EventEmitter(), { bufferedAmount: 0, send() {}, close() {} });
    const sessions = [];
    const guard = guardOf(DIALECTS["openai-live"], fuzzer.pick(Object.values(DIALECTS)));
    function open(call) {
      const session = TappedSession.open(host, call);
      const begin = session.begin.bind(session);
      session.begin = (echo) => (guard.fromPrimary(echo, 0), begin(echo));
      return sessions[sessions.push(session) - 1];
    }
    void new LibraryConnection(socket as any, { route: () => route, open, now: () => clock.now(), dropped() {} });
    function damaged({ record: [type, content], atMs }) {
      const odd = Buffer.isBuffer(content) ? fuzzer.bytes(content) : fuzzer.json(content);
      const oddMs = fuzzer.pick([-1e300, -1e9, 1e9, 1e300, 0.001]);
      return fuzzer.pick([
        fuzzer.bytes(batchOf([type, content], atMs)),
        batchOf([type, odd], atMs),
        batchOf([type, content], oddMs),
      ]);
    }
    try {
      for (const batch of fuzzer.some(records, damaged, ({ record, atMs }) => batchOf(record, atMs))) {
        socket.emit("message", batch, true);
        await settle(20);
      }
      await settle(2000);
    } finally {
      socket.emit("close");
    }
    await settle(2000);
    assert(sessions.every(({ over }) => over));
  };
}

/** It jumps to each deadline, and gives up on a replay that would last for days. */
class HurriedClock extends VirtualClock {
  override every() {
    return { cancel() {} };
  }
  override at(dueMs, run) {
    assert(dueMs < 2 * 86_400_000, "the replay never ends");
    queueMicrotask(() => (this.advance(Math.max(dueMs - this.now(), 60_000)), run(dueMs)));
    return { cancel() {} };
  }
}

/** A damaged recording is skipped or named. It is never found out by something that broke on it. */
export function recording() {
  const folder = mkdtempSync(join(tmpdir(), "understudy-fuzz-"));
  process.once("exit", () => rmSync(folder, { recursive: true }));
  const path = join(folder, "call.jsonl");
  const labels = { route: "voice", region: "eu", source: "web" };
  const header = { ...FORMAT, session: "a", callHash: "", at: 0, protocol: "openai-live", keep: "audio", labels };
  const entries = CONVERSATION.flatMap<object>(([direction, event], t) => {
    const from = direction === "in" ? "caller" : "agent";
    if (event.kind !== "audio") return { t, from, event };
    const sound = [{ audioFormat: PCM_24K }, { audio: tone(1).toString("base64") }, { speech: "0110" }];
    return sound.map((each) => ({ t, from, ...each }));
  });
  const lines = [header, ...entries, { t: 100, end: "closed" }];
  prepareBabble();

  return async (fuzzer: Mutator) => {
    const damaged = (line) =>
      fuzzer.below(8) > 0 ? fuzzer.json(line, lines) : fuzzer.bytes(Buffer.from(JSON.stringify(line)));
    writeFileSync(path, `${fuzzer.some(lines, damaged, JSON.stringify).join("\n")}\n`);
    const { sources } = await findSources({ paths: [path] } as any);
    const [clock, to] = [new HurriedClock(), fuzzer.pick(Object.values(DIALECTS))];
    let broke;
    const noting =
      (act) =>
      (...given) => {
        try {
          act(...given);
        } catch (error) {
          broke ??= error;
        }
      };
    function open(_protocol, meter, ended) {
      const guard = guardOf(DIALECTS["openai-live"], to);
      return {
        callerAudio: noting((bytes, format) => convert(bytes, format, PCM_16K)),
        fromCaller: noting((event, nowMs) => guard.fromCaller(event, nowMs)),
        fromPrimary: noting((event, nowMs) => (guard.fromPrimary(event, nowMs), guard.fromShadow(event, nowMs))),
        finish: () => (noting(() => guard.tick(Infinity))(), meter.end("closed", 1000, clock.now()), ended("closed")),
      };
    }
    const options = {
      sources,
      targets: [{ transport: "websocket", dialectFor: () => to, open }],
      runId: "r",
      sink: new Batcher(),
      clock,
    };
    const { damaged: named } = await runReplay({
      ...options,
      times: 1,
      sessions: 1,
      signal: new AbortController().signal,
    } as any);
    if (broke) throw broke;
    for (const text of named) assert.match(text, /: line \d+ /);
  };
}
