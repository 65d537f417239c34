// What launch control keeps in the data folder.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { Reason } from "../../analyzers/judge/verdict.ts";
import { parseObject } from "../../media/json.ts";
import { savedCandidate } from "./candidate.ts";
import { isolationReasons } from "./isolation.ts";
import { switchesSchema } from "./switches.ts";

/** The part that only the leading controller may change. */
export const launchState = z.object({
  shadows: z.array(z.tuple([z.string(), savedCandidate])),
  /** The ids of the kills that launches have already stopped or paused for. */
  heeded: z.array(z.string()),
});
export type LaunchState = z.output<typeof launchState>;

export const savedState = z.object({ switches: switchesSchema, launches: launchState });
export type Saved = z.output<typeof savedState>;

export const stateFileIn = (folder: string): string => join(folder, "launch.json");

/** The engines that a verdict on stored evidence leaves out. `step` is the label of that evidence, if it has one. */
export async function savedIsolations(folder: string, shadow: string, step: string | undefined): Promise<Reason[]> {
  // A folder that `serve` never used has no such file.
  const text = await readFile(stateFileIn(folder), "utf8").catch(() => "");
  const ramp = new Map(savedState.safeParse(parseObject(text)).data?.launches.shadows).get(shadow)?.ramp;
  return ramp && (!step || step.startsWith(`${ramp.id}.`)) ? isolationReasons(ramp) : [];
}
