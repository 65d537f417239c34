// Finds where a config sends its records, from a shell that may lack the backends' secrets.
import { dirname } from "node:path";
import { z } from "zod";
import { storeSettings, type ServerSettings } from "../../telemetry/store/settings.ts";
import { readSettings, resolvePaths } from "./file.ts";

export function locateServer(file: string): ServerSettings | undefined {
  const settings = readSettings(file, z.object({ store: storeSettings }), { secrets: "store" });
  return resolvePaths(settings, dirname(file)).store.server;
}
