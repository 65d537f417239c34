// Loads the config of `serve`.
import { dirname } from "node:path";
import type { z } from "zod";
import { dialectOf } from "../../media/dialects/registry.ts";
import { checkSettings, readSettings, resolvePaths, type LoadOptions } from "./file.ts";
import { configHash } from "./hash.ts";
import { configSchema, type Settings } from "./schema.ts";

export interface Config extends Settings {
  hash: string;
  /** What a reload reads; absent for a config made in code. */
  file?: string;
}

export function loadConfig(file: string, options?: LoadOptions): Config {
  return { ...finish(readSettings(file, configSchema, options), dirname(file)), file };
}

/** A config made in code, as the demo's is. Paths are relative to the working folder. */
export function makeConfig(input: z.input<typeof configSchema>): Config {
  return finish(checkSettings(configSchema, input), ".");
}

function finish(settings: Settings, folder: string): Config {
  const resolved = resolvePaths(settings, folder);
  // A module that is no dialect is refused now, and not when the first call needs it.
  for (const { protocol } of resolved.routes.flatMap((route) => [route, ...route.shadows]))
    if (protocol) dialectOf(protocol);
  // Routers that differ only in their names and their way to NATS have one hash.
  return { ...resolved, hash: configHash({ ...settings, fleet: undefined }) };
}
