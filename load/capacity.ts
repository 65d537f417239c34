// Searches for the most sessions that a target serves well, and names the stage that gives way first.
// It has no socket and reads no clock: whoever calls it runs the trials.
import { STAGES } from "./tally.ts";
import { type Check, checksOf, onTimePercent, type Thresholds, type Verdict, verdictOf } from "./thresholds.ts";
import type { LoadSummary } from "./totals.ts";

const DEFAULTS = { onTime: 99.9, cleanSessions: 95 };
/** The search ends when the least that failed is within this share of the most that passed. */
const PRECISION = 0.05;
/** A backlog that holds steady makes no frame late, so frames may also get no slower than a player's buffer. */
const FRAME_SLOWER_MS = 60;
/** A stage is named if its growth is at least this share of the whole slowdown. */
const EXPLAINS = 0.25;

const STAGE_WORDS: Record<string, string> = {
  admission: "the target refused or ended sessions",
  network: "the network, or the target's event loop, which answers pings",
  queue: "frames waiting for inference",
  inference: "inference itself",
  encode: "encoding the output",
  unattributed: "frame time that the target reports no stage for",
  setup: "setting sessions up",
  reply: "the time to a reply, for which the target reports no stage",
  "delegation.routing": "requests waiting for the helper service that replies depend on",
};

export interface Search {
  from: number;
  max: number;
  /** How much the 95th percentile of replies may grow from the lightest trial. */
  slowerMs: number;
  thresholds: Thresholds;
  /** Absent once the search has been interrupted. A confirming trial should be longer, and have another seed. */
  run(sessions: number, confirming: boolean): Promise<LoadSummary | undefined>;
  tried?(point: Point): void;
}

export interface Point {
  sessions: number;
  confirming: boolean;
  state: Verdict;
  /** The checks that did not pass. */
  missed: Check[];
  onTimePercent?: number;
  frameP95Ms?: number;
  responseP95Ms?: number;
}

export interface Capacity {
  /** The most that passed; 0 if none did. */
  sessions: number;
  confirmed: boolean;
  /** What ended the search. Unless it was the `target`, the true capacity may be higher. */
  limit: "target" | "max" | "void" | "interrupted";
  stage?: { name: string; text: string };
  curve: Point[];
}

type Trial = Point & { summary: LoadSummary };

const p95 = ({ times }: LoadSummary, name: string): number => times[name]?.p95Ms ?? NaN;
/** Less the network, since a small trial may hold no caller from a far region. */
const servedMs = (summary: LoadSummary, name: string): number => p95(summary, name) - (p95(summary, "network") || 0);

function growthChecks(summary: LoadSummary, base: LoadSummary, slowerMs: number): Check[] {
  const waited = summary.acts.gave_up && !base.acts.gave_up && !summary.turns.answered;
  return Object.entries({ frame: FRAME_SLOWER_MS, response: slowerMs }).flatMap(([name, limitMs]): Check[] => {
    const grewMs = servedMs(summary, name) - servedMs(base, name);
    if (name === "response" && waited) return [{ name, state: "fail", text: "No reply came in time." }];
    const text = `The ${name} p95 grew by ${Math.round(grewMs)} ms; the limit is ${limitMs} ms.`;
    return grewMs > limitMs ? [{ name, state: "fail", text }] : [];
  });
}

function stageOf({ summary, missed }: Trial, base: LoadSummary | undefined): Capacity["stage"] {
  const named = (name: string, more = "") => ({ name, text: `${STAGE_WORDS[name] ?? name.replace(".", " ")}${more}` });
  if (summary.sessions.failed > 0 && missed.some(({ name }) => name === "sessions")) {
    return named("admission", `: ${Object.keys(summary.failures).join("; ")}`);
  }
  if (!base) return undefined;
  const grewMs = (name: string): number => p95(summary, name) - p95(base, name) || 0;
  const parts = Object.keys(summary.times).filter((name) => name.startsWith("delegation."));
  const slowSetup = missed.some(({ name }) => name.startsWith("setup")) ? ["setup"] : [];
  const [worst] = [...STAGES, ...parts, ...slowSetup].toSorted((a, b) => grewMs(b) - grewMs(a));
  const wholeMs = Math.max(grewMs("frame"), grewMs("response"), 1);
  const [name, metric] = grewMs(worst!) >= EXPLAINS * wholeMs ? [worst!, worst!] : ["reply", "response"];
  if (grewMs(metric) <= 0) return undefined;
  return named(name, `; its p95 went from ${p95(base, metric).toFixed(0)} to ${p95(summary, metric).toFixed(0)} ms`);
}

