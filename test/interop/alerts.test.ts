import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { monitoringFiles } from "../../dashboards/grafana/files.ts";
import { scratchFolder } from "../support/stored.ts";

const files = monitoringFiles({ targets: ["127.0.0.1:9464"], runbook: "runbook" });
const alerts = parse(files["rules.yml"]).groups[0].rules.filter(({ alert }) => alert);

const MINUTES = 30;
const steady = (value) => `${value}+0x${MINUTES}`;
const rising = (perMinute) => `0+${perMinute}x${MINUTES}`;
const of = (leg, engine = "e1") => `route="voice",site="us",leg="${leg}",engine="${engine}"`;

/** Of 1,000 samples a minute, each bound with how many fall within it. */
function histogram(name, labels, within) {
  const buckets = Object.entries({ ...within, "+Inf": 1000 });
  return {
    ...Object.fromEntries(buckets.map(([le, count]) => [`${name}_bucket{${labels},le="${le}"}`, rising(count)])),
    [`${name}_count{${labels}}`]: rising(1000),
  };
}
const late = (labels, count) => histogram("late_seconds", labels, { 0: 1000 - count });
const replies = (labels, quick) => histogram("response_seconds", labels, { 0.4: 0, 0.5: quick, 1: quick, 1.25: 1000 });
const ends = (leg, end, count) => ({ [`legs_ended_total{${of(leg)},end="${end}"}`]: rising(count) });
const frames = (leg, count) => ({ [`frames_total{${of(leg)},direction="in"}`]: rising(count) });
const phase = (name) => ({ [`launch_phase{leg="next",phase="${name}"}`]: steady(1) });

const HEALTHY = {
  'up{job="understudy"}': steady(1),
  workers: steady(2),
  workers_overloaded: steady(0),
  config_refused: steady(0),
  store_up: steady(1),
  'records_dropped_total{reason="spool_full"}': steady(7),
  'callers_state{state="ok"}': steady(1),
  'shadow_share_ratio{route="voice",leg="next"}': steady(0.1),
  'launch_holds{leg="next"}': steady(0),
  ...phase("running"),
  ...histogram("router_seconds", of("primary"), { 0.001: 1000, 0.1: 1000 }),
  ...Object.assign(
    {},
    ...["primary", "next"].flatMap((leg) => [
      frames(leg, 3000),
      ends(leg, "closed", 100),
      // What the router ends on purpose is nobody's failure.
      ends(leg, "killed", 100),
      ...["e1", "e2", "e3"].flatMap((engine) => [late(of(leg, engine), 1), replies(of(leg, engine), 1000)]),
    ]),
  ),
};

/** Each fault, laid over a healthy system, must fire its alert and no other. */
const FAULTS = {
  ShadowingHarmsCallers: { 'callers_state{state="harmed"}': steady(1) },
  CallsFailing: ends("primary", "unreachable", 20),
  CallersHearGaps: Object.assign({}, ...["e1", "e2", "e3"].map((engine) => late(of("primary", engine), 30))),
  RouterDelaysCallers: histogram("router_seconds", of("primary"), { 0.001: 500, 0.1: 1000 }),
  NoRouterServes: { workers: steady(0) },
  RouterUnreachable: { 'up{job="understudy",instance="b"}': steady(0) },
  ShadowGetsNoFrames: frames("next", 0),
  ShadowFailing: ends("next", "refused", 100),
  EngineLate: late(of("next", "e3"), 500),
  EngineSlow: replies(of("next", "e3"), 0),
  LaunchStopped: phase("rolled_back"),
  LaunchHeld: { 'launch_holds{leg="next"}': steady(1) },
  RouterOverloaded: { workers_overloaded: "0 1 ".repeat(MINUTES / 2).trim() },
  ConfigRefused: { config_refused: steady(1) },
  StoreDown: { store_up: steady(0) },
  RecordsDropped: { 'records_dropped_total{reason="spool_full"}': rising(5) },
};

function caseOf(name, fault, firing) {
  const input_series = Object.entries({ ...HEALTHY, ...fault }).map(([series, values]) => ({
    series: series.startsWith("up") ? series : `understudy_${series}`,
    values,
  }));
  const exp_samples = firing.map((alert) => ({ labels: `{alertname="Understudy${alert}"}`, value: 1 }));
  const expr = 'max by (alertname) (ALERTS{alertstate="firing"})';
  return { name, interval: "1m", input_series, promql_expr_test: [{ expr, eval_time: "25m", exp_samples }] };
}

test("promtool accepts the config, and finds each alert firing for its own fault alone", () => {
  const { folder, remove } = scratchFolder();
  onTestFinished(remove);
  const tests = [
    caseOf("healthy", {}, []),
    ...Object.entries(FAULTS).map(([name, fault]) => caseOf(name, fault, [name])),
  ];
  for (const name of ["rules.yml", "prometheus.yml"]) writeFileSync(join(folder, name), files[name]);
  writeFileSync(join(folder, "tests.yml"), stringify({ rule_files: ["rules.yml"], tests }));

  expect(Object.keys(FAULTS).map((name) => `Understudy${name}`)).toEqual(alerts.map(({ alert }) => alert));
  for (const line of ["check config prometheus.yml", "test rules tests.yml"]) {
    const { status, stdout, stderr } = spawnSync("promtool", line.split(" "), { cwd: folder, encoding: "utf8" });
    expect(status, stdout + stderr).toBe(0);
  }
});
