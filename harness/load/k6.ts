// Writes the folder from which k6 plays a scenario: the scripts, and the plan that they read.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { k6Plan, leftOutByK6 } from "../../load/k6-plan.ts";
import { InputError, messageOf } from "../../media/errors.ts";
import { Source } from "../config/source.ts";
import type { ScenarioFlags } from "./options.ts";
import { headersFromFlags, loadScenario, scenarioFile, shipped } from "./scenario.ts";

interface Written {
  url?: string;
  headers?: Record<string, string>;
  token?: object;
}

export function writeK6Folder(scenario: string | undefined, flags: ScenarioFlags & { out: string }): void {
  const settings = loadScenario(scenario, flags);
  // As the file has them, so that what comes from the environment stays there.
  const { url, headers = {}, token } = (scenario ? new Source(scenarioFile(scenario)).value() : {}) as Written;
  const named = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  const address = { url: flags.url ?? url, headers: { ...named, ...headersFromFlags(flags.header ?? []) }, token };
  const plan = JSON.stringify({ ...address, ...k6Plan(settings) });
  try {
    cpSync(shipped("k6"), flags.out, { recursive: true, force: false });
    writeFileSync(join(flags.out, "plan.json"), plan, { mode: 0o600 });
  } catch (cause) {
    throw new InputError("output_unusable", `cannot write to ${flags.out}: ${messageOf(cause)}`, { cause });
  }
  const leftOut = leftOutByK6(settings);
  if (leftOut.length > 0) console.error(`Under k6 the scenario runs without ${leftOut.join("; ")}.`);
  console.log(`k6 run --no-usage-report ${join(flags.out, "scenario.js")}`);
}
