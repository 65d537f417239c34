// The demo: simulated callers reach a turn-based primary through the router, which shadows a full-duplex candidate.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ByKey } from "../analyzers/report/report.ts";
import { reportRequest } from "../analyzers/report/request.ts";
import { formatReport, formatTable } from "../analyzers/report/text.ts";
import { REGIONS } from "../load/network.ts";
import { runLoad } from "../load/run.ts";
import type { LoadSettings } from "../load/settings.ts";
import { describeFrames, faultOf } from "../load/summary-text.ts";
import { prepareRepertoire } from "../load/utterances.ts";
import { dialectOf } from "../media/dialects/registry.ts";
import { meterSettings } from "../telemetry/meters/settings.ts";
import { reportOn } from "./admin/report.ts";
import { loadSettingsFromFlags } from "./load-flags.ts";
import { type Stack, type StackOptions, startStack } from "./simulation/stack.ts";

/** What the report should find. `silenceMs`, which ends a turn, is the protocol's default. */
const PLANTED = { silenceMs: 500, thinkMs: 400, replyMs: 300, sickEngine: "e3", sickExtraMs: 1400 };

const CALLERS = {
  protocol: "openai-realtime",
  sessions: 30,
  // The judge counts sessions, so short ones give it enough for a verdict.
  turns: 1,
  rampUp: "3s",
  regions: ["us-east", "eu-west", "ap-south"],
  sources: ["ios", "web"],
} as const;

const SYSTEM: Omit<StackOptions, "folder"> = {
  primary: {
    protocol: CALLERS.protocol,
    backend: { engine: "simulated", pool: { prefix: "p" }, simulated: { thinkTime: `${PLANTED.thinkMs}ms` } },
  },
  candidate: {
    protocol: "openai-live",
    backend: {
      engine: "simulated",
      pool: { min: 3 },
      simulated: { replyDelay: `${PLANTED.replyMs}ms` },
      faults: [{ kind: "slow", engines: [PLANTED.sickEngine], reply: `${PLANTED.sickExtraMs}ms` }],
    },
  },
  shadow: { name: "next", percent: 100 },
};

const METRICS = ["response", "late", "frame", "uplink", "router", "setup"];

export interface DemoFlags {
  duration: string;
  audio?: string[];
}

function introduction({ sessions, regions, audio }: LoadSettings): string {
  const trips = regions.map((region) => `${region} ${Math.round(REGIONS[region].roundTripMs)} ms`).join(", ");
  const { silenceMs, thinkMs, replyMs, sickEngine, sickExtraMs } = PLANTED;
  return `Understudy demo: callers hear a turn-based primary, while a full-duplex candidate shadows it.

Real:       the router, sockets, protocols, audio, meters, store and judge, all on loopback.
Simulated:  the callers, their networks, and both backends' compute time. No model runs.
  callers   ${sessions} at once, speaking ${audio.length > 0 ? "your recordings" : "synthesised sentences"}
  networks  round trips of ${trips}
  primary   openai-realtime, set to reply after ${silenceMs + thinkMs} ms
  next      openai-live, set to reply after ${replyMs} ms, but ${replyMs + sickExtraMs} ms on its engine ${sickEngine}
Reply times are measured at the router, and include a player's buffer of ${meterSettings.parse({}).playerBuffer} ms.
`;
}

async function comparison({ serving, config }: Stack): Promise<string> {
  // Shadow legs close a moment after their callers.
  await serving.workers.close();
  const reportBy = (...by: ByKey[]) => reportOn(serving.store, config, reportRequest.parse({ by }), false);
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

/** Returns what went wrong for the callers, if anything did. `signal` ends the calls early. */
export async function runDemo(flags: DemoFlags, signal: AbortSignal): Promise<string | undefined> {
  // The router's port is not known yet, and bad input should be refused before anything starts.
  const callers = loadSettingsFromFlags({ ...CALLERS, ...flags, url: "ws://127.0.0.1:0" });
  const repertoire = prepareRepertoire(dialectOf(callers.protocol), callers.audio);
  console.log(introduction(callers));

  const folder = mkdtempSync(join(tmpdir(), "understudy-demo-"));
  let stack: Stack | undefined;
  let hasData = false;
  try {
    stack = await startStack({ ...SYSTEM, folder });
    if (signal.aborted) return undefined;
    console.log(`Calling ${stack.url} for ${flags.duration}. Ctrl-C ends it early.\n`);
    const heard = await runLoad({ ...callers, url: stack.url }, { repertoire, signal });
    hasData = true;
    console.log(await comparison(stack));
    console.log(`Frames at the callers: ${describeFrames(heard)}.\n`);
    console.log(nextSteps(stack.configFile, folder));
    return signal.aborted ? undefined : faultOf(heard);
  } finally {
    await stack?.close();
    if (!hasData) rmSync(folder, { recursive: true });
  }
}
