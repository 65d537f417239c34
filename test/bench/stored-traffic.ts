// The records of 150 mirrored sessions, for benchmarks to store. Values are simulated, with seeded jitter.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import { normal, seeded } from "../../media/random.ts";
import { FRAME_COLUMNS, type FrameRun, type RecordSink } from "../../telemetry/records.ts";
import { Batcher } from "../../telemetry/store/batch.ts";
import type { Store } from "../../telemetry/store/store.ts";
import { legLabels } from "../support/stored.ts";

export const SESSIONS = 150;
export const FRAMES_PER_RUN = 50;
export const RUNS_PER_SESSION = 3;
const random = seeded(1);
const around = (median: number, spread: number) => median * Math.exp(spread * normal(random));

/** A continuous backend that reports every stage, which is the dearest kind to store. */
function values(direction: "in" | "out") {
  const network = around(30, 0.3);
  const speaking = random() < 0.4;
  const frame = (index: number) => {
    const shared = [20 * index + around(1, 0.6), Number(speaking)];
    if (direction === "in") return [...shared, around(3, 0.8), around(0.15, 0.6)];
    const parts = [network, around(1, 0.8), around(12, 0.15), around(0.3, 0.2), around(0.8, 0.6)];
    const late = !speaking ? NaN : random() < 0.01 ? around(10, 1) : 0;
    return [...shared, around(0.15, 0.6), parts.reduce((sum, part) => sum + part), late, ...parts];
  };
  const stride = FRAME_COLUMNS[direction].length;
  const run = new Float32Array(FRAMES_PER_RUN * stride);
  for (let index = 0; index < FRAMES_PER_RUN; index++) run.set(frame(index), index * stride);
  return run;
}

const stock = (direction: "in" | "out") => Array.from({ length: 10_007 }, () => values(direction));
const stocks = { in: stock("in"), out: stock("out") };
const batcher = new Batcher();
let startedAt = Date.now() - 3 * 3_600_000;
let taken = 0;

function newSession(index: number) {
  const labels = { region: `region-${index % 3}`, engine: `e${index % 4}` };
  const legs = [legLabels(labels), legLabels({ ...labels, leg: "next" })] as const;
  return { session: randomBytes(8).toString("hex"), legs };
}
let sessions = Array.from({ length: SESSIONS }, (_, index) => newSession(index));

/** One second of every session: the caller's frames and each leg's, with a turn every five seconds. */
export function playSecond(store: Store, second: number, ...others: RecordSink[]) {
  const sinks = [batcher, ...others];
  const at = startedAt + 1000 * second;
  for (const [index, { session, legs }] of sessions.entries()) {
    for (let each = 0; each < RUNS_PER_SESSION; each++) {
      const direction = each === 0 ? "in" : "out";
      const labels = legs[each === 2 ? 1 : 0];
      const stocked = stocks[direction][taken++ % stocks[direction].length]!;
      const run: FrameRun = {
        session,
        labels,
        direction,
        at,
        ageMs: 1000 * second,
        count: FRAMES_PER_RUN,
        values: stocked,
      };
      for (const sink of sinks) sink.frames(run);
      if (each === 0) continue;
      const scope = { session, labels, at, ageMs: run.ageMs };
      if (second === 0) for (const sink of sinks) sink.event({ ...scope, kind: "open", name: "", count: 1 });
      if ((second + index) % 5 !== 0) continue;
      const turn = {
        ...scope,
        turn: second,
        speechMs: 1500,
        outcome: "answered",
        responseMs: around(500, 0.3),
      } as const;
      for (const sink of sinks) sink.turn(turn);
    }
    // Copied as the channel between processes copies it.
    if (index % (SESSIONS / 2) === SESSIONS / 2 - 1) store.write(deserialize(serialize(batcher.take())));
  }
}

export async function merged(store: Store) {
  while ((await store.query("SELECT 1 FROM system.merges")).length > 0) await sleep(200);
}

/** Stores sessions of a minute each, one round after another, and gives the id of the last. */
export async function fill(store: Store, millions: number) {
  const seconds = 60;
  for (let frames = 0; frames < millions * 1e6; frames += seconds * SESSIONS * RUNS_PER_SESSION * FRAMES_PER_RUN) {
    sessions = sessions.map((_, index) => newSession(index));
    for (let second = 0; second < seconds; second++) {
      playSecond(store, second);
      if (second % 30 === 29) await store.flush();
    }
    startedAt += 1000 * seconds;
  }
  await merged(store);
  return sessions[0]!.session;
}