/** Doubles until a trial fails, halves the gap, then confirms. A failed confirmation sends the search lower. */
export async function findCapacity(search: Search): Promise<{ capacity: Capacity; summary: LoadSummary | undefined }> {
  const thresholds = { ...DEFAULTS, ...search.thresholds };
  const trials: Trial[] = [];
  const curve: Point[] = [];
  const bySize = (state: Verdict): Trial[] =>
    trials.filter((trial) => trial.state === state).toSorted((a, b) => a.sessions - b.sessions);
  const worst = (): Trial | undefined => bySize("fail")[0];
  const best = (): Trial | undefined => bySize("pass").findLast((it) => it.sessions < (worst()?.sessions ?? Infinity));

  function next(): { sessions: number; confirming: boolean } | undefined {
    const [low, high] = [best()?.sessions ?? 0, worst()?.sessions];
    if (high === undefined && low < search.max) {
      return { sessions: Math.min(search.max, 2 * low || search.from), confirming: false };
    }
    if (high !== undefined && high - low > Math.max(1, PRECISION * low)) {
      return { sessions: (low + high) >> 1, confirming: false };
    }
    return low === 0 || best()!.confirming ? undefined : { sessions: low, confirming: true };
  }

  let limit: Capacity["limit"] | undefined;
  for (let step = next(); step && !limit; step = next()) {
    const summary = await search.run(step.sessions, step.confirming);
    if (!summary) {
      limit = "interrupted";
      break;
    }
    const base = bySize("pass")[0]?.summary;
    const checks = [...checksOf(summary, thresholds), ...(base ? growthChecks(summary, base, search.slowerMs) : [])];
    const point: Point = {
      ...step,
      state: verdictOf(checks),
      missed: checks.filter(({ state }) => state !== "pass"),
      onTimePercent: onTimePercent(summary),
      frameP95Ms: summary.times.frame?.p95Ms,
      responseP95Ms: summary.times.response?.p95Ms,
    };
    // A void trial is run once more, since a passing disturbance can cause one.
    if (point.state === "void" && trials.at(-1)?.state === "void") limit = "void";
    trials.push({ ...point, summary });
    curve.push(point);
    search.tried?.(point);
  }

  const failed = worst();
  const capacity: Capacity = {
    sessions: best()?.sessions ?? 0,
    confirmed: best()?.confirming ?? false,
    limit: limit ?? (failed ? "target" : "max"),
    stage: failed && stageOf(failed, best() && bySize("pass")[0]!.summary),
    curve: curve.toSorted((a, b) => a.sessions - b.sessions),
  };
  return { capacity, summary: (best() ?? trials.at(-1))?.summary };
}

export function capacityCheck({ sessions, limit, curve }: Capacity, needed: number): Check {
  const missed = (state: Verdict): string => curve.find((it) => it.state === state)?.missed[0]?.text ?? "";
  const check = (state: Verdict, text: string): Check => ({ name: "capacity", state, text });
  const found = sessions > 0 ? `At least ${sessions} sessions, not confirmed.` : "Not found.";
  if (limit === "interrupted") return check("void", `${found} The search was interrupted.`);
  if (limit === "void") return check("void", `${found} ${missed("void")}`);
  if (sessions === 0) return check("fail", `Not even one session passed. ${missed("fail")}`);
  const text = limit === "max" ? `At least ${sessions} sessions, which is --max.` : `${sessions} sessions, confirmed.`;
  return sessions >= needed ? check("pass", text) : check("fail", `${text} ${needed} are needed.`);
}
