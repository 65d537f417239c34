// Makes a load run's settings from a scenario file, the name of a ready one, and the flags that lie over either.
import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";
import { z } from "zod";
import { loadSettings, type LoadSettings } from "../../load/settings.ts";
import { entryPath } from "../../media/entry.ts";
import { InputError } from "../../media/errors.ts";
import { isObject, type JsonObject } from "../../media/json.ts";
import { loadFile } from "../config/file.ts";
import { problemsOf, suggest, wording } from "../config/problems.ts";
import type { ScenarioFlags } from "./options.ts";

/** Settings whose flag is not their own name in kebab case. */
const FLAG_NAMES: Record<string, string> = {
  headers: "header",
  regions: "region",
  sources: "source",
  thresholds: "threshold",
};

/** Files of the package that are not compiled. */
export const shipped = (...path: string[]): string => join(dirname(entryPath("load/run")), "../../load", ...path);

export function checkFlags<Settings>(schema: z.ZodType<Settings>, given: Record<string, unknown>): Settings {
  const { data, error } = schema.safeParse(given, { error: wording });
  if (!error) return data;
  const complaints = problemsOf(error.issues, schema, given).map(({ path: [first, ...rest], text }) => {
    const key = String(first);
    const flag = FLAG_NAMES[key] ?? key.replace(/[A-Z]/g, "-$&").toLowerCase();
    return `--${flag}${key === "thresholds" ? ` ${rest.join(".")}` : ""}: ${text}`;
  });
  throw new InputError("bad_flag", complaints.join("\n"));
}

/** `given` has the keys of `loadSettings`. A complaint names the flag. */
export function loadSettingsFromFlags(given: Record<string, unknown>): LoadSettings {
  return checkFlags(loadSettings, given);
}

export function headersFromFlags(lines: string[]): Record<string, string> {
  const entries = lines.map((line) => {
    const colon = line.indexOf(":");
    // The line is not quoted back, since it may hold a key.
    if (colon < 1)
      throw new InputError("bad_flag", '--header: expected NAME:VALUE, such as "authorization: Bearer KEY"');
    return [line.slice(0, colon).trim().toLowerCase(), line.slice(colon + 1).trim()];
  });
  return Object.fromEntries(entries);
}

function thresholdsFromFlags(lines: string[]): JsonObject {
  return lines.reduce<JsonObject>((all, line) => {
    const [, name, percentile, value] = /^(\w+)(?:\.(\w+))?=(.+)$/.exec(line) ?? [];
    if (!name) throw new InputError("bad_flag", "--threshold: expected NAME=VALUE, such as response.p95=900ms");
    return overlay(all, { [name]: percentile ? { [percentile]: value } : value });
  }, {});
}

/** Keys and values are merged, and anything else is replaced. */
function overlay(under: JsonObject, over: JsonObject): JsonObject {
  const entries = Object.entries(over).map(([key, value]) => {
    const below = under[key];
    return [key, isObject(value) && isObject(below) ? overlay(below, value) : value];
  });
  return { ...under, ...Object.fromEntries(entries) };
}

export function protocolFromFlag(given: unknown): unknown {
  return /\.[cm]?js$/.test(String(given)) ? { moduleFile: resolve(String(given)) } : given;
}

/** Leaves out the flags that are no part of a scenario. */
function settingsIn({ header, threshold, region, source, audio, ...flags }: ScenarioFlags): JsonObject {
  const given = {
    ...flags,
    protocol: protocolFromFlag(flags.protocol),
    regions: region,
    sources: source,
    audio: (audio as string[] | undefined)?.map((file) => resolve(file)),
    headers: header && headersFromFlags(header),
    thresholds: threshold && thresholdsFromFlags(threshold),
  };
  return Object.fromEntries(
    Object.entries(given).filter(([key, value]) => key in loadSettings.shape && value !== undefined),
  ) as JsonObject;
}

/** The name of a ready scenario stands for its file. `./smoke` is a file of that name. */
export function scenarioFile(scenario: string): string {
  const ready = readdirSync(shipped("scenarios")).map((file) => basename(file, ".yaml"));
  if (ready.includes(scenario)) return shipped("scenarios", `${scenario}.yaml`);
  if (existsSync(scenario)) return scenario;
  const hint = suggest(scenario, ready, "ready scenarios");
  throw new InputError("no_scenario", `${scenario} is neither a file nor a ready scenario. ${hint}`);
}

export const scenarioName = (scenario: string | undefined): string | undefined =>
  scenario && basename(scenario, extname(scenario));

/** `defaults` lie under the scenario, as the flags lie over it. */
export function loadScenario(
  scenario: string | undefined,
  flags: ScenarioFlags,
  defaults: JsonObject = {},
): LoadSettings {
  const given = settingsIn(flags);
  if (scenario === undefined) return loadSettingsFromFlags({ ...defaults, ...given });
  checkFlags(z.object(loadSettings.shape).partial(), given);
  const file = scenarioFile(scenario);
  const settings = loadFile(
    file,
    z.preprocess((written) => overlay({ ...defaults, ...(written as JsonObject) }, given), loadSettings),
  );
  return { ...settings, audio: settings.audio.map((path) => resolve(dirname(file), path)) };
}
