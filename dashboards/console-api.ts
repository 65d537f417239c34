// What the console reads from the admin API, besides surveys and timelines.
import type { Finding } from "../analyzers/findings/findings.ts";
import type { Verdict, VerdictState } from "../analyzers/judge/verdict.ts";
import type { Run } from "../analyzers/runs.ts";
import type { Survey } from "../analyzers/survey/measures.ts";

export interface Surveyed {
  survey: Survey;
  findings: Finding[];
}

export type Selector = Record<string, string | undefined>;

export interface ShadowView {
  name: string;
  route: string;
  percent: number;
  open: number;
  killed: boolean;
  holds: string[];
  /** Empty for a fixed share. */
  steps: { percent: number; regions?: string[]; approval: boolean }[];
  /** `step` counts from 1. */
  launch?: {
    id: string;
    phase: string;
    result: VerdictState;
    text: string;
    step: number;
    waitingFor: string[];
    isolated: string[];
  };
  verdict?: Verdict;
  /** The latest check against the known-good config. */
  check?: {
    state: VerdictState;
    problems: string[];
    blessed?: { time: string };
    drift: { engines: string[] }[];
    hashes: Record<string, string>;
  };
}

/** It comes from memory and the audit file, so it answers when the store does not. */
export interface LaunchView {
  site: string;
  configHash: string;
  listen: string;
  callers: { state: "harmed" | "failing" | "unknown" | "ok"; text: string };
  alerts: string[];
  sessions: { open: number; total: number };
  shadows: ShadowView[];
  kills: { selector: Selector; text: string; time: string; actor: string; reason?: string }[];
  /** Newest first. */
  audit: { time: string; actor: string; action: string; shadow?: string; text: string; reason?: string }[];
}

export interface LoadRunView {
  id: string;
  kind: string;
  scenario?: string;
  target: string;
  startedAt: number;
  shard?: { index: number; count: number };
  verdict: string;
  checks: { state: string; text: string }[];
  sessions: { started: number; failed: number };
  frames: { audible: number; late: number };
  times: Partial<Record<string, { p50Ms: number; p95Ms: number }>>;
  capacity?: {
    sessions?: number;
    stage?: string;
    curve: { sessions: number; frameP95Ms?: number; responseP95Ms?: number }[];
  };
}

export interface DrillRunView {
  id: string;
  startedAt: number;
  state: string;
  drills: {
    name: string;
    fault: string;
    state: string;
    detectMs?: number;
    containMs?: number;
    recoverMs?: number;
    limitMs: number;
    framesLost?: number;
    misses: string[];
  }[];
}

/** Each list has the newest first. */
export interface RunsView {
  stored: Run[];
  loads: LoadRunView[];
  drills: DrillRunView[];
}
