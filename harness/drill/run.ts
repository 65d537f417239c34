// Runs one drill: puts a launch under load, injects the fault, and times what follows.
import { setTimeout as sleep } from "node:timers/promises";
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import type { Repertoire } from "../../load/utterances.ts";
import type { DrillResult } from "./result.ts";
import { PROTOCOL, Rig } from "./rig.ts";
import type { Scenario } from "./scenarios.ts";

/** The judge counts sessions, so calls are short: one question and its answer. */
export const CALLERS = {
  protocol: PROTOCOL,
  sessions: 36,
  turns: 1,
  rampUp: "3s",
  duration: "10m",
  regions: ["us-east", "us-west", "eu-west"],
};

const POLL_MS = 50;
/** How long past its limit a step is waited for, so that a slow response is measured and not only missed. */
const PATIENCE_MS = 15_000;
/** The first judged session is no part of any figure, and takes long on a busy machine. */
const WARM_UP_MS = 60_000;

type Course = Pick<DrillResult, "detectMs" | "containMs" | "recoverMs" | "finding" | "misses">;

/** Absent if `look` has found nothing by `untilMs`. */
async function waitFor<Found>(look: () => Promise<Found | false | undefined>, untilMs: number, signal: AbortSignal) {
  while (performance.now() < untilMs && !signal.aborted) {
    const found = await look();
    if (found) return { found, atMs: performance.now() };
    await sleep(POLL_MS);
  }
  return undefined;
}

async function disturb(rig: Rig, scenario: Scenario, signal: AbortSignal): Promise<Course> {
  const soon = <Found>(look: () => Promise<Found>, limitMs = 0) =>
    waitFor(look, performance.now() + limitMs + PATIENCE_MS, signal);
  if (!(await soon(async () => (await rig.shadow()).verdict?.sessions, WARM_UP_MS))) {
    return { misses: ["The launch judged no session, so the fault was not injected."] };
  }

  const injectedMs = performance.now();
  await scenario.inject(rig);
  const detected = await soon(() => scenario.finding(rig), scenario.limitMs);
  if (!detected) {
    // A frozen controller could not say what it lacked.
    await scenario.repair(rig);
    const lacking = (await rig.shadow()).verdict?.reasons[0];
    return { misses: ["The fault was not detected.", ...(lacking ? [`The judge said: ${lacking.text}`] : [])] };
  }
  const finding = detected.found;
  const course = { finding, detectMs: Math.round(detected.atMs - injectedMs) };
  if (!scenario.expected.test(finding!))
    return { ...course, misses: ["What was reported is not the fault that was injected."] };
  const contained = await soon(() => scenario.contained(rig));
  if (!contained) return { ...course, misses: ["The fault was not contained."] };
  const containMs = Math.round(contained.atMs - injectedMs);

  await scenario.repair(rig);
  const repairedMs = performance.now();
  await scenario.resume?.(rig);
  const recovered = await soon(() => scenario.recovered(rig));
  const misses = [
    ...(containMs > scenario.limitMs ? [`Containing it took ${containMs} ms; the limit is ${scenario.limitMs}.`] : []),
    ...(recovered ? [] : ["Shadowing did not resume after the repair."]),
  ];
  return { ...course, containMs, recoverMs: recovered && Math.round(recovered.atMs - repairedMs), misses };
}

/** A result that `signal` cut short means nothing. */
export async function runDrill(
  name: string,
  scenario: Scenario,
  repertoire: Repertoire,
  signal: AbortSignal,
): Promise<DrillResult> {
  const rig = await Rig.start();
  const hangUp = new AbortController();
  const calling = runLoad(loadSettings.parse({ ...CALLERS, url: rig.serve.url }), {
    repertoire,
    signal: hangUp.signal,
  });
  let course: Course;
  try {
    course = await disturb(rig, scenario, signal);
  } finally {
    hangUp.abort();
    await calling.finally(() => rig.close());
  }
  const { frames, sessions, failures } = await calling;
  const misses = [
    ...course.misses,
    ...(frames.lost === 0 ? [] : [`Frames that callers lost: ${frames.lost ?? "unknown"}.`]),
    ...(sessions.failed > 0 ? [`Calls that failed: ${sessions.failed} (${Object.keys(failures).join(", ")}).`] : []),
  ];
  const { fault, limitMs } = scenario;
  const callers = { framesSent: frames.sent, framesLost: frames.lost, callsFailed: sessions.failed };
  return { name, fault, state: misses.length > 0 ? "fail" : "pass", limitMs, ...course, ...callers, misses };
}
