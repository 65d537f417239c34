// The demo: simulated callers reach a turn-based primary through the router, which launches a full-duplex candidate.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ByKey } from "../analyzers/report/report.ts";
import { reportRequest } from "../analyzers/report/request.ts";
import { formatReport, formatTable } from "../analyzers/report/text.ts";
import { REGIONS } from "../load/network.ts";
import { runLoad } from "../load/run.ts";
import type { LoadSettings } from "../load/settings.ts";
import { describeFrames } from "../load/summary-text.ts";
import { faultOf } from "../load/thresholds.ts";
import { prepareRepertoire } from "../load/utterances.ts";
import { dialectOf } from "../media/dialects/registry.ts";
import { messageOf } from "../media/errors.ts";
import { meterSettings } from "../telemetry/meters/settings.ts";
import { reportOn } from "./admin/report.ts";
import { loadSettingsFromFlags } from "./load/scenario.ts";
import { DESPITE_A_BUSY_MACHINE, type Stack, type StackOptions, startStack } from "./simulation/stack.ts";

/** What the report should find. `silenceMs`, which ends a turn, is the protocol's default. */
const PLANTED = { silenceMs: 500, thinkMs: 200, replyMs: 250, sickEngine: "e3", sickExtraMs: 900 };

const CALLERS = {
  protocol: "openai-realtime",
  sessions: 48,
  // The judge counts sessions, so short ones give it enough for a verdict.
  turns: 1,
  rampUp: "4s",
  regions: ["us-east", "eu-west", "ap-south"],
  sources: ["ios", "web"],
} as const;

/** Time for any synthesised question and the start of the slowest reply. A recording takes as long as it takes. */
const SYNTHESISED_CALL = "4s";

/** Gives the console and the dashboards some handoffs to show. */
const REPLACE_ENGINE_MS = 5000;

const SHADOW = "next";
const RAMP = [60, 90, 100].map((percent) => ({ percent, hold: "1s", sessions: 8 }));

const SYSTEM: Omit<StackOptions, "folder"> = {
  primary: {
    protocol: CALLERS.protocol,
    backend: { engine: "simulated", pool: { prefix: "p", min: 2 }, simulated: { thinkTime: `${PLANTED.thinkMs}ms` } },
  },
  candidate: {
    protocol: "openai-live",
    backend: {
      engine: "simulated",
      pool: { min: 3 },
      simulated: { replyDelay: `${PLANTED.replyMs}ms` },
    },
  },
  shadow: {
    name: SHADOW,
    ramp: RAMP,
    launch: { ...DESPITE_A_BUSY_MACHINE.launch, finishPercent: 100 },
    judge: DESPITE_A_BUSY_MACHINE.judge,
  },
};

/** By then the launch has met its sick engine and gone on. */
const COMPARE_AFTER_MS = 22_000;
/** A demo that is forgotten must not fill the disk. */
const LONGEST = "4h";

const METRICS = ["response", "late", "frame", "uplink", "router", "setup"];

export interface DemoFlags {
  /** Without one, the calls go on until `signal` ends them. */
  duration?: string;
  audio?: string[];
}

function introduction({ sessions, audio }: LoadSettings): string {
  const trips = CALLERS.regions.map((region) => `${region} ${Math.round(REGIONS[region]!.roundTripMs)} ms`).join(", ");
  const { silenceMs, thinkMs, replyMs, sickEngine, sickExtraMs } = PLANTED;
  return `Understudy demo: callers hear a turn-based primary, while a full-duplex candidate is launched in its shadow.

Real:       the router, sockets, protocols, audio, meters, store, judge and ramp, all on loopback.
Simulated:  the callers, their networks, and both backends' compute time. No model runs.
  callers   ${sessions} at once, speaking ${audio.length > 0 ? "your recordings" : "synthesised sentences"}
  networks  round trips of ${trips}
  primary   openai-realtime, set to reply after ${silenceMs + thinkMs} ms. It replaces an engine every ${REPLACE_ENGINE_MS / 1000} s
  next      openai-live, set to reply after ${replyMs} ms. From step 2 its engine ${sickEngine} takes ${replyMs + sickExtraMs} ms,
            which leaves its average ahead of the primary. The launch is not told.
Reply times are measured at the router, and include a player's buffer of ${meterSettings.parse({}).playerBuffer} ms.
`;
}

