// Kills that `serve` could not be given. Each waits as a file in the data folder, where a `serve` finds it before it
// copies anything, or within a second if it is running after all.
import { randomUUID } from "node:crypto";
import { readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { InputError, messageOf } from "../media/errors.ts";
import type { Controller } from "../shadow/launch/controller.ts";
import { killSchema, type Kill } from "../shadow/launch/kills.ts";
import type { Logger } from "../telemetry/log.ts";

const LOOK_EVERY_MS = 1000;
const waitingKill = killSchema.omit({ time: true }).extend({ reason: z.string().max(1000).optional() });

export async function leaveKill(folder: string, kill: Omit<Kill, "time">): Promise<void> {
  const { error } = waitingKill.safeParse(kill);
  if (error) throw new InputError("bad_request", z.prettifyError(error));
  const path = join(folder, `kill-${randomUUID()}.json`);
  try {
    await writeFile(`${path}.new`, JSON.stringify(kill), { flush: true });
    await rename(`${path}.new`, path);
  } catch (cause) {
    const text = `\`serve\` did not take the kill, and it cannot be saved: ${messageOf(cause)}.`;
    throw new InputError("data_unusable", text, { cause });
  }
}

/** Resolves, once those that were waiting are in force, to what stops it. */
export async function keepTakingKills(folder: string, controller: Controller, log: Logger): Promise<() => void> {
  // A file that cannot be removed must not undo every restore.
  const taken = new Set<string>();
  async function take(path: string): Promise<void> {
    taken.add(path);
    try {
      const { selector, ...cause } = waitingKill.parse(JSON.parse(await readFile(path, "utf8")));
      await controller.kill(selector, cause);
    } catch (error) {
      log.error({ cause: messageOf(error) }, "a waiting kill cannot be used, so all shadowing is killed");
      await controller.kill({}, { actor: "controller", reason: "a waiting kill could not be used" });
    }
    await rm(path);
  }
  async function look(): Promise<void> {
    const paths = (await readdir(folder)).flatMap((name) => (/^kill-.*\.json$/.test(name) ? join(folder, name) : []));
    await Promise.all(paths.filter((path) => !taken.has(path)).map(take));
  }
  const tryLooking = (): Promise<void> =>
    look().catch((error) => log.warn({ cause: messageOf(error) }, "waiting kills cannot be cleared"));
  await tryLooking();
  const timer = setInterval(() => void tryLooking(), LOOK_EVERY_MS);
  return () => clearInterval(timer);
}
