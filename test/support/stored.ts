// Records with sensible defaults, and stores in folders of their own that go when the test ends.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  FRAME_COLUMNS,
  type EvidenceRecord,
  type FrameRun,
  type LegEvidence,
  type LegLabels,
} from "../../telemetry/records.ts";
import { Batcher } from "../../telemetry/store/batch.ts";

export const NOW = Date.now();

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "understudy-store-"));
  return { folder, remove: () => rmSync(folder, { recursive: true, force: true }) };
}

export const sessionId = (index: number) => index.toString(16).padStart(16, "0");

export function legLabels(given: Partial<LegLabels> = {}): LegLabels {
  const shared = { route: "voice", site: "us-east", region: "eu", source: "web", transport: "ws", configHash: "c1" };
  return { ...shared, leg: "primary", engine: "e1", step: "", ...given };
}

export function scoped(session: number, labels: Partial<LegLabels> = {}, at = NOW) {
  return { session: sessionId(session), labels: legLabels(labels), at, ageMs: 0 };
}

/** Each frame names the columns that it has; frames lie 20 ms apart. */
export function frameRun(scope: ReturnType<typeof scoped>, direction: "in" | "out", frames: object[]): FrameRun {
  const values = frames.flatMap((frame, index) => {
    const named: Record<string, number> = { offset: 20 * index, flags: 0, ...frame };
    return FRAME_COLUMNS[direction].map((column) => named[column] ?? NaN);
  });
  return { ...scope, direction, count: frames.length, values: Float32Array.from(values) };
}

const batcher = new Batcher();

/** As the main process would receive it. */
export function batchOf(fill: (sink: Batcher) => void) {
  fill(batcher);
  return structuredClone(batcher.take()!);
}

/** A clean pair of eight turns, in which the shadow replies `slowerMs` after the primary. */
export function evidenceOf({ session, labels, at }: ReturnType<typeof scoped>, slowerMs: number): EvidenceRecord {
  const leg = (responseMs: number): LegEvidence => ({
    engine: labels.engine,
    setupMs: 30,
    end: "closed",
    audibleFrames: 500,
    lateFrames: 0,
    errors: 0,
    turns: Array.from({ length: 8 }, () => ({ outcome: "answered", responseMs })),
  });
  const pair = { shadows: [labels.leg], primary: leg(400), shadow: leg(400 + slowerMs) };
  return { session, labels, at, band: 0, durationMs: 30_000, ...pair };
}

/** For a `serve` that gets no call, so that its backends are never dialled. */
export const IDLE_ROUTES = [
  {
    name: "voice",
    protocol: "openai-live",
    primary: { url: "ws://127.0.0.1:9001" },
    shadows: [{ name: "next", url: "ws://127.0.0.1:9002", percent: 100 }],
  },
];
