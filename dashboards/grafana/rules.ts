// Prometheus recording and alert rules. Only harm to callers pages; the rest can wait for working hours.
import { PRIMARY } from "../../telemetry/records.ts";
import { FAILED_ENDS, Queries } from "./promql.ts";

export const JOB = "understudy";

const q = new Queries("5m");
const SHADOWS = { leg: `!${PRIMARY}` };

const LATE = "route_leg:understudy_late_frames:ratio_rate5m";
const ENGINE_LATE = "route_leg_engine:understudy_late_frames:ratio_rate5m";
const FAILED = "route_leg:understudy_legs_failed:ratio_rate5m";
const RESPONSE = "route_leg:understudy_response_seconds:p50_rate5m";
const ENGINE_RESPONSE = "route_leg_engine:understudy_response_seconds:p50_rate5m";

const RECORDS = {
  [LATE]: q.lateShare(["route", "leg"]),
  [ENGINE_LATE]: q.lateShare(["route", "leg", "engine"]),
  [FAILED]: q.share("legsEnded", ["route", "leg"], { end: FAILED_ENDS }),
  [RESPONSE]: q.quantile(0.5, "response", ["route", "leg"]),
  [ENGINE_RESPONSE]: q.quantile(0.5, "response", ["route", "leg", "engine"]),
};

type Alert = [expr: string, lasting: string, summary: string];

const inFrames = (by: ("route" | "leg")[], leg: string): string => q.rate("frames", by, { direction: "in", leg }).expr;

const PAGES: Record<string, Alert> = {
  ShadowingHarmsCallers: [
    `${q.max("callers", [], { state: "harmed" }).expr} == 1`,
    "1m",
    "Production is worse for callers while sessions are copied.",
  ],
  CallsFailing: [
    `${FAILED}{leg="${PRIMARY}"} > 0.05`,
    "2m",
    "{{ $value | humanizePercentage }} of calls on {{ $labels.route }} fail.",
  ],
  CallersHearGaps: [
    `${LATE}{leg="${PRIMARY}"} > 0.01`,
    "5m",
    "{{ $value | humanizePercentage }} of the audio on {{ $labels.route }} is late.",
  ],
  RouterDelaysCallers: [
    `${q.quantile(0.99, "router", ["site"], { leg: PRIMARY }).expr} > 0.02`,
    "5m",
    "Routers in {{ $labels.site }} hold callers' frames for over 20 ms.",
  ],
  NoRouterServes: [`absent(${q.series("workers")} > 0)`, "2m", "No router reports a media worker."],
};

const TICKETS: Record<string, Alert> = {
  RouterUnreachable: [`up{job="${JOB}"} == 0`, "5m", "{{ $labels.instance }} cannot be scraped."],
  ShadowGetsNoFrames: [
    `${q.max("share", ["route", "leg"]).expr} > 0 and on (route) ${inFrames(["route"], PRIMARY)} > 0` +
      ` unless ${inFrames(["route", "leg"], SHADOWS.leg)} > 0`,
    "15m",
    "{{ $labels.leg }} has a share above 0, but no frames reach it.",
  ],
  ShadowFailing: [
    `${FAILED}{leg!="${PRIMARY}"} > 0.05`,
    "5m",
    "{{ $value | humanizePercentage }} of the legs of {{ $labels.leg }} fail.",
  ],
  EngineLate: [
    `${ENGINE_LATE} > 0.01 > on (route, leg) group_left () 2 * ${LATE}`,
    "10m",
    "Engine {{ $labels.engine }} of {{ $labels.leg }} is late far more often than its pool.",
  ],
  EngineSlow: [
    `${ENGINE_RESPONSE} > on (route, leg) group_left () ${RESPONSE} + 0.3`,
    "10m",
    "Engine {{ $labels.engine }} of {{ $labels.leg }} replies over 300 ms later than its pool.",
  ],
  LaunchStopped: [
    `${q.max("launchPhase", ["leg", "phase"], { phase: "rolled_back|timed_out|out_of_budget" }).expr} == 1`,
    "0m",
    "The launch of {{ $labels.leg }} stopped by itself: {{ $labels.phase }}.",
  ],
  LaunchHeld: [
    `${q.max("launchHolds", ["leg"]).expr} > 0`,
    "15m",
    "Config drift or quota refusals hold the launch of {{ $labels.leg }}.",
  ],
  RouterOverloaded: [
    `max_over_time(${q.series("workersOverloaded")}[2m]) > 0`,
    "5m",
    "{{ $labels.instance }} sheds shadows to protect callers.",
  ],
  ConfigRefused: [`${q.series("configRefused")} == 1`, "5m", "{{ $labels.instance }} still runs an older config."],
  StoreDown: [`${q.series("storeUp")} == 0`, "5m", "The store of {{ $labels.instance }} takes no records."],
  RecordsDropped: [
    `${q.rate("recordsDropped", ["reason"]).expr} > 0`,
    "0m",
    "Records are being lost: {{ $labels.reason }}.",
  ],
};

/** `runbook` is the address of docs/runbook.md, as those who get the alerts can open it. */
export function ruleFile(runbook: string): object {
  const alerts = (severity: string, named: Record<string, Alert>): object[] =>
    Object.entries(named).map(([name, [expr, lasting, summary]]) => ({
      alert: `Understudy${name}`,
      expr,
      for: lasting,
      labels: { severity },
      annotations: { summary, runbook_url: `${runbook}#understudy${name.toLowerCase()}` },
    }));
  const records = Object.entries(RECORDS).map(([record, { expr }]) => ({ record, expr }));
  return { groups: [{ name: JOB, rules: [...records, ...alerts("page", PAGES), ...alerts("ticket", TICKETS)] }] };
}
