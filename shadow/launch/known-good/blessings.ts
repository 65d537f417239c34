// What was blessed: one file for each shadow, in the data folder.
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { InputError, messageOf } from "../../../media/errors.ts";

export const fieldsSchema = z.record(z.string(), z.string());
const pool = z.record(z.string(), fieldsSchema);

export const blessingSchema = z.object({
  time: z.string(),
  actor: z.string(),
  reason: z.string().optional(),
  launch: fieldsSchema,
  engines: pool,
  echoes: pool,
});
export type Blessing = z.output<typeof blessingSchema>;

const fileOf = (folder: string, shadow: string): string => join(folder, "known-good", `${shadow}.json`);

/** Absent if the shadow was never blessed. */
export async function readBlessing(folder: string, shadow: string): Promise<Blessing | undefined> {
  const file = fileOf(folder, shadow);
  try {
    return blessingSchema.parse(JSON.parse(await readFile(file, "utf8")));
  } catch (cause) {
    const { code = "damaged" } = cause as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    const fix = "Restore it, or run `understudy config bless` again.";
    throw new InputError("blessing_unreadable", `${file} cannot be read (${code}). ${fix}`, { cause });
  }
}

export async function writeBlessing(folder: string, shadow: string, blessed: Blessing): Promise<void> {
  const file = fileOf(folder, shadow);
  const draft = `${file}.${crypto.randomUUID()}`;
  try {
    await mkdir(join(file, ".."), { recursive: true });
    await writeFile(draft, `${JSON.stringify(blessed, undefined, 2)}\n`, { mode: 0o600, flush: true });
    await rename(draft, file);
  } catch (cause) {
    throw new InputError("blessing_unsaved", `${shadow} was not blessed: ${messageOf(cause)}.`, { cause });
  }
}
