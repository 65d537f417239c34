// The state that any router may change. Each has a copy, and evens it out with the one in NATS, whichever is ahead.
import type { Controller } from "../launch/controller.ts";
import { blessingSchema, readBlessing, writeBlessing } from "../launch/known-good/blessings.ts";
import { KillSwitches, switchesSchema } from "../launch/switches.ts";
import type { Bucket } from "./nats.ts";

/** Resolves to the stored revision that this router now matches, and to what that holds. */
export async function evenOutSwitches(
  bucket: Bucket,
  controller: Controller,
  merge: Controller["merge"],
): Promise<{ revision: number; contents: string }> {
  for (;;) {
    const { value, revision } = await bucket.read("switches", switchesSchema);
    const stored = new KillSwitches();
    if (value) {
      stored.merge(value);
      await merge(value);
    }
    const behind = stored.merge(controller.switches.saved());
    const written = behind ? await bucket.write("switches", stored.saved(), revision) : revision;
    if (written !== undefined) return { revision: written, contents: stored.contents() };
  }
}

/** The later blessing stands. Resolves to whether this router's has changed. */
export async function evenOutBlessing(bucket: Bucket, folder: string, shadow: string): Promise<boolean> {
  // A name may end in a dot, which a key may not.
  const key = `blessing.${shadow.replaceAll(".", "=")}`;
  for (;;) {
    const { value, revision } = await bucket.read(key, blessingSchema);
    // A damaged copy is replaced. Until it is, the known-good check reports it.
    const own = await readBlessing(folder, shadow).catch(() => undefined);
    if (value && (!own || own.time < value.time)) return writeBlessing(folder, shadow, value).then(() => true);
    if (!own || own.time === value?.time || (await bucket.write(key, own, revision))) return false;
  }
}
