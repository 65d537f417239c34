// The pipeline's settings: its file, with the command's flags laid over it.
import { dirname, resolve } from "node:path";
import { InputError } from "../media/errors.ts";
import { appSettings } from "../pipeline/app/settings.ts";
import { pipelineSettings, type PipelineSettings } from "../pipeline/settings.ts";
import { loadFile } from "./config/file.ts";

export type PipelineFlags = Partial<
  Record<"config" | "listen" | "engine" | "application" | "admin" | "control", string>
>;

function fromFile(file: string): PipelineSettings {
  const settings = loadFile(file, pipelineSettings);
  for (const key of ["module", "stateDir"] as const) {
    if (settings.app?.[key] !== undefined) settings.app[key] = resolve(dirname(file), settings.app[key]);
  }
  return settings;
}

export function pipelineSettingsFrom({ config, application, admin, ...flags }: PipelineFlags): PipelineSettings {
  const settings = config === undefined ? pipelineSettings.parse({}) : fromFile(config);
  const token = process.env.UNDERSTUDY_TOKEN ?? settings.admin?.token;
  if (admin !== undefined && !token) {
    throw new InputError("no_token", "--admin needs UNDERSTUDY_TOKEN. Set it from admin.token in the data folder.");
  }
  const given = admin === undefined ? flags : { ...flags, admin: { ...settings.admin, url: admin, token } };
  const { data, error } = pipelineSettings.safeParse(given);
  if (error) {
    throw new InputError(
      "bad_flag",
      error.issues.map(({ path, message }) => `--${String(path[0])}: ${message}`).join("; "),
    );
  }
  Object.assign(settings, Object.fromEntries(Object.entries(data).filter(([key]) => key in given)));
  if (application !== undefined) settings.app = { ...(settings.app ?? appSettings.parse({})), module: application };
  return settings;
}
