// Remembers each shadow's gates in the data folder, so that one that has left the config is still judged by its own.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { JudgeOptions } from "../analyzers/judge/judge.ts";
import { messageOf } from "../media/errors.ts";
import type { Logger } from "../telemetry/log.ts";
import { inapplicableTo } from "./config/inapplicable.ts";
import type { Config } from "./config/load.ts";

const fileIn = (folder: string): string => join(folder, "gates.json");

export function gatesOf(config: Config): JudgeOptions[] {
  return config.routes.flatMap((route) =>
    route.shadows.map((shadow) => ({
      shadow: shadow.name,
      settings: shadow.judge,
      inapplicable: inapplicableTo(route, shadow),
    })),
  );
}

export function keptGates(folder: string): JudgeOptions[] {
  return existsSync(fileIn(folder)) ? JSON.parse(readFileSync(fileIn(folder), "utf8")) : [];
}

/** A full disk must not stop a start or a reload, so a failure is only logged. */
export function keepGates(config: Config, log: Logger): void {
  const file = fileIn(config.data);
  try {
    const latest = new Map([...keptGates(config.data), ...gatesOf(config)].map((gates) => [gates.shadow, gates]));
    writeFileSync(`${file}.new`, JSON.stringify([...latest.values()]), { flush: true });
    renameSync(`${file}.new`, file);
  } catch (error) {
    log.warn({ cause: messageOf(error) }, "the shadows' gates were not saved for later reports");
  }
}
