// What a soak found, as checks that name each fault and what it follows.
import { isBytes, type Driver, type GaugeGrowth } from "../../analyzers/growth/gauges.ts";
import type { LatencyGrowth } from "../../analyzers/growth/latency.ts";
import { riseOf } from "../../analyzers/growth/trend.ts";
import { MIB } from "../../media/units.ts";
import { checksOf, generatorLagged, type Check, type Thresholds } from "../thresholds.ts";
import type { LoadSummary } from "../totals.ts";
import type { Closes } from "./counters.ts";
import { ROUNDS } from "./phases.ts";
import type { Soak } from "./soak.ts";

const UNITS: Record<Driver, string> = {
  uptime: "second",
  "sessions ended": "session",
  "session age": "second of a call",
  turns: "turn",
  silence: "second of silence",
};

export function amountOf(name: string, value: number): string {
  if (!isBytes(name)) return String(Number(value.toPrecision(4)));
  return Math.abs(value) >= MIB ? `${(value / MIB).toFixed(1)} MiB` : `${(value / 1024).toFixed(1)} KiB`;
}

function gaugeCheck({ name, trend, floors, follows = [], released, drained }: GaugeGrowth): Check[] {
  if (trend === "flat") return [];
  if (!trend) return [{ name: "growth", state: "void", text: `${name} was not read in enough rounds.` }];
  const rise = `${name} rose by ${amountOf(name, riseOf(floors))} after the warm-up`;
  if (trend === "unclear")
    return [{ name: "growth", state: "void", text: `${rise}, but not steadily. Run for longer.` }];
  const causes = follows.map(({ driver, perUnit }) =>
    perUnit === undefined ? driver : `${driver} (${amountOf(name, perUnit)} for each ${UNITS[driver]})`,
  );
  const after =
    drained === undefined ? "" : ` After draining it ${released ? "fell to" : "stayed at"} ${amountOf(name, drained)}.`;
  const kind = /queue|backlog|pending|unsaved|spool/.test(name) ? "backlog" : "leak";
  return [{ name: kind, state: "fail", text: `${rise}, and follows ${causes.join(" or ")}.${after}` }];
}

function gaugeChecks({ gauges, lostProbes }: Soak): Check[] {
  const lost = Object.entries(lostProbes).map(([name, why]): Check => {
    return { name: "probe", state: "void", text: `At the end, ${name} could not be read: ${why}.` };
  });
  const found = [...lost, ...gauges.flatMap(gaugeCheck)];
  if (found.length > 0 || gauges.length === 0) return found;
  return [{ name: "growth", state: "pass", text: `None of ${gauges.length} gauges grew after the warm-up.` }];
}

function latencyCheck({ metric, follows, fromMs, toMs, stage, steady }: LatencyGrowth): Check {
  const rise = `The median ${metric} time rose from ${fromMs.toFixed(0)} to ${toMs.toFixed(0)} ms, and follows ${follows}`;
  const place = stage === "delegation" ? "the service behind delegation" : `the ${stage} stage`;
  const where = stage ? ` The growth is in ${place}${steady.includes("inference") ? ", not in inference" : ""}.` : "";
  return { name: follows === "load" ? "saturation" : "latency", state: "fail", text: `${rise}.${where}` };
}

function latencyChecks({ latency: { growth, old } }: Soak): Check[] {
  if (growth.length > 0) return growth.map(latencyCheck);
  const measured = old.filter(({ frame, response }) => frame !== undefined || response !== undefined).length >= 3;
  if (measured) return [{ name: "latency", state: "pass", text: "It grew with neither age, uptime nor load." }];
  return [{ name: "latency", state: "void", text: "The long calls gave too few replies to tell. Run for longer." }];
}

function resumeChecks({ acts }: LoadSummary): Check[] {
  const { state_kept: kept = 0, resumed = 0, restarted = 0 } = acts;
  const losses = Object.entries({
    "went back to an earlier point": acts.state_lost,
    "stayed open and mute": acts.mute_after_resume,
    "were refused": acts.resume_failed,
    // A target that never resumes has promised nothing.
    "began anew": resumed > 0 ? restarted : 0,
  }).flatMap(([what, count]) => (count ? `${count} ${what}` : []));
  if (losses.length > 0) {
    return [
      {
        name: "reconnect",
        state: "fail",
        text: `State was lost: of ${acts.reconnected} reconnects, ${losses.join(", ")}.`,
      },
    ];
  }
  return kept > 0
    ? [{ name: "reconnect", state: "pass", text: `${kept} resumed sessions went on where they were.` }]
    : [];
}

function closeChecks(closes: Closes): Check[] {
  const total = (bands: Closes, field: "asked" | "unclean"): number =>
    bands.reduce((sum, band) => sum + band[field], 0);
  const [asked, unclean] = [total(closes, "asked"), total(closes, "unclean")];
  if (unclean === 0)
    return asked > 0 ? [{ name: "close", state: "pass", text: `All ${asked} closes were clean.` }] : [];
  const oldest = closes.findLastIndex((band) => band.unclean > 0);
  const early = total(closes.slice(0, oldest + 1), "asked");
  const race = ` All were among the ${early} calls that hung up within ${2 ** oldest} s of connecting, as in a race with setup.`;
  const text = `${unclean} of ${asked} closes were unclean.${oldest <= 2 && early < asked ? race : ""}`;
  return [{ name: "close", state: "fail", text }];
}

export function soakChecks(summary: LoadSummary, soak: Soak, thresholds: Thresholds): Check[] {
  const usual = checksOf(summary, thresholds);
  if (summary.sessions.ready === 0) return usual;
  // Times that a lagging generator took prove nothing. What the target held or lost still does.
  const lagged = generatorLagged(usual);
  const text = `It was stopped after ${soak.rounds} of ${ROUNDS} rounds.`;
  return [
    ...usual.filter(({ name }) => !lagged || name === "generator"),
    ...(soak.rounds < ROUNDS ? [{ name: "soak", state: "void", text } as const] : []),
    ...(soak.rounds > 3 ? gaugeChecks(soak) : []),
    ...latencyChecks(soak).map((check): Check => (lagged ? { ...check, state: "void" } : check)),
    ...resumeChecks(summary),
    ...closeChecks(soak.closes),
  ];
}
