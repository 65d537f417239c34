// What each Grafana dashboard shows.
import { FRAME_MS } from "../../media/audio/format.ts";
import { PRIMARY } from "../../telemetry/records.ts";
import { FAILED_ENDS, Queries, type Query } from "./promql.ts";

export const VARIABLES = ["site", "route", "leg", "region", "source", "engine"] as const;

export interface Panel {
  title: string;
  description?: string;
  /** `lines` unless given. A `state` shows its series' labels; a `ranking` is a table of the present, worst first. */
  kind?: "lines" | "stacked" | "state" | "number" | "ranking";
  /** A Grafana unit id. */
  unit: "s" | "percentunit" | "short" | "ops" | "bytes";
  query: Query;
  /** Red from here up. */
  limit?: number;
}

export interface Board {
  name: string;
  title: string;
  description: string;
  panels: Panel[];
}

const q = new Queries("$__rate_interval", VARIABLES);
const LATE_LIMIT = 0.001;
const FRAME_SECONDS = FRAME_MS / 1000;
const ANSWERED_ONLY = "Answered turns only, which flatters a slow leg: see the turns cut short beside it.";

type Slice = "engine" | "region" | "source" | "site";
const titled = (title: string, by: Slice[]): string => (by.length > 0 ? `${title}, by ${by.join(" and ")}` : title);

const late = (...by: Slice[]): Panel => ({
  title: titled("Late frames", by),
  description: "The share of audible frames that missed their deadline in a simulated player.",
  unit: "percentunit",
  query: q.lateShare(["leg", ...by]),
  limit: LATE_LIMIT,
});

const response = (quantile: number, ...by: Slice[]): Panel => ({
  title: titled(`Reply time, p${100 * quantile}`, by),
  description: ANSWERED_ONLY,
  unit: "s",
  query: q.quantile(quantile, "response", ["leg", ...by]),
});

const cutShort = (...by: Slice[]): Panel => ({
  title: titled("Turns cut short", by),
  description: "The caller spoke again or left before this leg replied.",
  unit: "percentunit",
  query: q.share("turns", ["leg", ...by], { outcome: "censored" }),
});

const failed = (...by: Slice[]): Panel => ({
  title: titled("Failed legs", by),
  description: "The share of ended legs that were refused, timed out, closed abnormally or misbehaved.",
  unit: "percentunit",
  query: q.share("legsEnded", ["leg", ...by], { end: FAILED_ENDS }),
  limit: 0.01,
});

const frame = (...by: Slice[]): Panel => ({
  title: titled("Frame latency, p99", by),
  description: "From a frame sent to the matching frame received. Only full-duplex backends have one.",
  unit: "s",
  query: q.quantile(0.99, "frame", ["leg", ...by]),
});

const sessions = (...by: Slice[]): Panel => {
  const { expr, by: labels } = q.rate("frames", ["leg", ...by], { direction: "in" });
  return {
    title: titled("Sessions", by),
    description: "Worked out from callers' frames, so a muted caller does not count.",
    unit: "short",
    query: { expr: `${expr} * ${FRAME_SECONDS}`, by: labels },
  };
};

const ranked = (panel: Panel): Panel => ({ ...panel, title: `${panel.title}: worst first`, kind: "ranking" });
const state = (title: string, query: Query): Panel => ({ title, kind: "state", unit: "short", query });
const count = (title: string, query: Query, limit?: number): Panel => ({
  title,
  kind: "number",
  unit: "short",
  query,
  limit,
});

const launch: Panel[] = [
  state("Callers", q.max("callers", ["state"])),
  state("Launch", q.max("launchPhase", ["leg", "phase"])),
  state("Verdict", q.max("verdict", ["leg", "state"])),
  count("Step", q.max("launchStep", ["leg"])),
  count("Holds", q.max("launchHolds", ["leg"]), 1),
  count("Kills in force", q.max("kills", []), 1),
  { title: "Share copied", unit: "percentunit", query: q.max("share", ["leg"]) },
  { title: "Open sessions", unit: "short", query: q.sum("sessionsOpen", ["leg"]) },
  {
    title: "Gates: upper bound less margin",
    description: "A gate passes when this is below 0.",
    unit: "percentunit",
    query: gateGap("high"),
  },
  {
    title: "Gates: lower bound less margin",
    description: "A gate fails when this is above 0.",
    unit: "percentunit",
    query: gateGap("low"),
    limit: 0,
  },
  response(0.5),
  response(0.95),
  cutShort(),
  late(),
  failed(),
  { title: "Shadow time spent", unit: "s", query: q.max("launchSpent", ["leg"]) },
];

function gateGap(bound: string): Query {
  const { expr, by } = q.max("gate", ["leg", "gate"], { part: bound });
  return { expr: `${expr} - ${q.max("gate", ["leg", "gate"], { part: "margin" }).expr}`, by };
}

const engines: Panel[] = [
  ...[response(0.95, "engine"), late("engine")].map(ranked),
  response(0.5, "engine"),
  late("engine"),
  frame("engine"),
  cutShort("engine"),
  sessions("engine"),
  failed("engine"),
];

