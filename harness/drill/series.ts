// `drill`: runs the chosen drills one after another, prints each as it ends, and saves them together.
import { existsSync } from "node:fs";
import { prepareRepertoire } from "../../load/utterances.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { DEFAULT_DATA, locateData } from "../config/locate.ts";
import { DataFolder } from "../data-folder.ts";
import type { DrillName } from "./names.ts";
import { formatFinding, formatResult, saveRun, TABLE_HEAD, type DrillResult, type DrillRun } from "./result.ts";
import { PROTOCOL } from "./rig.ts";
import { CALLERS, runDrill } from "./run.ts";
import { SCENARIOS } from "./scenarios.ts";

export interface DrillFlags {
  config: string;
  /** `-c` was given, so the file must exist. */
  configNamed: boolean;
  json?: boolean;
}

/** Absent if it was interrupted. Nothing is saved then. */
export async function runSeries(
  names: DrillName[],
  flags: DrillFlags,
  signal: AbortSignal,
): Promise<DrillRun | undefined> {
  const folder = flags.configNamed || existsSync(flags.config) ? locateData(flags.config) : DEFAULT_DATA;
  // A folder that cannot be used should say so before the drills, not after.
  new DataFolder(folder).prepare();
  const say = (text: string): void => (flags.json ? undefined : console.log(text));
  say(`Simulated: ${CALLERS.sessions} callers and both backends, on loopback. Real: the router, controller and judge.`);
  say(`Your own backends and any running \`serve\` are not touched.\n\n${TABLE_HEAD}`);

  const startedAt = Date.now();
  const repertoire = prepareRepertoire(DIALECTS[PROTOCOL], []);
  const drills: DrillResult[] = [];
  for (const name of names) {
    // Ctrl-C stops `serve` too, which fails whatever was being asked of it.
    const result = await runDrill(name, SCENARIOS[name], repertoire, signal).catch((error: unknown) =>
      signal.aborted ? undefined : Promise.reject(error),
    );
    if (!result || signal.aborted) return undefined;
    drills.push(result);
    say(formatResult(result));
  }

  const id = new Date(startedAt).toISOString().replace(/[-:.]/g, "");
  const state = drills.every((drill) => drill.state === "pass") ? "pass" : "fail";
  const run: DrillRun = { id, startedAt, simulated: true, state, callers: CALLERS.sessions, drills };
  if (flags.json) console.log(JSON.stringify(run));
  say(`\n${drills.map(formatFinding).join("\n")}\n`);
  const file = saveRun(folder, run);
  say(`Saved in ${file}`);
  return run;
}