/** Starts the launch, prints each change to it, and makes one engine sick as the share first grows. */
async function launch({ serving: { controller }, candidate }: Stack): Promise<void> {
  const startMs = performance.now();
  const sickness = { kind: "slow" as const, engines: [PLANTED.sickEngine], reply: `${PLANTED.sickExtraMs}ms` };
  controller.audit.on("entry", ({ shadow, action, text }) => {
    if (!shadow) return;
    console.log(`${((performance.now() - startMs) / 1000).toFixed(1).padStart(6)} s  ${text}`);
    if (action === "advanced") candidate.setFaults([sickness]).catch((error) => console.error(messageOf(error)));
  });
  await controller.command(SHADOW, "start", { actor: "demo" });
}

function launchSummary({ serving }: Stack): string {
  const { launch: status, percent } = serving.controller.shadow(SHADOW);
  const { phase, step, steps, isolated } = status!;
  const without = isolated.length > 0 ? `, without ${isolated.join(", ")}` : "";
  return `\nThe launch is ${phase.replaceAll("_", " ")} at step ${step} of ${steps}, copying ${percent}%${without}.\n`;
}

async function comparison({ serving, config }: Stack, running: boolean): Promise<string> {
  const reportBy = (...by: ByKey[]) => reportOn(serving.store, config, reportRequest.parse({ by }), running);
  const breakdown = async (key: ByKey): Promise<string[]> => {
    const { comparisons } = await reportBy(key);
    return comparisons.map((each) => [`By ${key}`, ...formatTable(each, [key], ["response"]), ""].join("\n"));
  };
  const overall = formatReport(await reportBy(), METRICS);
  return [...(await breakdown("region")), ...(await breakdown("engine")), overall].join("\n");
}

function nextSteps(configFile: string, folder: string): string {
  const understudy = process.env.npm_lifecycle_event === "demo" ? "node dist/harness/cli.js" : "understudy";
  return `Every frame is stored in ${folder}, until you delete it. Try:
  ${understudy} report -c ${configFile} --by source
  ${understudy} sql -c ${configFile} "SELECT leg, count() FROM frames GROUP BY leg"`;
}

function outlasts(work: Promise<unknown>, delayMs: number): Promise<boolean> {
  return Promise.race([work.then(() => false), sleep(delayMs, true, { ref: false })]);
}

/** Returns what went wrong for the callers, if anything did. `signal` ends the calls early. */
export async function runDemo(flags: DemoFlags, signal: AbortSignal): Promise<string | undefined> {
  // The router's port is not known yet, and bad input should be refused before anything starts.
  const sessionLength = flags.audio ? undefined : SYNTHESISED_CALL;
  const callers = loadSettingsFromFlags({
    ...CALLERS,
    sessionLength,
    duration: LONGEST,
    ...flags,
    url: "ws://127.0.0.1:0",
  });
  const repertoire = prepareRepertoire(dialectOf(callers.protocol), callers.audio);
  console.log(introduction(callers));

  const folder = mkdtempSync(join(tmpdir(), "understudy-demo-"));
  let stack: Stack | undefined;
  let hasData = false;
  try {
    stack = await startStack({ ...SYSTEM, folder });
    if (signal.aborted) return undefined;
    console.log(`Calling ${stack.url} for ${flags.duration ?? `up to ${LONGEST}`}. Ctrl-C ends it.`);
    console.log(`Console: ${stack.serving.admin.consoleLink}\n`);
    await launch(stack);
    await stack.primary.replaceEngines(REPLACE_ENGINE_MS);
    const calling = runLoad({ ...callers, url: stack.url }, { repertoire, signal });
    hasData = true;
    const staysUp = flags.duration === undefined && (await outlasts(calling, COMPARE_AFTER_MS));
    if (staysUp) {
      console.log(`${launchSummary(stack)}\n${await comparison(stack, true)}`);
      console.log(`The calls go on until Ctrl-C. Watch them in the console:\n  ${stack.serving.admin.consoleLink}\n`);
    }
    const heard = await calling;
    // Shadow legs close a moment after their callers.
    await stack.serving.workers.close();
    if (!staysUp) console.log(`${launchSummary(stack)}\n${await comparison(stack, false)}`);
    console.log(`Frames at the callers: ${describeFrames(heard)}.\n`);
    console.log(nextSteps(stack.configFile, folder));
    return signal.aborted ? undefined : faultOf(heard);
  } finally {
    await stack?.close();
    if (!hasData) rmSync(folder, { recursive: true });
  }
}