const regions: Panel[] = [
  ...[response(0.95, "region", "site"), response(0.95, "region", "engine")].map(ranked),
  {
    title: "Callers' uplink, p95, by region and site",
    description: "How long after its place on the media clock a caller's frame arrived.",
    unit: "s",
    query: q.quantile(0.95, "uplink", ["region", "site"], { leg: PRIMARY }),
  },
  {
    title: "Callers' round trip to the router, mean, by region and site",
    unit: "s",
    query: q.mean("eventDuration", ["region", "site"], { kind: "distance" }),
  },
  sessions("region"),
  response(0.5, "region"),
  late("region"),
  response(0.5, "source"),
  late("source"),
];

const stages: Panel[] = [
  {
    title: "Where a frame's time goes",
    description: "Means, since percentiles do not add up. Choose one leg to read the stack as a total.",
    kind: "stacked",
    unit: "s",
    query: q.mean("stage", ["leg", "stage"]),
  },
  { title: "Stages, p99", unit: "s", query: q.quantile(0.99, "stage", ["leg", "stage"]) },
  ranked({ title: "Stages by engine, p99", unit: "s", query: q.quantile(0.99, "stage", ["leg", "engine", "stage"]) }),
  frame(),
  { title: "Uplink, p99", unit: "s", query: q.quantile(0.99, "uplink", ["leg"]) },
  { title: "Router, p99", unit: "s", query: q.quantile(0.99, "router", ["leg"]) },
];

const lifecycle: Panel[] = [
  { title: "Open sessions", unit: "short", query: q.sum("sessionsOpen", ["leg"]) },
  { title: "Legs ended, by cause", kind: "stacked", unit: "ops", query: q.rate("legsEnded", ["leg", "end"]) },
  { title: "Setup, p95", unit: "s", query: q.quantile(0.95, "setup", ["leg", "transport"]) },
  { title: "Teardown, p95", unit: "s", query: q.quantile(0.95, "teardown", ["leg", "transport"]) },
  { title: "Turns, by outcome", kind: "stacked", unit: "ops", query: q.rate("turns", ["leg", "outcome"]) },
  { title: "Events", unit: "ops", query: q.rate("events", ["leg", "kind"]) },
  {
    title: "Delegation, handoff and compaction, p95",
    unit: "s",
    query: q.quantile(0.95, "eventDuration", ["leg", "kind"], { kind: "!distance" }),
  },
  failed(),
];

const router: Panel[] = [
  count("Workers", q.sum("workers", [])),
  count("Overloaded workers", q.sum("workersOverloaded", []), 1),
  count("Stores up", q.sum("storeUp", [])),
  count("Configs refused", q.sum("configRefused", []), 1),
  count("Open sessions", q.sum("sessionsOpen", [], { leg: PRIMARY })),
  { title: "Store spool", kind: "number", unit: "bytes", query: q.sum("storeSpool", []) },
  {
    title: "Event-loop lag, p99",
    description: "Every frame on a worker waits this long, the callers' own included.",
    unit: "s",
    query: q.quantile(0.99, "loopLag", []),
    limit: FRAME_SECONDS,
  },
  { title: "Time in the router, p99", unit: "s", query: q.quantile(0.99, "router", ["site"]), limit: FRAME_SECONDS },
  { title: "Workers' CPU, in cores", unit: "short", query: q.rate("workerCpu", []) },
  { title: "Workers' memory", unit: "bytes", query: q.sum("workerMemory", []) },
  { title: "Sampling decisions", kind: "stacked", unit: "ops", query: q.rate("samplingDecisions", ["leg", "reason"]) },
  {
    title: "Frames that the router spoiled",
    description: "They are left out of every comparison.",
    unit: "ops",
    query: q.rate("framesSpoiled", ["leg"]),
  },
  { title: "Records dropped", unit: "ops", query: q.rate("recordsDropped", ["reason"]) },
  { title: "Store restarts", unit: "ops", query: q.rate("storeRestarts", []) },
];

export const BOARDS: Board[] = [
  { name: "launch", title: "Launch", description: "Is the launch healthy, and how far has it come?", panels: launch },
  { name: "engines", title: "Engines", description: "Which engine is sick?", panels: engines },
  { name: "regions", title: "Regions", description: "Which callers are served badly?", panels: regions },
  { name: "stages", title: "Stages", description: "What causes the latency?", panels: stages },
  { name: "lifecycle", title: "Lifecycle", description: "How do sessions start, go on and end?", panels: lifecycle },
  { name: "router", title: "Router health", description: "Is Understudy itself well?", panels: router },
];

const launches = new Queries("", ["route"]);

export const ANNOTATIONS: { name: string; text: string; colour: string; query: Query }[] = [
  { name: "Phases", text: "{{leg}}: {{phase}}", colour: "blue", query: launches.changes("launchPhase") },
  { name: "Shares", text: "{{leg}}: the share changed", colour: "green", query: launches.changes("share") },
  {
    name: "Isolations",
    text: "{{leg}}: {{engine}} isolated",
    colour: "red",
    query: launches.changes("engineIsolated"),
  },
];
