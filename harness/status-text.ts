// `status` for people: callers first, then what needs attention, then each shadow.
import { percentText, sessionsText } from "../analyzers/judge/words.ts";
import { describeStep } from "../shadow/launch/ramp.ts";
import { formatSelector } from "../shadow/launch/selector-text.ts";
import type { LaunchStatus } from "../shadow/launch/status.ts";
import type { Status } from "./admin/status.ts";

const MOST_REASONS = 3;

const row = (label: string, text: string): string => `${label.padEnd(11)}${text}`;
const rows = (label: string, texts: string[]): string[] => texts.map((text, index) => row(index ? "" : label, text));

export function formatStatus(status: Status): string {
  const { callers, alerts, site, listen, configHash, sessions, store, kills, shadows } = status;
  const unlabelled = Object.entries(sessions.unlabelled ?? {}).map(
    ([label, share]) => `${percentText(share)} of sessions have no ${label}`,
  );
  const dropped = Object.values(store.dropped).reduce((sum, count) => sum + count, 0);
  const killTexts = kills.map(
    ({ selector, actor, time, reason }) =>
      `${formatSelector(selector)}, by ${actor} at ${time}${reason ? `: ${reason}` : ""}`,
  );
  return [
    callers.text,
    ...alerts.map((alert) => `ALERT: ${alert}`),
    "",
    row("Router", `${listen}, site ${site}, config ${configHash}`),
    row("Sessions", `${sessions.open} open, ${sessions.total} since the start`),
    ...(unlabelled.length > 0 ? [row("Labels", unlabelled.join(", "))] : []),
    row("Store", `${store.state}, ${dropped} records dropped, ${store.restarts} restarts`),
    ...(status.fleet ? rows("Fleet", fleetLines(status.fleet)) : []),
    ...rows("Kills", kills.length > 0 ? killTexts : ["none"]),
    ...shadows.flatMap((shadow) => ["", ...shadowLines(shadow)]),
  ].join("\n");
}

function fleetLines({ router, controller, routers }: NonNullable<Status["fleet"]>): string[] {
  return routers.map(({ name, site, configHash, draining, confirmed, silentMs }) => {
    const facts = [
      name === router && "this router",
      name === controller && "controller",
      `site ${site}`,
      `config ${configHash}`,
      confirmed ? "kills confirmed" : "kills NOT confirmed",
      draining && "draining",
      silentMs && `silent for ${Math.round(silentMs / 1000)} s`,
    ];
    return `${name}: ${facts.filter(Boolean).join(", ")}`;
  });
}

function shadowLines(shadow: Status["shadows"][number]): string[] {
  const { name, route, mode, killed, launch, verdict, holds, open } = shadow;
  const share = killed ? "killed" : `${describeStep(shadow)}${mode === "fixed" ? ", fixed" : ""}`;
  const waiting = launch?.phase === "running" ? launch.waitingFor : holds;
  const reasons = (verdict?.reasons ?? []).filter(({ gate }, index) => index < MOST_REASONS || gate === "isolation");
  const shown = [launch?.text, ...waiting];
  return [
    `Shadow ${name} on route ${route}`,
    row("  Share", `${share}; ${sessionsText(open)} open`),
    ...(mode === "ramp" ? rows("  Launch", launchLines(name, launch)) : []),
    ...rows("  Waiting", waiting),
    ...(verdict ? [row("  Verdict", `${verdict.state}, on ${sessionsText(verdict.sessions)}`)] : []),
    ...reasons.filter(({ text }) => !shown.includes(text)).map(({ text }) => row("", text)),
  ];
}

function launchLines(name: string, launch: LaunchStatus | undefined): string[] {
  if (!launch) return [`not started: understudy launch start ${name}`];
  const { phase, step, steps, text, shadowMinutes, budgetMinutes } = launch;
  const spent = `${shadowMinutes.toFixed(1)}${budgetMinutes === undefined ? "" : ` of ${budgetMinutes}`} shadow minutes`;
  return [
    `${phase.replaceAll("_", " ")} at step ${step} of ${steps}; ${spent}`,
    ...(phase === "running" ? [] : [text]),
  ];
}
